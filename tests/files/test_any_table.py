"""Any table gives a valid result through either door, or an error that the table bears out."""

import json
import re

import numpy as np
import polars as pl
import pytest

from somlens import SOMClustering, load
from somlens.cli.app import run
from somlens.errors import InputError
from tests.files.generated import random_table
from tests.samples import METHODS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")


def check_refusal(message, table, k):
    """Fail unless `table`, which holds the rows that count, has the fault that `message` names."""
    if re.search(r"Found [01] sample|no rows of data", message):
        assert len(table) < 2 or all(column.null_count() == len(table) for column in table)
    elif "Ask for fewer clusters" in message:
        assert int(k) > len(table)
    elif found := re.search(r"column '(.*)': '(.*)' is not a number", message):
        assert {"5", found[2]} <= set(table[found[1]])
    else:
        assert "No column can be clustered on" in message
        assert not any(map(is_plainly_a_measurement, table))


def is_plainly_a_measurement(column):
    return (
        column.dtype.is_float()
        and column.name not in ("id", "date", "row")
        and 2 * column.null_count() < len(column)
        and column.drop_nulls().n_unique() > 1
    )


def fits_in_python(seed, folder):
    """Whether the table was accepted, having checked the result if so."""
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    k = ["auto", 1, 2, 3, 7][rng.integers(5)]
    weighting = str(rng.choice(["auto", "auto", "standard", "equal", "cv"]))
    model = SOMClustering(k, method=str(rng.choice(METHODS)), weighting=weighting, random_state=0)
    weights = rng.choice([0, 0.5, 1, 40], len(table)) if rng.random() < 0.2 else None
    try:
        model.fit(table, sample_weight=weights)
    except InputError as error:
        check_refusal(str(error), table if weights is None else table.filter(weights > 0), k)
        return False
    labels = model.labels_
    assert len(labels) == len(table)
    assert set(labels) - {-1} == set(range(model.n_clusters_))
    assert np.isfinite(model.feature_weights_).all()
    assert np.isfinite(model.cluster_centers_).all()
    model.save(folder / "model.somlens")
    reordered = pl.DataFrame(table.get_columns()[::-1])
    assigned = load(folder / "model.somlens").assign(reordered)[:, table.width :]
    np.testing.assert_array_equal(assigned[:, 0], labels)
    assert not assigned[:, -1].filter(labels == -1).has_nulls()
    assert not any(column.is_nan().any() for column in assigned if column.dtype.is_float())
    return True


def fits_by_command(seed, folder, capsys):
    rng = np.random.default_rng(seed)
    file, results, scored = folder / "table", folder / "results", folder / "scored.parquet"
    table = random_table(rng)
    if rng.random() < 0.25:
        table.write_parquet(file)
    else:
        table.write_csv(file, separator=str(rng.choice([",", ";", "\t"])))
    options = ["-k", rng.choice(["auto", "2", "3"]), "--method", rng.choice(METHODS), "--json"]
    options += ["--force", "--format", "parquet"]
    status = run(["cluster", str(file), "-o", str(results), *map(str, options)])
    out, err = capsys.readouterr()
    if status:
        assert (status, out, err.count("Error: ")) == (2, "", 1)
        check_refusal(err.split("Error: ")[1], table, options[1])
        return False
    summary = json.loads(out, parse_constant=pytest.fail)
    assert len(summary["sizes"]) == summary["n_clusters"]
    assert min(summary["sizes"]) > 0
    assert ">nan" not in (results / "report.html").read_text("utf-8")
    assert run(["predict", str(results), str(file), "-o", str(scored), "--force", "--json"]) == 0
    assert (
        json.loads(capsys.readouterr()[0], parse_constant=pytest.fail)["sizes"] == summary["sizes"]
    )
    assert pl.read_parquet(scored).equals(pl.read_parquet(results / "clusters.parquet"))
    return True


def test_any_frame(tmp_path):
    accepted = [fits_in_python(seed, tmp_path) for seed in range(80)]
    assert 0.65 < np.mean(accepted) < 1


def test_any_file(tmp_path, capsys):
    accepted = [fits_by_command(seed, tmp_path, capsys) for seed in range(24)]
    assert 0.8 < np.mean(accepted) < 1
