"""A fitted model in a model file."""

from pathlib import Path

import numpy as np

from somlens.errors import InputError
from somlens.model.archive import Archive, read_archive, reading, write_archive
from somlens.model.checks import check_array, check_map, check_space
from somlens.model.model import Model
from somlens.model.records import MismatchError
from somlens.model.rule import ByCentre, ByUnit

ESTIMATOR = "SOMClustering"


def save_model(model: Model, path: Path) -> None:
    write_archive(path, ESTIMATOR, {"model": model})


def load_model(path: Path) -> Model:
    """Read a model file, or the one in a folder of results."""
    archive = read_archive(path)
    if archive.estimator != ESTIMATOR:
        raise InputError(
            f"{archive.path} holds a {archive.estimator[:40]}, which knows nothing of columns. "
            f"Read it in Python with somlens.load, or fit a {ESTIMATOR}."
        )
    return model_in(archive)


def model_in(archive: Archive) -> Model:
    """The model of an opened file, once its parts are seen to fit together."""
    model: Model = archive.entry("model", Model)
    with reading(archive.path):
        _check_parts(model)
    return model


def _check_parts(model: Model) -> None:
    rule, k, d = model.rule, len(model.names), len(model.plan.features)
    check_array("centres", model.centres, (k, d))
    check_space(model.space, d)
    check_array("sizes", model.sizes, (k,), least=0)
    check_array("cluster numbers", rule.numbers, (k,), least=0, below=k)
    if isinstance(rule.partition, ByCentre):
        check_array("centres", rule.partition.centres, (k, d))
    else:
        if rule.som is None:
            raise MismatchError("the map is missing")
        n_units = rule.som.grid.n_units
        check_map(rule.som, d)
        check_array("unit clusters", model.unit_clusters, (n_units,), least=0, below=k)
        if isinstance(rule.partition, ByUnit):
            check_array("unit parts", rule.partition.parts, (n_units,), least=0, below=k)
        else:
            with np.errstate(all="ignore"):
                check_array("mixture", rule.partition.probabilities(model.centres), (k, k))
    _check_baseline(model)


def _check_baseline(model: Model) -> None:
    fitted, baseline = model.plan.fitted, model.baseline
    if baseline is None:
        raise MismatchError("the baseline is missing")
    check_array("baseline", baseline.clusters, (model.n_clusters + 1,), least=0)
    for column, counts in zip(fitted, baseline.columns, strict=True):
        if counts.name != column.name or (counts.cuts is None) != (column.scale is None):
            raise MismatchError("the baseline does not match its columns")
        bins = len(column.levels if counts.cuts is None else counts.cuts) + 2
        check_array("baseline", counts.counts, (bins,), least=0)
        check_array("baseline", counts.mean or 0, ())
