"""Every suite, by name. Their modules import a library only inside the job that times it."""

from benchmarks.suites import jobs, kmeans, scaling, som

SUITES = {suite.name: suite for module in (kmeans, som, scaling, jobs) for suite in module.SUITES}
