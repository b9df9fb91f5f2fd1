"""Times every public function beside its peer, over sizes, dtypes, layouts and interfaces.

The worst cases come first. Linux only.
"""

import argparse
import math
import re
import statistics
import subprocess
import sys
import time
import warnings

import numpy as np

import rbfcs
from harness import peak_bytes, timed
from surface import clusters, kernels, machine, report, scoring  # noqa: F401 (they register jobs)
from surface.cases import JOBS

STINT = 0.04  # seconds for which a call is repeated


def measure(call, loss, device):
    """The median seconds, the peak memory, and the result's loss."""
    runs = []
    memory = peak_bytes(lambda: runs.append(timed(call)), device)
    seconds, result = runs[0]
    times = []
    while seconds < 10 * STINT and sum(times) < STINT:  # the first has paid for fresh pages
        times.append(timed(call)[0])
    return statistics.median(times or [seconds]), memory, float(loss(result)) if loss else math.nan


def run_job(name, make, cases):
    """All of our cases and then all of the peers', since a library's idle threads spin a while."""
    results = {}
    warm = make(cases[0])
    for call in (*warm.peers.values(), warm.ours):
        call()
    for case in cases:
        contest = make(case)
        least = machine.least_seconds(case, contest) or math.nan
        time.sleep(0.15 * (not results))
        seconds, memory, loss = measure(contest.ours, contest.loss, case.device)
        results[case] = report.Result(name, case, seconds, memory, least / seconds, loss)
    for case, result in results.items():
        contest = make(case)
        if found := [measure(peer, contest.loss, case.device) for peer in contest.peers.values()]:
            seconds, _, result.peer_loss = min(found)
            result.peer_seconds = seconds / contest.share
    return list(results.values())


def import_seconds():
    code = (
        "import numpy, time; t = time.perf_counter(); import rbfcs; print(time.perf_counter() - t)"
    )
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for case names")
    parser.add_argument(
        "--seconds", type=float, default=1, help="skip cases estimated to take more"
    )
    parser.add_argument("--all-forms", action="store_true", help="every combination of the axes")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers', on singular matrices
    np.seterr(all="ignore")
    rbfcs.show_config()
    print(f"import:          {1e3 * import_seconds():.0f} ms beyond NumPy (target 50)")
    peaks = [f"{machine.peak('cpu', dtype) / 1e9:.0f}" for dtype in ("float32", "float64")]
    print(
        f"CPU roofline:    {machine.bandwidth('cpu') / 1e9:.0f} GB/s; {' and '.join(peaks)} GFLOP/s"
    )
    results = []
    for name, (make, work, grid) in JOBS.items():
        cases = [
            case
            for case in grid(arguments.all_forms)
            if re.search(arguments.filter, f"{name}/{case}")
            and work(case.rows, case.columns) <= arguments.seconds
        ]
        if cases:
            start = time.perf_counter()
            results += run_job(name, make, cases)
            print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    report.print_cases(results)
    report.print_jumps(results, {name: work for name, (_, work, _) in JOBS.items()})
    report.print_summary(results)
