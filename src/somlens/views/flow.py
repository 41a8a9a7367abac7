"""The layout of a flow chart (a Sankey diagram) in a box of 100 by 100."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats

# The gaps between a stage's clusters together take this much of the height.
GAPS = 18
# A band of a smaller share of the rows would be a stray hair.
THINNEST = 0.003


class Flow(NamedTuple):
    columns: list[tuple[float, list[list[float]]]]
    """For each stage: its place across, and the top, height and share of each of its clusters."""
    bands: list[tuple[int, str]]
    """The cluster that each band leaves, and its SVG path."""


def flow_of(tables: Sequence[Sequence[Sequence[float]]]) -> Flow:
    """The chart of these shares of rows, each by one stage's clusters and the next one's.

    A cluster stands level with those that feed it, so that few bands cross.
    """
    heights = [np.array(table) * (100 - GAPS) for table in tables]
    # The last stage needs room on its right for its labels.
    places = np.linspace(0, 100 - 60 / (len(tables) + 1), len(tables) + 1).round(1).tolist()
    sizes = heights[0].sum(axis=1)
    tops = _stacked(sizes, np.arange(len(sizes), dtype=float))
    columns, bands = [(places[0], _nodes(tops, sizes))], []
    for left, right, table in zip(places, places[1:], heights, strict=False):
        sizes = table.sum(axis=0)
        next_tops = _stacked(
            sizes, (tops + table.sum(axis=1) / 2) @ table / np.maximum(sizes, 1e-9)
        )
        starts = tops[:, None] + _before(table, next_tops)
        ends = next_tops + _before(table.T, tops).T
        middle = (left + right) / 2
        for source, target in np.argwhere(table > THINNEST * 100).tolist():
            a, b, width = (own[source, target].round(1) for own in (starts, ends, table))
            top = f"M{left} {a}C{middle} {a} {middle} {b} {right} {b}v{width}"
            a, b = round(a + width, 1), round(b + width, 1)
            bands.append((source, f"{top}C{middle} {b} {middle} {a} {left} {a}z"))
        columns.append((right, _nodes(tops := next_tops, sizes)))
    return Flow(columns, bands)


def _stacked(sizes: Floats, keys: Floats) -> Floats:
    """The top of each of a stage's clusters, when they are stacked in the order of their keys."""
    return _before(sizes[None] + GAPS / max(len(sizes) - 1, 1), keys).ravel()


def _before(table: Floats, keys: Floats) -> Floats:
    """For each cell, the sum of those in its line whose columns have lower keys."""
    order = np.argsort(keys, kind="stable")
    return np.asarray(table[:, order].cumsum(axis=1)[:, np.argsort(order)] - table)


def _nodes(tops: Floats, sizes: Floats) -> list[list[float]]:
    return list(np.column_stack([tops.round(1), sizes.round(1), sizes / sizes.sum()]).tolist())
