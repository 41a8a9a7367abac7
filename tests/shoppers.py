"""A made-up table with three known groups, and short ways to fit and report on any frame."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from somlens import SOMClustering, load
from somlens.cli.app import run


def shoppers(n_rows=600, seed=0):
    """Half the rows are "low", three tenths "middle" and a fifth "high", on income and spend."""
    rng = np.random.default_rng(seed)
    group = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    return pl.DataFrame(
        {
            "income": rng.normal(30_000 + 25_000 * group, 2_500).round(),
            "spend": rng.normal(np.array([100, 500, 300])[group], 25).round(2),
            "children": rng.binomial(2, np.array([0.7, 0.3, 0.02])[group]),
            "town": np.where(group == 2, "Hill", rng.choice(["Port", "Vale"], n_rows)),
            "replied": rng.binomial(1, np.array([0.05, 0.05, 0.7])[group]),
            "group": np.array(["low", "middle", "high"])[group],
        }
    )


def fitted(frame, k=3, method="two-stage", weights=None, **options):
    if "group" in frame.columns:
        # Set here, so that the groups are what is found whatever the default weights do.
        weighting = {name: 0.01 for name in ("children", "town") if name in frame.columns}
        options = {"ignore": "group", "describe": "replied", "weighting": weighting, **options}
    model = SOMClustering(k, method=method, random_state=0, **options)
    return model.fit(frame, sample_weight=weights)


def scored(frame, method="two-stage"):
    """A model of shoppers that is scored against their groups, which only the command can make."""
    weighting = ",".join(f"{name}=0.01" for name in ("children", "town") if name in frame.columns)
    options = f"-k 3 --truth group --describe replied --no-report --method {method}".split()
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(file := f"{folder}/shop.parquet")
        options += ["--weighting", weighting or "equal", "-o", f"{folder}/out"]
        assert run(["cluster", file, *options]) == 0
        return load(f"{folder}/out")


def page_of(model, frame, weights=None):
    with tempfile.TemporaryDirectory() as folder:
        model.report(frame, path := Path(folder, "report.html"), weights)
        return path.read_text("utf-8")


def in_partitions(frame, starts):
    """`frame` as a Dask frame, whose partitions begin at `starts`."""
    import dask.dataframe as dd

    rows, ends = frame.to_pandas(), [*starts[1:], len(frame)]
    return dd.from_map(lambda start, end: rows.iloc[start:end], starts, ends, meta=rows.iloc[:0])
