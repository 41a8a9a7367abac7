"""The paper's claims, tested on Iris over 15 map sizes and lengths of training."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.cases import IRIS
from benchmarks.tables import markdown
from somlens.columns.overrides import Overrides
from somlens.explain.comparison import PAPERS_ENTRANTS, compare_methods
from somlens.files.opening import read_table
from somlens.files.table import Table
from somlens.model.methods import METHODS
from somlens.model.recipe import Recipe

SETTINGS = tuple(product((4, 6, 8, 10, 15), (500, 2_000, 10_000)))
"""The side of the square map, and the steps of training."""
RIVALS = ["Euclidean", "standardised", "CV"]
PAPERS_RUNS, PAPERS_GAIN = 10, 0.03
SCORES = ("accuracy", "within", "between", "dead_units")
WIDER_START = 0.1  # as fair a reading of the paper's "small random values" as our 0.01


def run(table: Table, side: int, n_steps: int, seed: int, start: float | None) -> list[list[float]]:
    """One fit under each distance, from the same seed: shape (`SCORES`, `RIVALS`)."""
    som = replace(METHODS["chen2017"].som, shape=(side, side), n_steps=n_steps)
    if start:
        som = replace(som, init=np.random.default_rng(seed).uniform(0, start, (side, side, 4)))
    recipe = Recipe(method="chen2017", som=som, columns=Overrides(truth="species"), seed=seed)
    found = compare_methods(table, recipe, 1, entrants=PAPERS_ENTRANTS)
    return [[getattr(one, score).mean for one in found.methods] for score in SCORES]


def experiments(repeats: int, start: float | None = None) -> np.ndarray:
    """The paper's means of 10 runs, repeated: shape (`SCORES`, `SETTINGS`, repeats, `RIVALS`)."""
    table, seeds = read_table(IRIS), range(repeats * PAPERS_RUNS)
    runs = [run(table, *setting, seed, start) for setting in SETTINGS for seed in seeds]
    grouped = np.reshape(runs, (len(SETTINGS), repeats, PAPERS_RUNS, len(SCORES), len(RIVALS)))
    return np.moveaxis(grouped.mean(axis=2), 2, 0)


def gain(accuracies: np.ndarray) -> np.ndarray:
    """CV's lead over the better of its rivals. The last axis runs over `RIVALS`."""
    return accuracies[..., 2] - accuracies[..., :2].max(axis=-1)


def sections(repeats: int) -> Iterator[str]:
    accuracy, within, between, dead = experiments(repeats)
    yield _accuracy_table(accuracy.mean(axis=1), dead.mean(axis=1))
    yield markdown(
        ["distance", *RIVALS, "settings where CV is best"],
        [
            _distance_line("within", within, np.argmin),
            _distance_line("between", between, np.argmax),
        ],
    )
    yield markdown(
        ["start", "CV's mean lead, points", "experiments that CV leads", "by 3 points or more"],
        [_lead_line(0.01, accuracy), _lead_line(WIDER_START, experiments(repeats, WIDER_START)[0])],
    )


def _accuracy_table(accuracy: np.ndarray, dead: np.ndarray) -> str:
    names = [[f"{side} x {side}", f"{n_steps:,}"] for side, n_steps in SETTINGS] + [["mean", ""]]
    figures = np.column_stack([accuracy, gain(accuracy), dead[:, 2]])
    lines = [
        [*name, *(f"{share:.1%}" for share in shares), f"{100 * lead:+.1f}", f"{idle:.0%}"]
        for name, (*shares, lead, idle) in zip(names, [*figures, figures.mean(axis=0)], strict=True)
    ]
    return markdown(["map", "steps", *RIVALS, "CV's lead, points", "dead units, CV"], lines)


def _distance_line(name: str, distances: np.ndarray, best: Callable[..., np.ndarray]) -> list[str]:
    wins = np.sum(best(distances.mean(axis=1), axis=1) == 2)
    overall = (f"{distance:.3f}" for distance in distances.mean(axis=(0, 1)))
    return [name, *overall, f"{wins} of {len(SETTINGS)}"]


def _lead_line(start: float, accuracy: np.ndarray) -> list[str]:
    leads, mean = gain(accuracy), gain(accuracy.mean(axis=1)).mean()
    shares = (f"{np.mean(reached):.0%}" for reached in (leads > 0, leads >= PAPERS_GAIN))
    return [f"U(0, {start})", f"{100 * mean:+.1f}", *shares]


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.paper", description=__doc__)
    parser.add_argument("--repeats", type=int, default=10, help="experiments of 10 runs each")
    print(*sections(parser.parse_args().repeats), sep="\n\n")
