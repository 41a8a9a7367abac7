import json

import polars as pl
import pytest

from somlens import load
from tests.shoppers import shoppers

HOSTILE = "[red]:smile:[/x]\x1b[2J"
ESCAPED = r"[red]:smile:[/x]\x1b[2J"
CLUSTER = (
    "cluster odd.csv -k 3 --method two-stage --truth group --describe replied "
    "--weighting children=0.01,town=0.01 -o model --force"
)


@pytest.fixture(autouse=True)
def odd(somlens):
    shoppers().rename({"income": HOSTILE}).write_csv("odd.csv")


def test_the_summary_has_each_cluster_the_score_and_the_verdict(somlens):
    text, found = somlens(CLUSTER).out, json.loads(somlens(f"{CLUSTER} --json").out)
    for profile in found["profiles"]:
        label = profile["label"].replace("\x1b", r"\x1b")
        assert label
        assert any(str(profile["size"]) in line and label in line for line in text.splitlines())
    assert "Against group: accuracy 100.0%" in text
    assert found["verdict"] in text


def test_a_narrow_terminal_keeps_each_trait_on_one_line_and_text_as_text(somlens, monkeypatch):
    monkeypatch.setenv("COLUMNS", "90")
    text = somlens(f"{CLUSTER} --no-report").out
    said = load("model").profiles(pl.read_csv("odd.csv"))["traits"].str.split("; ")
    assert min(map(len, said)) > 2
    assert all(trait.replace(HOSTILE, ESCAPED) in text for traits in said for trait in traits)
    assert ESCAPED in text
    assert "\x1b" not in text


def test_drift_names_what_moved(somlens):
    somlens(f"{CLUSTER} --no-report")
    somlens("name model 2=[bold]富裕")
    rich = shoppers(600, 1).rename({"income": HOSTILE}).filter(pl.col("group") == "high")
    rich.write_csv("rich.csv")
    text = somlens("predict model rich.csv -o out.csv").out
    assert text.count("moved") == 3 + 5 + 1
    assert f"{ESCAPED} > " in text
    assert "2 [bold]富裕" in text
    assert "Drift: 3 cluster shares and 5 columns" in text
