"""The table behind the pages that the browsers open, with awkward text in it."""

import numpy as np
import polars as pl

from tests.shoppers import shoppers

COLUMN = "<script>alert(1)</script>"
NAMES = '"><img src=x onerror=alert(2)>', "=Affluent premium buyers", "高收入客户"

_rng = np.random.default_rng(1)
ROWS = (
    shoppers(400)
    # The groups overlap a little, so that some cells of the map hold rows of two.
    .with_columns(
        pl.col("income") + _rng.normal(0, 6_000, 400).round(),
        pl.col("spend") + _rng.normal(0, 85, 400).round(),
        who=pl.format("Zoë {}", pl.int_range(400)),
    )
    .rename({"income": COLUMN})
)
ROWS[3, COLUMN] = 6_666_666
