"""Compiling on a second core, the first time that the command runs on a machine.

Numba compiles one kernel at a time in a process. So while a job compiles the kernels that it meets
first, another process compiles those that it meets last, and leaves them in the cache.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL
from threading import Lock

import numpy as np

from somlens.kernels.compiling import cache_folder
from somlens.rows.threads import thread_count

_only_one = Lock()


def is_first_run() -> bool:
    """Whether no kernel has yet been compiled on this machine, and one could be kept."""
    folder = cache_folder()
    return folder is not None and not any(Path(folder).glob("*.nbc"))


@contextmanager
def rehearsing() -> Iterator[None]:
    """Run `rehearse` in another process, for no longer than the block. The job never needs it."""
    with ExitStack() as stack:
        can_help = thread_count(None) > 1 and cache_folder() and sys.executable
        if can_help and _only_one.acquire(blocking=False):
            stack.callback(_only_one.release)
            # With -P, nothing is imported from the user's folder.
            words = [sys.executable, "-P", "-m", __name__]
            with suppress(OSError):
                helper = subprocess.Popen(words, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
                stack.enter_context(helper)
                stack.callback(helper.kill)
        yield


def rehearse() -> None:
    """Call the kernels that every job needs, from its last back, and then those that many need."""
    from somlens.learn.density import Graph
    from somlens.learn.em import Fitter
    from somlens.learn.kmeans.stages import KMeansSettings, fit_kmeans
    from somlens.learn.mixture import Mixture
    from somlens.learn.projection import Projection
    from somlens.rows.assigning.bounded import assigner_for
    from somlens.rows.local import ArrayRows
    from somlens.rows.search import Space

    rng, clusters = np.random.default_rng(0), np.zeros(1, int)
    values = rng.normal(size=(32, 2))
    mixture = Mixture(np.ones(2), np.zeros(2), np.eye(2), np.zeros(1), values[:1], np.eye(2)[None])
    mixture.classify(values, clusters)
    projection = Projection.of(ArrayRows(values, np.ones(32)), Space(), 2)
    Fitter(projection).round(clusters.repeat(32))
    Graph.of(projection, rng)
    fit_kmeans(ArrayRows(values), Space(), KMeansSettings(2), rng)
    longer = ArrayRows(rng.normal(size=(2048, 16)))
    assigner_for(longer, Space(), longer.values[:4])
    # By now the job is at k-means itself, so what it meets after that comes first.
    mixture.classify(np.array([[0, np.nan]]), clusters)
    fit_kmeans(longer, Space(), KMeansSettings(4), rng)


if __name__ == "__main__":
    gc.disable()  # Searching for garbage would take a tenth of the time.
    with suppress(AttributeError):  # Windows has no such call.
        os.nice(10)  # The job's own threads and forks come first.
    rehearse()
