import operator

import numpy as np
import polars as pl
import pytest

from somlens import SOMClustering
from tests.shoppers import page_of

THIRDS = np.repeat([0, 1, 2], 200)
EVENLY = np.tile(np.linspace(0, 1, 200), 3)
OPERATORS = {"≤": operator.le, ">": operator.gt, "=": operator.eq}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def kmeans(frame, k, weights=None, **options):
    model = SOMClustering(k, method="kmeans", weighting="equal", random_state=0, **options)
    return model.fit(frame, sample_weight=weights)


def described(groups, weights=None, **values):
    """A model whose clusters are `groups`, and a table of `values` that it only describes."""
    frame = pl.DataFrame({"key": groups * 1.0, **values}, nan_to_null=True)
    return kmeans(frame, int(groups.max()) + 1, weights, describe=list(values)), frame


def profile(group, groups=THIRDS, weights=None, **values):
    model, frame = described(groups, weights, **values)
    return model.findings(frame, weights)["profiles"][model.labels_[groups == group][0]]


def words(group, groups=THIRDS, **values):
    """What `profiles` says of the described columns."""
    model, frame = described(groups, **values)
    said = model.profiles(frame)["traits"][int(model.labels_[groups == group][0])]
    return [trait for trait in said.split("; ") if "key" not in trait]


def contrasts(groups, **values):
    model, frame = described(groups, **values)
    lines = [line for line in model.findings(frame)["contrasts"] if line["column"] != "key"]
    return lines, [model.labels_[groups == group][0] for group in np.unique(groups)]


def test_an_amount_is_told_by_its_median_against_everyones(rng):
    income = rng.normal(30_000 + 25_000 * THIRDS, 2_000)
    income[::50] = np.nan
    (trait,) = profile(2, income=income)["described"]
    assert trait["kind"] == "median"
    assert trait["value"] == pytest.approx(np.nanmedian(income[THIRDS == 2]))
    assert trait["everyone"] == pytest.approx(np.nanmedian(income))


@pytest.mark.parametrize(
    ("group", "values", "said"),
    [
        (1, EVENLY + 10 * THIRDS, "x middling (typically 10.2 to 10.8 vs 0.751 to 20.2)"),
        (0, EVENLY + np.array([0, 1, 50])[THIRDS], "x much lower (0.5 vs 1.5)"),
        (0, np.tile(np.arange(200.0) ** 4 + 1, 3) * (THIRDS > 0), "100% have x = 0 (vs 33%)"),
        (0, ((THIRDS == 0) & (np.arange(600) % 5 > 0)) * 1.0, "80% have x = 1 (vs 27%)"),
        (2, THIRDS * 1.0, "100% have x = 2 (vs 33%)"),
        (1, np.array(list("abc"))[THIRDS], "100% have x = b (vs 33%)"),
        (0, (10 + EVENLY) * (THIRDS == 0) * (np.arange(600) % 5 < 2), "40% have x > 0 (vs 13%)"),
        (0, 1e8 * EVENLY + 1.7e9 * THIRDS, "x much lower (50M vs 1.75B)"),
        (
            0,
            np.arange(600) % 5 + np.array([1955, 1969, 1982])[THIRDS],
            "x much lower (1957 vs 1971)",
        ),
    ],
    ids=["middle", "low", "zero", "flag", "count", "level", "mostly zero", "large", "years"],
)
def test_each_shape_of_column_is_told_in_its_plainest_words(group, values, said):
    assert words(group, x=values) == [said]


def test_what_a_cluster_is_comes_before_what_it_is_not():
    halves, turn = np.repeat([0, 1], [400, 200]), np.arange(600)
    kinds = np.where(halves, "c", np.array(["a", "b"])[turn % 2])
    assert words(0, halves, x=kinds) == ["100% have x = a or b (vs 67%)"]
    many = np.where(halves, "z", np.array(list("abcdefgh"))[turn % 8])
    said = words(0, halves, x=many, y=EVENLY + 0.45 * halves)
    assert [trait.split(" (")[0] for trait in said] == ["y lower", "0% have x = z"]


@pytest.mark.parametrize("group", [0, 1])
def test_a_column_that_one_side_hardly_fills_tells_nothing(group):
    halves = np.repeat([0, 1], 300)
    x = np.where(halves, EVENLY, np.where(np.arange(600) < 3, 9.0, np.nan))
    assert words(group, halves, x=x) == []
    (line,), (sparse, _) = contrasts(halves, x=x)
    assert line["texts"][sparse] is None


def test_clusters_get_labels_in_plain_words_that_tell_them_apart(rng):
    first, second = np.repeat([0, 0, 1], 200), np.repeat([0, 1, 1], 200)
    columns = {"NumShopVisits": rng.normal(9 - 6 * first), "net_pay_eur": rng.normal(9 * second)}
    model = kmeans(columns, 3)
    labels = model.profiles(columns)["label"][model.labels_[::200]]
    assert labels[0].startswith("Low net pay")
    assert labels[2].startswith("Few shop visits")
    assert labels.n_unique() == 3


def test_the_columns_that_matter_are_found_among_very_many(rng):
    values = rng.normal(size=(90, 700))
    values[:30, 650], values[30:60, 690] = values[:30, 650] + 9, values[30:60, 690] - 9
    weights = dict.fromkeys(range(700), 1e-6) | {650: 1, 690: 1}
    model = SOMClustering(3, method="kmeans", weighting=weights, random_state=0).fit(values)
    found = model.findings(values)
    assert {line["column"] for line in found["contrasts"][:2]} == {"x650", "x690"}
    assert len(found["contrasts"]) == 400


def test_equal_figures_lean_alike_and_every_level_has_a_line():
    x = np.where(THIRDS == 2, 5 + EVENLY, np.maximum(np.arange(600) % 200 - 170 + 15 * THIRDS, 0))
    (line,), order = contrasts(THIRDS, x=x)
    assert [line["leanings"][at] for at in order[:2]] == [0, 0]
    assert line["texts"][order[0]] == line["texts"][order[1]] == line["texts"][-1]
    assert len(contrasts(THIRDS, x=np.array(list("abcde"))[np.arange(600) % 5])[0]) == 5


def test_a_cluster_at_both_ends_is_told_by_its_range_and_not_by_a_chance_median():
    values = np.concatenate(
        [np.linspace(0, 1, 28), np.linspace(19, 20, 32), np.linspace(8, 12, 540)]
    )
    (trait,) = profile(1, np.repeat([1, 0], [60, 540]), x=values)["described"]
    assert trait["kind"] == "range"
    quartiles = np.quantile(values[:60], [0.25, 0.5, 0.75])
    assert trait["quantiles"][0][1:4] == pytest.approx(quartiles, 0.02)


def test_the_core_of_a_ring_is_middling_and_not_high():
    turn, ring = np.linspace(0, 20 * np.pi, 600), np.arange(600) % 5 < 3
    x = np.cos(turn) * np.where(ring, 3, 1.2)
    assert words(0, ring * 1, x=x)[0].startswith("x middling")
    assert words(1, ring * 1, x=x)[0].startswith("x at both ends")


def test_a_median_leads_a_somewhat_stronger_range():
    found = profile(1, middle=EVENLY + 10 * THIRDS, high=EVENLY + 0.85 * (THIRDS == 1))
    assert [trait["kind"] for trait in found["described"]] == ["median", "range"]


def test_noise_and_a_slight_difference_in_a_tail_are_no_traits():
    assert words(0, x=EVENLY) == []
    assert words(0, x=np.where(THIRDS == 0, np.minimum(EVENLY, 0.78), EVENLY)) == []


def test_the_luckiest_of_many_noise_columns_is_seldom_a_trait(rng):
    noise = {f"x{j}": rng.integers(4, size=600) * 1.0 for j in range(300)}
    model, frame = described(THIRDS, **noise)
    assert [found["described"] for found in model.findings(frame)["profiles"]] == [(), (), ()]


def test_copies_of_one_trait_give_way_to_a_weaker_but_different_one(rng):
    size = rng.normal(5.0 * (THIRDS == 0))
    copies = {f"size{j}": size * (j + 1) + rng.normal(0, 0.01, 600) for j in range(6)}
    frame = pl.DataFrame({**copies, "other": rng.normal(1.0 * (THIRDS == 0))})
    traits = kmeans(frame, 2).findings(frame)["profiles"][1]["traits"]
    assert [trait["column"][:4] for trait in traits] == ["size", "othe"]


def test_a_clusters_share_counts_weights_as_everyones_figures_do():
    first = profile(0, weights=np.array([6.0, 1, 1])[THIRDS], x=np.array(list("abc"))[THIRDS])
    assert (first["size"], first["share"], first["described"][0]["everyone"]) == (200, 0.75, 0.75)


def test_weight_two_is_a_repeated_row(rng):
    values, weights = rng.normal(3.0 * THIRDS), rng.integers(1, 3, 600)
    (weighted,) = profile(0, weights=weights * 0.1, x=values)["described"]
    (repeated,) = profile(0, np.repeat(THIRDS, weights), x=np.repeat(values, weights))["described"]
    for figure in ("value", "everyone"):
        assert weighted[figure] == pytest.approx(repeated[figure])
    assert weighted["everyone"] == pytest.approx(np.median(np.repeat(values, weights)))


def test_a_rule_finds_the_box_that_made_the_cluster(rng):
    corners = pl.DataFrame({"x": [0.5, 4.5, 8.5] * 2, "y": [2.0] * 3 + [7.0] * 3})
    x, y, noise = rng.integers(0, 10, (3, 2000)) * 1.0
    model = SOMClustering(6, method="kmeans", weighting={"noise": 0}, random_state=0)
    model.fit(corners.with_columns(noise=np.arange(6) % 2 * 9.0))
    rows = pl.DataFrame({"x": x, "y": y, "noise": noise})
    (box,) = set(model.predict(rows.filter((x > 2) & (x <= 6) & (y > 4))).tolist())
    found = model.profiles(rows).row(box, named=True)
    assert set(found["rule"].split(" and ")) == {"x > 2", "x ≤ 6", "y > 4"}
    assert (found["rule_precision"], found["rule_coverage"]) == (1, 1)


@pytest.mark.parametrize("seed", range(4))
def test_a_rule_is_right_as_often_as_it_says(seed):
    rng = np.random.default_rng(seed)
    values = {name: rng.normal(rng.normal(size=3)[THIRDS] * 2) for name in "uvwxy"}
    values["u"][::7] = np.nan
    model = kmeans(values, 3)
    for found in model.findings(values)["profiles"]:
        rule, inside = found["rule"], model.labels_ == found["cluster"]
        tests = [
            OPERATORS[c["operator"]](values[c["column"]], c["value"]) for c in rule["conditions"]
        ]
        met = np.all(tests, axis=0)
        assert 1 <= len(tests) <= 3
        assert rule["precision"] == pytest.approx(inside[met].mean())
        assert rule["coverage"] == pytest.approx(met[inside].mean())


@pytest.mark.parametrize("seed", range(38, 42))
def test_every_condition_of_a_rule_matters(seed):
    rng = np.random.default_rng(seed)
    answers = rng.normal(rng.normal(3, 0.9, (25, 3))[:, THIRDS], 1.1).round().clip(1, 5)
    values = {f"q{number}": own for number, own in enumerate(answers)}
    for found in kmeans(values, 3).findings(values)["profiles"]:
        conditions = found["rule"]["conditions"]
        tests = [OPERATORS[c["operator"]](values[c["column"]], c["value"]) for c in conditions]
        for at in range(len(tests)):
            assert (np.all([THIRDS >= 0, *tests[:at], *tests[at + 1 :]], axis=0) & ~tests[at]).any()


def test_contrasts_come_best_separating_first(rng):
    columns = {"weak": rng.normal(THIRDS), "strong": THIRDS * 1.0, "none": rng.random(600)}
    (strong, weak, none), (low, _, high) = contrasts(THIRDS, **columns)
    assert (strong["column"], weak["column"], none["column"]) == ("strong", "weak", "none")
    assert strong["separation"] == pytest.approx(1)
    assert none["separation"] < 0.02
    assert weak["leanings"][low] < 0 < weak["leanings"][high]


def test_a_lone_row_is_told_by_where_it_differs_but_not_spelled_out():
    groups, x = np.append(np.zeros(50, int), 1), np.append(np.arange(50.0), 987)
    (contrast,), _ = contrasts(groups, x=x)
    assert contrast["values"] == (24.5, None, 25)
    columns = {"x": x, "ordinary": np.append(np.arange(50.0), 30.5)}
    assert words(1, groups, **columns) == ["100% have x > 500 (vs 2%)"]
    assert profile(1, groups, **columns)["described"][0]["quantiles"] == ()


def test_a_cluster_without_traits_falls_back_on_its_rule():
    frame = pl.DataFrame({"x": np.append(np.repeat([0.0, 9], 25), 5) + np.arange(51) / 100})
    model = kmeans(frame, 3)
    assert model.findings(frame)["profiles"][2]["traits"] == ()
    assert "Picked out by x &gt; 3 and x ≤ 7." in page_of(model, frame)


def test_a_sample_keeps_a_small_cluster_and_weighs_it_fairly():
    groups = np.repeat([0, 1], [199_960, 40])
    x = np.append(np.arange(199_960) % 9, 100 + np.arange(40) ** 2.0)
    model, frame = described(groups, x=x, flag=groups)
    found = model.findings(frame)
    assert found["n_sampled"] < 20_200
    assert found["stability"]["n_rows"] < 2_200
    lines = {line["column"]: line["values"] for line in found["contrasts"]}
    assert lines["x"][1] == np.median(x[-40:])
    assert lines["flag"] == pytest.approx((0, 1, 40 / 200_000))


def test_a_tight_cluster_is_known_by_where_it_lies_far_off(rng):
    groups = np.repeat(range(10), 100)
    model, frame = described(
        groups, slight=rng.normal(groups, 0.01), far=rng.normal(-3.0 * (groups == 6))
    )
    profile = model.findings(frame)["profiles"][model.labels_[600]]
    assert [trait["column"] for trait in profile["described"]] == ["far", "slight"]
