"""The findings in plain words: a verdict, and what to beware of."""

from collections.abc import Iterator, Sequence

from somlens.explain.profiles import Profile
from somlens.explain.trust import Stability
from somlens.explain.unusual import Unusual
from somlens.learn.choosing import KChoice
from somlens.model.model import Model
from somlens.wording import counted, listed, percent, shortened

# Words for the share of rows near a border, up to each limit. Two normal clusters have 1% there
# when they are 6 standard deviations apart, and 7% at 4.
APART = 0.03
SEPARATION = ((APART, "are well separated"), (0.10, "are distinct, but touch"), (1.0, "overlap"))
# Words for the adjusted Rand index of refits, from each limit. At 0.9, 1 row in 30 changes cluster.
STABLE = 0.9
AGREEMENT = ((STABLE, "agree"), (0.7, "mostly agree"), (0.5, "only partly agree"), (-1, "disagree"))
# A cluster whose Jaccard index with its best match is lower has in effect dissolved.
UNSTABLE = 0.6
# The views show this many warnings, since more would go unread.
MOST_WARNINGS = 3
TINY_ROWS = 5
# When one cluster has more than this share of the rows, the others are little but its fringe.
DOMINANT = 0.8
# When one column has more than this share of the distance, clusters are little but its ranges.
HEAVY = 0.6


def verdict_on(
    n_clusters: int, near_border: float, stability: Stability | None, choice: KChoice | None
) -> str:
    """A sentence on whether the clusters stand apart and come back, and on other plausible k."""
    if n_clusters == 1:
        return "All rows are in one cluster."
    separation = next(words for most, words in SEPARATION if near_border <= most)
    # The choice of k can miss a gap. An empty border that every refit finds again overrules it.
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
        verdict += f". Also plausible: {listed(f'k={k}' for k in others[:2])}"
    return verdict + "."


def warnings_on(
    model: Model,
    n_rows: int,
    profiles: Sequence[Profile],
    unusual: Unusual,
    stability: Stability | None,
) -> tuple[str, ...]:
    """Sentences on what to beware of, the gravest first."""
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
    if tiny := [c for c, size in enumerate(sizes) if size < min(TINY_ROWS, sum(sizes) / 20)]:
        yield f"Fewer than {TINY_ROWS} rows fall in {_clusters(tiny)}: too few to call a group."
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
    noun = "cluster" if len(numbers) == 1 else "clusters"
    # Six are all named, since "and 1 more" is no shorter.
    return f"{noun} {listed(numbers, 6 if len(numbers) == 6 else 5, last=' and ')}"
