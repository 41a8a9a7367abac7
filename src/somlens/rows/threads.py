"""Running numbered jobs on a shared pool of threads."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")

# The pool starts threads only as they are asked for, so its limit can be generous.
_MOST_THREADS = 256


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for: None follows OMP_NUM_THREADS, and -1 is every core."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    if n_jobs is not None:
        return max(_cores() + 1 + n_jobs, 1)
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(limit) if limit.isdecimal() and int(limit) else _cores()


@cache
def _cores() -> int:
    """The cores that this process may use, by its affinity and its container's CPU quota."""
    # A small job runs on one thread, and need not wait for this import.
    import joblib

    return int(joblib.cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="somlens")


@cache
def _blas() -> tuple[ThreadpoolController, Lock]:
    return ThreadpoolController(), Lock()


if hasattr(os, "register_at_fork"):
    # Threads do not survive a fork, so the child needs a pool of its own, and a lock that is free.
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_blas.cache_clear)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS and LAPACK on the calling thread, since their own wait for each other by spinning.

    On a busy machine that makes a small factorisation tens of times slower.
    """
    libraries, lock = _blas()
    with lock, libraries.limit(limits=1, user_api="blas"):
        yield


def fold(job: Callable[[int], T], merge: Callable[[T, T], T], count: int, n_jobs: int | None) -> T:
    """The results of jobs 0 to `count`, merged in order as they come, so few are held at once."""
    ready: dict[int, T] = {}
    merged: list[T] = []
    due, lock = 0, Lock()

    def run(number: int) -> None:
        nonlocal due
        result = job(number)
        with lock:
            ready[number] = result
            while due in ready:
                merged[:] = [merge(merged[0], ready.pop(due)) if due else ready.pop(due)]
                due += 1

    run_all(run, range(count), n_jobs)
    return merged[0]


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

    helpers = []
    try:
        # Once the main thread has ended, the pool takes no jobs, and the caller works alone.
        with suppress(RuntimeError):
            for _ in range(min(thread_count(n_jobs), len(numbers)) - 1):
                helpers.append(_pool().submit(work))
        work()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if errors:
        raise errors[min(errors)]
    return [results[number] for number in numbers]
