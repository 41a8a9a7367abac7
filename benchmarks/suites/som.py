"""Batch and online self-organizing maps."""

from functools import partial

import numpy as np

import somlens
from benchmarks.cases import Case
from benchmarks.peers import BATCH_PEERS, EPOCHS, LEARNING_RATE, ONLINE_PEERS
from benchmarks.scoring import map_errors
from benchmarks.suite import OURS, Contender, Job, Ratio, Suite, Target, times

SAMPLED, BUBBLE = "somlens sampled", "somlens bubble"
QUALITY = "Quality: quantization error, topographic error."


def map_job(X: np.ndarray, case: Case, **options: object) -> Job:
    """A rectangular map from the common start, as the peers train it."""
    start = case.codebook(X)
    model = somlens.SOM(case.grid, topology="rectangular", init=start, sigma=case.sigma, **options)
    return lambda seed: model.set_params(random_state=seed).fit(X).codebook_


def _online(X: np.ndarray, case: Case, **options: object) -> Job:
    steps = {"n_steps": len(X), "schedule": "linear", "learning_rate": LEARNING_RATE}
    return map_job(X, case, algorithm="online", **steps, **options)


def _narrow(**bounds: float) -> Target:
    return Target(**bounds, scope="up to 32 columns", covers=lambda case: case.n_columns <= 32)


def _wide(**bounds: float) -> Target:
    return Target(**bounds, scope="256 columns", covers=lambda case: case.n_columns == 256)


BATCH = Suite(
    "batch",
    f"Batch `SOM` of about k units for {EPOCHS} epochs, with one grid, start and sigma for all. "
    f"`{OURS}` uses every row in every epoch, as the peers do; `{SAMPLED}` is the default. "
    f"XPySom and somoclu run the smaller cases only. {QUALITY}",
    [
        Case("blobs", 10_000, 8, 400, "float64"),
        Case("photo", 250_000, 3, 100),
        Case("blobs", 1_000_000, 8, 144),
        Case("noise", 100_000, 12, 1024, "float64"),
        Case("blobs", 200_000, 16, 400),
        Case("photo", 100_000, 27, 400),
        Case("blobs", 50_000, 32, 256),
        Case("blobs", 50_000, 256, 400, fixed=True),
    ],
    [
        Contender(OURS, partial(map_job, n_epochs=EPOCHS, subsample=False)),
        Contender(SAMPLED, partial(map_job, n_epochs=EPOCHS), enters=lambda c: c.n_rows >= 50_000),
        *BATCH_PEERS,
    ],
    [
        Ratio(
            "x fastersom", times("fastersom", OURS), [_narrow(mean=10, worst=5), _wide(worst=1.5)]
        ),
        Ratio(
            "sampled: x fastersom", times("fastersom", SAMPLED), [_narrow(mean=30), _wide(worst=6)]
        ),
        Ratio(
            "sampled / full quantization error",
            lambda m, case: m[SAMPLED].quality[0] / m[OURS].quality[0],
            [Target(worst=1.01)],
            lower_is_better=True,
        ),
        Ratio(
            "sampled - full topographic error",
            lambda m, case: m[SAMPLED].quality[1] - m[OURS].quality[1],
            [Target(worst=0.02)],
            lower_is_better=True,
        ),
    ],
    score=map_errors,
)

ONLINE = Suite(
    "online",
    "Online `SOM` of about k units, one step for each row, from one start. "
    f"`{OURS}` and MiniSom use a Gaussian neighbourhood. pyFlowSOM has only a bubble, which moves "
    f"fewer units, so `{BUBBLE}` is its like. MiniSom's sigma ends at 1, the others' at 0.5. "
    f"{QUALITY}",
    [
        Case("blobs", 30_000, 4, 100, "float64"),
        Case("blobs", 20_000, 16, 400, "float64"),
        Case("photo", 20_000, 27, 225),
        Case("blobs", 10_000, 100, 100, "float64"),
    ],
    [
        Contender(OURS, _online),
        Contender(BUBBLE, partial(_online, neighborhood="bubble")),
        *ONLINE_PEERS,
    ],
    [
        Ratio("x pyFlowSOM", times("pyFlowSOM", OURS), [Target(mean=5)]),
        Ratio("bubble: x pyFlowSOM", times("pyFlowSOM", BUBBLE), [Target(mean=5)]),
        Ratio("x MiniSom", times("MiniSom", OURS), [Target(mean=50)]),
    ],
    score=map_errors,
)

SUITES = BATCH, ONLINE
