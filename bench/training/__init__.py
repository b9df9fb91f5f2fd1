"""The paper's training experiment. ``bench/train.py`` runs it."""
