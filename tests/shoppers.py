"""A made-up table with three known groups, and a short way to fit any frame."""

import numpy as np
import polars as pl

from somlens.columns.overrides import Overrides
from somlens.explain.findings import findings_from
from somlens.explain.observations import observe
from somlens.files.batches import Batch, Whole
from somlens.files.frames import table_of
from somlens.model.fitting import fit
from somlens.model.recipe import Recipe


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


def fitted(frame, k=3, method="two-stage", weighting="auto", som=None, weights=None, **columns):
    if "group" in frame.columns:
        # Set here, so that the groups are what is found whatever the default weights do.
        weighting = {name: 0.01 for name in ("children", "town") if name in frame.columns}
        columns = {"truth": "group", "describe": "replied", **columns}
    recipe = Recipe(k, method, weighting, som=som, columns=Overrides(**columns))
    batch = Batch(table_of(frame), None if weights is None else np.asarray(weights, float))
    return fit(Whole(batch), recipe, confidence=True).apply(batch)


def findings_of(applied, refits=True):
    return findings_from(applied.model, observe(applied), refits)
