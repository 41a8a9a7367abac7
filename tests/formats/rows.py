"""Made-up rows to fit and to score, in which every treatment of a column matters."""

import numpy as np
import polars as pl

BLANK_SPELLINGS = ["", "NA", "n/a", " NULL ", "-", "?", "#N/A", "missing", "(blank)", "None"]
HUGE, TINY = 1e200, 1e-200  # Their squares are beyond float64.


def orders(n_rows, seed):
    """Return a clean table of three overlapping groups."""
    rng = np.random.default_rng(seed)
    group = np.arange(n_rows) % 3

    def normal(means, spread):
        return rng.normal(np.take(means, group), spread)

    def mostly(levels):
        other = rng.integers(3, size=n_rows)
        return np.take(levels, np.where(rng.random(n_rows) < 0.3, other, group))

    columns = {
        "order_id": np.arange(n_rows) + 1,
        "income": np.exp(normal([9.6, 10.2, 10.8], 0.55)).round(),
        "visits": np.floor(np.exp(normal([1.6, 0.3, 1.0], 0.8))),
        "age": normal([34, 46, 55], 7).round(),
        "balance": normal([-1500, 400, 2200], 1400).round(2),
        "length": normal([42, 30, 36], 4).round(1),
        "discount": normal([0.2, 0.3, 0.14], 0.04).round(3),
        "region": mostly(["North", "São Tomé", "Land's End"]),
        "branch": mostly([7, 12, 30]),
        "member": mostly(["yes", "no", "yes"]),
        "paid": mostly([True, True, False]),
        "tier": mostly([1, 2, 2]),
        "product": [f"kind {kind:02}" for kind in rng.integers(12, size=n_rows) + 12 * group],
        "rating": normal([3, 4, 2], 1).round(1),
        "channel": mostly(["web", "shop", "phone"]),
        "version": np.full(n_rows, 4),
        "country": ["PT"] * n_rows,
        "day": [f"2024-03-{day:02}" for day in rng.integers(1, 29, n_rows)],
        "segment": np.take(["a", "b", "c"], group),
        "weight": rng.choice([0.5, 1, 2.25], n_rows),
    }
    return pl.DataFrame(columns)


def orders_to_fit():
    """Return orders as people save them: formatted, with slips to cap and floor, and blanks."""
    table = orders(180, seed=0)
    table[3, "age"], table[4, "balance"] = 999, -250_000
    table[5, "region"], table[6, "member"] = "NORTH", "Y"
    return _blanked(_formatted(table), [None], share=0.03)


def orders_to_score():
    """Return new orders, by the name of what is hard about them."""
    # Rows that borrow cells from another group lie between clusters, so confidence is not just 1.
    borrowed = pl.col("balance", "length", "visits", "region")
    table = orders(6, seed=1).with_columns(borrowed.gather([0, 2, 3, 4, 5, 1]))
    cases = {
        "complete": table,
        "extreme": table.with_columns(
            income=pl.Series([0, -50, 9e9, 2e4, 3e4, 4e4], dtype=float),
            visits=pl.Series([2, 1, 3, -40, 5000, 0], dtype=float),
            age=pl.Series([500, 41, -500, 95, 44, 52], dtype=float),
            balance=pl.Series([100, -1e7, 900, -9000, 0, 1e7], dtype=float),
            tier=pl.Series([1, 2, 2, 1, 9, 2]),
        ),
        "formatted": _formatted(table).with_columns(
            balance=pl.Series(["(1,204.50)", "310.25-", "2 150", "−980", "1'020.5", "２４００"]),
        ),
        "respelled": table.with_columns(
            region=pl.Series(
                ["north", "Sa\u0303o Tome\u0301", "Land’s  End", " NORTH ", "SÃO TOMÉ", "North."]
            ),
            branch=pl.Series(["007", "12.0", "30", "7.00", " 12", "030"]),
            member=pl.Series(["TRUE", "0", "Y", "1", "No", "f"]),
            paid=pl.Series(["yes", "1", "FALSE", "T", "True", "n"]),
            product=pl.col("product").str.to_uppercase(),
        ),
        "blanks": _blanked(table, [None], share=0.35).vstack(table.clear(1)),
        "spelled-blanks": _blanked(table.cast(pl.String), BLANK_SPELLINGS, share=0.35),
        "unseen-levels": table.with_columns(
            region=pl.Series(["Atlantis", "North"] * 3), product=pl.Series(["kind 99"] * 6)
        ),
        "wrong-unit": table.with_columns(length=pl.format("{} cm", "length")),
    }
    return {name: case.to_dict(as_series=False) for name, case in cases.items()}


def _formatted(table):
    """Return the table with a currency, thousands marks, brackets for minus, mm and percents."""
    forms = {
        "income": lambda amount: f"${amount:,.0f}",
        "balance": lambda amount: f"({-amount:,.2f})" if amount < 0 else f"{amount:,.2f}",
        "length": lambda length: f"{length} mm",
        "discount": lambda share: f"{share:.1%}",
    }
    return table.with_columns(pl.Series(name, map(forms[name], table[name])) for name in forms)


def _blanked(table, spellings, share):
    """Return the table with this share of its cells blank, but for the ids and the weights."""
    rng = np.random.default_rng(2)

    def blanked(column):
        cells = [rng.choice(spellings) if rng.random() < share else cell for cell in column]
        return pl.Series(column.name, cells, column.dtype)

    return table.with_columns(map(blanked, table.drop("order_id", "weight")))


def points(n_rows, seed):
    """Return an array of three overlapping groups in four columns."""
    centres = np.array([[1, 5, 2, 8], [4, 1, 3, 6], [6, 6, 7, 1]])
    noise = np.random.default_rng(seed).normal(0, 1.3, (n_rows, 4))
    return (centres[np.arange(n_rows) % 3] + noise).round(2)


def points_to_score():
    """Return new points, by the name of what is hard about them."""
    blanks = points(5, seed=2)
    blanks[[0, 1, 1, 2, 3], [0, 1, 2, 3, 2]] = blanks[4] = np.nan
    return {"complete": points(6, seed=1), "blanks": blanks}


def answers_to_a_survey(n_rows, seed):
    """Return a table with every kind of column that is read by a notation, in two groups."""
    rng = np.random.default_rng(seed)
    group = np.arange(n_rows) % 2
    scale = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])
    trips = np.array([["Bus", "Bus, Tram", "Tram"], ["Car", "Car, Bike", "Bike, Bus"]])

    def near(low, high, sd):
        return np.abs(rng.normal(np.where(group, high, low), sd))

    return pl.DataFrame(
        {
            "likes it": scale[rng.integers(3, size=n_rows) + 2 * group],
            "age": np.where(np.arange(n_rows) % 9 == 0, -999, near(30, 55, 5).round()),
            "member": [["", "Yes"][tick] for tick in rng.binomial(1, 0.1 + 0.7 * group)],
            "travels by": trips[group, rng.integers(3, size=n_rows)],
            "wait": [f"0:{s // 60:02.0f}:{s % 60:02.0f}" for s in near(200, 900, 60).round()],
            "lead": [f"{x:.2f}" if x > 0.5 else "<0.5" for x in near(0.7, 3, 0.3)],
            "views": [f"{x:.1f}k" if x < 1000 else f"{x / 1000:.2f}M" for x in near(90, 1100, 40)],
            "last visit": (np.datetime64("2024-06-30") - near(20, 200, 10).astype(int)).astype(str),
        }
    )


def rings(n_rows, seed):
    """Return points on two rings, one inside the other."""
    rng = np.random.default_rng(seed)
    angles, radii = rng.uniform(0, 2 * np.pi, n_rows), rng.normal(np.resize([1, 3], n_rows), 0.1)
    return np.c_[radii * np.cos(angles), radii * np.sin(angles)].round(3)
