"""Running numbered jobs on a shared pool of threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_THREADS = 256  # the pool starts threads only as they are asked for


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for: None follows OMP_NUM_THREADS, and -1 is every core."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if n_jobs is not None:
        return max((cores or 1) + 1 + n_jobs, 1)
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(limit) if limit.isdecimal() and int(limit) else cores or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="somlens")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def run_all(job: Callable[[int], T], numbers: range, n_jobs: int | None) -> list[T]:
    """The result of `job` for each number, in order.

    The caller works too, so it meets Ctrl-C between two jobs, and a call from inside a job cannot
    starve. If jobs fail, the error raised is that of the first, whichever thread met it.
    """
    if len(numbers) == 1:
        return [job(numbers[0])]
    waiting = list(reversed(numbers))
    results: dict[int, Any] = {}
    errors: dict[int, Exception] = {}

    def work() -> None:
        while True:
            try:
                number = waiting.pop()
            except IndexError:
                return
            try:
                results[number] = job(number)
            except Exception as error:
                errors[number] = error
                waiting.clear()

    helpers = [_pool().submit(work) for _ in range(min(thread_count(n_jobs), len(numbers)) - 1)]
    try:
        work()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if errors:
        raise errors[min(errors)]
    return [results[number] for number in numbers]
