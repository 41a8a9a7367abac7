"""The colours of the report, the plots and the terminal."""

import numpy as np

from somlens.arrays import Floats, Ints

# Okabe and Ito's six that hold up on white, then six from Paul Tol's muted scheme. Both sets are
# made for colour-blind readers. No set is safe at this length, so a number always goes with it.
CLUSTERS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00",
    "#332288", "#999933", "#882255", "#777777", "#ddcc77", "#117733",
)  # fmt: skip
INK, PAPER = "#1c2330", "#ffffff"
STEPS = 12


def blend(colour: str, other: str, share: float) -> str:
    """`colour`, with `share` of `other` mixed in.

    >>> blend("#000000", "#ffffff", 0.5)
    '#808080'
    """
    mixed = np.rint(_channels(colour) * (1 - share) + _channels(other) * share)
    return "#" + bytes(mixed.astype(np.uint8)).hex()


def _channels(colour: str) -> Floats:
    return np.array(list(bytes.fromhex(colour[1:])), float)


def _ramp(*stops: str) -> tuple[str, ...]:
    places = np.linspace(0, len(stops) - 1, STEPS)
    firsts = np.minimum(places.astype(int), len(stops) - 2)
    return tuple(
        blend(stops[i], stops[i + 1], at - i) for i, at in zip(firsts, places, strict=True)
    )


# Each ramp runs from light to dark, so it reads in grey print and is mistaken for no cluster.
VALUES = _ramp("#f7efdf", "#d5c2dd", "#9c83c2", "#58409a")
DISTANCES = _ramp("#eff1f5", "#b0b8c5", "#465062")


def cluster_colour(cluster: int) -> str:
    """A cluster's colour. Beyond the twelfth they come round again, darker and then lighter."""
    turn, place = divmod(cluster, len(CLUSTERS))
    return blend(CLUSTERS[place], (PAPER, INK, PAPER)[turn % 3], 0.35 if turn % 3 else 0)


def cluster_tint(cluster: int, occupied: bool = True) -> str:
    """The fill of a cluster's units."""
    return blend(cluster_colour(cluster), PAPER, 0.5 if occupied else 0.85)


def ink_on(colour: str) -> str:
    """Dark or white, whichever is the more legible on `colour`."""
    luminance = (_channels(colour) / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    return INK if luminance > 0.27 else PAPER


def leaning_colour(deviations: float) -> str:
    """A background for text: purple for standard deviations above everyone, sand for below."""
    return blend(PAPER, "#a98fd3" if deviations > 0 else "#e8b873", min(abs(deviations) / 1.5, 1))


def steps_of(values: Floats) -> Ints:
    """Each value's step on a ramp that runs from the least to the greatest."""
    # Halving keeps the difference between values near -1e308 and 1e308 finite.
    heights = values / 2 - values.min() / 2
    return np.asarray(np.minimum(heights / (heights.max() or 1) * STEPS, STEPS - 1), int)
