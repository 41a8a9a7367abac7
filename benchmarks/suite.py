"""What a suite is: cases, the contenders timed on them, and the targets for their ratios."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from benchmarks.cases import Case

OURS = "somlens"

Job = Callable[[int], Any]
"""The timed call. It takes a seed, and returns what the suite's scorer needs."""


def every(case: Case) -> bool:
    return True


@dataclass(frozen=True)
class Contender:
    name: str
    prepare: Callable[[np.ndarray, Case], Job]
    """Does what is not timed, imports included, and returns the job."""
    library: str = OURS
    """The distribution under test. Each has a process to itself."""
    enters: Callable[[Case], bool] = every
    precompiled: bool = False
    """Its warm-up only loads code and starts threads, so a share of the rows is enough for it."""


@dataclass(frozen=True)
class Measure:
    """One contender on one case. What was not measured is NaN, and so is any ratio with it."""

    seconds: float = nan
    peak_bytes: float = nan
    quality: tuple[float, ...] = (nan, nan)
    trouble: str = ""


Measures = Mapping[str, Measure]


@dataclass(frozen=True)
class Target:
    """Bounds on a ratio's geometric mean and on its worst case."""

    mean: float | None = None
    worst: float | None = None
    scope: str = "all"
    covers: Callable[[Case], bool] = every


@dataclass(frozen=True)
class Ratio:
    name: str
    of: Callable[[Measures, Case], float]
    targets: Sequence[Target] = (Target(),)
    lower_is_better: bool = False


@dataclass(frozen=True)
class Suite:
    name: str
    about: str
    cases: Sequence[Case]
    contenders: Sequence[Contender]
    ratios: Sequence[Ratio] = ()
    score: Callable[[np.ndarray, Any], tuple[float, ...]] | None = None
    n_seeds: int = 1
    """With one seed the time is the best of the repeats; with more, the mean over the seeds."""


def times(one: str, other: str) -> Callable[[Measures, Case], float]:
    """The time that `one` takes, as a multiple of the time that `other` takes."""
    return lambda measures, case: measures[one].seconds / measures[other].seconds
