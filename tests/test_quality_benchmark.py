"""The quality benchmark's own logic."""

import json

import numpy as np
import polars as pl

from benchmarks.quality import compared, main


def test_leads_are_paired_table_by_table():
    scores = {"ours": {"a": 0.9, "b": 0.2, "c": 0.5}, "peer": {"a": 0.8, "b": 0.2, "c": 0.3}}
    assert compared(scores) == [
        ["ours", "0.533", "", ""],
        ["peer", "0.433", "+0.100 ± 0.058", "2-1-0"],
    ]


def test_rows_without_a_class_are_not_scored_and_only_peers_come_from_the_cache(tmp_path, capsys):
    sides = np.arange(80) % 2
    classes = [None if row < 20 else "ab"[side] for row, side in enumerate(sides)]
    (tmp_path / "blobs").mkdir()
    frame = pl.DataFrame(np.random.default_rng(0).normal(20 * sides[:, None], size=(80, 2)))
    frame.with_columns(pl.Series("class", classes)).write_csv(tmp_path / "blobs" / "two.csv")
    cache = tmp_path / "cache.json"
    arguments = [str(tmp_path), "--checks", "known", "--against", "Ward", "--cache", str(cache)]
    main(arguments)
    assert "| blobs (1) | Ward | 1.000 |" in capsys.readouterr().out
    [key] = json.loads(cache.read_text())
    cache.write_text(json.dumps({key: {"Ward": 0.25, "somlens": 0.5}}))
    main(arguments)
    printed = capsys.readouterr().out
    assert "| Ward | 0.250 | +0.750" in printed
    assert "| somlens | 1.000 |" in printed
