import gc
import shlex
import shutil
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pytest

from somlens import parameters
from somlens.cli.app import run
from somlens.cli.console import COMPILING
from tests.shoppers import shoppers


def pytest_collection_finish():
    """Spare the garbage collector the modules and tests, which stay to the end."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _repeatable(monkeypatch):
    """Fits with no `random_state` differ from each other, but not from one run to the next."""
    generator, seeds = parameters.generator, count(1000)
    monkeypatch.setattr(
        parameters, "generator", lambda state: generator(next(seeds) if state is None else state)
    )


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def somlens(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder that holds shop.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    shoppers(300).with_row_index("id", 1).write_csv("shop.csv")

    def call(line):
        status = run(shlex.split(line))
        out, err = capsys.readouterr()
        return Result(status, out, err.replace(f"{COMPILING}\n", ""))  # the cache may be cold

    return call


@pytest.fixture(scope="session")
def _kept_folders():
    return {}


@pytest.fixture
def prepared(somlens, tmp_path_factory, _kept_folders):
    """Leaves the files that some command lines write. Only the first test to ask runs them."""

    def call(*lines):
        if lines in _kept_folders:
            shutil.copytree(_kept_folders[lines], ".", dirs_exist_ok=True)
            return
        assert [somlens(line).status for line in lines] == [0] * len(lines)
        _kept_folders[lines] = shutil.copytree(".", tmp_path_factory.mktemp("kept") / "files")

    return call


@pytest.fixture
def files():
    """Gives every file and folder under the current one, with its bytes."""
    return lambda: {p: p.is_file() and p.read_bytes() for p in Path().rglob("*")}


@pytest.fixture
def refused(somlens, files):
    """Checks that a command line ends in one message and changes nothing. Gives the message."""

    def call(line):
        before = files()
        status, out, err = somlens(line)
        assert (status, out, err.count("Error: ")) == (2, "", 1)
        assert files() == before
        return err.splitlines()[-1]

    return call
