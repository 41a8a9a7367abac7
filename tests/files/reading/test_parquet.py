import polars as pl
import pytest

from somlens.errors import InputError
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
