"""Threads, forks, caches and interrupts."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Timer

import numpy as np
import pytest
from joblib import Parallel, delayed

from somlens import SOM, KMeans

X = np.random.default_rng(0).normal(size=(150_000, 9))

PREDICT = """
import numpy as np
from somlens.rows.search import Search
from somlens.rows.search import Space
print(Search(np.eye(3), Space()).nearest(np.eye(3)[::-1]).tolist())
"""


def centres(n_jobs=2, metric="euclidean"):
    fitted = KMeans(9, metric=metric, max_iter=10, random_state=0, n_jobs=n_jobs).fit(X)
    return fitted.cluster_centers_.tolist(), fitted.inertia_


def python(code, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | environment, **pipes)


def test_the_thread_count_changes_no_bit_and_the_global_generator_is_untouched():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    for metric in "euclidean", "manhattan", "cosine":
        assert centres(1, metric) == centres(2, metric) == centres(5, metric)
    one, two = (SOM((8, 8), random_state=0, n_jobs=n).fit(X).codebook_ for n in (1, 2))
    np.testing.assert_array_equal(one, two)
    KMeans().fit(X[:50])
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_two_python_threads_fit_at_once():
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(centres, [2, 2])) == [centres()] * 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_fits_after_its_parent():
    expected = centres()

    def child():
        sys.exit(centres() != expected)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode == 0


def test_joblib_workers_fit():
    estimator = KMeans(9, max_iter=10, random_state=0)
    fits = Parallel(2)(delayed(estimator.fit)(X) for _ in range(2))
    assert fits[0].inertia_ == fits[1].inertia_ == pytest.approx(centres()[1], rel=0.01)


def test_two_first_runs_share_a_cache_whose_damaged_or_stale_files_are_misses(tmp_path):
    def log(before=""):
        run = python(before + PREDICT, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DEBUG_CACHE="1")
        out, err = run.communicate()
        assert (out.splitlines()[-1], err) == ("[2, 1, 0]", "")
        return out

    runs = [python(PREDICT, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert [run.communicate()[0] for run in runs] == ["[2, 1, 0]\n"] * 2
    files, warm = sorted(tmp_path.rglob("*.nbc")), log()
    n_kernels = len(files)
    assert ("data loaded" in warm, "data saved" in warm, n_kernels > 1) == (True, False, True)
    for number, file in enumerate(files):
        code = file.read_bytes()
        half = len(code) // 2
        file.write_bytes(
            [code[:half] + bytes(99) + code[half + 99 :], code[:half], b""][number % 3]
        )
    assert log().count("data saved") == n_kernels
    assert log("import numba; numba.__version__ += '.1'").count("data saved") == n_kernels
    assert sorted(tmp_path.rglob("*.nbc")) == files


WIDENED = """
import numpy as np
from somlens.kernels.moments import add_moments
from somlens.rows.local import ArrayRows
rows = np.random.default_rng(0).random((70_000, 2), np.float32)
few = ArrayRows(rows[:99]).summary.variance
print([signature[0].dtype.name for signature in add_moments.signatures])
ArrayRows(rows).summary
print(len(add_moments.signatures), (ArrayRows(rows[:99]).summary.variance == few).all())
"""


def test_few_float32_rows_borrow_the_code_for_float64_and_get_the_same_bits(tmp_path):
    run = python(WIDENED, NUMBA_CACHE_DIR=str(tmp_path))
    assert run.communicate() == ("['float64']\n2 True\n", "")


def test_a_fit_in_a_thread_that_outlives_the_main_one():
    run = python("""
import threading
import numpy as np
from somlens import KMeans
def fit():
    threading.main_thread().join()
    X = np.random.default_rng(0).normal(size=(150_000, 9))
    print(KMeans(9, max_iter=10, random_state=0, n_jobs=2).fit(X).inertia_)
threading.Thread(target=fit).start()
""")
    assert run.communicate() == (f"{centres()[1]}\n", "")


def test_no_writable_cache_folder():
    # Permissions would not stop root, so every folder's write test is made to fail instead.
    unwritable = """
import tempfile
def refuse(*args, **kwargs):
    raise PermissionError
tempfile.TemporaryFile = refuse
"""
    assert python(unwritable + PREDICT).communicate() == ("[2, 1, 0]\n", "")


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process there")
def test_ctrl_c_stops_a_fit_that_would_take_hours():
    run = python("""
import signal
import numpy as np
from somlens import SOM
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).random((200_000, 16))
for algorithm in "batch", "online":
    som = SOM((30, 30), algorithm=algorithm, subsample=False, n_epochs=1).fit(X[:99])
    try:
        print(algorithm, flush=True)
        som.set_params(n_epochs=100_000).fit(X)
    except KeyboardInterrupt:
        print("stopped", flush=True)
""")
    (deadline := Timer(120, run.kill)).start()
    try:
        for algorithm in "batch", "online":
            assert run.stdout.readline() == f"{algorithm}\n"
            with pytest.raises(subprocess.TimeoutExpired):
                run.wait(0.3)
            run.send_signal(signal.SIGINT)
            assert run.stdout.readline() == "stopped\n"
    finally:
        deadline.cancel()
        deadline.join()
        run.kill()
        run.communicate()
