"""New rows beside the fitted ones: what has moved by more than chance explains."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.columns.baseline import Baseline, Counts, recount
from somlens.columns.kinds import Category, Kind, Options
from somlens.files.cells import labels_of
from somlens.files.meaning.vocabulary import UNSEEN
from somlens.learn.agreement import count_pairs
from somlens.wording import Condition, counted, figure, figure_within, listed, shortened

if TYPE_CHECKING:
    from somlens.model.model import Applied, Model

# At most this share of unchanged tables is flagged for its mix, and as many again for a column.
FALSE_ALARMS = 0.01
# Millions of rows make any trifle significant, so a share must also move by one of these.
LEAST_POINTS, LEAST_RATIO = 0.02, 1.5
# Once the mix has changed, a cluster is flagged if it lies this many standard errors off.
CLUSTER_Z = 2.0
# Fewer rows give a share no better than to ten points, so finding no change among them says little.
FEWEST_ROWS = 100
# So many of a column's new values are named.
MOST_NEW_VALUES = 5
# So many columns keep their spread, in up to this many bins, which holds all those of a number.
MOST_SPREADS, MOST_BINS = 6, 16


@dataclass(frozen=True)
class Shift:
    """A share of the rows, when the model was fitted and now."""

    subject: str
    then: float
    now: float
    flagged: bool = False


@dataclass(frozen=True)
class ColumnDrift:
    column: str
    shift: Shift
    """The share that moved most surely."""
    mean_then: float | None
    mean_now: float | None
    new_values: tuple[str, ...]
    """The first few, in alphabetical order, of the values that no fitted row had."""
    spread: tuple[Shift, ...] = ()
    """For the most changed columns, the share of the rows in each bin."""

    @property
    def mean_texts(self) -> tuple[str, ...]:
        """The means then and now, in enough digits to tell them apart, if there are both."""
        then, now = self.mean_then, self.mean_now
        if then is None or now is None:
            return ()
        return tuple(figure_within(mean, abs(now - then)) for mean in (then, now))


@dataclass(frozen=True)
class Drift:
    n_rows: int
    clusters: tuple[Shift, ...]
    mix_p_value: float
    """The chance of a mix of clusters as unlike the fitted one, if nothing had changed."""
    columns: tuple[ColumnDrift, ...]
    """Every fitted or described column that the rows have, the most surely changed first."""
    verdict: str

    @property
    def sizes(self) -> list[int]:
        """The new rows in each cluster."""
        return [round(shift.now * self.n_rows) for shift in self.clusters]

    def to_json(self, model: Model) -> dict[str, Any]:
        return {"n_rows": self.n_rows, "names": model.names} | asdict(self)


@dataclass(frozen=True)
class RowCounts:
    """The rows in each cluster (last, in none), along each watched column, and on the map."""

    clusters: Ints
    columns: Baseline
    new_values: dict[str, list[str]]
    hits: Counter[tuple[int, int]]
    """By unit and cluster."""

    def merge(self, other: RowCounts) -> RowCounts:
        return RowCounts(
            self.clusters + other.clusters,
            tuple(map(Counts.merge, self.columns, other.columns)),
            {
                name: _first([*own, *other.new_values[name]])
                for name, own in self.new_values.items()
            },
            self.hits + other.hits,
        )


def count_batch(applied: Applied) -> RowCounts:
    """The rows of a batch, counted in the bins in which the fitted rows were."""
    model, table, placed = applied.model, applied.table, applied.placement
    new_values = {
        name: _first(
            labels_of(table.column(applied.sources[name]).filter(codes == UNSEEN)).unique()
        )
        for name, codes in applied.values.items()
        if isinstance(model.plan[name].kind, Category)
    }
    return RowCounts(
        np.roll(np.bincount(placed.cluster + 1, minlength=model.n_clusters + 1), -1),
        recount(model.baseline, model.plan, applied.values),
        new_values,
        Counter() if placed.unit is None else count_pairs(placed.unit, placed.cluster),
    )


def _first(values: Iterable[str]) -> list[str]:
    return heapq.nsmallest(MOST_NEW_VALUES, set(values))


def drift_of(model: Model, now: RowCounts) -> Drift:
    """The shifts from the fitted rows to those counted in `now`.

    The mix of clusters gets one test. Each share of a column gets one, by Bonferroni's correction.
    """
    mix = np.stack([np.append(model.sizes, model.n_rows - model.sizes.sum()), now.clusters])
    p_value = _mix_p_value(mix[:, mix.any(axis=0)])
    shares = np.stack([_in_and_out(own) for own in mix])[..., :-1]
    least = min(CLUSTER_Z, _z_scores(shares).max() - 1e-9) if p_value < FALSE_ALARMS else np.inf
    clusters = [_shift(f"cluster {c}", shares[..., c], least) for c in range(model.n_clusters)]

    then = {column.name: column for column in model.baseline}
    n_tests = sum(len(column.counts) for column in now.columns)
    threshold = -NormalDist().inv_cdf(FALSE_ALARMS / (2 * n_tests))
    ranked = []
    for new in now.columns:
        old = then[new.name]
        kind = model.plan[old.name].kind
        subjects = _subjects(old, kind)
        shares = np.stack([_shares(_allowing_for_new_levels(old, new), kind), _shares(new, kind)])
        # A trifling shift ranks below every flagged one, however sure it is.
        z_scores = np.minimum(_z_scores(shares), np.where(_matters(shares), np.inf, threshold))
        at = int(z_scores.argmax())
        shift = _shift(subjects[at], shares[..., at], threshold)
        new_values = tuple(now.new_values.get(new.name, ()))
        ranked.append((z_scores[at], ColumnDrift(old.name, shift, old.mean, new.mean, new_values)))
    columns = tuple(
        replace(own, spread=_spread(model, now, own.column)) if rank < MOST_SPREADS else own
        for rank, (_, own) in enumerate(sorted(ranked, key=lambda pair: -pair[0]))
    )
    n_rows = int(now.clusters.sum())
    verdict = _verdict(clusters, columns, min(n_rows, model.n_rows))
    return Drift(n_rows, tuple(clusters), p_value, columns, verdict)


def _spread(model: Model, now: RowCounts, name: str) -> tuple[Shift, ...]:
    """The share of the rows in each bin of one column. Rare levels are taken together."""
    old, new = (next(c for c in own if c.name == name) for own in (model.baseline, now.columns))
    kind = model.plan[name].kind
    if old.cuts is None:
        bins = [*map(shortened, kind.levels), "a new value"]
    else:
        cuts = [kind.text(cut) or figure(cut, 15) for cut in old.cuts]
        bins = [f"up to {cut}" for cut in cuts[:1]]
        bins += [f"over {low} to {high}" for low, high in pairwise(cuts)]
        bins.append(f"over {cuts[-1]}" if cuts else "any value")
    shares = np.array([own.counts / max(own.counts.sum(), 1) for own in (old, new)])
    if isinstance(kind, Options):
        shares = np.array([own.counts[:-1] / max(own.counts[-1], 1) for own in (old, new)])
    order = np.argsort(-shares.max(axis=0), kind="stable")[: np.count_nonzero(shares.any(axis=0))]
    subjects = [*bins, "blank"]
    shifts = [Shift(subjects[at], *shares[:, at].tolist()) for at in sorted(order[:MOST_BINS])]
    if len(rest := order[MOST_BINS:]):
        shifts.append(Shift("all others", *shares[:, rest].sum(axis=1).tolist()))
    return tuple(shifts)


def _mix_p_value(counts: Ints) -> float:
    """The p-value of a G-test on (2, clusters) counts, with Williams' correction for few rows."""
    sides, clusters, total = counts.sum(axis=1), counts.sum(axis=0), float(counts.sum())
    if not (freedom := len(clusters) - 1) or not sides.all():
        return 1.0
    williams = (total * (1 / sides).sum() - 1) * (total * (1 / clusters).sum() - 1)
    statistic = float(_z_scores(counts)) ** 2 / (1 + williams / (6 * total * freedom))
    # Wilson and Hilferty: the cube root of a chi-square is nearly normal. It spares loading SciPy.
    variance = 2 / (9 * freedom)
    return NormalDist().cdf((1 - variance - (statistic / freedom) ** (1 / 3)) / variance**0.5)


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


def _shares(column: Counts, kind: Kind) -> Ints:
    """The rows that are, and are not, what each of `_subjects` says: shape (2, subjects)."""
    known = column.counts[:-1]
    if isinstance(kind, Options):
        return np.stack([known, column.counts[-1] - known])
    met = known if column.cuts is None else known.sum() - np.cumsum(known)[:-1]
    return np.hstack([np.stack([met, known.sum() - met]), _in_and_out(column.counts)[:, -1:]])


def _subjects(column: Counts, kind: Kind) -> list[str]:
    name, blank = column.name, f"{shortened(column.name)} blank"
    if column.cuts is not None:
        return [*(str(Condition(name, ">", cut, kind.text(cut))) for cut in column.cuts), blank]
    unseen = f"{shortened(name)} of a new kind"
    return [*(str(Condition(name, "=", level)) for level in kind.levels), unseen, blank]


def _z_scores(counts: Ints) -> Floats:
    """The root of the G statistic of each table, given along the first two axes.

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


def _verdict(clusters: Sequence[Shift], columns: Sequence[ColumnDrift], n_rows: int) -> str:
    counts = sum(shift.flagged for shift in clusters), sum(own.shift.flagged for own in columns)
    nouns = zip(counts, ("cluster share", "column"), strict=True)
    if moved := [counted(count, noun) for count, noun in nouns if count]:
        verdict = f"Drift: {' and '.join(moved)} moved by more than chance explains."
    elif n_rows < FEWEST_ROWS:
        verdict = f"Nothing has clearly moved, but {counted(n_rows, 'row')} "
        verdict += f"{'is' if n_rows == 1 else 'are'} too few to tell."
    else:
        verdict = "No drift: the clusters and columns are as they were, give or take chance."
    new = [
        f"{listed(map(shortened, own.new_values), 3, quote=True)} in {shortened(own.column)}"
        for own in columns
        if own.new_values
    ]
    return f"{verdict} New values: {'; '.join(new[:3])}." if new else verdict
