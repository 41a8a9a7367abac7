from dataclasses import replace

import polars as pl
import pytest
from rich.console import Console

from somlens.explain.drift import count_batch, drift_of
from somlens.files.batches import Batch
from somlens.files.frames import table_of
from somlens.views.terminal import print_drift, print_findings
from somlens.wording import printable
from tests.shoppers import findings_of, fitted, shoppers

HOSTILE = "[red]:smile:[/x]\x1b[2J"


def printed(show, data, width=200):
    console = Console(width=width, color_system=None)
    with console.capture() as captured:
        show(data, console)
    return captured.get()


@pytest.fixture(scope="module")
def applied():
    applied = fitted(shoppers().rename({"income": HOSTILE}))
    return replace(applied, model=applied.model.named({2: "[bold]富裕"}))


def test_the_summary_has_each_cluster_the_score_and_the_verdict(applied):
    findings = findings_of(applied)
    text = printed(print_findings, findings)
    for profile in findings.profiles:
        assert any(str(profile.size) in line and "vs" in line for line in text.splitlines())
    assert "Against group: accuracy 100.0%" in text
    assert findings.verdict in text


def test_a_narrow_terminal_keeps_each_trait_on_one_line(applied):
    findings = findings_of(applied, refits=False)
    text = printed(print_findings, findings, width=90)
    assert all(printable(str(trait)) in text for p in findings.profiles for trait in p.traits)


def test_users_text_is_neither_markup_nor_control_codes(applied):
    text = printed(print_findings, findings_of(applied, refits=False))
    assert r"[red]:smile:[/x]\x1b[2J" in text
    assert "2 [bold]富裕" in text
    assert "\x1b" not in text


def test_drift_names_what_moved(applied):
    frame = shoppers(600, 1).rename({"income": HOSTILE}).filter(pl.col("group") == "high")
    drift = drift_of(applied.model, count_batch(applied.model.apply(Batch(table_of(frame)))))
    text = printed(print_drift, drift)
    assert text.count("moved") == 3 + 4 + 1
    assert r"[red]:smile:[/x]\x1b[2J > " in text
    assert "Drift: 3 cluster shares and 4 columns" in text
