import gzip

import polars as pl
import pytest

from somlens.errors import InputError
from tests.files.samples import (
    open_table,
    read,
    read_table,
    small_batches,
    write_batches,
    write_table,
)

ROWS = [f"r{n};{n % 9},5;{n}" for n in range(1000)]


def save(folder, rows):
    path = folder / "big.csv"
    path.write_text("Report\n\nid;x;n\n;kg;\n" + "\n".join(rows) + "\n")
    return path


def numbered(table):
    rows = pl.int_range(table.start, table.start + table.n_rows, eager=True)
    return pl.DataFrame({"cluster": rows, "note": pl.repeat("", len(rows), eager=True)})


@pytest.mark.parametrize("footer", ["Total;;499500", ";4496;499500"])
def test_batches_give_what_a_whole_read_gives(tmp_path, monkeypatch, footer):
    path = save(tmp_path, [*ROWS[:400], "", ";;", *ROWS[400:], footer, *[";;"] * 1500])
    whole = read_table(path)
    with monkeypatch.context() as patch:
        small_batches(patch, 1500)
        with open_table(path) as source:
            batches, joined = list(source.batches()), source.read()

    assert len(batches) > 5
    assert whole.n_rows == 1000
    assert joined.cells.equals(whole.cells)
    assert joined.file_rows.equals(whole.file_rows)
    assert joined.non_data == whole.non_data
    assert sorted(joined.notices) == sorted(whole.notices)
    assert pl.concat([batch.numbers("x").values for batch in batches]).sum() == 4496
    for suffix in ".csv", ".parquet", ".xlsx":
        at_once, in_parts = tmp_path / f"whole{suffix}", tmp_path / f"parts{suffix}"
        write_table(whole, numbered(whole), at_once)
        write_batches(((batch, numbered(batch)) for batch in batches), in_parts)
        assert read_table(at_once).cells.equals(read_table(in_parts).cells)


@pytest.mark.parametrize(
    ("bad", "message"), [("a;1;2;3", "row 805 has 4 cells"), ('"a;1;2', "row 805 has a quotation")]
)
def test_a_bad_row_deep_in_the_file_is_named(tmp_path, monkeypatch, bad, message):
    small_batches(monkeypatch, 1500)
    path = save(tmp_path, [*ROWS[:800], bad, *ROWS[800:]])
    with open_table(path) as source, pytest.raises(InputError, match=message):
        write_batches(((batch, numbered(batch)) for batch in source.batches()), tmp_path / "o.csv")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_in_memory_is_judged_from_the_start(tmp_path, monkeypatch, pack):
    small_batches(monkeypatch, 200_000)
    path = save(tmp_path, [f"r{n};{n * n % 99991},5;{n}" for n in range(80_000)])
    path.write_bytes(pack(path.read_bytes()))
    with open_table(path) as source:
        assert 0.6 < source.memory_size / (80_000 * 3 * 16) < 2


@pytest.mark.parametrize("start", ['{"a":1,"b":2}', '[\n  {\n  "a": 1,', "<!DOCTYPE html>"])
def test_json_and_markup_are_not_taken_for_delimited_text(tmp_path, start):
    with pytest.raises(InputError, match="JSON, XML or HTML"):
        read(tmp_path, f"{start}\n" * 5)
