"""Tables of results: the worst cases, the jumps in cost, and a line for each job."""

import dataclasses
import itertools
import math
import statistics

from .cases import Case

RATIO, ROOFLINE, BRIEF = 2, 0.7, 100e-6  # a case is fast enough if it meets any one
JUMP = 2  # times what the growth in the work explains


@dataclasses.dataclass
class Result:
    job: str
    case: Case
    seconds: float
    memory: int
    roofline: float
    loss: float
    peer_seconds: float = math.nan
    peer_loss: float = math.nan

    @property
    def ratio(self):
        return self.peer_seconds / self.seconds

    @property
    def met(self):
        return self.ratio >= RATIO or self.roofline >= ROOFLINE or self.seconds < BRIEF


def _row(*cells):
    print("| " + " | ".join(cells).replace("nan%", "").replace("nan", "") + " |")


def _header(*names):
    print()
    _row(*names)
    print("|---" * len(names) + "|")


def print_cases(results):
    _header("Case", "ms", "x peer", "Roofline", "Peak MB", "Loss", "Peer's loss", "Met")
    for r in sorted(results, key=lambda r: (r.met, math.isnan(r.ratio), r.ratio)):
        figures = f"{1e3 * r.seconds:.3g}", f"{r.ratio:.3g}", f"{r.roofline:.0%}"
        losses = f"{r.loss:.3g}", f"{r.peer_loss:.3g}"
        _row(f"{r.job}/{r.case}", *figures, f"{r.memory / 1e6:.1f}", *losses, "yes" * r.met or "NO")


def print_jumps(results, works):
    """Neighbours in one size, whose time grows by more than that size and the job's work do."""
    _header("Jump from", "To", "x time", "x work")
    for axis in ("rows", "columns"):
        lines = {}
        for r in results:
            lines.setdefault((r.job, dataclasses.replace(r.case, **{axis: 0})), []).append(r)
        for low, high in itertools.chain(*map(itertools.pairwise, lines.values())):
            work = [works[r.job](r.case.rows, r.case.columns) for r in (low, high)]
            growth = max(work[1] / work[0], getattr(high.case, axis) / getattr(low.case, axis))
            if (factor := high.seconds / low.seconds) > JUMP * growth:
                _row(f"{low.job}/{low.case}", str(high.case), f"{factor:.3g}", f"{growth:.3g}")


def print_summary(results):
    _header("Job", "Cases", "Met", "Median x peer", "Worst that missed", "Its ms", "Its x peer")
    for job, group in itertools.groupby(results, lambda r: r.job):
        own = list(group)
        ratios = [r.ratio for r in own if not math.isnan(r.ratio)] or [math.nan]
        worst = ["", "", ""]
        if missed := [r for r in own if not r.met]:
            r = min(missed, key=lambda r: r.ratio)
            worst = str(r.case), f"{1e3 * r.seconds:.3g}", f"{r.ratio:.2g}"
        counts = str(len(own)), str(len(own) - len(missed))
        _row(job, *counts, f"{statistics.median(ratios):.2g}", *worst)
    print(f"\n{sum(r.met for r in results)} of {len(results)} cases met a target.")
