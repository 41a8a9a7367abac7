"""The table behind the pages that the browsers open, with awkward text in it."""

import polars as pl

from tests.shoppers import shoppers

COLUMN = "<script>alert(1)</script>"
TITLE = "Q3 <b>segments</b>"
NAMES = '"><img src=x onerror=alert(2)>', "=Affluent premium buyers", "高收入客户"

ROWS = shoppers(400).rename({"income": COLUMN})
ROWS = ROWS.with_columns(who=pl.format("Zoë {}", pl.int_range(400)))
ROWS[3, COLUMN] = 6_666_666
