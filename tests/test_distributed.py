"""``rbfcs.distributed`` on real gloo processes. The checks are in ``ranks.py``."""

import pytest

from conftest import torchrun
from rbfcs import distributed


@pytest.mark.parametrize("checks", ["scores", "coresets errors death"])
def test_three_ranks(checks):
    torchrun(3, "tests/ranks.py", *checks.split())


def test_without_a_process_group():
    with pytest.raises(RuntimeError, match="init_process_group"):
        distributed.sensitivities([1, 2, 3])
