"""The command as a process of its own."""

import os
import re
import shlex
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


# Once its first output is drafted, the command waits for a line on standard input.
PAUSING = """
import sys
from somlens.__main__ import main
from somlens.files.writing import output
write_batches = output.write_batches
def pause(batches, *others):
    def paused():
        yield from batches
        print("drafted", flush=True)
        sys.stdin.readline()
    return write_batches(paused(), *others)
output.write_batches = pause
main()
"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, file modes or a shell")


def paused(line):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    run = subprocess.Popen([sys.executable, "-c", PAUSING, *line.split()], **pipes)
    assert run.stdout.readline() == b"drafted\n"
    return run


@posix
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_being_stopped_leaves_nothing(somlens, files, stop):
    before = files()
    with subprocess.Popen(
        [*MAIN, "cluster", "-"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(Path.cwd())},
        # The tests may themselves run under `nohup`, which the command would inherit and obey.
        preexec_fn=lambda: signal.signal(getattr(signal, stop), signal.SIG_DFL),
    ) as waiting:
        while not any(Path().glob(".*/input")) and waiting.poll() is None:
            time.sleep(0.02)
        waiting.send_signal(getattr(signal, stop))
        assert waiting.wait(30) == 130
        assert b"Traceback" not in waiting.stderr.read()
    assert files() == before


def test_one_command_at_a_time_writes_an_output_and_the_next_clears_up_after_a_kill(
    somlens, prepared
):
    prepared("cluster shop.csv -k 3 --no-report -o model")
    with paused("predict model shop.csv -o june.parquet") as first:
        status, _, err = somlens("predict model shop.csv -o june.parquet")
        assert (status, "Another command is writing june.parquet" in err) == (2, True)
        assert somlens("predict model shop.csv -o july.csv").status == 0
        assert any(path.is_file() for path in Path().glob(".*/**/*"))
        first.kill()
    assert somlens("predict model shop.csv -o august.csv").status == 0
    assert {path.name for path in Path().iterdir()} == {
        "shop.csv",
        "model",
        "july.csv",
        "august.csv",
    }


@posix
def test_private_results_stay_private_and_are_held_by_one_command(somlens):
    somlens("cluster shop.csv -k 3 -o out")
    results = sorted(Path("out").iterdir())
    for file in results:
        file.chmod(0o640)
    with paused("cluster shop.csv -k 2 -o out --force") as first:
        assert {path.stat().st_mode & 0o777 for path in Path("out").glob(".*.part")} <= {
            0o750,
            0o700,
        }
        assert (
            somlens("name out 0=Few").status
            == somlens("cluster shop.csv -o out --force").status
            == 2
        )
        first.communicate(b"\n")
    assert (first.returncode, somlens("name out 0=Few").status) == (0, 0)
    assert {file: file.stat().st_mode & 0o777 for file in Path("out").iterdir()} == dict.fromkeys(
        results, 0o640
    )


@posix
def test_predict_in_a_pipe_and_with_closed_streams(prepared):
    def shell(line):
        line = line.replace("predict", f"{shlex.join(MAIN)} predict model")
        return subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True)

    prepared("cluster shop.csv -k 3 --no-report -o model")
    piped = shell("cat shop.csv | predict - -o - 2>&-")
    assert (piped.returncode, piped.stdout) == (0, Path("model/clusters.csv").read_bytes())
    pl.concat([pl.read_csv("shop.csv")] * 30).write_csv("long.csv")
    cut = shell("predict long.csv -o - | head -1")
    assert (cut.returncode, cut.stdout.count(b"\n"), cut.stderr) == (0, 1, b"")
    closed = shell("predict shop.csv -o out.csv >&- && predict shop.csv -o - >&-")
    assert closed.stderr.splitlines()[0] == b"Wrote out.csv"
    assert (closed.returncode, b"Standard output is closed" in closed.stderr) == (2, True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_results_that_cannot_be_printed_end_in_one_message(somlens):
    with Path("/dev/full").open("w") as full:
        command = [*MAIN, "inspect", "shop.csv", "--json"]
        buffered = os.environ | {"PYTHONUNBUFFERED": ""}
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, env=buffered)
    assert result.returncode == 2
    assert result.stderr.endswith(b"standard output: No space left on device.\n")
