"""``AliasTable`` beside SciPy's alias sampler and ``torch.multinomial``."""

import functools

import numpy as np
import torch
from scipy.stats.sampling import DiscreteAliasUrn

import rbfcs
from harness import DEVICES, place, race, register


def make_scores(count):
    return np.random.default_rng(count).lognormal(0, 1, count)


def measure_build(count, device):
    array = make_scores(count)
    scores = place(array, device)
    times, _ = race(
        {"ours": lambda: rbfcs.AliasTable(scores), "scipy": lambda: DiscreteAliasUrn(array)}
    )
    goals = {"target": 3} if count == 10**7 else {}
    return times["ours"], {"x_scipy": times["scipy"] / times["ours"], **goals}


def measure_draws(count, device):
    array = make_scores(count)
    table, tensor = rbfcs.AliasTable(place(array, device)), torch.from_numpy(array).float()
    urn = DiscreteAliasUrn(array, random_state=np.random.default_rng(0))
    times, _ = race(
        {
            "ours": lambda: table.draw(count),
            "scipy": lambda: urn.rvs(count),
            "torch": lambda: torch.multinomial(tensor, count, replacement=True),
        }
    )
    goals = {"target_scipy": 10, "target_torch": 50} if count == 10**7 else {}
    return times["ours"], {
        f"x_{peer}": times[peer] / times["ours"] for peer in ("scipy", "torch")
    } | goals


def measure_on_gpu(count):
    scores = place(make_scores(count), "cuda").float()
    times, _ = race(
        {
            "ours": lambda: rbfcs.AliasTable(scores).draw(count),
            "torch": lambda: torch.multinomial(scores, count, replacement=True),
        }
    )
    goals = {"target": 2} if count == 10**7 else {}
    return times["ours"], {"x_torch": times["torch"] / times["ours"], **goals}


def register_all():
    for count in (50_000, 10**7):
        for device in ("numpy", "tensor"):
            register(
                f"alias_build/{count}/{device}", functools.partial(measure_build, count, device)
            )
            register(
                f"alias_draws/{count}/{device}", functools.partial(measure_draws, count, device)
            )
        if "cuda" in DEVICES:
            register(f"alias_both/{count}/cuda", functools.partial(measure_on_gpu, count))
