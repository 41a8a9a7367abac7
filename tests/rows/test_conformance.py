"""What every kind of `Rows` promises. A new kind joins by one more branch in `rows`."""

import operator
from dataclasses import astuple

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from somlens import InputError
from somlens.rows.local import ArrayRows
from somlens.rows.partitions import DaskRows, Partitions
from somlens.rows.sparse import Sparse
from somlens.rows.spool import spooled
from tests.samples import with_blanks

N_ROWS, OFFSET = 5000, 1.7e9
CHUNKS = (2, 0, 2998, 2000)
# So much effort cuts even these few rows into several blocks.
EFFORT = 100

VALUES = with_blanks(
    np.random.default_rng(0).normal(OFFSET, 1, (N_ROWS, 11)), 0.1, np.random.default_rng(1)
)
WEIGHTS = np.random.default_rng(2).integers(3, size=N_ROWS).astype(float)


@pytest.fixture(params=[None, WEIGHTS], ids=["plain", "weighted"])
def weights(request):
    return request.param


@pytest.fixture(params=["array", "memory map", "spool", "dask"])
def rows(request, weights, tmp_path):
    if request.param == "array":
        yield ArrayRows(VALUES, weights, n_jobs=3)
    elif request.param == "memory map":
        np.save(tmp_path / "values.npy", np.asfortranarray(VALUES))
        yield ArrayRows(np.load(tmp_path / "values.npy", mmap_mode="r"), weights, n_jobs=3)
    elif request.param == "spool":
        with spooled(parts(weights), tmp_path, n_jobs=3) as spool:
            yield spool
    else:
        partitions = Partitions.of(da.from_array(VALUES, (CHUNKS, 4)))
        partitions = partitions if weights is None else partitions.weighted(weights)
        with dask.config.set(scheduler="threads"):
            yield DaskRows(partitions, VALUES.shape[1], weights is not None)


def parts(weights):
    for numbers in np.split(np.arange(N_ROWS), np.cumsum(CHUNKS)[:-1]):
        yield VALUES[numbers], None if weights is None else weights[numbers]


def blocks_of(rows):
    return rows.reduce(lambda block: [block], operator.add, EFFORT)


def test_reduce_meets_every_row_once_and_in_order_as_kernels_need_it(rows, weights):
    assert (rows.n_rows, rows.n_columns, rows.weighted) == (*VALUES.shape, weights is not None)
    blocks = blocks_of(rows)
    assert len(blocks) > 1
    assert [block.start for block in blocks] + [N_ROWS] == [0] + [b.span.stop for b in blocks]
    for block in blocks:
        assert len(block.values)
        assert block.values.flags.c_contiguous
        assert not block.values.flags.writeable
        assert_array_equal(block.values, VALUES[block.span])
        assert_array_equal(block.weights, None if weights is None else weights[block.span])


def test_blocks_do_not_depend_on_the_threads(rows):
    spans = [block.span for block in blocks_of(rows)]
    rows.n_jobs = 1
    assert [block.span for block in blocks_of(rows)] == spans


def test_map_joins_results_of_any_type_and_width(rows):
    numbers = rows.map(lambda block: np.arange(block.start, block.span.stop, dtype="i4"), EFFORT)
    assert_array_equal(np.asarray(numbers), np.arange(N_ROWS, dtype="i4"), strict=True)
    assert_array_equal(rows.map(lambda block: block.values[:, :2], EFFORT), VALUES[:, :2])


def test_take_brings_rows_and_their_weights_into_memory(rows, weights):
    numbers = np.array([0, 1, 2, 700, N_ROWS - 1])
    taken = rows.take(numbers)
    assert taken.resident
    assert_array_equal(taken.values, VALUES[numbers])
    assert_array_equal(taken.weights, None if weights is None else weights[numbers])


def test_the_summary_is_weighted_skips_blanks_and_does_not_cancel(rows, weights):
    summary, repeated = (
        rows.summary,
        VALUES.repeat(1 if weights is None else weights.astype(int), 0),
    )
    assert_allclose(summary.mean, np.nanmean(repeated - OFFSET, axis=0) + OFFSET, rtol=1e-14)
    assert_allclose(summary.variance, np.nanvar(repeated - OFFSET, axis=0), rtol=1e-6)
    assert_array_equal(summary.mass, np.isfinite(repeated).sum(axis=0))
    assert_array_equal(summary.low, np.nanmin(repeated, axis=0))
    assert_array_equal(summary.high, np.nanmax(repeated, axis=0))
    assert summary.has_blanks


def test_a_tasks_error_reaches_the_caller(rows):
    def task(block):
        if block.span.stop == N_ROWS:
            raise InputError("The last row is bad.")

    with pytest.raises(InputError, match="last row"):
        rows.reduce(task, lambda a, b: None, EFFORT)


def test_sparse_rows_are_one_block_that_behaves_as_the_array_does(weights):
    values = np.where(np.isnan(VALUES), [0] * 9 + [OFFSET] * 2, VALUES) * ([1] * 8 + [0, -1, 1])
    rows, dense = (
        ArrayRows(Sparse.checked(csr_array(values), 3), weights),
        ArrayRows(values, weights),
    )
    [block] = blocks_of(rows)
    assert (rows.n_rows, rows.n_columns, block.span) == (*values.shape, slice(0, N_ROWS))
    assert_array_equal(block.values, values)
    assert_array_equal(block.weights, weights)
    assert_array_equal(rows.map(lambda own: own.values.any(axis=1)), values.any(axis=1))
    ours, theirs = (own.take(np.array([0, 1, 2, 700, N_ROWS - 1])) for own in (rows, dense))
    assert_array_equal(ours.values, theirs.values)
    assert_array_equal(ours.weights, theirs.weights)
    for ours, theirs in zip(astuple(rows.summary), astuple(dense.summary), strict=True):
        assert_allclose(ours, theirs, rtol=1e-9)


def test_a_spool_is_cut_as_an_array_is_and_leaves_no_file(tmp_path):
    with spooled(parts(None), tmp_path) as spool:
        assert [b.span for b in blocks_of(spool)] == [b.span for b in blocks_of(ArrayRows(VALUES))]
    assert not list(tmp_path.iterdir())


def test_a_spool_names_a_folder_that_cannot_be_written(tmp_path):
    with (
        pytest.raises(InputError, match=r"Cannot keep the rows in .*missing"),
        spooled([], tmp_path / "missing"),
    ):
        pass


@pytest.mark.parametrize("blank_row", [None, 0, 40, 99])
def test_the_summary_of_rows_without_weights_finds_a_blank_anywhere(blank_row):
    X = np.random.default_rng(0).normal(size=(100, 11)) + OFFSET
    if blank_row is not None:
        X[blank_row, 9] = np.nan
    summary = ArrayRows(X).summary
    assert summary.has_blanks == (blank_row is not None)
    assert_array_equal(summary.mass, np.isfinite(X).sum(axis=0))
    assert_allclose(summary.variance, np.nanvar(X - OFFSET, axis=0))
    assert_array_equal([summary.low, summary.high], [np.nanmin(X, axis=0), np.nanmax(X, axis=0)])
