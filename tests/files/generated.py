"""Random tables of mixed types, with blanks, duplicates and extremes."""

import datetime as dt

import numpy as np
import polars as pl

NAMES = ["a", "id", "cluster", "note", "=x", "^a$", "*", "größe", "date", "a=b", "<b>", "7", "row"]
WORDS = ["a", "B", "None", "NA", "=1+1", "Total", 'say "x"', "a,b;c", "two\nlines", "年", " ", "5"]
EXTREMES = [0, -0.0, 5e-324, 1e-300, 1e-20, 1, 2**53, 1e38, 1e300, 1.7e308, -1.7e308]
FORMS = ["{}", "{}%", "${}", "{} mm", " {} ", "({})"]

COLUMNS = {
    "groups": lambda rng, n: rng.normal(size=n) + 8 * rng.integers(3, size=n),
    "scaled": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-300, 300),
    "offset": lambda rng, n: rng.normal(size=n) + 10.0 ** rng.integers(18),
    "skewed": lambda rng, n: rng.lognormal(sigma=rng.integers(1, 40), size=n),
    "extremes": lambda rng, n: rng.choice(rng.choice(EXTREMES, 4), n),
    "outlier": lambda rng, n: np.append(rng.normal(size=n - 1), rng.choice(EXTREMES)),
    "single": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "counts": lambda rng, n: rng.poisson(rng.choice([0.05, 1, 50]), n),
    "huge": lambda rng, n: rng.integers(2**64, size=n, dtype=np.uint64),
    "serial": lambda rng, n: np.arange(n),
    "constant": lambda rng, n: np.full(n, rng.choice(EXTREMES)),
    "flag": lambda rng, n: rng.random(n) < rng.choice([0.02, 0.5]),
    "words": lambda rng, n: rng.choice(rng.choice(WORDS, rng.integers(1, 6)), n),
    "labels": lambda rng, n: [f"L{value}" for value in rng.integers(n // 3 + 1, size=n)],
    "formatted": lambda rng, n: list(map(rng.choice(FORMS).format, rng.integers(100, size=n))),
    "dates": lambda rng, n: [dt.date.fromordinal(day) for day in rng.integers(1, 10**6, n)],
}


def random_table(rng):
    n_rows = int(rng.choice([1, 2, 3, 8, 30, 30, 120, 120, 400]))
    names = rng.choice(NAMES, rng.integers(1, 7), replace=False).tolist()
    rows = rng.integers(rng.integers(1, n_rows + 1), size=n_rows)
    rows = rows if rng.random() < 0.25 else np.arange(n_rows)
    return pl.DataFrame({name: _random_column(rng, n_rows).gather(rows) for name in names})


def _random_column(rng, n_rows):
    column = pl.Series(COLUMNS[rng.choice(list(COLUMNS))](rng, n_rows))
    blank = rng.random(n_rows) < rng.choice([0, 0, 0, 0.05, 0.3, 0.45, 1])
    return column.scatter(np.flatnonzero(blank), None)
