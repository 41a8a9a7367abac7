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
