"""Every suite, by name. Their modules import a library only inside the job that times it."""

from benchmarks.suites import dask, jobs, kmeans, scaling, serving, som, sparse, streams, wide

SUITES = {
    suite.name: suite
    for part in (kmeans, sparse, streams, som, scaling, dask, jobs, serving, wide)
    for suite in part.SUITES
}
