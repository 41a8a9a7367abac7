"""The colours of the report, the plots and the terminal."""

import numpy as np

from somlens.arrays import Floats, Ints

# The first six differ in hue, and in lightness for colour-blind readers, and each holds up on white
# and on black. No set is safe at this length, so a number always goes with the colour.
CLUSTERS = (
    "#2a72d4", "#f0a202", "#11a07c", "#d8432e", "#b872dd", "#7d8f1e",
    "#f28ab2", "#35bfe0", "#96613a", "#7f8896", "#a82a74", "#a3d15c",
)  # fmt: skip
INK, PAPER = "#1a202c", "#ffffff"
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
VALUES = _ramp("#f8ebc4", "#f5b77e", "#df6f7c", "#9c3f92", "#4b2a85")
DISTANCES = _ramp("#e4e9f0", "#9fadc2", "#3a4a68")


def cluster_colour(cluster: int) -> str:
    """A cluster's colour. Beyond the twelfth they come round again, darker and then lighter."""
    turn, place = divmod(cluster, len(CLUSTERS))
    return blend(CLUSTERS[place], (PAPER, INK, PAPER)[turn % 3], 0.35 if turn % 3 else 0)


def cluster_tint(cluster: int) -> str:
    """The fill of a cluster's units."""
    return blend(cluster_colour(cluster), PAPER, 0.73)


def ink_on(colour: str) -> str:
    """Black or white, whichever is the more legible on `colour`: at least 4.5 to 1, by WCAG."""
    linear = ((_channels(colour) / 255 + 0.055) / 1.055) ** 2.4
    return "#000000" if linear @ [0.2126, 0.7152, 0.0722] > 0.179 else PAPER


def steps_of(values: Floats, high: float) -> Ints:
    """Each value's step on a ramp that runs from the least of them to `high`."""
    # Halving keeps the difference between values near -1e308 and 1e308 finite.
    heights = values / 2 - values.min() / 2
    return np.asarray(
        np.minimum(heights / (high / 2 - values.min() / 2 or 1) * STEPS, STEPS - 1), int
    )
