import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from somlens.files.batches import Batch
from somlens.learn.som.settings import SOMSettings
from somlens.views.report import model_html, render_report
from tests.shoppers import findings_of, fitted, shoppers

SECTIONS = "answer clusters contrasts map planes rules unusual evidence confusion columns record"


@pytest.mark.parametrize("method", ["refined", "kmeans"])
def test_the_sections_come_in_reading_order(method):
    page = render_report(findings_of(fitted(shoppers(), method=method)), "somlens cluster a.csv")
    assert re.findall(r'id="([a-z]+)">\n', page) == SECTIONS.split()
    assert ("U-matrix" in page) == (method == "refined")
    assert "somlens cluster a.csv" in page


@pytest.mark.parametrize("method", ["two-stage", "kmeans"])
def test_no_source_row_is_held_but_the_unusual_one(method):
    frame = shoppers().with_columns(order=pl.format("ticket-{}", pl.int_range(600)))
    frame[5, "income"] = 6_666_666
    page = render_report(findings_of(fitted(frame, method=method), refits=False))
    assert "6,666,666" in page
    assert "ticket-" not in page
    # A rounded median or unit can equal some row's income by chance, but only if that is round.
    incomes = [round(income) for income in frame["income"] if income % 100 and income < 1e6]
    assert not [income for income in incomes if f"{income:,}" in page]


def test_the_page_is_bounded_for_a_huge_map_with_many_long_names():
    values = np.random.default_rng(0).normal(size=(200, 80))
    frame = pl.DataFrame(values, [f"{'名' * 2000}{j}" for j in range(80)])
    applied = fitted(frame, 60, weighting="equal", som=SOMSettings(shape=(70, 70), n_epochs=2))
    page = render_report(findings_of(applied, refits=False), "x" * 10**6)
    assert len(page.encode()) < 2_000_000
    assert "The first 48 of 60 clusters are shown." in page


@pytest.mark.parametrize(("values", "k"), [([0, 1], 2), ([0, 1, 5], 1), ([-1e308, 0, 1e308], 2)])
@pytest.mark.parametrize("method", ["refined", "kmeans"])
def test_tiny_tables_render_without_a_stray_value(values, k, method):
    page = render_report(
        findings_of(fitted(pl.DataFrame({"x": np.array(values, float)}), k, method))
    )
    assert not re.search(r"\b(nan|inf|None)\b(?!: no value)", page)


def test_known_classes_are_listed_in_the_order_of_their_clusters():
    page = render_report(findings_of(fitted(shoppers()), refits=False))
    assert re.findall("<bdi>(low|middle|high)</bdi>", page) == ["low", "middle", "high"]


def test_sample_weights_are_mentioned_only_when_there_are_some():
    for weights in (None, np.arange(600.0)):
        page = render_report(findings_of(fitted(shoppers(), weights=weights), refits=False))
        assert ("count the sample weights" in page) == (weights is not None)


def test_a_cluster_that_leads_no_unit_is_named_under_the_map():
    applied = fitted(shoppers())
    assert "lead any unit" not in render_report(findings_of(applied, refits=False))
    model = replace(applied.model, unit_clusters=applied.model.unit_clusters % 2)
    page = render_report(findings_of(replace(applied, model=model), refits=False))
    assert "lead any unit: cluster 2." in page


def test_a_cluster_that_new_rows_never_reach_is_shown_as_empty():
    applied = fitted(shoppers())
    table = applied.table.take(np.flatnonzero(applied.placement.cluster != 1))
    page = render_report(findings_of(applied.model.apply(Batch(table))))
    assert "<b>0%</b> 0 rows" in page
    assert not re.search(r"\bnan\b", page)


@pytest.mark.parametrize("method", ["two-stage", "kmeans"])
def test_a_model_displays_itself_without_script(method):
    model = fitted(shoppers(), method=method).model
    html = model_html(replace(model, names=("<script>", "富裕", "")))
    assert "&lt;script&gt;" in html
    assert "富裕" in html
    assert "<script" not in html
    assert ("<svg" in html) == (method != "kmeans")
