"""A real Dask cluster: two worker processes on loopback, which these tests start and end."""

import gc
import json
import os
import shlex
from pathlib import Path
from unittest.mock import patch

import dask.array as da
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster, wait
from numpy.testing import assert_allclose, assert_array_equal

from somlens import SOM, KMeans, SOMClustering, load
from somlens.cli.app import run
from somlens.progress import watched_by
from tests.files.samples import read_table, small_batches
from tests.shoppers import shoppers

X = np.random.default_rng(0).random((20_000, 4))
TABLE = shoppers(2000).sort("group")


@pytest.fixture(scope="module")
def cluster():
    address = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS here too
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **address) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture
def somlens(cluster, tmp_path, monkeypatch, capsys):
    """Runs a command line, in which CLUSTER is the option, beside the Parquet folder `big`."""
    monkeypatch.chdir(tmp_path)
    small_batches(monkeypatch, parquet_bytes=60_000)
    Path("big").mkdir()
    for number, part in enumerate([TABLE[:1200], TABLE[:0], TABLE[1200:]]):
        part.write_parquet(f"big/{number}.parquet")

    def call(line):
        status = run(
            shlex.split(line.replace("CLUSTER", f"--scheduler {cluster.scheduler_address}"))
        )
        return status, *capsys.readouterr()

    return call


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_estimators_agree_with_memory(client):
    lazy = da.from_array(X, (2000, 4))
    for metric in ("euclidean", "manhattan"):
        model = KMeans(5, init=X[:5], max_iter=2, metric=metric)
        labels, centres = model.fit(X).labels_, model.cluster_centers_
        assert_array_equal(model.fit(lazy).labels_.compute(), labels)
        assert_allclose(model.cluster_centers_, centres, 0, 1e-9)
    som = SOM((4, 4), random_state=0)
    assert_allclose(som.fit(lazy).codebook_, som.fit(X).codebook_, 0, 1e-9)


def test_a_lazy_result_keeps_its_persisted_rows_alive(client):
    model = KMeans(3, random_state=0).fit(X)
    labels = model.predict(da.from_array(X, (5000, 4)).persist())
    gc.collect()
    client.submit(int).result()  # by now the scheduler has heard of all that was dropped
    assert_array_equal(labels.compute(), model.labels_)


def test_a_frame_is_clustered_on_one_thread_a_worker(client):
    frame, model = TABLE.to_pandas(), SOMClustering(3, random_state=0)
    labels = model.fit(dd.from_pandas(frame, npartitions=5)).labels_.compute()
    assert_array_equal(labels, model.fit(frame).labels_)

    def threads():
        import threading

        import polars

        return polars.thread_pool_size(), sum("somlens" in t.name for t in threading.enumerate())

    assert list(client.run(threads).values()) == [(1, 0), (1, 0)]


def test_the_command_line_writes_parts_in_order(somlens, cluster):
    whole = somlens("cluster big -k 3 --truth group --json --format parquet -o out")
    expected, centres = read_table("out/clusters.parquet").cells, load("out").cluster_centers_
    assert "already exists" in somlens("cluster big -o out CLUSTER")[2]
    n_tasks = cluster.scheduler.n_tasks
    status, out, _ = somlens("cluster big -k 3 --truth group --json -o out --force CLUSTER")
    assert cluster.scheduler.n_tasks > n_tasks
    assert (status, json.loads(out)["confusion"]) == (0, json.loads(whole[1])["confusion"])
    assert len(list(Path("out/clusters.parquet").iterdir())) > 2
    assert read_table("out/clusters.parquet").cells.equals(expected)
    assert_allclose(load("out").cluster_centers_, centres, 1e-9, 1e-9)
    assert somlens("name out 0=Thrifty")[0] == 0
    assert "Thrifty" in Path("out/report.html").read_text("utf-8")

    for _ in range(2):
        assert somlens("predict out big -o again.csv --force CLUSTER")[0] == 0
        assert pl.read_csv("again.csv/*.csv")["cluster"].to_list() == expected["cluster"].to_list()
    assert sorted(path.name for path in Path().iterdir()) == ["again.csv", "big", "out"]


def test_edits_and_refits_agree_with_memory(somlens):
    somlens("cluster big -k 3 --ignore group --no-report -o out")
    for line in "edit out big --split 0 --merge 1,2 -o edited", "cluster big --like edited -o next":
        whole, spread = (somlens(f"{line} --json --force {where}") for where in ("", "CLUSTER"))
        assert json.loads(spread[1])["migration"] == json.loads(whole[1])["migration"]


def test_a_bad_row_on_a_worker_is_named_and_earlier_results_stay(somlens):
    somlens("cluster big -k 3 --no-report -o out")
    somlens("predict out big -o again.parquet CLUSTER")
    rest = TABLE[1200:]
    rest.with_columns(rest["spend"].clone().scatter(700, np.inf)).write_parquet("big/2.parquet")
    before = contents()
    for line in ("cluster big -k 3 -o out", "predict out big -o again.parquet"):
        status, _, err = somlens(f"{line} --force CLUSTER")
        assert (status, "row 1901, column 'spend'" in err) == (2, True)
        assert contents() == before


def test_a_users_folder_or_an_input_is_never_replaced(somlens):
    somlens("cluster big -k 3 --no-report -o out")
    somlens("predict out big -o again.parquet CLUSTER")
    line = "predict out {} -o again.parquet --force CLUSTER"
    for source in ("again.parquet", "again.parquet/part-00000.parquet"):
        assert "is an input" in somlens(line.format(source))[2]
    Path("again.parquet/notes.txt").touch()
    assert "not an ordinary file" in somlens(line.format("big"))[2]


def test_an_address_that_is_not_one(somlens):
    status, _, err = somlens("cluster big --scheduler nowhere://")
    assert (status, "Cannot reach a Dask scheduler" in err) == (2, True)


def test_a_worker_that_ends_in_mid_pass_changes_nothing(client, tmp_path):
    trap, tests = tmp_path / "trap", os.getpid()

    def end_worker_once(chunk):
        try:
            trap.unlink()
        except FileNotFoundError:
            return chunk
        assert os.getpid() != tests
        os._exit(1)

    def set_trap(stage, done, total):
        if done == 2:
            trap.touch()

    held = da.random.default_rng(0).random(X.shape, chunks=(2000, 4)).persist()
    wait(held)
    rows, model = held.map_blocks(end_worker_once, meta=X[:0]), KMeans(5, init=X[:5], max_iter=5)
    labels, centres = model.fit(rows).labels_.compute(), model.cluster_centers_
    workers = set(client.nthreads())
    with watched_by(set_trap):
        model.fit(rows)
    assert len(workers - set(client.nthreads())) == 1
    assert_array_equal(model.cluster_centers_, centres)
    assert_array_equal(model.labels_.compute(), labels)
