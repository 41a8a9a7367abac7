import json
from pathlib import Path

from somlens import load


def test_it_shows_what_cluster_then_does_and_writes_nothing(somlens, files):
    before = files()
    shown = json.loads(somlens("inspect shop.csv --truth group --describe replied --json").out)
    assert files() == before
    somlens("cluster shop.csv -k 3 --truth group --describe replied --no-report")
    assert shown["columns"] == load("shop.somlens").columns_.to_dicts()


def test_each_column_has_a_line_with_its_reason(somlens):
    lines = somlens("inspect shop.csv --use 'income' --weighting equal").out.splitlines()
    assert lines[1].split()[:3] == ["id", "skipped", "not"]
    assert lines[2].split()[:4] == ["income", "number", "1", "100.0%"]


def test_a_table_with_nothing_to_cluster_is_explained(somlens):
    Path("t.csv").write_text("id,same\n1,7\n2,7\n3,7\n")
    status, out, _ = somlens("inspect t.csv")
    assert (status, "constant (7)" in out) == (0, True)
