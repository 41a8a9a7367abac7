"""The upgrade of a model file from format 1 to format 2. It knows both as plain JSON only."""

from typing import Any

import numpy as np

Json = dict[str, Any]


def upgraded(document: Json, arrays: dict[str, np.ndarray]) -> Json:
    """The version 2 document of the same model. New arrays are added to `arrays`."""
    entries, estimator = document["entries"], document["estimator"]
    if estimator == "SOMClustering":
        return {"estimator": estimator, **_clustering(_untagged(entries["model"]), arrays)}
    given, old = dict(entries["parameters"]["$mapping"]), _untagged(entries)
    are_arrays = {name for name, value in given.items() if isinstance(value, dict)}
    new = {
        "estimator": estimator,
        "parameters": {name: given[name] for name in given.keys() - are_arrays},
        "array_parameters": {name: given[name]["$array"] for name in are_arrays},
        "n_features": old["n_features_in"],
        "feature_names": old["feature_names_in"],
        "space": old["space"],
        "factor": old["unit"],
    }
    if estimator == "SOM":
        return new | {"som": _map(old["map"]), "blank_columns": arrays[old["unseen"]].tolist()}
    fitted = {"centres": old["cluster_centers"], "n_iter": old["n_iter"]}
    return new | fitted | {"inertia": old["inertia"]}


def _untagged(value: Any) -> Any:
    """`value` without format 1's wrappers. An array or an infinity is left as its name."""
    if isinstance(value, list):
        return list(map(_untagged, value))
    if not isinstance(value, dict):
        return value
    for tag in ("$array", "$float", "$mapping"):
        if tag in value:
            return _untagged(value[tag])
    return {key: _untagged(item) for key, item in value.items()}


def _clustering(model: Json, arrays: dict[str, np.ndarray]) -> Json:
    recipe, plan, rule, choice = (model[key] for key in ("recipe", "plan", "rule", "choice"))
    if settings := recipe["som"]:
        init = settings["init"]
        settings |= {"init": None, "init_codebook": init} if init in arrays else {}
        settings.setdefault("init_codebook", None)
    if choice:
        keys = "k", "evidence", "silhouette", "davies_bouldin"
        scores = [[float(score[key]) for key in keys] for score in choice["scores"]]
        arrays["scores"], choice["scores"] = np.reshape(scores, (-1, 4)), "scores"
    return model | {
        "plan": _plan(plan),
        "space": rule["space"],
        "som": rule["som"] and _map(rule["som"]),
        "rule": _rule(rule["partition"], rule["numbers"], arrays),
        "baseline": _baseline(model["baseline"]["columns"], plan["columns"], arrays),
    }


def _baseline(
    histograms: list[Json], columns: list[Json], arrays: dict[str, np.ndarray]
) -> list[Json]:
    """Format 1 kept no usual ranges. A value is unusual where it was noted as far out of range."""
    scales = {column["name"]: column["scale"] for column in columns if column["kind"] == "number"}
    for own in histograms:
        own["counts"] = arrays[own["counts"]].tolist()
        if (scale := scales.get(own["name"])) and own["cuts"]:
            low, high = scale["low"], scale["high"]
            ranges = [(low - (high - low), high + (high - low))]
            ends = np.nan_to_num(ranges).tolist()
            own["usual"] = {"median": own["cuts"][len(own["cuts"]) // 2], "ranges": ends}
    return histograms


def _map(som: Json) -> Json:
    return som | dict(som["grid"])


def _plan(plan: Json) -> Json:
    columns = plan["columns"]
    return plan | {
        "columns": [column | {"kind": _kind(column)} for column in columns],
        "variances": [feature["variance"] for column in columns for feature in column["features"]],
    }


def _kind(column: Json) -> Json:
    """Format 1 listed each column's features. They now follow from its kind."""
    is_flag = column["kind"] == "flag"
    if column["scale"]:
        cv = column["features"][0]["cv"] if column["features"] else None
        number = {"scale": column["scale"], "notation": {"symbol": column["unit"]}, "cv": cv}
        return number | {"kind": "number_flag" if is_flag else "number"}
    if column["levels"]:
        category = {"levels": column["levels"], "counts": column["counts"], "max_indicators": 30}
        return category | {"kind": "flag" if is_flag else "category"}
    skipped = {"cause": column["kind"], "constant": column["constant"], "is_padded": False}
    return skipped | {"kind": "skipped"}


def _rule(partition: Json, numbers: str, arrays: dict[str, np.ndarray]) -> Json:
    """In format 1 a cluster was one part, and a part could be made of many units."""
    kind = {"ByCentre": "centres", "ByUnit": "units", "Mixture": "gaussians"}[partition["$record"]]
    if kind == "units":
        arrays[numbers] = arrays[numbers][arrays[partition["parts"]]]
    return {"parts": partition | {"kind": kind}, "part_clusters": numbers}
