"""A table with a column of every kind, in which three groups differ on each."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

ANSWERS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
OPTIONS = {"numeric": ["joined", "seen"], "categorical": ["grade"], "missing": {"age": [-9]}}


def every_kind(n_rows, seed=0):
    """A pandas frame without blanks, to be fitted with `OPTIONS`."""
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=n_rows)

    def level():
        return abs(group + 2 + rng.normal(0, 0.7, n_rows))

    def among(words):
        return [words[int(x * len(words) / 6) % len(words)] for x in level()]

    def days(x):
        return datetime(2020, 1, 1) + timedelta(round(x * 200))

    return pd.DataFrame(
        {
            "age": (15 * level()).astype(int),
            "spend": np.exp(1.5 * level()).round(2),
            "price": [f"${900 * x:,.2f}" for x in level()],
            "fee": [f"£{20 * x:.0f}" for x in level()],
            "share": [f"{12 * x:.1f}%" for x in level()],
            "dose": [f"{x:.2f} mg" if x > 1.5 else "<1.5 mg" for x in level()],
            "reach": [f"{x:.1f}k" if x < 4 else f"{x / 100:.2f}M" for x in level()],
            "member": level() > 3,
            "sex": among(["Female", "Male"]),
            "owner": (level() > 3).astype(int),
            "town": among(["Zürich", "O'Fallon", "Łódź", "Évry", 'The "Hub"; --', "a\\b"]),
            "grade": among([10, 20, 30, 40]),
            "happy": among(ANSWERS),
            "ticked": [("x" if x > 3 else None) for x in level()],
            "travel": [
                "; ".join(np.array(["Bus", "Rail", "Car", "On foot"])[ticks])
                for ticks in rng.random((n_rows, 4)) < (np.arange(4) == group[:, None]) * 0.7 + 0.3
            ],
            "lap": [str(timedelta(seconds=round(1000 * x))) for x in level()],
            "wait": pd.to_timedelta((500 * level()).round(), "s"),
            "joined": [days(x) for x in level()],
            "seen": [days(x).strftime("%d/%m/%Y") for x in level()],
        }
    )
