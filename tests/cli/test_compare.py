import json
from pathlib import Path

import pytest

from somlens.cli.app import run

IRIS = Path(__file__).parents[2] / "examples" / "iris.csv"


def compare(path, *options):
    return run(["compare", str(path), "--runs", "2", *options])


def test_the_table_shows_the_figures_of_the_json(capsys):
    assert compare(IRIS, "--truth", "species", "--json") == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["n_rows"], found["n_clusters"], found["runs"]) == (150, 3, 2)
    assert [(one["method"], one["weighting"]) for one in found["methods"][:3]] == [
        ("chen2017", weighting) for weighting in ("equal", "standard", "cv")
    ]
    assert compare(IRIS, "--truth", "species") == 0
    lines = capsys.readouterr().out.splitlines()[2:]
    assert [one["relative"] for one in found["relatives"]] == ["ward", "pam", "grow", "shrinkage"]
    assert found["relatives"][2]["dead_units"]["mean"] < found["methods"][4]["dead_units"]["mean"]
    for one, line in zip(found["methods"] + found["relatives"], lines, strict=False):
        assert line.removeprefix("+ ").split()[:3] == [
            one["relative"] or one["method"],
            one["weighting"],
            f"{one['accuracy']['mean']:.1%}",
        ]
        assert "{mean:.3f} ± {sd:.3f}".format(**one["between"]) in line


def test_options_reach_the_comparison(capsys):
    options = "--truth", "species", "-k", "2", "--use", "petal*", "--linkage", "ward", "--json"
    assert compare(IRIS, *options) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["columns_used"] == ["petal_length", "petal_width"]
    assert found["methods"][-1]["accuracy"]["mean"] == pytest.approx(2 / 3)
    assert found["methods"][-1]["between"]["mean"] > 10  # no distance in a unit square is


def test_a_method_that_cannot_run_says_why_in_plain_text(tmp_path, capsys):
    rows = [f"{side * (3 + step / 4)},{side}" for side in (-1, 1) for step in range(10)]
    (path := tmp_path / "signed.csv").write_text("\n".join(["[red]x,\x1b[2Jside", *rows]))
    assert compare(path, "--truth", "\x1b[2Jside") == 0
    output = capsys.readouterr().out
    assert output.count("not run") == 2
    assert output.count("[red]x") == 1
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--truth"),
        (("--truth", "specie"), "species"),
        (("--truth", "species", "--runs", "0"), "--runs"),
        (("--truth", "species", "--ignore", "*al_*"), "column"),
    ],
)
def test_a_mistake_is_one_message(options, message, capsys):
    assert compare(IRIS, *options) == 2
    captured = capsys.readouterr()
    assert message in captured.err
    assert not captured.out
