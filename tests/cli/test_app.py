"""The command as a process of its own."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

from somlens import __version__

MAIN = [sys.executable, "-m", "somlens"]


def process(line, *flags, **environment):
    command = [MAIN[0], *flags, *MAIN[1:], *line.split()]
    return subprocess.run(command, capture_output=True, env=os.environ | environment, check=False)


def imported(result):
    lines = result.stderr.decode().splitlines()
    return {line.rpartition("|")[2].strip() for line in lines if line.startswith("import time")}


def test_version_and_bare_command(somlens):
    assert somlens("--version").out == f"somlens {__version__}\n"
    assert "predict" in somlens("").out


@pytest.mark.parametrize("command", ["", "cluster"])
def test_help_shows_no_value_beside_a_flag(somlens, command):
    assert re.search(r"--help +Show", somlens(f"{command} --help").out)


def test_ctrl_c_during_the_first_imports_gives_no_traceback(tmp_path):
    (tmp_path / "typer.py").write_text("raise KeyboardInterrupt")
    result = process("--version", PYTHONPATH=str(tmp_path))
    assert (result.returncode, result.stderr) == (130, b"")


def test_help_imports_nothing_heavy():
    result = process("cluster --help", "-Ximporttime")
    assert b"--truth" in result.stdout
    assert not imported(result) & {"numpy", "polars", "numba", "sklearn"}


def test_a_second_run_compiles_nothing_and_imports_little_in_an_ascii_locale(somlens):
    pl.read_csv("shop.csv").rename({"income": "收入"}).write_csv("chinese.csv")
    somlens("cluster chinese.csv -k 3")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = process("cluster chinese.csv -k 3 --force", "-Ximporttime", **ascii_only)
    assert result.returncode == 0
    assert rb"\u6536\u5165" in result.stdout
    assert "收入" in Path("chinese.somlens/report.html").read_text("utf-8")
    assert b"Compiling" not in result.stderr
    assert not imported(result) & {"sklearn", "pandas", "matplotlib", "scipy.linalg"}


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_being_stopped_leaves_nothing(somlens, files, stop):
    before = files()
    waiting = subprocess.Popen(
        [*MAIN, "cluster", "-"], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    )
    with waiting:
        while not Path("stdin.somlens").exists() and waiting.poll() is None:
            time.sleep(0.02)
        waiting.send_signal(stop)
        assert waiting.wait(30) == 130
        assert b"Traceback" not in waiting.stderr.read()
    assert files() == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_results_that_cannot_be_printed_end_in_one_message(somlens):
    with Path("/dev/full").open("w") as full:
        command = [*MAIN, "inspect", "shop.csv", "--json"]
        buffered = os.environ | {"PYTHONUNBUFFERED": ""}
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, env=buffered)
    assert result.returncode == 2
    assert result.stderr.endswith(b"standard output: No space left on device.\n")
