"""Matplotlib plots of a fitted `SOM` or `SOMClustering`. They need the extra `somlens[plot]`.

Each function draws on `ax`, or on a new figure, and returns the axes.

>>> import numpy as np
>>> from somlens import SOM, plot
>>> som = SOM((6, 8), random_state=0).fit(np.random.default_rng(0).normal(size=(200, 3)))
>>> plot.u_matrix(som).get_title(loc="left")
'Distance to neighbouring units'
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from somlens.arrays import Ints
from somlens.errors import InputError
from somlens.estimators.som import SOM
from somlens.explain.bins import bin_columns
from somlens.explain.picture import Picture, Plane, component_scores, map_picture, picture_of
from somlens.explain.trust import evidence_for_k, sketch_of
from somlens.files.batches import Batch
from somlens.files.frames import table_of
from somlens.learn.agreement import crosstab, number_groups
from somlens.model.model import Model
from somlens.rows.search import Search
from somlens.wording import listed

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError("somlens.plot needs Matplotlib: pip install 'somlens[plot]'") from error

from somlens.views import figures

if TYPE_CHECKING:
    from somlens.estimators.clustering import SOMClustering

__all__ = [
    "class_pies", "clusters", "component_plane", "component_planes",
    "hits", "k_scores", "u_matrix", "weights",
]  # fmt: skip

MOST_PLANES, MOST_CLASSES = 12, 36


def clusters(
    estimator: "SOM | SOMClustering", X: Any = None, labels: Any = None, *, ax: Axes | None = None
) -> Axes:
    """The map in its clusters' colours, with borders, labels and a dot for each unit's rows.

    A `SOM` has no clusters of its own: give rows `X` and their `labels`, and each unit takes
    the commonest. For `method="kmeans"`, give `X` to draw its principal components.
    """
    if labels is not None:
        picture = _map(estimator, X)
        counts, classes = _count_classes(estimator, X, labels)
        picture = replace(picture, clusters=_commonest(estimator, counts)).divided(_nonzero(counts))
        names = dict(enumerate(classes))
    elif isinstance(estimator, SOM):
        raise InputError("A SOM has no clusters. Pass `X=` and `labels=`, or use SOMClustering.")
    else:
        picture = _picture(estimator, X)
        names = {c: f"{c} {name}".strip() for c, name in enumerate(_model(estimator).names)}
    figures.draw_clusters(ax := _axes(ax), picture, names)
    return ax


def u_matrix(estimator: "SOM | SOMClustering", *, ax: Axes | None = None) -> Axes:
    """Each unit's mean distance to its neighbours: dark ridges part unlike rows."""
    picture = _map(estimator)
    figures.draw_distances(ax := _axes(ax), picture)
    return ax


def hits(estimator: "SOM | SOMClustering", X: Any = None, *, ax: Axes | None = None) -> Axes:
    """How many rows fall in each unit: those of `X`, or else those fitted on."""
    picture = _map(estimator, X)
    figures.draw_hits(ax := _axes(ax), picture)
    return ax


def component_plane(
    estimator: "SOM | SOMClustering", column: str | int, X: Any = None, *, ax: Axes | None = None
) -> Axes:
    """One column across the map, in its own units of measure.

    `column` is a name or a position in the fitted table, or a level such as "Island = Dream".
    A described column needs the rows `X`, as does `method="kmeans"`.
    """
    picture = _picture(estimator, X)
    plane = _planes(estimator, picture, column)[0]
    figures.draw_plane(ax := _axes(ax), picture, plane)
    return ax


def component_planes(
    estimator: "SOM | SOMClustering",
    columns: Sequence[str | int] | None = None,
    X: Any = None,
    *,
    ax: Any = None,
) -> NDArray[Any]:
    """A plane for each of `columns`, or for the first twelve. `ax` is an array of axes."""
    picture = _picture(estimator, X)
    planes = list(picture.planes[: MOST_PLANES if ax is None else np.size(ax)])
    if columns is not None:
        wanted = [columns] if isinstance(columns, str) else columns
        planes = [plane for column in wanted for plane in _planes(estimator, picture, column)]
    axes = _panels(picture, len(planes)) if ax is None else np.ravel(ax)
    if len(axes) < len(planes):
        raise InputError(f"{len(planes)} planes need as many axes, but `ax=` holds {len(axes)}.")
    for own, plane in zip(axes, planes, strict=False):
        figures.draw_plane(own, picture, plane)
    return np.asarray(axes[: len(planes)])


def class_pies(estimator: "SOM | SOMClustering", X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """A pie in each unit of the known classes `y` of the rows `X` that fall there."""
    picture = _map(estimator)
    counts, classes = _count_classes(estimator, X, y)
    figures.draw_pies(ax := _axes(ax), picture, counts, classes)
    return ax


def weights(estimator: "SOM | SOMClustering", *, ax: Axes | None = None) -> Axes:
    """Each column's weight in the distance, heaviest first."""
    if isinstance(estimator, SOM):
        names = _names(estimator)
        by_column = dict(zip(names, estimator._fitted[1].weights(len(names)).tolist(), strict=True))
    else:
        model = _model(estimator)
        by_column = model.plan.column_weights(model.feature_weights)
    figures.draw_weights(ax := _axes(ax), by_column)
    return ax


def k_scores(estimator: "SOMClustering", X: Any = None, *, ax: Axes | None = None) -> Axes:
    """The evidence for each number of clusters. If k was given, it is measured on the rows `X`."""
    model = _model(estimator)
    choice = model.choice
    if choice is None:
        if X is None:
            raise InputError("This model was given its k. Pass rows as `X=` to score each k.")
        choice = evidence_for_k(model, sketch_of(model, estimator._observe(X)))
    figures.draw_k_scores(ax := _axes(ax), choice, model.n_clusters)
    return ax


def _model(estimator: Any) -> Model:
    check_is_fitted(estimator)
    if not isinstance(model := getattr(estimator, "model_", None), Model):
        raise InputError(f"This plot is not for a {type(estimator).__name__}. Use SOMClustering.")
    return model


def _picture(estimator: Any, X: Any) -> Picture:
    """The map, or else the scatter of `X`. With `X`, it has the described columns' planes too."""
    if isinstance(estimator, SOM) or (X is None and _model(estimator).som is not None):
        return _map(estimator, X)
    if X is None:
        raise InputError("This model has no map. Pass rows as `X=` to draw them instead.")
    model, observed = _model(estimator), estimator._observe(X)
    scores = component_scores(model, observed.small_sample)
    return picture_of(model, observed, scores, (), bin_columns(model.plan, observed.sample)[1])[0]


def _nonzero(counts: Ints) -> Counter[tuple[int, int]]:
    return Counter(
        {(unit, kind): counts[unit, kind] for unit, kind in np.argwhere(counts).tolist()}
    )


def _map(estimator: Any, X: Any = None) -> Picture:
    """The map, counting the rows of `X` if they are given."""
    if isinstance(estimator, SOM):
        som = estimator._fitted[0]
        columns = zip(_names(estimator), np.concatenate(estimator.codebook_).T, strict=True)
        planes = tuple(Plane(name, name, values, False) for name, values in columns)
        one_cluster, distances = np.zeros(som.grid.n_units, int), estimator.u_matrix().ravel()
        picture = Picture(som.grid, som.grid.positions, one_cluster, som.hits, planes, distances)
    elif _model(estimator).som is None:
        raise InputError("This model has no map. Fit with another `method=` for this plot.")
    else:
        picture = map_picture(_model(estimator))
    if X is None:
        return picture
    counts = np.bincount(_units(estimator, X) + 1, minlength=len(picture.counts) + 1)[1:]
    return replace(picture, counts=counts * 1.0)


def _units(estimator: Any, X: Any) -> Ints:
    """Each row's best-matching unit, or -1."""
    if isinstance(estimator, SOM):
        return np.asarray(estimator.predict(X))
    return np.asarray(_model(estimator).apply(Batch(table_of(X))).placement.unit)


def _names(som: SOM) -> list[str]:
    check_is_fitted(som)
    return list(getattr(som, "feature_names_in_", (f"x{j}" for j in range(som.n_features_in_))))


def _planes(estimator: Any, picture: Picture, column: str | int) -> list[Plane]:
    """The planes that a name, a position or a level stands for. A category has several."""
    name = column
    if not isinstance(column, str):
        is_som = isinstance(estimator, SOM)
        names = _names(estimator) if is_som else [c.name for c in _model(estimator).plan.columns]
        name = dict(enumerate(names)).get(column, column)
    if planes := [plane for plane in picture.planes if name in (plane.column, plane.subject)]:
        return planes
    if not isinstance(estimator, SOM) and name in [c.name for c in estimator.model_.plan.described]:
        raise InputError(f"The model keeps no values of the described {name!r}. Pass them in `X=`.")
    some = listed((plane.subject for plane in picture.planes), MOST_PLANES, quote=True)
    raise InputError(f"The model was not fitted on a column {column!r}. Choose from {some}.")


def _count_classes(estimator: Any, X: Any, y: Any) -> tuple[Ints, list[str]]:
    """The rows by unit and class, and the classes' names."""
    if X is None:
        raise InputError("Pass as `X=` the rows that the labels belong to.")
    units, y = _units(estimator, X), np.asarray(y)
    if y.shape != units.shape:
        raise InputError(f"The labels have the shape {y.shape}. Give one for each row of `X=`.")
    classes, codes = number_groups(y)
    if not 0 < len(classes) <= MOST_CLASSES:
        raise InputError(f"There are {len(classes):,} classes. Give 1 to {MOST_CLASSES} to colour.")
    counts = crosstab(units, codes, (_som(estimator).hits_.size, len(classes)))[:-1, :-1]
    if not counts.any():
        raise InputError("No row of `X=` has both a class and a place on the map. Check the cells.")
    return counts, list(map(str, classes))


def _commonest(estimator: Any, counts: Ints) -> Ints:
    """Each unit's commonest class. An empty unit follows the occupied one most like it."""
    som, space = _som(estimator)._fitted
    occupied = counts.any(axis=1)
    nearest = Search(som.codebook[occupied], space).nearest(som.codebook)
    commonest = counts.argmax(axis=1)
    return np.asarray(np.where(occupied, commonest, commonest[occupied][nearest]))


def _som(estimator: Any) -> SOM:
    return estimator if isinstance(estimator, SOM) else estimator.som_


def _axes(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def _panels(picture: Picture, count: int) -> NDArray[Any]:
    """The axes of a new figure, at most four across, each in the picture's proportions."""
    across = min(max(count, 1), 4)
    down = math.ceil(max(count, 1) / across)
    width, height = np.ptp(picture.positions, axis=0) + 1
    size = 3.2 * across, (0.5 + 2.4 * min(height / width, 1.5)) * down
    axes = pyplot.subplots(down, across, squeeze=False, figsize=size, layout="constrained")[1]
    for spare in axes.ravel()[count:]:
        spare.remove()
    return np.asarray(axes.ravel())
