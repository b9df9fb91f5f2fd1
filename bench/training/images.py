"""Labelled images: held whole on the device, or read from folders by class."""

import gzip

import numpy as np
import PIL.Image
import PIL.ImageOps
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader

from data import unpack_sheet


class Images:
    """``self[i]`` is a uint8 image, channels last. Subclasses say how a batch of them is read."""

    def __len__(self):
        return len(self.labels)

    def batches(self, indices, size, shift=0, flip=False):
        """``(inputs, labels, index)``, each image moved by up to ``shift`` pixels."""
        parts = indices.split(size)
        for index, pixels in zip(parts, self.read(parts), strict=True):
            pixels = augment(pixels.to(self.labels.device, non_blocking=True), shift, flip)
            yield (pixels.permute(0, 3, 1, 2) - 64.0) / 80, self.labels[index], index


class HeldImages(Images):
    def __init__(self, pixels, labels, device):
        self.pixels = torch.tensor(pixels.reshape(*pixels.shape[:3], -1), device=device)
        self.labels = torch.tensor(np.ravel(labels), dtype=torch.int64, device=device)

    def __getitem__(self, index):
        return self.pixels[index]

    def read(self, parts):
        return (self.pixels[index] for index in parts)


class FolderImages(Images):
    def __init__(self, folder, classes, side, workers, device):
        known = PIL.Image.registered_extensions()
        self.paths = sorted(path for path in folder.glob("*/*") if path.suffix.lower() in known)
        numbers = {name: number for number, name in enumerate(classes)}
        self.labels = torch.tensor(
            [numbers[path.parent.name] for path in self.paths], device=device
        )
        self.side, self.workers = side, workers

    def __getitem__(self, index):
        with PIL.Image.open(self.paths[index]) as image:
            square = PIL.ImageOps.fit(image.convert("RGB"), (self.side, self.side))
        return torch.from_numpy(np.array(square))

    def read(self, parts):
        batches = [index.tolist() for index in parts]
        return DataLoader(self, batch_sampler=batches, num_workers=self.workers)


def augment(pixels, shift, flip):
    count, side, device = len(pixels), pixels.shape[1], pixels.device
    if not shift and not flip:
        return pixels
    starts = torch.randint(2 * shift + 1, (2, count, 1), device=device)
    rows, columns = starts + torch.arange(side, device=device)
    if flip:
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    padded = F.pad(pixels, (0, 0, shift, shift, shift, shift))
    items = torch.arange(count, device=device)
    return padded[items[:, None, None], rows[:, :, None], columns[:, None, :]]


def _read_idx(folder, part):
    def values(name, header):
        packed = (folder / f"{part}-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    return values("images-idx3", 16).reshape(-1, 28, 28), values("labels-idx1", 8)


def _read_npz(path, part):
    with np.load(path) as arrays:
        packed = f"jpeg_{part}" in arrays
        pixels = unpack_sheet(arrays[f"jpeg_{part}"]) if packed else arrays[f"x_{part}"]
        return pixels, arrays[f"y_{part}"]


def load(path, device, side, workers):
    """The training and test sets, from a .npz file, idx files, or train/ and val/ folders."""
    if path.is_file():
        return [HeldImages(*_read_npz(path, part), device) for part in ("train", "test")]
    if not (path / "train").is_dir():
        return [HeldImages(*_read_idx(path, part), device) for part in ("train", "t10k")]
    classes = sorted(entry.name for entry in (path / "train").iterdir() if entry.is_dir())
    return [FolderImages(path / part, classes, side, workers, device) for part in ("train", "val")]
