"""What the public estimator shows of a table's columns, from the cheapest fit that there is."""

from types import SimpleNamespace

from somlens import SOMClustering


def fit(data, sample_weight=None, **options):
    """One cluster of `data`. Its centre is the mean of each feature."""
    options = {"method": "kmeans", "weighting": "equal", "random_state": 0} | options
    return SOMClustering(1, **options).fit(data, sample_weight=sample_weight)


def columns_of(model):
    """The rows of `columns_`, by name."""
    return {row["column"]: SimpleNamespace(**row) for row in model.columns_.to_dicts()}


def levels_of(model, name):
    """The levels of a fitted category or flag of words, in order."""
    column = columns_of(model)[name]
    if column.role == "flag":
        return tuple(column.treatment.removesuffix(" as 1").split(" as 0, "))
    features = (feature.partition("=") for feature in model.feature_names_)
    return tuple(level for own, _, level in features if own == name)


def values_of(model, table, name, **options):
    """A column of `table` as the model reads it, to the precision of its features."""
    at = model.feature_names_.index(name)
    features = model.encode(table, **options)
    return model.model_.plan.decode(features)[:, at]


def mixed(cells, *odd, every=12):
    """`cells`, with the `odd` ones taking turns in every so many rows."""
    return [odd[at // every % len(odd)] if at % every == 5 else c for at, c in enumerate(cells)]
