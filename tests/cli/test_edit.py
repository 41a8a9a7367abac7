"""`somlens edit`, and `somlens cluster --like`."""

import json
from pathlib import Path

import polars as pl
import pytest

from somlens import load
from tests.shoppers import shoppers


@pytest.fixture
def first(prepared):
    fit = "cluster shop.csv -k 4 --truth group --no-report -o first"
    prepared(fit, "name first 0=Zero 1=One 3=Three")


def clusters(folder):
    return pl.read_csv(f"{folder}/clusters.csv")["cluster"]


@pytest.mark.usefixtures("first")
class TestEdit:
    def test_options_combine_in_the_numbers_that_the_user_saw(self, somlens):
        status, out, _ = somlens("edit first shop.csv --merge 0,1 --merge 1,2 --split 3 -o edited")
        assert status == 0
        assert "split 3 into 3 and 4; merged 0 and 1; merged 0 and 1." in out
        assert load("edited").cluster_names_ == ("Zero + One", "Three", "")
        assert ((clusters("edited") == 0) == (clusters("first") < 3)).mean() > 0.98
        assert "Who stayed" in Path("edited/report.html").read_text("utf-8")

    def test_a_missing_column_gets_advice_that_this_command_can_take(self, refused):
        pl.read_csv("shop.csv").rename({"income": "pay"}).write_csv("next.csv")
        assert "the same, rename it" in refused("edit first next.csv --merge 0,1 -o edited")

    def test_in_batches_and_in_place(self, somlens):
        line = "edit first shop.csv -k 3 --split 0:3 --no-report"
        assert somlens(f"{line} -o whole").status == 0
        status, _, err = somlens(f"{line} --memory 1KB -o first --force")
        assert status == 0
        assert "names are going" not in err
        assert clusters("first").n_unique() == 5
        assert clusters("first").equals(clusters("whole"))

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ("", "Say what to change"),
            ("--merge 1", "two or more"),
            ("--merge 1,9", "no cluster 9"),
            ("--split Zero", "--split takes"),
            ("--merge 0,1 --split 1", "two runs"),
        ],
    )
    def test_refusals(self, refused, options, message):
        assert message in refused(f"edit first shop.csv {options} -o edited")


@pytest.mark.usefixtures("first")
class TestLike:
    def test_it_keeps_options_and_names_and_counts_the_moves(self, somlens):
        shoppers(500, seed=1).write_csv("next.csv")
        somlens("predict first next.csv -o scored.csv")
        line = "cluster next.csv --like first -k 4 --describe replied"
        found = json.loads(somlens(f"{line} --json --memory 1KB -o next").out)
        assert found["names"] == ["Zero", "One", "", "Three"]
        assert "accuracy" in found
        assert "replied" not in found["columns_used"]
        pairs = pl.DataFrame({"old": pl.read_csv("scored.csv")["cluster"], "new": clusters("next")})
        moves = pairs.group_by("old", "new").len("rows").sort("old", "new")
        assert found["migration"]["moves"] == moves.to_dicts()
        out = somlens(f"{line} --no-report -o first --force").out
        assert "By the earlier model" in out
        assert "the earlier model gives" in out

    @pytest.mark.parametrize(
        "option", ["-k 3", "--method kmeans", "--weighting equal", "--use spend", "--shape 3x3"]
    )
    def test_an_option_that_would_reshape_the_clusters_is_refused(self, refused, option):
        message = refused(f"cluster shop.csv --like first {option}")
        assert f"{option.split()[0]} differs" in message

    def test_force_says_that_names_are_going(self, somlens):
        line = "cluster shop.csv -k 3 --no-report -o first --force"
        err = somlens(line).err
        assert "names are going: 'Zero', 'One', 'Three'" in err
        assert "--like" in err
        assert "names are going" not in somlens(line).err
