"""Who is in each cluster: its size, its traits and its rule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats
from somlens.columns.column import Column
from somlens.explain.bins import Binned, bin_levels, bin_numbers
from somlens.explain.rules import Rule, rule_of
from somlens.explain.sample import Sample
from somlens.explain.traits import Trait, strengths, traits_of

TRAITS, DESCRIBED_TRAITS = 4, 2


@dataclass(frozen=True)
class Profile:
    cluster: int
    name: str
    size: int
    share: float
    """Of the rows that have a cluster, or of their sample weights."""
    traits: tuple[Trait, ...]
    described: tuple[Trait, ...]
    """Traits of columns that were described but not fitted on."""
    rule: Rule | None

    @property
    def without_traits(self) -> str:
        """What to say in place of traits, if there are none."""
        if self.rule:
            return f"Picked out by {self.rule}."
        return "Nothing stands out." if self.size else "No row falls here."


def bin_columns(columns: Sequence[Column], sample: Sample) -> list[Binned]:
    """Bin those of `columns` that the sample holds."""
    return [
        bin_numbers(c.name, sample) if c.scale else bin_levels(c.name, c.levels, sample)
        for c in columns
        if c.name in sample.values
    ]


def profiles_of(
    sample: Sample, fitted: Sequence[Binned], described: Sequence[Binned], names: Sequence[str]
) -> tuple[Profile, ...]:
    own, other = (_strengths(columns, len(names)) for columns in (fitted, described))
    return tuple(
        Profile(
            cluster,
            name,
            int(sample.sizes[cluster]),
            float(sample.mass[cluster] / sample.mass.sum()),
            traits_of(cluster, fitted, own[cluster], TRAITS),
            traits_of(cluster, described, other[cluster], DESCRIBED_TRAITS),
            rule_of(cluster, fitted, own[cluster]),
        )
        for cluster, name in enumerate(names)
    )


def _strengths(columns: Sequence[Binned], n_clusters: int) -> Floats:
    """Shape (clusters, columns). Rounded, so that ties go to the earlier column on any machine."""
    return np.reshape([strengths(column) for column in columns], (-1, n_clusters)).T.round(9)
