"""``score_dataset`` and ``Indexed``."""

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, Subset, TensorDataset

import rbfcs
from rbfcs.training import Indexed, score_dataset


@pytest.fixture
def data():
    generator = torch.Generator().manual_seed(0)
    return torch.randn(600, 2, 3, generator=generator).exp(), torch.arange(600) % 3


def test_items_of_any_form(data):
    x, y = data
    forms = [
        TensorDataset(x, y),
        [(row.numpy(), "abc"[label]) for row, label in zip(x, y, strict=True)],
        [{"pixels": row, "label": label} for row, label in zip(x, y, strict=True)],
    ]
    for dataset in forms:
        assert score_dataset(dataset, batch_size=70).equal(rbfcs.sensitivities(x))
        assert score_dataset(dataset, per_class=True).equal(rbfcs.sensitivities(x, groups=y))
    assert score_dataset(x, labels=y, num_workers=2).equal(rbfcs.sensitivities(x, groups=y))


def test_each_item_is_read_and_embedded_once(data, capsys):
    reads, embedded = [], []

    class Augmented(TensorDataset):
        def __getitem__(self, index):
            reads.append(index)
            return data[0][index] + torch.rand(2, 3)

    layers = torch.nn.Flatten(), torch.nn.Linear(6, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout()
    encoder = torch.nn.Sequential(*layers)
    encoder[1].eval()
    encoder.register_forward_hook(lambda module, _, out: embedded.append(out))
    scores = score_dataset(Augmented(*data), embed=encoder, progress=True)
    assert reads == list(range(600)) and not embedded[0].requires_grad
    assert scores.equal(rbfcs.sensitivities(torch.cat(embedded))) and torch.cat(embedded).all()
    assert [layer.training for layer in layers] == [True, False, True, True]
    assert encoder[2].num_batches_tracked == 0 and "600/600" in capsys.readouterr().err


def test_text_and_mappings_reach_embed():
    texts = ["a" * (i % 17) + "b" * (i % 5) for i in range(99)]

    def embed(batch):
        return np.array([[len(text), text.count("b")] for text in batch])

    expected = torch.from_numpy(rbfcs.sensitivities(embed(texts)))
    assert score_dataset(texts, embed=embed).equal(expected)
    items = [{"text": text, "labels": 0} for text in texts]
    assert score_dataset(items, embed=lambda batch: embed(*batch.values())).equal(expected)


@pytest.mark.parametrize(("rows", "columns", "classes"), [(100, 300, 1), (900, 40, 30)])
def test_too_few_rows_are_projected(rng, rows, columns, classes):
    x, labels = rng.standard_t(3, (rows, columns)), np.arange(rows) % classes
    flat, scores = (score_dataset(x, labels=labels, components=c) for c in (None, "auto"))
    assert flat.max() < 1.02 * flat.min() and scores.max() > 3 * scores.min()


class Stream(IterableDataset):
    def __len__(self):
        return 3

    def __iter__(self):
        return iter(range(3))


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        (Stream(), {}, "must have a length and be indexable"),
        ([], {}, "empty"),
        (torch.ones(9, 2), {"per_class": True}, "needs items that have a label"),
        (torch.ones(9, 2), {"embed": lambda x: (x, x)}, "embed must be one array"),
        (torch.ones(9, 2), {"embed": lambda x: x.T}, "must have 9 rows"),
        ([torch.ones(2), torch.ones(3)], {"batch_size": 1}, "item 1 gives 3 values"),
        ([torch.ones(2), torch.ones(2) / 0], {"batch_size": 1}, "non-finite.*row 1"),
        ([{"a": 1, "b": 2}], {}, "Pass an embed"),
    ],
)
def test_bad_data_sets(dataset, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        score_dataset(dataset, **options)


def test_indexed():
    assert Indexed(["a", "b"])[1] == ("b", 1) and len(Indexed("abc")) == 3
    items = [{"x": i} for i in range(10)]
    batch = next(iter(DataLoader(Indexed(Subset(items, [7, 8, 9])), 2, sampler=[2, 0])))
    assert batch["x"].tolist() == [9, 7] and batch["index"].tolist() == [2, 0]
    assert items[9] == {"x": 9}
    with pytest.raises(ValueError, match='already have an "index"'):
        Indexed([{"index": 5}])[0]
