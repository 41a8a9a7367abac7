"""The findings in plain words: a verdict, and what to beware of."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from somlens.explain.profiles import Profile
from somlens.explain.separation import Separation
from somlens.explain.trust import Stability
from somlens.explain.unusual import Unusual
from somlens.learn.choosing import KChoice
from somlens.learn.refined import Basis
from somlens.model.model import Model
from somlens.wording import counted, listed, percent, shortened

# Groups that overlap are only said to touch with no more than this share of rows near a border.
TOUCHING = 0.10
# They must also be repeatable: refits agree with them by at least this adjusted Rand index.
REPEATABLE = 0.6
# Words for the adjusted Rand index of refits, from each limit. At 0.9, 1 row in 30 changes cluster.
AGREEMENT = ((0.9, "agree"), (0.7, "mostly agree"), (0.5, "only partly agree"), (-1, "disagree"))
# A cluster whose Jaccard index with its best match is lower has in effect dissolved.
UNSTABLE = 0.6
# The views show this many warnings, since more would go unread.
MOST_WARNINGS = 3
TINY_ROWS = 5
# When one cluster has more than this share of the rows, the others are little but its fringe.
DOMINANT = 0.8
# When one column has more than this share of the distance, clusters are little but its ranges.
HEAVY = 0.6
KINDS = {"kmeans": "k-means", "mixture": "a Gaussian mixture", "density": "a cut along density"}
SHAPES = {
    "kmeans": "round clusters",
    "mixture": "oval clusters",
    "density": "clusters of any shape",
}
WHY = {
    "kmeans": "the steadiest answer where there are no clear gaps",
    "mixture": "as no cut along density is clearly better",
    "density": "as it follows gaps that the others miss",
}


def confirmed(separation: Separation, stability: Stability | None) -> Separation:
    """`separation`, but overlapping groups that refits do not find again are cuts of one cloud."""
    if separation.kind == "overlapping" and stability and stability.agreement < REPEATABLE:
        return replace(separation, kind="cloud")
    return separation


def verdict_on(
    n_clusters: int, separation: Separation, stability: Stability | None, choice: KChoice | None
) -> str:
    """A sentence on what the clusters are and whether they come back, and on other plausible k."""
    if n_clusters == 1:
        return "All rows are in one cluster."
    column = separation.column and shortened(separation.column)
    how = "touch" if separation.near_border <= TOUCHING else "overlap"
    note = f", and differ in {column} alone" if column else ""
    if separation.halves:
        note += ", except that nothing parts clusters {} and {}".format(*separation.halves)
    verdict = {
        "separate": f"These clusters are well separated{note}",
        "overlapping": f"These clusters {how}, but are real groups{note}",
        "cloud": "There are no clear clusters, so take these as a convenient split",
        "column": f"These clusters only restate {column}, and differ in nothing else",
    }[separation.kind]
    if stability:
        agree = next(words for least, words in AGREEMENT if stability.agreement >= least)
        verdict += f"; refits on resampled rows {agree} ({max(stability.agreement, 0):.2f} of 1)"
    others = [k for k in (choice.k, *choice.runners_up) if k != n_clusters] if choice else []
    if others and separation.kind in ("separate", "overlapping"):
        verdict += f". Also plausible: {listed(f'k={k}' for k in others[:2])}"
    return verdict + "."


def advice_on(
    n_clusters: int, separation: Separation, stability: Stability | None, choice: KChoice | None
) -> str:
    """A sentence or two on what to do about the verdict, and on a better number of clusters."""
    if n_clusters == 1:
        return "Ask for two clusters or more, to see how the rows divide."
    advice = {
        "separate": "Use them as they are: name them, and score new rows with the model.",
        "overlapping": "Use them, knowing that a row near a border could belong to either side.",
        "cloud": "Use them as handy segments, but do not present them as natural groups.",
        "column": f"Leave out {shortened(separation.column or '')}, to see what else parts rows.",
    }[separation.kind]
    if separation.halves and separation.kind != "cloud":
        advice = "Merge clusters {} and {}, or keep them as a handy cut.".format(*separation.halves)
    if stability and stability.agreement < REPEATABLE and separation.kind != "column":
        advice = "Do not lean on the exact borders, which move when the rows change a little."
    if choice and choice.k not in (1, n_clusters):
        return f"{advice} The evidence favours {choice.k} clusters over {n_clusters}."
    return advice


def reason_for(basis: Basis | None) -> str:
    """A sentence on which kind of answer the refined method took, and why; empty for the others."""
    if basis is None:
        return ""
    said = f"The rows chose {KINDS[basis.kind]} ({SHAPES[basis.kind]})"
    if not basis.crossings:
        return said + "."
    others = {KINDS[kind]: share for kind, share in basis.crossings.items() if kind != basis.kind}
    if max(basis.crossings.values()) < 0.0005:
        return f"{said}, {WHY[basis.kind]}: its borders cross next to no links between rows."
    figures = listed((f"{share:.1%} for {name}" for name, share in others.items()), last=" and ")
    return (
        f"{said}, {WHY[basis.kind]}: its borders cross {basis.crossings[basis.kind]:.1%} of the"
        f" links between neighbouring rows, against {figures}."
    )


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
    if empty := [c for c, size in enumerate(sizes) if not size]:
        yield f"No row falls in {_clusters(empty)}."
    if tiny := [c for c, size in enumerate(sizes) if 0 < size < min(TINY_ROWS, sum(sizes) / 20)]:
        yield f"Fewer than {TINY_ROWS} rows fall in {_clusters(tiny)}: too few to call a group."
    if len(sizes) > 2 and (share := max(sizes) / sum(sizes)) > DOMINANT:
        yield f"Cluster {sizes.index(max(sizes))} holds {percent(share)} of the rows."


def _on_rows(unplaced: int, unusual: Unusual) -> Iterator[str]:
    if unplaced:
        yield f"No cluster for {counted(unplaced, 'row')}, blank in every column that counts."
    if unusual.count:
        row, rows = unusual.rows[0], counted(unusual.count, "unusual row")
        yield (
            f"{rows}{'. The most extreme is' if unusual.count > 1 else ':'} row {row.row}"
            f"{f' ({shortened(row.label)})' if row.label else ''}, where"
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
