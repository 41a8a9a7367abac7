"""All that a loaded estimator tells through its public names, as data that JSON can hold."""

import numpy as np
import polars as pl

from somlens import InputError

ATTRIBUTES = (
    *("n_features_in_", "feature_names_in_", "n_clusters_", "cluster_names_", "cluster_centers_"),
    *("feature_names_", "feature_weights_", "columns_", "k_scores_", "som_"),
    *("inertia_", "n_iter_", "codebook_", "hits_", "errors_"),
)
QUESTIONS = ("predict", "predict_proba", "transform", "encode", "impute", "score")


def attributes_of(estimator):
    """Return the estimator's class, parameters and fitted attributes."""
    found = {name: getattr(estimator, name) for name in ATTRIBUTES if hasattr(estimator, name)}
    if "codebook_" in found:
        found["u_matrix"] = estimator.u_matrix()
    parameters = estimator.get_params(deep=False)
    return as_json({"class": type(estimator).__name__, "parameters": parameters, **found})


def answers_of(estimator, rows):
    """Return all that the estimator says of `rows`: a dict of columns, or a list of rows."""
    rows = pl.DataFrame(rows) if isinstance(rows, dict) else np.array(rows, float)
    try:
        found = {
            name: getattr(estimator, name)(rows) for name in QUESTIONS if hasattr(estimator, name)
        }
    except InputError:
        return {"refused": True}
    if hasattr(estimator, "assign"):
        given = rows.columns if isinstance(rows, pl.DataFrame) else []
        found["assign"] = estimator.assign(rows).drop(given)
        found["drift"] = _shares(estimator.drift(rows))
    return as_json(found)


def _shares(drift):
    """Return the shares and means of a drift report, which come from the model's saved counts."""
    clusters = [[shift["then"], shift["now"]] for shift in drift["clusters"]]
    shares = {}
    for column in drift["columns"]:
        # A flag's two levels move equally, so rounding decides which of them is reported.
        rarer = [min(column["shift"][when], 1 - column["shift"][when]) for when in ("then", "now")]
        shares[column["column"]] = [*rarer, column["mean_then"], column["mean_now"]]
    return {"clusters": clusters, "columns": shares}


def as_json(value):
    """Return `value` as lists, dicts and scalars, with floats to 9 digits and None for NaN."""
    if hasattr(value, "get_params"):
        return attributes_of(value)
    if isinstance(value, pl.DataFrame):
        value = value.to_dict(as_series=False)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float):
        return None if np.isnan(value) else float(f"{value:.9g}")
    return value
