"""Matplotlib drawings, with the report's geometry and colours."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.font_manager import get_font_names
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from somlens.arrays import Floats, Ints
from somlens.explain.picture import Picture, Plane
from somlens.learn.agreement import best_matching
from somlens.learn.choosing import KChoice
from somlens.views import colours, geometry
from somlens.wording import printable, shortened

MOST_BARS = 30
_GREY, _WASH = "#5b6575", "#f3f4f7"
# Matplotlib's own font has no Chinese. These come with macOS, Windows and most Linux systems.
_CHINESE_FONTS = {"Hiragino Sans GB", "Microsoft YaHei", "Noto Sans CJK JP", "WenQuanYi Zen Hei"}


def draw_clusters(ax: Axes, picture: Picture, names: Mapping[int, str]) -> None:
    """Units in their clusters' colours, with a dot for their rows; or the dots of a scatter."""
    strong = {cluster: colours.cluster_colour(cluster) for cluster in names}
    if picture.grid:
        tints = {cluster: colours.cluster_tint(cluster) for cluster in names}
        _cells(ax, picture, facecolors=[tints[c] for c in picture.clusters], edgecolors="white")
    marks, clusters, _ = picture.rows_by_cluster.T
    radii = geometry.dot_sizes(picture.counts, picture.grid is not None) / 2
    fills = [strong[cluster] for cluster in clusters]
    _pies(ax, picture.positions[marks], radii[marks], geometry.wedges(picture), fills)
    labels = geometry.labels(picture, {c: printable(name) for c, name in names.items()})
    for cluster, (place, lines) in sorted(labels.items()):
        box = {"boxstyle": "round,pad=0.35", "facecolor": strong[cluster], "edgecolor": "white"}
        text = "\n".join(map(_plain, lines)) or str(cluster)
        ink, (x, y) = colours.ink_on(strong[cluster]), place
        ax.text(x, y, text, color=ink, bbox=box, ha="center", va="center", size=8, family=_fonts())
    if any(not labels[c].lines and names[c] != str(c) for c in labels):
        _legend(ax, list(strong.values()), [_plain(name, 120) for name in names.values()])
    _finish(ax, picture, "Clusters")


def draw_distances(ax: Axes, picture: Picture) -> None:
    assert picture.distances is not None
    _shade(ax, picture, picture.distances, colours.DISTANCES)
    _finish(ax, picture, "Distance to neighbouring units")


def draw_plane(ax: Axes, picture: Picture, plane: Plane) -> None:
    _shade(
        ax, picture, plane.values, colours.VALUES, PercentFormatter(1) if plane.is_share else None
    )
    ax.collections[-1].set_clim(*plane.limits)
    _finish(ax, picture, _plain(plane.subject, 32))


def draw_hits(ax: Axes, picture: Picture) -> None:
    _shade(ax, picture, picture.counts, colours.VALUES, ticks=MaxNLocator(5, integer=True))
    _finish(ax, picture, "Rows in each unit")


def draw_pies(ax: Axes, picture: Picture, counts: Ints, classes: Sequence[str]) -> None:
    """A pie in each unit, from `counts` of shape (units, classes). Its area counts the rows."""
    _cells(ax, picture, facecolors=_WASH, edgecolors="white")
    totals = counts.sum(axis=1)
    units, kinds = np.nonzero(counts)
    ends = np.cumsum(counts, axis=1)[units, kinds]
    turns = (ends - counts[units, kinds]) / totals[units], ends / totals[units]
    radii = np.maximum(0.6 * geometry.dot_sizes(totals * 1.0), 0.15)[units]
    fills = _class_colours(picture, counts)
    _pies(ax, picture.positions[units], radii, turns, [fills[kind] for kind in kinds])
    _legend(ax, fills, [_plain(name) for name in classes])
    _finish(ax, picture, "Classes in each unit")


def _pies(
    ax: Axes, centres: Floats, radii: Floats, turns: tuple[Floats, Floats], fills: list[str]
) -> None:
    """A wedge at each centre, from its first turn to its second."""
    angles = 2 * np.pi * np.linspace(*turns, 32, axis=1)
    rims = np.stack([np.sin(angles), -np.cos(angles)], axis=2) * radii[:, None, None]
    wedges = np.pad(rims, ((0, 0), (0, 1), (0, 0))) + centres[:, None]
    ax.add_collection(PolyCollection(list(wedges), facecolors=fills, linewidths=0))


def _legend(ax: Axes, fills: list[str], labels: list[str]) -> None:
    keys = [Patch(color=fill) for fill in fills]
    legend = ax.legend(
        keys, [""] * len(keys), frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )
    # Labels are set afterwards, because `legend` would drop one that begins with "_".
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, family=_fonts())


def _class_colours(picture: Picture, counts: Ints) -> list[str]:
    """A class takes the colour of the cluster that it is paired with, or else one of its own."""
    n_clusters, n_classes = int(picture.clusters.max()) + 1, counts.shape[1]
    if n_clusters == 1:
        return [colours.cluster_colour(at) for at in range(n_classes)]
    by_cluster = np.zeros((max(n_clusters, n_classes), n_classes), int)
    np.add.at(by_cluster, picture.clusters, counts)
    clusters, classes = best_matching(by_cluster)
    return [colours.cluster_colour(cluster) for cluster in clusters[np.argsort(classes)].tolist()]


def draw_weights(ax: Axes, weights: Mapping[str, float]) -> None:
    heaviest = sorted(weights, key=lambda name: -weights[name])[:MOST_BARS]
    bars = ax.barh(range(len(heaviest)), [weights[name] for name in heaviest], color=_GREY)
    ax.bar_label(bars, fmt="%.3g", padding=3, fontsize="small")
    ax.set_yticks(range(len(heaviest)), [_plain(name, 32) for name in heaviest], family=_fonts())
    ax.set(ylim=(len(heaviest) - 0.5, -0.5), xticks=[], xmargin=0.12)
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    shown = f" (the heaviest {MOST_BARS} of {len(weights):,})" if len(weights) > MOST_BARS else ""
    ax.set_title(f"Column weights{shown}", loc="left")


def draw_k_scores(ax: Axes, choice: KChoice, used: int) -> None:
    ks, evidence = [s.k for s in choice.scores], [s.evidence for s in choice.scores]
    ax.plot(ks, evidence, "o-", color=_GREY)
    ax.axvline(used, color=colours.VALUES[-1], linestyle=":", label=f"used: k={used}")
    ax.set(xlabel="Number of clusters, k", ylabel="Evidence")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    ax.set_title("Evidence for each k", loc="left")


def _cells(ax: Axes, picture: Picture, **style: Any) -> PolyCollection:
    assert picture.grid is not None
    cells = PolyCollection(geometry.cells(picture.grid), linewidths=0.4, **style)  # type: ignore[arg-type]
    ax.add_collection(cells)
    return cells


def _dots(ax: Axes, picture: Picture, counts: Floats, **style: Any) -> EllipseCollection:
    sizes = geometry.dot_sizes(counts, on_map=picture.grid is not None)
    place: dict[str, Any] = {"offsets": picture.positions, "offset_transform": ax.transData}
    dots = EllipseCollection(sizes, sizes, 0, units="xy", linewidths=0, **place, **style)
    ax.add_collection(dots)
    return dots


def _shade(
    ax: Axes,
    picture: Picture,
    values: Floats,
    ramp: tuple[str, ...],
    numbers: PercentFormatter | None = None,
    ticks: MaxNLocator | None = None,
) -> None:
    style = {"array": values, "cmap": ListedColormap(list(ramp))}
    marks: PolyCollection | EllipseCollection
    if picture.grid:
        marks = _cells(ax, picture, edgecolors="face", **style)
    else:
        marks = _dots(ax, picture, np.ones(len(values)), **style)
    beside = ax.inset_axes((1.03, 0, 0.04, 1))
    ax.figure.colorbar(marks, cax=beside, format=numbers, ticks=ticks or MaxNLocator(4))
    beside.set_frame_on(False)
    beside.tick_params(labelsize="small", length=0)


def _finish(ax: Axes, picture: Picture, title: str) -> None:
    if picture.grid:
        sides = list(geometry.borders(picture.grid, picture.clusters))
        ax.add_collection(
            LineCollection(sides, colors=colours.INK, linewidths=1.2, capstyle="round")
        )
    (left, top), (right, bottom) = geometry.bounds(picture)
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")  # Row 0 is at the top.
    ax.set_axis_off()
    ax.set_title(title, loc="left", family=_fonts())


def _fonts() -> list[str]:
    """The user's fonts, then any installed ones that fill in Chinese."""
    return [*rcParams["font.family"], *sorted(_CHINESE_FONTS.intersection(get_font_names()))]


def _plain(text: str, length: int = 40) -> str:
    """A user's text, escaped so that Matplotlib reads no formula between two dollar signs."""
    return printable(shortened(text, length)).replace("$", r"\$")
