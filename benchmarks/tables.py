"""Measurements as Markdown."""

import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from math import isnan
from pathlib import Path
from statistics import geometric_mean

from threadpoolctl import threadpool_info

from benchmarks.cases import Case
from benchmarks.suite import Measure, Measures, Ratio, Suite, Target

MOST_COLUMNS = 7  # with more contenders than this, each gets a line instead of a column

Results = Mapping[Case, Measures]


def markdown(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def machine(libraries: Iterable[str]) -> str:
    """The hardware and the versions behind the figures."""
    from somlens.kernels.lanes import WIDTH

    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name\t: ")[1].splitlines()[0]
    versions = ", ".join(f"{library} {_version(library)}" for library in libraries)
    threads = os.environ.get("OMP_NUM_THREADS") or os.cpu_count()
    # A BLAS that doesn't know the processor falls back on narrower vectors, which flatters us.
    blas = "".join(
        f" NumPy's BLAS is {pool['internal_api']}, with {pool.get('architecture')} kernels."
        for pool in threadpool_info()
    )
    python = platform.python_version()
    vectors = "with" if WIDTH == 32 else "without"
    return f"{processor} {vectors} AVX-512, {threads} threads. Python {python}, {versions}.{blas}"


def section(suite: Suite, results: Results) -> str:
    """A suite's measurements, then each of its targets with the verdict."""
    parts = [f"## {suite.name}", suite.about, _measurements(suite, results)]
    verdicts = [
        line
        for ratio in suite.ratios
        for target in ratio.targets
        if (line := verdict(ratio, target, results))
    ]
    if verdicts:
        header = ["ratio", "cases", "geometric mean", "worst", "worst case", "target", "met"]
        parts.append(markdown(header, verdicts))
    return "\n\n".join(parts)


def verdict(ratio: Ratio, target: Target, results: Results) -> list[str] | None:
    """A line of the table of targets, or None if no case that it covers was measured."""
    covered = {case: ratio.of(results[case], case) for case in results if target.covers(case)}
    values = [value for value in covered.values() if not isnan(value)]
    if not values:
        return None
    sign, relation = (-1, "≤") if ratio.lower_is_better else (1, "≥")
    # A difference or a memory share may be zero or negative, and then has no geometric mean.
    mean = geometric_mean(values) if min(values) > 0 else float("nan")
    worst = sign * min(sign * value for value in values)
    checks = [("mean", mean, target.mean), ("worst", worst, target.worst)]
    checks = [check for check in checks if check[2] is not None]
    met = all(sign * value >= sign * bound for _, value, bound in checks)
    return [
        ratio.name,
        f"{target.scope} ({len(values)})",
        _number(mean),
        _number(worst),
        next(str(case) for case, value in covered.items() if value == worst),
        ", ".join(f"{name} {relation} {bound:.3g}" for name, _, bound in checks),
        ("yes" if met else "**no**") if checks else "",
    ]


def cell(measure: Measure) -> str:
    """Time, peak memory and quality, as far as they were measured."""
    if isnan(measure.seconds):
        return measure.trouble
    seconds, megabytes = measure.seconds, max(measure.peak_bytes, 0) / 1e6
    parts = [f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"]
    parts += [] if isnan(megabytes) else [f"{megabytes:,.0f} MB"]
    parts += [f"{value:.5g}" for value in measure.quality if not isnan(value)]
    return ", ".join(parts)


def _measurements(suite: Suite, results: Results) -> str:
    columns = [
        [contender.name, *(cell(measures[contender.name]) for measures in results.values())]
        for contender in suite.contenders
    ] + [
        [ratio.name, *(_number(ratio.of(results[case], case)) for case in results)]
        for ratio in suite.ratios
    ]
    columns = [["case", *map(str, results)], *(column for column in columns if any(column[1:]))]
    lines = columns if len(suite.contenders) > MOST_COLUMNS else list(zip(*columns, strict=True))
    return markdown(lines[0], lines[1:])


def _number(value: float) -> str:
    if isnan(value):
        return ""
    return f"{value:.4f}" if abs(value - 1) < 0.05 else f"{value:.3g}"


def _version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:
        return "(not installed)"
