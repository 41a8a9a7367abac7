"""The findings tell each kind of column in its own terms."""

import numpy as np
import pytest

from somlens import SOMClustering
from tests.shoppers import page_of

# The first 40 rows are one cluster, and the last 20 the other.
TABLE = {
    "likes it": ["Disagree", "Neutral"] * 20 + ["Agree", "Strongly agree"] * 10,
    "call": [f"0:0{1 + row % 3}:{row:02}" for row in range(40)] + ["1h 20m"] * 20,
    "seen": [f"2024-03-{11 + row % 21}" for row in range(40)] + ["2023-12-22"] * 20,
    "member": [None] * 40 + ["x"] * 20,
    "modes": ["Bus", "Bus; Tram", "Tram", "Bus"] * 10 + ["Car; Tram", "Car"] * 10,
}


@pytest.fixture(scope="module")
def model():
    return SOMClustering(2, weighting="equal", numeric="seen", random_state=0).fit(TABLE)


def test_each_kind_is_contrasted_in_its_own_terms(model):
    lines = {line["subject"]: line["texts"] for line in model.findings(TABLE)["contrasts"]}
    assert lines["likes it"] == ("2.5", "4.5", "3.2")
    assert lines["likes it ≥ Agree"] == ("0%", "100%", "33%")
    assert (lines["call"][1], lines["seen"][1]) == ("1:20:00", "100 days before")
    assert lines["member = ticked"] == lines["modes = Car"] == ("0%", "100%", "33%")
    assert lines["modes = Bus"] == ("75%", "0%", "50%")
    assert "1:20:00" in page_of(model, TABLE)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("likes it", "likes it much higher (mean 4.5, top two 100% vs 3.2, 33%)"),
        ("call", "call much longer (1:20:00 vs "),
        ("seen", "seen much earlier (100 days before vs "),
        ("member", "100% have member = ticked (vs 33%)"),
    ],
)
def test_traits_are_in_their_own_terms(name, words):
    table = {name: TABLE[name], "group": np.arange(60) // 40}
    model = SOMClustering(2, describe=name, random_state=0).fit(table)
    assert words in model.profiles(table)["traits"][1]


def test_drift_in_an_option_is_a_share_of_the_rows(model):
    drift = model.drift(TABLE | {"modes": [f"{cell}; Tram" for cell in TABLE["modes"]]})
    shift = drift["columns"][0]["shift"]
    assert (shift["subject"], shift["now"], shift["flagged"]) == ("modes = Tram", 1, True)
    assert shift["then"] == pytest.approx(0.5)


def labels_of(table, k):
    found = SOMClustering(k, weighting="standard", random_state=0).fit(table).findings(table)
    return [profile["label"] for profile in found["profiles"]]


def test_a_label_tells_the_highest_cluster_from_one_on_the_way_to_it():
    group = np.repeat([0, 1, 2], [550, 250, 200])
    means = np.array([[25, 30], [45, 90], [65, 55]])
    age, income = np.random.default_rng(0).normal(means[group], [3.5, 5]).T
    labels = labels_of({"age": age, "income": income}, 3)
    assert labels[1:] == ["High income, fairly high age", "High age, fairly high income"]


def test_a_cluster_is_middling_only_with_other_rows_on_both_sides():
    rng, group = np.random.default_rng(0), np.repeat([0, 1, 2], [600, 250, 150])
    sugar = rng.normal(np.array([5.2, 8.9, 5.5])[group], np.array([0.3, 1, 0.4])[group])
    table = {"sugar": sugar, "pressure": rng.normal(np.array([115, 135, 165])[group], 4)}
    assert labels_of(table, 3)[0] == "Low pressure and sugar"
