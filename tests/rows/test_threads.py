import os
import subprocess
import sys

import pytest

from somlens.rows.threads import run_all, thread_count


def test_results_come_in_order_even_from_nested_calls():
    def row(i):
        return run_all(lambda j: 10 * i + j, range(3), 4)

    assert run_all(row, range(3), 4) == [[0, 1, 2], [10, 11, 12], [20, 21, 22]]


def test_the_first_failing_job_names_the_error():
    def job(number):
        if number >= 5:
            raise ValueError(number)

    with pytest.raises(ValueError, match=r"^5$"):
        run_all(job, range(50), 4)


def test_the_default_follows_omp_num_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert (thread_count(None), thread_count(3)) == (7, 3)
    monkeypatch.setenv("OMP_NUM_THREADS", "many")
    assert thread_count(None) == thread_count(-1)


@pytest.mark.skipif(sys.platform != "linux", reason="quotas are Linux's control groups")
def test_the_default_keeps_within_a_containers_quota():
    script = """
import builtins, io, os
os.cpu_count, os.sched_getaffinity = lambda: 64, lambda pid: range(64)
quota, exists, read = "/sys/fs/cgroup/cpu.max", os.path.exists, open
os.path.exists = lambda path: path == quota or exists(path)
builtins.open = lambda p, *a, **k: io.StringIO("250000 100000") if p == quota else read(p, *a, **k)
from somlens.rows.threads import thread_count
print(thread_count(None), thread_count(-1), thread_count(8))
"""
    variables = os.environ | {"OMP_NUM_THREADS": ""}
    output = subprocess.check_output([sys.executable, "-c", script], env=variables)
    assert output.split() == [b"3", b"3", b"8"]
