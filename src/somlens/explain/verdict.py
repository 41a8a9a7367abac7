"""The findings in plain words: a verdict, and what to beware of."""

from collections.abc import Iterator, Sequence

from somlens.explain.profiles import Profile
from somlens.explain.stability import Stability
from somlens.explain.unusual import Unusual
from somlens.learn.choosing import KChoice
from somlens.model.model import Model
from somlens.wording import counted, percent, shortened

# By the share of rows near a border. Two normal clusters 6 deviations apart have 1%; 4 apart, 7%.
APART = 0.03
SEPARATION = ((APART, "are well separated"), (0.10, "are distinct, but touch"), (1.0, "overlap"))
STABLE = 0.9  # adjusted Rand index: about 1 row in 30 changes cluster
AGREEMENT = ((STABLE, "agree"), (0.7, "mostly agree"), (0.5, "only partly agree"), (-1, "disagree"))
UNSTABLE = 0.6  # a cluster that shares less with its best match has in effect dissolved
MOST_WARNINGS = 3  # shown at once: more would go unread
TINY = 5  # rows
DOMINANT = 0.8  # of the rows in one cluster: the others are then hardly more than its fringe
HEAVY = 0.6  # of the distance from one column: the clusters are then little but its ranges


def verdict_on(
    n_clusters: int, near_border: float, stability: Stability | None, choice: KChoice | None
) -> str:
    if n_clusters == 1:
        return "All rows are in one cluster."
    separation = next(words for most, words in SEPARATION if near_border <= most)
    # The search for gaps misses some, but an empty border that every refit finds is one.
    is_plain = near_border <= APART and stability and stability.agreement >= STABLE
    unclear = choice is not None and not choice.clear and not is_plain
    verdict = f"These clusters {separation}"
    if unclear:
        verdict = "There are no clear clusters, so take these as a convenient split"
    if stability:
        agree = next(words for least, words in AGREEMENT if stability.agreement >= least)
        verdict += f"; refits on resampled rows {agree} ({max(stability.agreement, 0):.2f} of 1)"
    others = [k for k in (choice.k, *choice.runners_up) if k != n_clusters] if choice else []
    if others and not unclear:
        verdict += f". Also plausible: {', '.join(f'k={k}' for k in others[:2])}"
    return verdict + "."


def warnings_on(
    model: Model,
    n_rows: int,
    profiles: Sequence[Profile],
    unusual: Unusual,
    stability: Stability | None,
) -> tuple[str, ...]:
    return (
        *_on_clusters(profiles, stability),
        *_on_rows(n_rows - sum(profile.size for profile in profiles), unusual),
        *_on_weights(model, stability),
    )


def _on_clusters(profiles: Sequence[Profile], stability: Stability | None) -> Iterator[str]:
    overlaps = enumerate(stability.clusters if stability else ())
    if unstable := [c for c, overlap in overlaps if overlap is not None and overlap < UNSTABLE]:
        yield f"Refits often split or merge {_clusters(unstable)}, which may be chance."
    sizes = [profile.size for profile in profiles]
    if tiny := [c for c, size in enumerate(sizes) if size < min(TINY, sum(sizes) / 20)]:
        yield f"Fewer than {TINY} rows fall in {_clusters(tiny)}: too few to call a group."
    if len(sizes) > 2 and (share := max(sizes) / sum(sizes)) > DOMINANT:
        yield f"Cluster {sizes.index(max(sizes))} holds {percent(share)} of the rows."


def _on_rows(unplaced: int, unusual: Unusual) -> Iterator[str]:
    if unplaced:
        yield f"No cluster for {counted(unplaced, 'row')}, blank in every column that counts."
    if unusual.count:
        row, rows = unusual.rows[0], counted(unusual.count, "unusual row")
        yield (
            f"{rows if unusual.complete else f'At least {rows}'}"
            f"{'. The most extreme is' if unusual.count > 1 else ':'} row {row.row}, where"
            f" {shortened(row.column)} is {row.value_text} (typical: {row.typical_text})."
        )


def _on_weights(model: Model, stability: Stability | None) -> Iterator[str]:
    shares = model.plan.shares(model.feature_weights, model.space.metric)
    heaviest = max(shares, key=shares.__getitem__)
    if len(shares) > 2 and shares[heaviest] > HEAVY:
        yield f"{shortened(heaviest)} alone makes up {percent(shares[heaviest])} of the distance."
    equal = stability.equal_weights if stability else None
    # Only what lies beyond the disagreement of ordinary refits is the weights' doing.
    if stability and equal is not None and equal < min(0.5, stability.agreement - 0.2):
        yield (
            "The column weights shape the result: equal weights give other clusters"
            f" (agreement {max(equal, 0):.2f} of 1)."
        )


def _clusters(numbers: list[int]) -> str:
    if len(numbers) == 1:
        return f"cluster {numbers[0]}"
    last = numbers[-1] if len(numbers) <= 6 else f"{len(numbers) - 5} more"
    return f"clusters {', '.join(map(str, numbers[:-1][:5]))} and {last}"
