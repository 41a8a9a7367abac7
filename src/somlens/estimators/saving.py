"""Saving and loading fitted estimators."""

import os
from pathlib import Path
from typing import Any, ClassVar, Self, get_type_hints

import numpy as np
from sklearn.utils.validation import check_is_fitted

import somlens
from somlens.errors import InputError
from somlens.model.archive import Archive, read_archive, reading, write_archive
from somlens.model.checks import check_array, check_map, check_space

_ESTIMATORS = ("KMeans", "SOM", "SOMClustering")


class Saving:
    """Gives an estimator `save`, and lets `load` rebuild it.

    `_saved` names the fitted attributes to keep. Each is annotated on the class, and is checked
    against that annotation when it is loaded.
    """

    _saved: ClassVar[tuple[str, ...]] = ()
    n_features_in_: int

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to one file, which `somlens.load` reads.

        The file holds arrays and JSON: no pickle, and nothing per row (so no `labels_`). A file
        already at `path` is replaced, but only once the new one is whole.
        """
        check_is_fitted(self)
        kind = next(cls.__name__ for cls in type(self).__mro__ if cls.__name__ in _ESTIMATORS)
        write_archive(Path(path), kind, self._entries())

    def _entries(self: Any) -> dict[str, Any]:
        parameters = self.get_params(deep=False)
        if not isinstance(parameters["random_state"], int | np.integer):
            parameters["random_state"] = None
        names = getattr(self, "feature_names_in_", None)
        return {
            "parameters": parameters,
            "n_features_in": self.n_features_in_,
            "feature_names_in": None if names is None else list(names),
            **{name.strip("_"): getattr(self, name) for name in self._saved},
        }

    @classmethod
    def _from_archive(cls, archive: Archive) -> Self:
        estimator: Any = cls(**archive.entry("parameters", dict[str, Any]))
        estimator.n_features_in_ = archive.entry("n_features_in", int)
        names = archive.entry("feature_names_in", tuple[str, ...] | None)
        if names is not None:
            estimator.feature_names_in_ = np.array(names, dtype=object)
        hints = get_type_hints(cls)
        for name in cls._saved:
            setattr(estimator, name, archive.entry(name.strip("_"), hints[name]))
        _check_prototypes(estimator)
        return estimator  # type: ignore[no-any-return]


def _check_prototypes(estimator: Any) -> None:
    n_columns = estimator.n_features_in_
    if hasattr(estimator, "_map"):
        check_map(estimator._map, n_columns)
        if estimator._unseen.ndim != 1:
            raise InputError("wrong shape of unseen columns")
    else:
        centres = estimator.cluster_centers_
        check_array("centres", centres, (len(centres), n_columns))
    check_array("unit", estimator._unit, (), least=np.finfo(float).tiny)
    check_space(estimator._space, n_columns)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a `KMeans`, `SOM` or `SOMClustering` from a model file.

    `path` is a file that `save` or `somlens cluster` wrote, or the folder of that command's
    results. Nothing in the file is run as code.
    """
    archive = read_archive(Path(path))
    with reading(archive.path):
        if archive.estimator not in _ESTIMATORS:
            raise InputError(f"unknown estimator {archive.estimator!r}")
        return getattr(somlens, archive.estimator)._from_archive(archive)
