"""Time one job and find its peak memory, in the calling process."""

import ctypes
import os
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from math import nan
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from benchmarks.suite import Job, Measure

# Other tenants of a machine only ever add time, so each seed's best try counts. A job is repeated
# for the first number of seconds, and up to the second if it has had fewer tries than this.
LEAST_SECONDS, MOST_SECONDS, TRIES = 0.4, 3, 3


class Finished(NamedTuple):
    """The result of a job that ran in a process of its own."""

    peak_bytes: float


def measure(job: Job, n_seeds: int, warm_up: Job | None = None) -> tuple[Measure, list[Any]]:
    """The job's cost after one untimed call, of it or of `warm_up`, and each seed's result."""
    (warm_up or job)(0)
    before = _reset_peak()
    runs = [_timed(job, 0)]
    result = runs[0][1]
    peak = result.peak_bytes if isinstance(result, Finished) else _peak("self") - before
    runs += [_timed(job, seed) for seed in range(1, n_seeds)]
    seconds, results = map(list, zip(*runs, strict=True))
    spent, tries = sum(seconds), 1
    while spent < (MOST_SECONDS if tries < TRIES else LEAST_SECONDS):
        again = [_timed(job, seed)[0] for seed in range(n_seeds)]
        seconds, spent, tries = list(map(min, seconds, again)), spent + sum(again), tries + 1
    return Measure(sum(seconds) / n_seeds, peak), results


def settle() -> None:
    """Wait for this process's thread pools to stop spinning: they would slow the next contender."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return


def run_command(words: Sequence[str], **variables: str) -> Finished:
    """Run a program to its end, with `variables` added to its environment."""
    with TemporaryFile() as output:
        process = subprocess.Popen(words, stdout=output, stderr=output, env=os.environ | variables)
        peak = nan
        while process.poll() is None:
            if (latest := _peak(process.pid)) > 0:
                peak = latest
            time.sleep(0.002)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(output.read().decode(errors="replace")[-500:])
    return Finished(peak)


def _timed(job: Job, seed: int) -> tuple[float, Any]:
    start = time.perf_counter()
    result = job(seed)
    return time.perf_counter() - start, result


def _reset_peak() -> float:
    """Restart the resident high-water mark and return it; NaN where the system has no way to."""
    try:
        # Memory that is freed but still resident would hide the next job's use of it. An allocator
        # with pools of its own (Polars', Intel's) still does, so its figure can be too low.
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return nan
    return _peak("self")


def _peak(process: int | str) -> float:
    with suppress(OSError, IndexError):
        return 1024 * int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0])
    return nan
