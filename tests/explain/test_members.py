import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from somlens import InputError, load
from tests.shoppers import fitted, in_partitions, page_of, shoppers

NAMED = shoppers(300).with_columns(who=pl.format("Zoë-{}-X", pl.int_range(300)))


def test_the_most_typical_rows_are_those_nearest_to_the_centre():
    model = fitted(NAMED.select("income", "spend", "who"), method="kmeans", label="who")
    distances = model.transform(NAMED)
    for frame in (NAMED, in_partitions(NAMED, [0, 100])):
        for profile in model.findings(frame)["profiles"]:
            nearest = np.argsort(distances[:, profile["cluster"]])[:5]
            assert profile["typical"] == NAMED["who"][nearest].to_list()


def test_a_label_is_never_fitted_on_nor_kept_in_the_model(somlens):
    NAMED.write_csv("named.csv")
    somlens("cluster named.csv -k 3 --label town --ignore group -o town")
    assert not [name for name in load("town").feature_names_ if "town" in name]
    assert load("town").label == "town"
    with zipfile.ZipFile("town/model.somlens") as archive:
        assert not any(b"Vale" in archive.read(name) for name in archive.namelist())
    assert "Vale" in Path("town/report.html").read_text("utf-8")
    NAMED.drop("town").write_csv("bare.csv")
    assert somlens("predict town bare.csv -o out.csv").status == 0


def test_rows_are_named_in_the_page_only_when_asked():
    assert "Zoë-" not in page_of(fitted(NAMED), NAMED)
    model = fitted(NAMED, label="who")
    assert "Zoë-299-X" in page_of(model, NAMED)
    assert "Find a row" not in page_of(model, NAMED.drop("who"))


def test_a_label_that_is_unknown_or_has_another_use_is_refused(refused):
    assert "(--label). Did you mean 'town'?" in refused("cluster shop.csv --label twon")
    assert "names the rows (--label)" in refused("cluster shop.csv --label group --truth group")
    with pytest.raises(InputError, match="`label=`"):
        fitted(NAMED, label="nobody")
