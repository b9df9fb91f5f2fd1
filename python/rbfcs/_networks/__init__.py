"""RBF networks: coresets for their losses, and estimators that fit on them."""
