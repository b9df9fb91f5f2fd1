"""The roofline: how fast this machine moves memory and multiplies matrices, as measured."""

import functools

import torch

from harness import race


def _best(call):
    return min(race({"call": call}, rounds=1, stint=0.1)[0]["call"] for _ in range(2))


@functools.cache
def bandwidth(device):
    """Bytes a second, read and written, in a copy that is larger than any cache."""
    source, target = torch.ones(2, 1 << 26, device=device)
    return 2 * source.nbytes / _best(lambda: target.copy_(source))


@functools.cache
def peak(device, dtype):
    """Operations a second. On the CPU, by the faster of torch's and NumPy's BLAS."""
    side = 8192 if device == "cuda" else 1536
    a, b, out = torch.ones(3, side, side, device=device, dtype=getattr(torch, dtype))
    seconds = _best(lambda: torch.mm(a, b, out=out))
    if device == "cpu":
        seconds = min(seconds, _best(lambda: a.numpy().dot(b.numpy(), out.numpy())))
    return 2 * side**3 / seconds


def least_seconds(case, contest):
    device = "cuda" if case.device == "cuda" else "cpu"
    return max(contest.bytes / bandwidth(device), contest.flops / peak(device, case.floats))
