"""What surveys export: ordered scales, ticks and lists of options."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from somlens import InputError, load
from tests.columns.planned import columns_of, fit, levels_of, mixed, values_of

AGREEMENT = [
    "Strongly disagree",
    "Disagree",
    "Neither agree nor disagree",
    "Agree",
    "Strongly agree",
]
MODES = ["Bus", "Rail (metro, tram)", "On foot", "Car"]


def survey(n_rows=180):
    """Two kinds of people, as words, ticks and lists, and as the numbers that those stand for."""
    rng = np.random.default_rng(0)
    keen = np.arange(n_rows) % 3 == 0
    points = np.clip(rng.normal(np.where(keen, 4.6, 2), 0.6, (2, n_rows)).round(), 1, 5).astype(int)
    ticks = rng.random((4, n_rows)) < np.where(keen == [[1], [1], [0], [0]], 0.9, 0.1)
    typed = {
        **{f"q{at}": [AGREEMENT[p - 1] for p in own] for at, own in enumerate(points)},
        "member": np.where(ticks[0], "Selected", None).tolist(),
        "modes": ["; ".join(np.compress(own, MODES)) for own in ticks.T],
    }
    listed = {f"modes={mode}": own for mode, own in sorted(zip(MODES, ticks, strict=True))}
    return pl.DataFrame(typed), pl.DataFrame(
        {"q0": points[0], "q1": points[1], "member": ticks[0], **listed}
    )


@pytest.mark.parametrize(
    "scale",
    [
        "Very unlikely<Unlikely<Somewhat unlikely<Neutral<Somewhat likely<Likely<Very likely",
        "Not at all worried<Not very worried<Somewhat worried<Very worried<Extremely worried",
        "very dissatisfied<dissatisfied<satisfied<very satisfied",
        "Never<Rarely<Sometimes<Often<Always",
        "Poor<Fair<Good<Very good<Excellent",
        "LOW<Medium<high",
        "None<Mild<Moderate<Severe",
        "-<+<++",
        "Stimme gar nicht zu<Stimme eher nicht zu<Teils/teils<Stimme eher zu<Stimme voll zu",
        "Muy en desacuerdo<En desacuerdo<De acuerdo<Muy de acuerdo",
        "1 - Not important<2<3<4<5<6<7 - Vital",
        "Cold (1)<2<3<Hot (4)",
        "Not at all<2<3<4<Very much",
        "1<2<3<4more",
        "1<2<3<more",
        "1 = Poor<2 = Fair<3 = Good",
        "Very dissatisfied<Dissatisfied<OK<Satisfied<Very satisfied",
        "Never<Once or twice<Monthly<Weekly<Daily",
        "Unimportant<Of little importance<Moderately important<Important<Very important",
        "very-low<low<high<very-high",
        "1 - Hate it<2<3<4<5 - Love it",
        "1 - Hate it<2 - Dislike it<3 - Neutral<4 - Like it<5 - Love it",
        "1 - I don't like it<2<3<4<5 - I love it",
        "1 - Prefer tea<2<3<4<5 - Prefer coffee",
        "Under 18<18–24<25 to 34<65+",
        "None<1<2-3<4 or more",
        "Up to $9,999<$10-50k<$50k-$1M<Over $1M",
        "500-999 €<1.000-1.999 €<2.000-2.999 €",
        "Less than 1 year<1-2 years<3-10 years",
        "0-9%<10-49%<50-100%",
        "(-5.0, 0.5]<(0.5, 10.0]<(10.0, 20.0]",
    ],
)
def test_a_scale_is_read_in_its_order_and_no_answer_is_a_blank(scale):
    answers = scale.split("<")
    table = {"q": [*answers[::-1] * 6, "Don't know", "N/A", "9 = Refused"]}
    model = fit(table)
    assert columns_of(model)["q"].role == "ordinal"
    expected = [*range(len(answers), 0, -1)] * 6 + [np.nan] * 3
    np.testing.assert_allclose(values_of(model, table, "q"), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "values",
    [
        "1 = North|2 = South|3 = East",
        "Low|High|Custom",
        "Employed|Unemployed|Retired",
        "T|F|N",
        "T1|T2|T3|T4",
        "Never|Now and then|Monthly|Weekly|Daily",
        "2|3|4|J|Q|K",
        "0-1|2-1|1-3|2-2",
        "1-5|3-8|9-12",
        "18-24|25-34|35-44|99",
        "1-2 years|3-4 days|5-6 months",
        "2019-20|2020-21|2021-22",
        "Austin, TX|Dallas, TX|Waco, TX|Reno, NV|Provo, UT",
        "dark red|light red|red|dark blue|light blue",
    ],
)
def test_other_words_stay_a_category(values):
    assert set(levels_of(fit({"x": values.split("|") * 6}), "x")) == set(values.split("|"))


def test_one_rare_answer_off_a_plain_scale_is_a_blank_and_is_named():
    column = columns_of(fit({"q": [*AGREEMENT, "We have no car"] * 4}))["q"]
    assert column.remark.endswith("< Strongly agree; 'We have no car' read as blank; 4 blanks")


@pytest.mark.parametrize(
    "answers", ["1 - Poor|2|3|4 - Good|5 - Don't use it", "1 - Poor|2|3|4|5 - Don't know"]
)
def test_a_numbered_excuse_is_no_end_of_its_scale(answers):
    table = {"q": answers.split("|") * 4}
    np.testing.assert_allclose(values_of(fit(table), table, "q")[:5], [1, 2, 3, 4, np.nan], 1e-6)


def test_a_count_from_none_keeps_its_open_end():
    table = {"x": ["None", "1", "2", "3", "4+"] * 4}
    np.testing.assert_allclose(values_of(fit(table), table, "x"), [0, 1, 2, 3, 4] * 4)


def test_a_tick_may_be_of_either_case():
    table = {"x": ["x", "X", None] * 4}
    np.testing.assert_array_equal(fit(table).encode(table)[:, 0], [1, 1, 0] * 4)


def test_plus_and_minus_are_a_flag():
    assert columns_of(fit({"x": ["+", "-", "-"]}))["x"].treatment == "- as 0, + as 1"


def test_an_answer_that_nobody_gave_keeps_its_place():
    table = {"a": AGREEMENT[2:] * 4, "b": ["Never", "Often", "Always"] * 4}
    table |= {"c": ["Rarely", "Sometimes", "Never"] * 4, "d": ["Never", "Always"] * 6}
    model = fit(table)
    for name, points in {"a": [3, 4, 5], "b": [1, 4, 5], "d": [1, 5, 1]}.items():
        np.testing.assert_allclose(values_of(model, table, name)[:3], points, rtol=1e-6)
    new = {
        "a": ["DISAGREE", "Perhaps"],
        "b": ["sometimes"] * 2,
        "c": ["Never"] * 2,
        "d": ["Never"] * 2,
    }
    np.testing.assert_allclose(values_of(model, new, "a"), [2, np.nan], rtol=1e-6)
    assert "unseen value 'Perhaps' in a" in model.assign(new)["note"][1]


def test_a_type_or_the_user_can_give_the_order(somlens):
    order, cells = ["no", "silver", "gold"], ["gold", "no", "silver"] * 3
    ordered = pd.DataFrame({"x": pd.Categorical(cells, order, ordered=True)})
    for model in (
        fit(ordered),
        fit(dd.from_pandas(ordered, 2)),
        fit(pl.DataFrame({"x": cells}, {"x": pl.Enum(order)})),
        fit({"x": cells}, ordinal={"*": order}),
    ):
        np.testing.assert_array_equal(model.encode({"x": order})[:, 0], [0, 0.5, 1])
    assert columns_of(fit(ordered, categorical="x"))["x"].role == "category"
    with pytest.raises(InputError, match="row 0, column 'x': 'gold' is not on the scale"):
        fit({"x": cells}, ordinal={"x": order[:2]})
    ordered.to_csv("t.csv", index=False)
    (column,) = json.loads(somlens("inspect t.csv --ordinal 'x=no<silver<gold' --json").out)[
        "columns"
    ]
    assert column["remark"] == "read as the scale no < silver < gold"
    ordered.to_parquet("t.parquet")
    assert json.loads(somlens("inspect t.parquet --json").out)["columns"] == [column]


def test_a_survey_in_words_has_the_features_of_its_numbers_wherever_it_lives(somlens):
    typed, numbers = survey()
    expected = fit(numbers).encode(numbers)
    typed.write_csv("t.csv")
    said = somlens("cluster t.csv -k 2 --method kmeans --memory 0").err
    assert "q0, q1: read as the scale Strongly disagree < Disagree <" in said
    for model in (fit(typed), fit(dd.from_pandas(typed.to_pandas(), 3)), load("t.somlens")):
        np.testing.assert_array_equal(model.encode(typed), expected)


@pytest.mark.parametrize("tick", ["x", "Yes", 1, 3.0, True])
def test_one_value_or_nothing_is_a_flag(tick):
    table = {"box": [tick, None, None, None] * 5}
    np.testing.assert_array_equal(fit(table).encode(table)[:4, 0], [1, 0, 0, 0])
    assert fit(table).encode({"box": ["no", "TRUE", ""]})[:, 0].tolist() == [0, 1, 0]


@pytest.mark.parametrize("separator", [",", ", ", "|", " / ", "\n"])
def test_lists_have_a_flag_for_each_option(separator):
    lists = [["a", "b"], ["b"], ["c", "a"], [], ["A", "b", "c"], ["c"]] * 3
    model = fit({"x": list(map(separator.join, lists))})
    new = {"x": [f"C{separator}b", f"d{separator}a", None]}
    assert model.feature_names_ == ["x=a", "x=b", "x=c"]
    assert model.encode(new).tolist() == [[0, 1, 1], [1, 0, 0], [0, 0, 0]]
    assert model.assign(new)["note"].is_null().to_list() == [True, False, True]


def test_a_repeated_word_among_a_few_numbers_makes_a_category_and_says_so():
    column = columns_of(fit({"rooms": mixed(["1", "2", "3"] * 20, "studio")}))["rooms"]
    assert (column.role, column.remark) == ("category", "numbers beside words read as a category")
