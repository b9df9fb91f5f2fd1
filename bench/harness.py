"""Times a call beside its peers, as one google-benchmark case whose counters are the ratios."""

import ctypes
import pathlib
import re
import statistics
import time

import google_benchmark as benchmark
import torch

DEVICES = ["numpy", "tensor"] + (["cuda"] if torch.cuda.is_available() else [])


def place(array, device):
    return (
        array
        if device == "numpy"
        else torch.from_numpy(array).to({"tensor": "cpu"}.get(device, device))
    )


def on_host(array):
    return torch.as_tensor(array).cpu().numpy()


def timed(call):
    start = time.perf_counter()
    result = call()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start, result


def race(calls, rounds=3, stint=0.25):
    """Each call's median seconds, and its result. Calls take turns, so drift hits them alike."""
    times, results = {name: [] for name in calls}, {}
    for _ in range(rounds):
        for name, call in calls.items():
            if sum(times[name]) > 10:
                continue
            time.sleep(0.15)  # the last library's idle threads are still spinning
            stretch = []
            while sum(stretch) < stint:
                seconds, results[name] = timed(call)
                stretch.append(seconds)
            times[name] += stretch
    return {name: statistics.median(values) for name, values in times.items()}, results


def resident(field):
    return 1024 * int(
        re.search(rf"{field}:\s*(\d+)", pathlib.Path("/proc/self/status").read_text())[1]
    )


def peak_bytes(call, device):
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - before
    ctypes.CDLL(None).malloc_trim(0)  # or freed memory would be used again unseen
    pathlib.Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = resident("VmRSS")
    call()
    return resident("VmHWM") - before


def register(name, measure):
    """``measure()`` returns our seconds, and the counters to print beside them."""

    def case(state):
        while state:
            seconds, counters = measure()
            state.set_iteration_time(seconds)
        for key, value in counters.items():
            state.counters[key] = value

    options = benchmark.option
    case = options.unit(benchmark.kMillisecond)(
        options.iterations(1)(options.use_manual_time()(case))
    )
    benchmark.register(case, name=name)
