"""Rows on Dask: run a task where each partition lives, and merge the results in a tree.

`Partitions` does that for data of any kind, and `DaskRows` is `Rows` on top of it. Dask is
optional, so this module is imported only once one of its collections has been met.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from itertools import accumulate, pairwise
from math import isnan
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import cloudpickle
import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef
from numpy.typing import NDArray

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.rows.interface import Block, Rows, as_values
from somlens.rows.local import ArrayRows

T = TypeVar("T")

# One merge holds this many results at once.
_FAN_IN = 8


class Part(NamedTuple):
    """A partition as a task gets it. It has at least one row."""

    data: Any
    weights: Floats | None
    start: int


class Partitions:
    """Consecutive stretches of rows. `read(*source)` gives one's data and weights, on a worker.

    A length may be NaN, for unknown. It is counted when first needed, which `map` never does.
    `origin` is whatever the sources come from: a cluster drops persisted data once that is gone.
    """

    def __init__(
        self,
        read: Callable[..., tuple[Any, Floats | None]],
        sources: Sequence[tuple[Any, ...]],
        lengths: Iterable[float],
        origin: Any = None,
    ) -> None:
        self._read, self._sources, self._lengths = read, sources, list(lengths)
        self._origin = origin

    @classmethod
    def of(cls, collection: Any, weights: str | None = None) -> "Partitions":
        """The partitions of a Dask frame, or of an array with its columns brought together.

        `weights` names a column of the frame that holds the rows' weights, and is no data.
        """
        if isinstance(collection, da.Array):
            array = collection.rechunk({1: -1})
            parts, lengths = array.to_delayed().ravel(), array.chunks[0]
        else:
            parts = collection.to_delayed()
            lengths = [np.nan] * len(parts)
        read = _pair if weights is None else partial(_split, weights)
        return cls(read, [(part,) for part in parts], lengths, collection)

    @property
    def lengths(self) -> list[int]:
        """The rows in each partition."""
        if any(map(isnan, self._lengths)):
            counts = _each(partial(_length, self._read), self._sources)
            self._lengths = _each(list, [(counts,)])[0].compute()
        return list(map(int, self._lengths))

    @property
    def starts(self) -> list[int]:
        """The number of each partition's first row, and last the number of rows."""
        return list(accumulate(self.lengths, initial=0))

    def weighted(self, weights: Any) -> "Partitions":
        """These partitions of a collection, with a weight a row from a NumPy or Dask array."""
        chunks = tuple(self.lengths)
        parts = da.asarray(weights, chunks=(chunks,)).rechunk((chunks,)).to_delayed()
        sources = [(*source, part) for source, part in zip(self._sources, parts, strict=True)]
        return Partitions(_pair, sources, chunks, (self._origin, weights))

    def reduce(
        self,
        task: Callable[..., T],
        merge: Callable[[T, T], T],
        own: Sequence[Any] | None = None,
    ) -> T:
        """Each `task(part)`, merged in order by a fixed tree, so the same on any workers.

        With `own`, the task is `task(part, own[i])`, and is left out where that is None.
        """
        starts, lengths = self.starts, self.lengths
        calls = [
            (source, starts[i], *(() if own is None else (own[i],)))
            for i, source in enumerate(self._sources)
            if lengths[i] and (own is None or own[i] is not None)
        ]
        if not calls:
            raise InputError("There are no rows: every partition is empty.")
        results = _each(partial(_visit, self._read, task), calls)
        while len(results) > 1:
            groups = [(results[at : at + _FAN_IN],) for at in range(0, len(results), _FAN_IN)]
            results = _each(partial(reduce, merge), groups)
        answer: T = results[0].compute()
        return answer

    def map(self, task: Callable[[Part], NDArray[Any]], example: NDArray[Any]) -> Any:
        """The tasks' per-row results as a lazy array. `example` has their type and width."""
        empty = example[:0]
        results = self.each(task, empty)
        arrays = [
            da.from_delayed(result, (length, *empty.shape[1:]), meta=empty)
            for result, length in zip(results, self._lengths, strict=True)
        ]
        return da.concatenate(arrays)

    def each(self, task: Callable[[Part], Any], empty: Any) -> list[Delayed]:
        """Each partition's lazy result, which is `empty` if it has no rows."""
        starts = accumulate(self._lengths, initial=0)
        calls = zip(self._sources, starts, range(len(self._sources)), strict=False)
        return _each(partial(_visit_lazily, self._read, task, empty), calls, self._origin)

    def changed(self, change: Callable[[Part], tuple[Any, Floats | None]]) -> "Partitions":
        """Partitions of other data and weights, whose lengths are unknown.

        A cluster's workers hold them, and spill them to disk. Elsewhere each pass makes them anew.
        """
        parts = self.each(change, ((), None))
        if current_client():
            parts = list(dask.persist(*parts))
        return Partitions(tuple, [(part,) for part in parts], [np.nan] * len(parts))


class DaskRows(Rows):
    """Partitions that hold 2-D arrays. `n_jobs` is for the samples that are taken of them."""

    def __init__(
        self, partitions: Partitions, n_columns: int, weighted: bool, n_jobs: int | None = None
    ) -> None:
        self._partitions = partitions
        self.n_columns, self.weighted, self.n_jobs = n_columns, weighted, n_jobs

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return self._partitions.starts[-1]

    def reduce(
        self, task: Callable[[Block], T], merge: Callable[[T, T], T], effort: float = 1
    ) -> T:
        return self._partitions.reduce(lambda part: _rows(part).reduce(task, merge, effort), merge)

    def map(self, task: Callable[[Block], NDArray[Any]], effort: float = 1) -> NDArray[Any]:
        example = task(Block(as_values(np.zeros((1, self.n_columns), np.float32)), None, 0))
        lazy: NDArray[Any] = self._partitions.map(
            lambda part: _rows(part).map(task, effort), example
        )
        return lazy

    def take(self, numbers: Ints) -> ArrayRows:
        starts = self._partitions.starts
        spans = pairwise(numbers.searchsorted(starts))
        steps = [_steps(numbers[a:b] - start) for (a, b), start in zip(spans, starts, strict=False)]
        return ArrayRows.joined(self._partitions.reduce(_take, operator.add, steps), self.n_jobs)


def _rows(part: Part) -> ArrayRows:
    """A partition as rows for one thread: Dask already runs a task on each of a worker's."""
    values = part.data
    if np.ma.isMaskedArray(values):
        values = np.where(np.ma.getmaskarray(values), np.nan, values.data)
    return ArrayRows(values, part.weights, n_jobs=1, start=part.start)


def _steps(numbers: Ints) -> Ints | None:
    """The steps between row numbers, or None for no rows.

    Those of a large sample fit in a byte each, which keeps the task graph small.
    """
    steps = np.diff(numbers, prepend=0)
    return steps.astype(np.min_scalar_type(steps.max())) if len(steps) else None


def _take(part: Part, steps: Ints) -> list[ArrayRows]:
    return [_rows(part).take(steps.cumsum(dtype=np.intp))]


def current_client() -> Any:
    """The `distributed.Client` that computations go to, if any."""
    return getattr(dask.base.get_scheduler(), "__self__", None)


class _Sealed:
    """Hides a task from Dask, which would search it for collections and hash all that it holds.

    `origin` lives as long as the graph does in this process, and is never sent with it.
    """

    def __init__(self, task: Callable[..., Any], origin: Any = None) -> None:
        self.task, self.origin = task, origin

    def __reduce__(self) -> tuple[Any, ...]:
        # Tasks are closures, which plain pickle would refuse in an estimator's lazy `labels_`.
        return _unpickled, (cloudpickle.dumps(self.task),)


def _unpickled(task: bytes) -> _Sealed:
    return _Sealed(cloudpickle.loads(task))


def _each(
    task: Callable[..., Any], calls: Iterable[tuple[Any, ...]], origin: Any = None
) -> list[Delayed]:
    """A lazy call for each set of arguments. The task goes to a worker once, not with each.

    The graph is written directly, as `dask.delayed` takes a millisecond for each call.
    """
    name = f"somlens-{uuid4().hex}"
    inputs: list[Delayed] = []

    def in_graph(argument: Any) -> Any:
        if isinstance(argument, Delayed):
            inputs.append(argument)
            return TaskRef(argument.key)
        return List(*map(in_graph, argument)) if isinstance(argument, list | tuple) else argument

    shared = DataNode(f"task-{name}", _Sealed(task, origin))
    tasks = {
        (name, i): Task((name, i), _call, TaskRef(shared.key), *map(in_graph, call))
        for i, call in enumerate(calls)
    }
    layer = {shared.key: shared, **tasks}
    graph = HighLevelGraph.from_collections(name, layer, inputs)
    return [Delayed(key, graph, layer=name) for key in tasks]


def _call(sealed: _Sealed, *arguments: Any) -> Any:
    return sealed.task(*arguments)


def _pair(data: Any, weights: Floats | None = None) -> tuple[Any, Floats | None]:
    return data, weights


def _split(weights: str, frame: Any) -> tuple[Any, Floats]:
    return frame.drop(columns=weights), frame[weights].to_numpy(np.float64, copy=True)


def _length(read: Callable[..., tuple[Any, Any]], *source: Any) -> int:
    return len(read(*source)[0])


def _visit(
    read: Callable[..., tuple[Any, Any]], task: Callable[..., T], source: Any, start: int, *own: Any
) -> T:
    return task(Part(*read(*source), start), *own)


def _visit_lazily(
    read: Callable[..., tuple[Any, Any]],
    task: Callable[[Part], T],
    empty: T,
    source: Any,
    start: float,
    number: int,
) -> T:
    data, weights = read(*source)
    try:
        return task(Part(data, weights, 0 if isnan(start) else int(start))) if len(data) else empty
    except InputError as error:
        if isnan(start):
            raise InputError(
                f"{error} (Rows count from the start of partition {number}.)"
            ) from None
        raise
