"""Every suite, by name. Their modules import a library only inside the job that times it."""

from benchmarks.suites import jobs, kmeans, scaling, som, wide

SUITES = {suite.name: suite for part in (kmeans, som, scaling, jobs, wide) for suite in part.SUITES}
