"""Trains networks on subsets chosen in several ways, and tabulates and plots the results.

Finished runs are kept in the results folder and not repeated; a long run resumes where it stopped.
"""

import argparse
import copy
import dataclasses
import functools
import hashlib
import itertools
import json
import pathlib
import time

import torch

from rbfcs.training import score_dataset
from training import gradients, images, report
from training.fit import Run, fit
from training.methods import METHODS
from training.networks import NETWORKS

DIGITS, PHOTOS = [0.01, 0.03, 0.05, 0.1], [0.05, 0.1, 0.2, 0.3]
RECIPES = {  # network, epochs, batch, rate, shift, flip, fractions
    ("paper", "grey"): ("lenet", 200, 20, 0.01, 0, False, DIGITS),
    ("paper", "colour"): ("resnet18", 300, 20, 0.01, 4, True, PHOTOS),
    ("fast", "grey"): ("small_cnn", 100, 64, 0.03, 1, False, DIGITS),
    ("fast", "colour"): ("resnet18", 200, 128, 0.1, 4, True, PHOTOS),
}
SETTINGS = ["network", "epochs", "batch", "rate", "shift", "flip", "fractions"]


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=pathlib.Path, nargs="+", help=images.load.__doc__)
    add("--results", type=pathlib.Path, default="build/training")
    add("--recipe", choices=["paper", "fast"], default="fast")
    add("--methods", nargs="*", choices=METHODS, default=METHODS)
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add("--warm", nargs="+", type=int, choices=[0, 1], default=[0, 1])
    add("--wrong-labels", type=float, default=0.0, help="the share of training labels to spoil")
    add("--gradients", action="store_true", help="also compare subsets' gradients with the whole's")
    add("--side", type=int, default=224, help="of images read from folders")
    add("--workers", type=int, default=8, help="that read images from folders")
    add("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    add("--network", choices=NETWORKS)
    add("--fractions", nargs="+", type=float)
    for name, kind in (("epochs", int), ("batch", int), ("rate", float), ("shift", int)):
        add(f"--{name}", type=kind)
    add("--flip", action=argparse.BooleanOptionalAction)
    return parser.parse_args()


def with_wrong_labels(train, share):
    generator, classes = torch.Generator().manual_seed(0), int(train.labels.max()) + 1
    wrong = torch.randperm(len(train), generator=generator) < share * len(train)
    change = wrong * torch.randint(1, classes, (len(train),), generator=generator)
    spoilt = copy.copy(train)
    spoilt.labels = (train.labels + change.to(train.labels.device)) % classes
    return spoilt


def thumbnails(pixels):
    if pixels.shape[1] <= 32:
        return pixels
    return torch.nn.functional.adaptive_avg_pool2d(pixels.permute(0, 3, 1, 2).float(), 16)


def study(path, arguments):
    train, test = images.load(path, arguments.device, arguments.side, arguments.workers)
    train = with_wrong_labels(train, arguments.wrong_labels)
    recipe = RECIPES[arguments.recipe, "grey" if train[0].shape[2] == 1 else "colour"]
    settings = dict(zip(SETTINGS, recipe, strict=True))
    settings |= {name: value for name in SETTINGS if (value := vars(arguments)[name]) is not None}
    fractions = settings.pop("fractions")
    settings |= {"data": path.stem, "wrong_labels": arguments.wrong_labels}

    @functools.cache
    def scores(papers):
        start = time.perf_counter()
        options = {"norm": 1, "labels": train.labels} if papers else {}
        workers = getattr(train, "workers", 0)
        found = score_dataset(train, embed=thumbnails, num_workers=workers, **options)
        print(f"Scored {path.stem} in {time.perf_counter() - start:.1f} s")
        return found

    grid = arguments.seeds, arguments.warm, fractions, arguments.methods
    for seed, warm, fraction, method in itertools.product(*grid):
        run = Run(**settings, warm=bool(warm), fraction=fraction, method=method, seed=seed)
        result = arguments.results / f"{hashlib.sha1(repr(run).encode()).hexdigest()[:16]}.json"
        if not result.exists():
            curve = fit(run, train, test, scores, checkpoint := result.with_suffix(".pt"))
            result.write_text(json.dumps({**dataclasses.asdict(run), "curve": curve}))
            checkpoint.unlink(missing_ok=True)
            print(f"{run}: {curve[-1][1]:.2f}% in {curve[-1][0]:.0f} s", flush=True)
    if arguments.gradients:
        run = Run(**settings, warm=False, fraction=fractions[0], method="rs2", seed=0)
        gradients.compare(run, train, test, scores)


if __name__ == "__main__":
    arguments = parse()
    arguments.results.mkdir(parents=True, exist_ok=True)
    for path in arguments.data:
        study(path, arguments)
    report.write(arguments.results)
