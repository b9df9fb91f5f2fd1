"""Checks of ``rbfcs.distributed``, run on each of three ranks: python ranks.py CHECK."""

import datetime
import os
import sys

import numpy as np
import pytest
import torch
import torch.distributed as dist

import rbfcs
from cases import CASES, assert_scores, make, skewed
from rbfcs import distributed
from rbfcs.training import score_dataset


def own(count, shares=(0.3, 0.3)):
    """Uneven, and by default empty on the middle rank."""
    ends = [0, *(int(share * count) for share in shares), count]
    return slice(*ends[dist.get_rank() : dist.get_rank() + 2])


def alike(value):
    values = [None] * 3
    dist.all_gather_object(values, value)
    for other in values:
        np.testing.assert_equal(other, value)


def scores(rng):
    for name in CASES:
        x = make(name, 700, "float32")
        x = x[np.argsort(x[:, 0])]
        assert_scores(
            distributed.sensitivities(x[own(700)]), rbfcs.sensitivities(x, tol=1e-4)[own(700)]
        )
    for rows, columns, shares in [
        (60_000, 3, (0, 0.9)),
        (30_000, 44, (0.001, 0.5)),
        (900, 140, (0.3, 0.3)),
    ]:
        x, part = skewed(rng, rows, columns), own(rows, shares)
        x[:, 1] *= columns != 44  # a direction that the warm start must confirm to be missing
        weights, groups = (
            rng.random(rows) * (np.arange(rows) > rows / 20),
            np.arange(rows) * 3 // rows,
        )
        for options in (
            {},
            {"weights": weights},
            {"groups": np.array(list("cab"))[groups], "weights": weights},
            {"groups": groups},
            {"components": 2},
            {"norm": 1, "tol": 1e-4},
        ):
            local = {k: v[part] if np.ndim(v) else v for k, v in options.items()}
            found = distributed.sensitivities(x[part], **local)
            assert_scores(found, rbfcs.sensitivities(x, **options | {"tol": 1e-4})[part])

    with pytest.MonkeyPatch.context() as patch:  # unlike processors
        if dist.get_rank() == 0:
            patch.setattr(rbfcs._native, "instruction_set", lambda: "baseline")
        assert_scores(distributed.sensitivities(x[part]), rbfcs.sensitivities(x, tol=1e-4)[part])

    x = torch.from_numpy(skewed(rng, 500, 1000) / np.arange(1, 1001)).bfloat16()
    for wide, options in ((x, {"components": 2}), (x[:, :3], {})):
        batches = rbfcs.Batches(lambda wide=wide: wide[own(500)].split(64))
        expected = rbfcs.sensitivities(wide, tol=1e-4, **options).numpy()
        assert_scores(np.asarray(distributed.sensitivities(batches, **options)), expected[own(500)])

    reads = []
    dataset = torch.utils.data.TensorDataset(x[:, :3].float(), torch.arange(500) % 2)
    found = score_dataset(
        dataset, embed=lambda b: reads.append(len(b)) or b, per_class=True, distributed=True
    )
    assert_scores(found.numpy(), score_dataset(dataset, per_class=True).numpy(), 0.02)
    assert sum(reads) in (166, 167)


def coresets(rng):
    x = torch.from_numpy(
        np.sort(rng.normal(size=(9000, 1)), 0) + rng.normal(size=(9000, 2)) * [0, 1]
    )
    weights, part = torch.from_numpy(rng.integers(3, size=9000)), own(9000)
    core = distributed.coreset(x[part], 80, weights=weights[part])
    alike([core.points.numpy(), core.weights.numpy(), core.indices.numpy(), core.settings])
    assert core.points.equal(x[core.indices]) and len(core) == 80 and core.source_rows == 9000
    whole = rbfcs.coreset(x, 80, weights=weights)
    assert core.settings["gamma"] == pytest.approx(whole.settings["gamma"], 0.1)
    assert rbfcs.evaluate(core, x, weights=weights).mean_relative < 1e-3

    for objective in ("kmeans", "kmedian", "kcenter"):
        options = {"objective": objective, "seed": 0}
        core = distributed.cluster_coreset(x[part], 30, weights=weights[part], **options)
        alike([core.points.numpy(), core.weights.numpy(), core.shifts])
        labels = [None] * 3
        dist.all_gather_object(labels, core.labels)
        labels = torch.cat(labels)
        shifts = (x - core.points[labels]).norm(dim=1)
        assert core.weights.equal(torch.bincount(labels, weights.double()))
        assert core.mean_shift == pytest.approx(float((shifts * weights).sum() / weights.sum()))
        assert core.max_shift == pytest.approx(float(shifts[weights > 0].max()))
        best = rbfcs.cluster_coreset(x, 30, weights=weights, **options).cost
        assert core.cost < (1.5 if objective == "kcenter" else 1.15) * best
    assert distributed.cluster_coreset(x[part], eps=0.3, lipschitz=1).mean_shift <= 0.3


def errors(rng):
    rank, x = dist.get_rank(), rng.normal(size=(100, 2))
    spoilt = np.where((rank == 2) & (np.arange(100)[:, None] == 7), np.nan, x)
    calls = [
        distributed.sensitivities,
        lambda x: distributed.coreset(x, 5),
        lambda x: distributed.cluster_coreset(x, 5),
    ]
    for call in calls:
        for shard, message in [
            (spoilt, "2 non-finite values, the first at row 7"),
            (x.astype(str) if rank == 1 else x, "must hold real numbers"),
            (x[:, : 1 + (rank == 0)], "the ranks disagree on x"),
            (x[:0], "no row with any weight"),
        ]:
            with pytest.raises((ValueError, TypeError), match=message):
                call(shard)
    changing = rbfcs.Batches(lambda: [np.random.default_rng().normal(size=x.shape) if rank else x])
    with pytest.raises(ValueError, match="changed between passes"):
        distributed.sensitivities(changing)
    with pytest.raises(ValueError, match="disagree on tol"):
        distributed.sensitivities(x, tol=0.1 + rank / 10)
    assert len(distributed.sensitivities(x)) == 100  # the group is still in step


def death(rng):
    def read(passes=iter(range(99))):  # noqa: B008
        if dist.get_rank() == 1 and next(passes) == 3:
            os._exit(0)
        yield skewed(np.random.default_rng(0), 100, 2)

    with pytest.raises(RuntimeError):
        distributed.sensitivities(rbfcs.Batches(read))
    os._exit(0)


if __name__ == "__main__":
    dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=60))
    for check in sys.argv[1:]:
        globals()[check](np.random.default_rng(0))
    dist.destroy_process_group()
