"""New rows beside the fitted ones: what has moved by more than chance explains."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.columns.baseline import Baseline, Counts, recount
from somlens.model.model import Applied, Model
from somlens.wording import Condition, counted, shortened

# At most this share of unchanged tables is flagged anywhere.
FALSE_ALARMS = 0.01
# Millions of rows make any trifle significant, so a share must also move by one of these.
LEAST_POINTS, LEAST_RATIO = 0.02, 1.5


@dataclass(frozen=True)
class Shift:
    """A share of the rows, when the model was fitted and now."""

    subject: str
    then: float
    now: float
    flagged: bool


@dataclass(frozen=True)
class ColumnDrift:
    column: str
    shift: Shift
    """The share that moved most surely."""
    mean_then: float | None
    mean_now: float | None


@dataclass(frozen=True)
class Drift:
    n_rows: int
    clusters: tuple[Shift, ...]
    columns: tuple[ColumnDrift, ...]
    """Every fitted column, the most surely changed first."""
    verdict: str

    def to_json(self, model: Model) -> dict[str, Any]:
        return {"n_rows": self.n_rows, "names": model.names} | asdict(self)


@dataclass(frozen=True)
class RowCounts:
    """The rows in each cluster (last, in none) and along each fitted column."""

    clusters: Ints
    columns: Baseline

    def merge(self, other: "RowCounts") -> "RowCounts":
        columns = tuple(map(Counts.merge, self.columns, other.columns))
        return RowCounts(self.clusters + other.clusters, columns)


def count_batch(applied: Applied, rename: Mapping[str, str] | None = None) -> RowCounts:
    """The rows of a batch, counted in the bins in which the fitted rows were."""
    model = applied.model
    clusters = np.bincount(applied.placement.cluster + 1, minlength=model.n_clusters + 1)
    columns = recount(model.baseline, model.plan, applied.table, rename)
    return RowCounts(np.roll(clusters, -1), columns)


def drift_of(model: Model, now: RowCounts) -> Drift:
    """The shifts from the fitted rows to those counted in `now`, by Bonferroni-corrected tests."""
    present = {column.name for column in now.columns}
    baseline = tuple(column for column in model.baseline if column.name in present)
    then = RowCounts(np.append(model.sizes, model.n_rows - model.sizes.sum()), baseline)
    n_tests = len(then.clusters) + sum(len(column.counts) for column in then.columns)
    threshold = -NormalDist().inv_cdf(FALSE_ALARMS / (2 * n_tests))
    shares = np.stack([_in_and_out(then.clusters), _in_and_out(now.clusters)])[..., :-1]
    clusters = [_shift(f"cluster {c}", shares[..., c], threshold) for c in range(model.n_clusters)]
    ranked = []
    for old, new in zip(then.columns, now.columns, strict=True):
        subjects = _subjects(old, model.plan[old.name].kind.levels)
        shares = np.stack([_shares(_allowing_for_new_levels(old, new)), _shares(new)])
        # A trifling shift ranks below every flagged one, however sure it is.
        z_scores = np.minimum(_z_scores(shares), np.where(_matters(shares), np.inf, threshold))
        at = int(z_scores.argmax())
        shift = _shift(subjects[at], shares[..., at], threshold)
        ranked.append((z_scores[at], ColumnDrift(old.name, shift, old.mean, new.mean)))
    columns = tuple(column for _, column in sorted(ranked, key=lambda pair: -pair[0]))
    verdict = _verdict(sum(s.flagged for s in clusters), sum(c.shift.flagged for c in columns))
    return Drift(int(now.clusters.sum()), tuple(clusters), columns, verdict)


def _allowing_for_new_levels(then: Counts, now: Counts) -> Counts:
    """The fitted counts, with as many once-seen levels called unseen as would match those `now`.

    A column keeps bringing new levels about as often as it held one only once (Good and Turing).
    """
    if then.cuts is not None:
        return then
    counts = then.counts.copy()
    matching = round(now.counts[-2] / max(now.counts[:-1].sum(), 1) * counts[:-1].sum())
    once = np.flatnonzero(counts[:-2] == 1)[:matching]
    counts[once] = 0
    counts[-2] += len(once)
    return replace(then, counts=counts)


def _in_and_out(counts: Ints) -> Ints:
    """The rows in each bin, and under them the rows in all the others."""
    return np.stack([counts, counts.sum() - counts])


def _shares(column: Counts) -> Ints:
    """The rows that are, and are not, what each of `_subjects` says: shape (2, subjects)."""
    known = column.counts[:-1]
    met = known if column.cuts is None else known.sum() - np.cumsum(known)[:-1]
    return np.hstack([np.stack([met, known.sum() - met]), _in_and_out(column.counts)[:, -1:]])


def _subjects(column: Counts, levels: tuple[str, ...]) -> list[str]:
    name, blank = column.name, f"{shortened(column.name)} blank"
    if column.cuts is not None:
        return [*(str(Condition(name, ">", cut)) for cut in column.cuts), blank]
    unseen = f"{shortened(name)} of a new kind"
    return [*(str(Condition(name, "=", level)) for level in levels), unseen, blank]


def _z_scores(counts: Ints) -> Floats:
    """The root of the G statistic of each 2 x 2 table, given along the first two axes.

    Unlike Pearson's statistic, it does not take one stray row at a rare level for a change.
    """
    totals = counts.sum(axis=(0, 1), dtype=float)
    expected = counts.sum(axis=0) / np.maximum(totals, 1) * counts.sum(axis=1, keepdims=True)
    ratios = np.divide(counts, expected, out=np.ones(counts.shape), where=counts > 0)
    return np.asarray(np.sqrt(np.abs(2 * (counts * np.log(ratios)).sum(axis=(0, 1)))))


def _matters(counts: Ints) -> Flags:
    """Whether each 2 x 2 table's shift is large enough to care about."""
    then, now = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    scaled = np.maximum(then, now) > LEAST_RATIO * np.minimum(then, now)
    return np.asarray(((np.abs(now - then) >= LEAST_POINTS) | scaled).any(axis=0))


def _shift(subject: str, counts: Ints, threshold: float) -> Shift:
    then, now = (counts[:, 0] / np.maximum(counts.sum(axis=1), 1)).tolist()
    return Shift(subject, then, now, bool(_z_scores(counts) > threshold and _matters(counts)))


def _verdict(clusters: int, columns: int) -> str:
    moved = [
        counted(n, noun) for n, noun in ((clusters, "cluster share"), (columns, "column")) if n
    ]
    if not moved:
        return "No drift: the clusters and columns are as they were, give or take chance."
    return f"Drift: {' and '.join(moved)} moved by more than chance explains."
