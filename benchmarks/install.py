"""Install the `peers` dependency group one by one, so that a failure costs only that peer."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

OPTIONS = {
    "pyflowsom": ["--no-deps"],  # it asks for NumPy 1, and runs on NumPy 2
    "somoclu": ["--no-build-isolation", "--no-cache-dir"],  # it must build on the installed NumPy
}


def install(requirement: str) -> bool:
    path = os.get_exec_path()
    if requirement == "somoclu":  # on finding nvcc it tries a CUDA build
        path = [folder for folder in path if not shutil.which("nvcc", path=folder)]
    command = [sys.executable, "-m", "pip", "install", "-q", *OPTIONS.get(requirement, [])]
    variables = os.environ | {"PATH": os.pathsep.join(path)}
    return subprocess.run([*command, requirement], env=variables).returncode == 0


if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    for requirement in project["dependency-groups"]["peers"]:
        print(f"{requirement}: {'installed' if install(requirement) else 'would not install'}")
