"""Parquet files as batches on a Dask cluster, whose workers see them at the same path."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from somlens.errors import InputError
from somlens.files.batches import Batch, Batches
from somlens.files.reading.parquet import ParquetFiles
from somlens.files.reading.source import Source


@contextmanager
def on_cluster(source: Source, address: str) -> Iterator[Batches]:
    """The slices of `source` as tasks for the scheduler at `address`."""
    if not isinstance(source, ParquetFiles):
        raise InputError(
            "--scheduler needs a Parquet file or a folder of them. Convert the table, or leave "
            "the option out: one machine reads a CSV of any size."
        )
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask. Install it with: pip install 'somlens[dask]'")
    from somlens.files.dask_batches import DaskBatches
    from somlens.rows.partitions import Partitions

    slices = source.slices()
    partitions = Partitions(
        lambda number: (source.cells(slices[number]), None),
        [(number,) for number in range(len(slices))],
        [part.n_rows for part in slices],
    )
    with _client(address):
        example = source.table(source.cells(slices[0]._replace(n_rows=0)), 0)
        yield DaskBatches(partitions, source.table, Batch(example))


@contextmanager
def _client(address: str) -> Iterator[Any]:
    from concurrent.futures import CancelledError

    from distributed import Client, KilledWorker

    for name in ("asyncio", "distributed.client"):  # both log tracebacks for what is told below
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r} ({error}). Give the address that "
            "`dask scheduler` printed, such as tcp://127.0.0.1:8786."
        ) from error
    try:
        with client, client.as_current():
            yield client
    except KilledWorker as error:
        raise InputError(
            "Several workers ended while working on the same rows, most likely for want of memory. "
            "Give each about 1 GB a thread."
        ) from error
    except (CancelledError, ConnectionError) as error:
        raise InputError(
            f"Lost the Dask scheduler at {address}. Check it, and run again."
        ) from error
