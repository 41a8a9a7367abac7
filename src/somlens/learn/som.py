"""Fitting a self-organizing map."""

import numpy as np

from somlens.errors import InputError
from somlens.learn.map_measures import Map, survey
from somlens.learn.som_batch import train_batch
from somlens.learn.som_online import train_online
from somlens.learn.som_settings import SOMSettings, automatic_units
from somlens.learn.som_start import start_map
from somlens.rows.interface import Rows
from somlens.rows.space import Space
from somlens.rows.tally import Tally

__all__ = ["Map", "SOMSettings", "automatic_units", "fit_som", "fit_som_with_tally"]


def fit_som(rows: Rows, space: Space, settings: SOMSettings, rng: np.random.Generator) -> Map:
    """Train a map. The metric picks the winners; under every metric, units move to means."""
    return fit_som_with_tally(rows, space, settings, rng)[0]


def fit_som_with_tally(
    rows: Rows, space: Space, settings: SOMSettings, rng: np.random.Generator
) -> tuple[Map, Tally]:
    """The map, and the sums of the rows by their unit on it, which the last pass finds anyway."""
    online = settings.algorithm == "online" or settings.schedule == "chen2017"
    if not online and (settings.n_steps is not None or settings.learning_rate != "auto"):
        raise InputError(
            "n_steps and learning_rate belong to online training. "
            "Set algorithm='online', or leave them out."
        )
    if settings.schedule == "chen2017" and settings.sigma != "auto":
        raise InputError("The schedule 'chen2017' sets sigma from the rate. Leave sigma out.")
    grid, codebook = start_map(rows, space, settings, rng)
    train = train_online if online else train_batch
    codebook, errors = train(rows, space, settings, grid, codebook, rng)
    tally, error = survey(rows, codebook, space)
    return Map(grid, codebook, tally.mass.copy(), np.array([*errors[1:], error])), tally
