import numpy as np
import polars as pl
import pytest

from somlens import InputError, SOMClustering
from tests.columns.planned import columns_of, fit, levels_of

PETS = {
    "kg": [2, 4, 6, 10],
    "kind": ["cat", "dog", "fox", "cat"],
    "tame": [True, True, False, True],
    "chips": [0, 1, 1, 0],
}
ENCODED = [[0, 1, 0, 0, 1, 0], [0.25, 0, 1, 0, 1, 1], [0.5, 0, 0, 1, 0, 1], [1, 1, 0, 0, 1, 0]]
NAN = np.nan


@pytest.fixture(scope="module")
def model():
    return fit(PETS)


def pets(**changes):
    return {name: cells for name, cells in (PETS | changes).items() if cells is not None}


def notes(model, data):
    return model.assign(data)["note"]


def test_worked_by_hand(model):
    assert model.feature_names_ == ["kg", "kind=cat", "kind=dog", "kind=fox", "tame", "chips"]
    assert model.encode(PETS).tolist() == ENCODED
    assert notes(model, PETS).to_list() == [None] * 4


def test_columns_match_by_name_and_others_are_left_alone(model):
    shuffled = {"extra": ["?", "inf", "x", "y"], **dict(reversed(PETS.items()))}
    assert model.encode(shuffled).tolist() == ENCODED


def test_a_row_encodes_alone_as_it_does_in_a_large_table():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.lognormal(size=(9000, 40)))
    frame.insert_column(5, pl.Series("kind", rng.choice(list("abc"), 9000)))
    model = fit(frame)
    values, noted = model.encode(frame), notes(model, frame)
    for row in (0, 4096, 8999, noted.is_not_null().arg_true()[-1]):
        np.testing.assert_array_equal(model.encode(frame[row])[0], values[row])
        assert notes(model, frame[row])[0] == noted[row]
    assert model.encode(frame[:0]).shape == (0, 43)


@pytest.mark.parametrize("tame", [["TRUE", "True ", "false", "true"], [1, 1, 0, 1], [1.0, 1, 0, 1]])
def test_another_spelling_of_a_level_is_that_level(model, tame):
    other = pets(tame=tame, kind=["Cat", " dog", "FOX", "cat"], kg=["2", "4.0", "$6", "10"])
    assert model.encode(other).tolist() == ENCODED


def test_a_missing_column_is_named_with_the_closest(model):
    with pytest.raises(InputError, match=r"lacks the column 'kg'.*is 'Kgs'.*rename it"):
        model.encode(pets(kg=None, Kgs=PETS["kg"], owner=list("abcd")))
    with pytest.raises(InputError, match=r"lacks the columns 'kg', 'tame'. Add what is missing"):
        model.encode(pets(kg=None, tame=None, owner=list("abcd")))


def test_the_command_can_rename_and_swap_columns(somlens, refused):
    fit_on = pl.DataFrame({"kg": [1, 2, 3, 11, 12, 13], "cm": [13, 12, 11, 3, 2, 1]})
    fit_on.write_csv("fit.csv")
    fit_on.rename({"kg": "cm", "cm": "kg"}).write_csv("swapped.csv")
    fit_on.rename({"kg": "Kgs"}).write_csv("renamed.csv")
    model = SOMClustering(2, method="kmeans", random_state=0).fit(fit_on)
    model.save("m.somlens")
    assert "Did you mean 'Kgs'" in refused(
        "predict m.somlens renamed.csv -o o.csv --rename Kgss=kg"
    )
    somlens("predict m.somlens swapped.csv -o o.csv --rename kg=cm --rename cm=kg")
    assert pl.read_csv("o.csv")["cluster"].to_list() == model.labels_.tolist()


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_arrays_match_by_position(model):
    rows = list(zip(*PETS.values(), strict=True))
    assert model.encode(rows).tolist() == fit(rows).encode(PETS).tolist() == ENCODED
    with pytest.raises(InputError, match="3 columns, but the model was fitted on 4"):
        fit(rows).encode(pets(kg=None))


def test_odd_rows_are_noted_and_still_placed(model):
    odd = pets(
        kg=[1e300, 17, None, None],
        kind=["owl", "cat", "owl", None],
        tame=[True, True, None, None],
        chips=[0, 2, None, None],
    )
    assert notes(model, odd).to_list() == [
        "far out of range: 1e+300 in kg; unseen value 'owl' in kind",
        "far out of range: 2 in chips",
        "no usable values; unseen value 'owl' in kind",
        "no usable values",
    ]
    np.testing.assert_array_equal(model.encode(odd)[0], [4, NAN, NAN, NAN, 1, 0])
    assert np.isnan(model.encode(odd)[2:]).all()


def test_a_note_stays_short():
    model = fit(np.arange(24).reshape(3, 8))
    assert notes(model, np.full((1, 8), 999))[0].endswith("in x4; and 3 more")


def test_a_logged_column_takes_zero_and_less():
    model = fit(np.random.default_rng(0).lognormal(size=(200, 1)))
    assert "log" in columns_of(model)["x0"].treatment
    assert (model.encode([[0], [-5]]) > -1).all()


@pytest.mark.parametrize(
    ("cell", "message"), [("ten", "column 'kg': 'ten' is not"), (np.inf, "column 'kg' holds inf")]
)
def test_a_bad_cell_in_new_rows_is_named(model, cell, message):
    with pytest.raises(InputError, match=f"row 2, {message}"):
        model.encode(pets(kg=[1, 2, cell, 4]))


def test_rare_levels_are_known_but_have_no_indicator():
    model = fit({"town": [f"t{town}" for town in range(40) for _ in range(town + 2)]})
    new = {"town": ["t0", "t39"]}
    assert levels_of(model, "town") == tuple(f"t{town}" for town in range(10, 40))
    assert model.encode(new).sum(axis=1).tolist() == [0, 1]
    assert notes(model, new).null_count() == 2
    assert columns_of(model)["town"].treatment == "indicators for the commonest 30 of 40 values"


def test_findings_read_unfenced_values_and_need_no_described_column():
    model = fit(PETS, describe="kind,tame", ignore="chips")
    (kg,) = model.drift({"kg": ["1e9", "NA"]})["columns"]
    assert (kg["column"], kg["mean_then"], kg["mean_now"]) == ("kg", 5.5, 1e9)
    assert len(model.profiles({"kg": PETS["kg"]})) == 1
