"""What docs/paper.md says about Iris."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

from benchmarks import paper
from somlens import SOMClustering, metrics

X, SPECIES = load_iris(return_X_y=True)


def test_ucis_iris_gives_the_papers_weights():
    uci = X.copy()
    uci[[34, 37]] = 4.9, 3.1, 1.5, 0.1
    weights = SOMClustering(3, method="chen2017", random_state=0).fit(uci).feature_weights_
    assert weights == pytest.approx([0.14124, 0.14150, 0.46786, 0.63455], abs=1e-5)


def test_two_stage_with_cv_is_right_about_95_percent_of_irises():
    model = SOMClustering(3, method="two-stage", weighting="cv")
    labels = [model.set_params(random_state=seed).fit_predict(X) for seed in range(10)]
    assert np.mean([metrics.accuracy(SPECIES, found) for found in labels]) >= 0.95


def test_cv_beats_both_rivals_on_average_over_the_fifteen_settings():
    accuracy = paper.experiments(repeats=1)[0]
    assert accuracy.shape == (15, 1, 3)
    euclidean, standardised, cv = accuracy.mean(axis=(0, 1))
    assert cv > max(euclidean, standardised) + 0.01
