import numpy as np
import polars as pl
import pytest

from somlens import SOMClustering


def pair_of(frame, **options):
    model = SOMClustering(2, random_state=0, weighting="equal", **options).fit(frame)
    (pair,) = model.findings(frame)["pairs"]
    return pair


def test_two_clusters_are_parted_first_by_the_column_that_overlaps_least():
    rng = np.random.default_rng(0)
    side = np.arange(8_000) % 2
    word = np.where(rng.random(8_000) < 0.2 + 0.6 * side, "up", "down")
    frame = pl.DataFrame({"near": rng.normal(side), "word": word, "key": rng.normal(20 * side)})
    pair = pair_of(frame, method="kmeans", use="key", describe="near,word")
    # Two normal curves one standard deviation apart have 61.7% of their area in common.
    assert dict(pair["overlaps"]) == pytest.approx({"key": 0, "word": 0.4, "near": 0.617}, abs=0.03)
    assert [column for column, _ in pair["overlaps"]] == ["key", "word", "near"]
    assert pair["mixing"] == 0


def test_the_halves_of_one_cloud_mix_but_a_ring_and_its_core_do_not():
    rng = np.random.default_rng(0)
    assert pair_of(pl.DataFrame(rng.normal(size=(400, 8))), method="kmeans")["mixing"] > 0.1
    turn, radius = rng.random(600) * 2 * np.pi, rng.normal(1 + np.arange(600) % 2 * 2, 0.1)
    rings = pl.DataFrame({"x": radius * np.cos(turn), "y": radius * np.sin(turn)})
    assert pair_of(rings)["mixing"] == 0
