"""The parameters of `SOMClustering` as a recipe, and a recipe as those parameters."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from somlens import parameters
from somlens.columns.overrides import Overrides
from somlens.errors import InputError
from somlens.estimators.som import SOM
from somlens.model.clusterers import as_given
from somlens.model.recipe import Recipe


def recipe_of(estimator: Any) -> Recipe:
    """The estimator's recipe. A seed is drawn if none is given, so any fit can be repeated."""
    som, seed, weighting = estimator.som, estimator.random_state, estimator.weighting
    if som is not None and not isinstance(som, SOM):
        raise InputError(f"som={som!r} is not allowed. Use a somlens.SOM, or None.")
    if isinstance(weighting, Mapping):
        weighting = {int(k) if isinstance(k, Integral) else str(k): w for k, w in weighting.items()}
    rng = parameters.generator(seed)
    return Recipe(
        n_clusters=estimator.n_clusters,
        method=estimator.method,
        clusterer=estimator.clusterer,
        weighting=weighting,
        metric=estimator.metric,
        som=None if som is None else som._settings(),
        columns=Overrides(
            estimator.use,
            estimator.ignore,
            estimator.describe,
            estimator.categorical,
            numeric=estimator.numeric,
            missing=estimator.missing,
            ordinal=estimator.ordinal,
            as_of=estimator.as_of,
            label=estimator.label,
        ),
        seed=int(seed if isinstance(seed, Integral) else rng.integers(2**31)),
    )


def parameters_of(recipe: Recipe) -> dict[str, Any]:
    """The recipe as parameters. Columns of classes and weights are ignored, lest a fit use them."""
    columns = recipe.columns
    held_out = [name for name in (columns.truth, columns.sample_weight) if name is not None]
    return {
        "n_clusters": recipe.n_clusters,
        "method": recipe.method,
        "clusterer": as_given(recipe.clusterer),
        "weighting": recipe.weighting,
        "metric": recipe.metric,
        "som": recipe.som and SOM(**vars(recipe.som)),
        "use": None if columns.use is None else list(columns.use),
        "ignore": list(dict.fromkeys([*columns.ignore, *held_out])) or None,
        "describe": list(columns.describe) or None,
        "categorical": list(columns.categorical) or None,
        "numeric": list(columns.numeric) or None,
        "ordinal": {pattern: list(answers) for pattern, answers in columns.ordinal} or None,
        "missing": columns.missing_as_given,
        "as_of": columns.as_of,
        "label": columns.label,
        "random_state": recipe.seed,
    }
