"""Progress bars, which appear only on a terminal and once a job has proved to be long."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

_PATIENCE = 2.0  # seconds
_BRIEF = 1 << 16  # values: no loop over fewer lasts that long


class Progress:
    """Until then it costs less than making a ``tqdm``, which small calls would notice."""

    def __init__(self, title: str, total: int | None, unit: str) -> None:
        self._title, self._total, self._unit = title, total, unit
        self._start, self._done = time.monotonic(), 0
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if self._bar is not None:
            self._bar.update(amount)
        elif time.monotonic() - self._start > _PATIENCE:
            from tqdm import tqdm

            large = self._done > 10_000
            self._bar = tqdm(
                desc=self._title,
                total=self._total,
                unit=self._unit,
                initial=self._done,
                unit_scale=large,
                leave=False,
                disable=None,
            )


def passes(title: str, most: int, values: int) -> Iterable[int]:
    """``range(most)``, for a loop over so many ``values`` that stops when it has converged."""
    return range(most) if values < _BRIEF else _counted(title, most)


def _counted(title: str, most: int) -> Iterator[int]:
    with Progress(title, None, " passes") as progress:
        for number in range(most):
            yield number
            progress.advance()
