import json
import os

import duckdb
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

from somlens.errors import InputError
from tests.columns.planned import fit
from tests.files.samples import open_table, read_table, small_batches


def test_batches_join_into_the_file_with_its_types(tmp_path, monkeypatch):
    small_batches(monkeypatch, parquet_bytes=2000)
    frame = pl.DataFrame({"n": range(500), "x": [0.5, None] * 250, "l": [[1], None] * 250})
    frame.head(1).write_parquet(tmp_path / "g1.parquet")
    frame.write_parquet(tmp_path / "g[1].parquet", row_group_size=170)
    with open_table(tmp_path / "g[1].parquet") as source:
        batches = list(source.batches())
        assert source.read().cells.equals(frame)
        assert 0.5 < source.memory_size / frame.estimated_size() < 2
    assert len(batches) > 3
    assert all(batch.row_number(0) == batch.column("n")[0] + 1 for batch in batches)


def test_a_folder_is_read_in_natural_order_with_common_types(tmp_path):
    pl.DataFrame({"x": [9], "y": [None]}).write_parquet(tmp_path / "part.9.parquet")
    pl.DataFrame({"y": ["b"], "x": [10.5]}).write_parquet(tmp_path / "part.10.parquet")
    pl.DataFrame(schema={"x": pl.Int8, "y": pl.String}).write_parquet(tmp_path / "part.0.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part.3.parquet").touch()
    assert read_table(tmp_path).cells.rows() == [(9, None), (10.5, "b")]


def test_partition_folders_inside_the_named_one_become_columns(tmp_path):
    root = tmp_path / "run=7"
    for year in (2023, 2024):
        (root / f"year={year}").mkdir(parents=True)
        pl.DataFrame({"x": [1]}).write_parquet(root / f"year={year}" / "0.parquet")
    assert read_table(root).cells.rows() == [(1, "2023"), (1, "2024")]


def test_a_column_of_intervals_is_named_as_the_cause(tmp_path):
    duckdb.sql("SELECT INTERVAL 5 MINUTE AS wait").write_parquet(str(tmp_path / "t.parquet"))
    with pytest.raises(InputError, match=r"type INTERVAL.*number of seconds"):
        read_table(tmp_path / "t.parquet")


def test_folders_that_are_not_one_table(tmp_path):
    with pytest.raises(InputError, match="no Parquet files"):
        read_table(tmp_path)
    pl.DataFrame({"x": [1]}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"x": [1], "y": [2]}).write_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"b.parquet has the column 'y'"):
        read_table(tmp_path)
    (tmp_path / "b.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-20])
    with pytest.raises(InputError, match=r"Cannot read .*b.parquet as Parquet"):
        read_table(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="makes links")
def test_parts_are_found_by_their_bytes_and_through_links_and_count_once(tmp_path):
    root, names = tmp_path / "table", ["table/a=1/x.parquet.snappy", "table/a=2/0001_0", "far/y.pq"]
    for number, name in enumerate(names):
        (tmp_path / name).parent.mkdir(parents=True)
        pl.DataFrame({"x": [number]}).write_parquet(tmp_path / name)
    (root / "README").write_text("Parts")
    for link, target in ("a=3", "../far"), ("a=0", "a=2"), ("a=1/up", ".."):
        (root / link).symlink_to(target)
    assert read_table(root).cells.rows() == [(0, "1"), (1, "2"), (2, "3")]
    (root / "a=4").symlink_to("gone")
    with pytest.raises(InputError, match="a=4 is a link that leads nowhere"):
        read_table(root)


@pytest.mark.parametrize("named", ["", "data", "data/day=1"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/p", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_log_of_changes_is_refused(tmp_path, log, kind, named):
    for name in log, "data/day=1/0.parquet":
        (tmp_path / name).parent.mkdir(parents=True)
        pl.DataFrame({"x": [1]}).write_parquet(tmp_path / name)
    with pytest.raises(InputError, match=f"{kind}.*deleted"):
        read_table(tmp_path / named)


@pytest.mark.parametrize("memory", ["1GB", "1B"])
def test_pandas_own_types_pass_through_and_its_index_is_skipped(somlens, memory):
    rows = {
        "x": [1.0, 1.5, 9.0, 9.5],
        "month": pd.PeriodIndex(["2023-11", None, "1969-01", "2024-02"], freq="M"),
        "quarter": pd.period_range("2023Q4", periods=4, freq="Q"),
        "band": pd.interval_range(0, 4, closed="left"),
        "seen": pd.date_range("2024-03-01 09:15", periods=4, tz="-03:30"),
    }
    frame = pd.DataFrame(
        rows, pd.MultiIndex.from_arrays([[7, 2, 90, 4], [5, 1, 8, 30]], names=["k", None])
    )
    frame.to_parquet("in.parquet")
    cluster = f"cluster in.parquet -k 2 --method kmeans --no-report --memory {memory} --json"
    for format in "csv", "xlsx", "parquet":
        out = somlens(f"{cluster} -o {format} --format {format}").out
        assert json.loads(out)["columns_used"] == ["x", "band"]
    for name in "csv/clusters.csv", "xlsx/clusters.xlsx":
        first = ("2023-11", "2023Q4", "[0, 1)", "2024-03-01T09:15:00-03:30")
        assert read_table(name).cells.row(0)[1:5] == first
    assert pd.read_parquet("parquet/clusters.parquet")[list(rows)].equals(
        frame.reset_index(drop=True)
    )
    named = somlens(f"{cluster} --use x,seen,band --categorical band")
    assert json.loads(named.out)["columns_used"] == ["x", "band", "seen"]
    arrow = pq.read_table("in.parquet", columns=["x", "seen"], use_pandas_metadata=True)
    assert fit(arrow).feature_names_ == ["x"]
    assert fit(arrow, use=["x", "k"]).feature_names_ == ["x", "k"]
