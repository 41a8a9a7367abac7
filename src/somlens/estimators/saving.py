"""Saving and loading fitted estimators."""

import os
from pathlib import Path
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import somlens
from somlens.model.archive import read_record, write_record
from somlens.model.format.estimator_records import AnyEstimator


class SavedEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator that has a record in the model format."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to one file, which `somlens.load` reads.

        The file holds arrays and JSON: no pickle, and nothing per row (so no `labels_`). A file
        already at `path` is replaced, but only once the new one is whole.
        """
        check_is_fitted(self)
        write_record(self._record(), Path(path))

    def _record(self) -> AnyEstimator:
        raise NotImplementedError

    @classmethod
    def _from_record(cls, record: Any) -> Self:
        raise NotImplementedError


def load(path: str | os.PathLike[str]) -> Any:
    """Read a `KMeans`, `SOM` or `SOMClustering` from a model file.

    `path` is a file that `save` or `somlens cluster` wrote, or the folder of that command's
    results. Nothing in the file is run as code.
    """
    with read_record(Path(path)) as record:
        return getattr(somlens, record.estimator)._from_record(record)
