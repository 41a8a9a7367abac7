import re
import runpy
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_papers_experiment(run):
    lines = re.findall(r"(\S+) +(\S+) +([\d.]+)%", run("paper_experiment.py"))
    accuracy = {(method, distance): float(figure) for method, distance, figure in lines}
    assert len(accuracy) == 6
    assert max(accuracy, key=accuracy.get) == ("two-stage", "CV")


def test_segmenting_a_messy_table_and_scoring_a_new_one(run):
    output = run("segment_and_score.py")
    scored = pl.read_csv("penguins_2009.csv")
    assert len(scored) == 120
    assert set(scored["cluster"]) == {0, 1, 2}
    usual = scored.group_by("Species").agg(pl.col("cluster").mode().first())
    assert usual["cluster"].n_unique() == 3
    assert f"species in {len(scored.join(usual, ['Species', 'cluster'])) / 120:.0%}" in output
    assert "<svg" in Path("penguins.html").read_text("utf-8")


def test_weights_from_pairwise_judgements(run):
    output = run("pairwise_weights.py")
    weights = [float(own) for own in re.findall(r"th (0\.\d+)", output)]
    # The geometric means of the matrix's rows come close to its principal eigenvector.
    means = np.array([2 / 35, 1 / 96, 15, 112]) ** 0.25
    assert weights == pytest.approx(means / means.sum(), abs=0.005)
    equal, judged = map(float, re.findall(r"([\d.]+)%", output))
    assert judged > max(equal, 94)


def test_a_particle_swarm_as_the_second_stage(run):
    kmeans, swarm = map(float, re.findall(r"inertia ([\d.]+),", run("particle_swarm.py")))
    assert swarm < 1.01 * kmeans


def test_quantising_the_sample_photo(run):
    run("quantise_photo.py")
    with Image.open("quantised.png") as picture:
        assert len(picture.getcolors()) == 16
        redrawn = np.asarray(picture.convert("RGB"), float)
    assert np.sqrt(np.mean((redrawn - load_sample_image("china.jpg")) ** 2)) < 11


def test_quantising_keeps_a_picture_of_sixteen_colours_as_it_is(run):
    rng = np.random.default_rng(0)
    pixels = rng.integers(256, size=(16, 3), dtype=np.uint8)[rng.integers(16, size=(20, 30))]
    Image.fromarray(pixels).save("mine.png")
    run("quantise_photo.py", "mine.png")
    with Image.open("quantised.png") as picture:
        assert np.array_equal(picture.convert("RGB"), pixels)
