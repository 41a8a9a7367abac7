"""Write model files in the format that somlens now saves, with rows to score and the answers.

    python -m tests.formats.write

The folder is named after the format's version. A released version's folder never changes.
"""

import json
import re
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn.cluster import Birch

from somlens import SOM, KMeans, SOMClustering, load
from somlens.cli.app import run
from tests.formats.answers import answers_of, as_json, attributes_of
from tests.formats.rows import (
    HUGE,
    TINY,
    answers_to_a_survey,
    orders_to_fit,
    orders_to_score,
    points,
    points_to_score,
    rings,
)

FORMS = {
    "array": lambda array: array,
    "frame": lambda array: pl.DataFrame(array, ["a", "b", "c", "d"]).to_dict(as_series=False),
    "huge": lambda array: array * HUGE,
    "tiny": lambda array: array * TINY,
}


def present_version():
    """Return the version of the format that somlens now saves."""
    with TemporaryDirectory() as folder:
        KMeans(1).fit([[0.0]]).save(path := Path(folder, "model"))
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("model.json"))["version"]


def table_models():
    """Return estimators fitted on the orders, by name."""
    table = orders_to_fit()

    def fit(k, *, ignore=("product",), **parameters):
        columns = {"describe": ["rating", "channel"], "categorical": ["branch"]}
        ignore = [*ignore, "segment", "weight"]
        return SOMClustering(k, ignore=ignore, random_state=0, **columns, **parameters).fit(table)

    start = SOM((3, 4), init=np.random.default_rng(0).random((3, 4, 3)), sigma=(1, 0.4))
    numbers = ["income", "age", "length"]
    started = SOMClustering(3, method="two-stage", som=start, use=numbers, random_state=0)
    weighting = {"income": 2.5, "re*": 0.5, 3: 3}
    torus = SOM((4, 4), toroidal=True)
    return {
        "refined": fit("auto").name_clusters({0: "Big spenders", 1: "客户"}),
        "many-levels": fit(2, ignore=[], som=SOM((2, 3))),
        "two-stage": fit(3, method="two-stage", som=torus, metric="manhattan", weighting=weighting),
        "given-start": started.fit(table, sample_weight=table["weight"].to_numpy()),
        "edited": fit(3, som=SOM((3, 4))).split(table, 0).merge(table, [1, 2]).refit(table),
        "borrowed": fit(3, method="two-stage", som=torus, clusterer=Birch(threshold=0.1)),
        "chen2017": fit(3, method="chen2017"),
        "kmeans": fit("auto", method="kmeans", metric="cosine", weighting="standard"),
    }


def array_models():
    """Return estimators fitted on the points, by name, each with the form of its rows."""
    array, weights = points(90, seed=0), np.resize([0.5, 1, 2.25], 90)
    frame, idle = pl.DataFrame(FORMS["frame"](array)), array.copy()
    idle[:, 1], idle[:, 2] = np.nan, 7
    seeded, weighted = {"random_state": 0}, {"feature_weights": [1, 0.25, 3, 0], "random_state": 0}
    online = {"algorithm": "online", "topology": "rectangular", "learning_rate": (0.4, 0.02)}
    start = array[:6].reshape(2, 3, 4)
    return {
        "array": ("array", SOMClustering(3, som=SOM((3, 4)), **seeded).fit(idle)),
        "centres": ("frame", KMeans(3, **weighted).fit(frame)),
        "centres-cosine": ("array", KMeans(3, metric="cosine", init=array[:3]).fit(array)),
        "centres-blank-column": ("array", KMeans(3, **seeded).fit(idle)),
        "centres-huge": ("huge", KMeans(3, metric="manhattan", **seeded).fit(array * HUGE)),
        "centres-tiny": ("tiny", KMeans(3, **seeded).fit(array * TINY)),
        "centres-stream": ("array", KMeans(3, **seeded).fit(array[:60]).partial_fit(idle[60:])),
        "map": ("frame", SOM((3, 4), **weighted).fit(frame, sample_weight=weights)),
        "map-cosine": ("array", SOM((2, 3), metric="cosine", init=start, **seeded).fit(array)),
        "map-blank-column": ("array", SOM((3, 3), **online, **seeded).fit(idle)),
        "map-huge": ("huge", SOM((4, 3), toroidal=True, **seeded).fit(array * HUGE)),
        "map-tiny": ("tiny", SOM((2, 3), metric="manhattan", **seeded).fit(array * TINY)),
    }


def other_models():
    """Return estimators that have rows of their own, by name, each with the name of those rows."""
    small = {"som": SOM((3, 4)), "random_state": 0}
    survey = SOMClustering(2, numeric="last visit", weighting={"*": "auto", "age": 2}, **small)
    return {
        "survey": ("survey", survey.fit(answers_to_a_survey(120, seed=0))),
        "rings": ("rings", SOMClustering(2, **small).fit(rings(600, seed=0))),
    }


def command_model():
    """Return the bytes of a model that the command wrote, with known classes and row weights."""
    with TemporaryDirectory() as folder:
        orders_to_fit().write_csv(table := Path(folder, "orders.csv"))
        options = "-k 3 --shape 4x3 --truth segment --sample-weight weight --ignore product"
        assert run(["cluster", str(table), "-o", f"{folder}/out", *options.split()]) == 0
        assert run(["name", f"{folder}/out", "0=Regulars"]) == 0
        return Path(folder, "out", "model.somlens").read_bytes()


def write(parent):
    """Write the present format's folder in `parent`, unless it is already there."""
    folder = parent / str(present_version())
    if folder.exists():
        sys.exit(f"{folder} exists. Delete it first, but only if its format was never released.")
    models = {name: ("table", model) for name, model in table_models().items()} | array_models()
    models |= other_models()
    folder.mkdir()
    (folder / "command.somlens").write_bytes(command_model())
    for name, (_, model) in models.items():
        model.save(folder / f"{name}.somlens")

    rows = {"table": orders_to_score()}
    rows["survey"] = {"complete": answers_to_a_survey(12, seed=1)}
    rows["rings"] = {"complete": rings(12, seed=1)}
    for form, convert in FORMS.items():
        rows[form] = {case: convert(array) for case, array in points_to_score().items()}
    _write_json(rows := as_json(rows), folder / "rows.json")
    for name, (form, _) in (models | {"command": ("table", None)}).items():
        model = load(folder / f"{name}.somlens")
        answers = {case: answers_of(model, cells) for case, cells in rows[form].items()}
        record = {"rows": form, "attributes": attributes_of(model), "answers": answers}
        _write_json(record, folder / f"{name}.json")


def _write_json(record, path):
    """Write compact JSON with a line for each key that holds a list or a dict."""
    text = json.dumps(record, separators=(",", ":"), allow_nan=False)
    path.write_text(re.sub(r',("[\w-]+":[\[{])', r",\n\1", text) + "\n")


if __name__ == "__main__":
    write(Path(__file__).parent)
