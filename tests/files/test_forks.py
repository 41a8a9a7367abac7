"""What a web server's worker can do, after its parent has used Polars and forked."""

import subprocess
import sys

import pytest

from somlens import SOMClustering

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")

START = """
import os, signal, sys, numpy as np, pandas as pd, polars as pl

rng = np.random.default_rng(0)
dog = rng.random(300) < 0.5
pets = pd.DataFrame({
    "kg": rng.normal(5 + 25 * dog), "pet": np.where(dog, "dog", "cat"),
    "price": [f"${price:,.2f}" for price in rng.normal(1000 + 2000 * dog, 100)],
})
new = pets.assign(pet=pets["pet"].mask(pets.index == 3, "eel").astype("category"))

def fork():
    if os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    signal.alarm(100)

def is_refused(call, *arguments):
    try:
        call(*arguments)
    except ValueError as error:
        return "spawn" in str(error)
"""
BEFORE_AND_AFTER_WORK = """
from somlens import SOMClustering, load

# Scoring a few rows does not start Polars, so the first child can still do anything.
load(sys.argv[1]).predict(new[:5])
fork()
model = SOMClustering(2, random_state=0).fit(pets)
assert model.n_clusters_ == 2
labels, table = model.predict(new), model.assign(new)
probabilities, positions = model.predict_proba(new), model.transform(new)
assert table["note"][3] == "unseen value 'eel' in pet"
fork()
for rows in new, new.to_dict("records"), new.to_dict("list"), new.to_numpy():
    assert (model.predict(rows) == labels).all()
    assert (model.predict_proba(rows) == probabilities).all()
    assert (model.transform(rows) == positions).all()
pd.testing.assert_frame_equal(model.assign(new), table)
assert model.assign(new.iloc[3].to_dict())["note"] == table["note"][3]
numbers = SOMClustering(2).fit(pets[["kg"]])
assert numbers.n_clusters_ == 2
assert is_refused(SOMClustering(2).fit, pets)
assert is_refused(SOMClustering(2, categorical="kg").fit, pets[["kg"]].round())
assert is_refused(model.assign, new.to_numpy())
for method in numbers.profiles, numbers.findings:
    assert is_refused(method, pets[["kg"]])
"""
FIRST_IMPORTED_IN_THE_CHILD = """
pl.Series([" "]).str.strip_chars()
fork()
import somlens

assert is_refused(somlens.SOMClustering(2).fit, pets)
assert len(somlens.load(sys.argv[1]).assign(new).groupby("cluster")) == 2
"""


@pytest.mark.parametrize(
    "script", [BEFORE_AND_AFTER_WORK, FIRST_IMPORTED_IN_THE_CHILD], ids=["early", "late"]
)
def test_a_child_scores_but_refuses_other_work_once_polars_has_started(script, tmp_path):
    pets = {"kg": [4, 5, 6, 29, 30, 31], "pet": ["cat"] * 3 + ["dog"] * 3}
    SOMClustering(2, method="kmeans").fit(pets).save(path := tmp_path / "pets.somlens")
    subprocess.run([sys.executable, "-c", START + script, path], check=True)
