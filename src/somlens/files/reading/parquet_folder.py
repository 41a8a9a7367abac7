"""Which files of a folder make up its Parquet table."""

import re
from collections.abc import Iterator
from pathlib import Path

from somlens.errors import InputError

# The log of such a table says which files and rows still count.
_LOGS = {"Delta Lake": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json*"}


def files_in(folder: Path) -> list[Path]:
    """A folder's Parquet files in order. A file counts once, however many links lead to it."""
    outer = folder.resolve()
    while "=" in outer.name or outer.name == "data":  # The user may have named a part of a table.
        outer = outer.parent
        _refuse_log(outer)
    files: dict[Path, Path] = {}
    for file in _walk(folder, {folder.resolve()}):
        if _is_parquet(file):
            files.setdefault(file.resolve(), file)
    if not files:
        raise InputError(f"{folder} is a folder with no Parquet files. Name a file inside it.")
    # Numbers are padded, so that part.10 follows part.9.
    return sorted(files.values(), key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(20), str(f)))


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Every file but the bookkeeping that starts with `_` or `.`, with links last."""
    _refuse_log(folder)
    for path in sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), path)):
        if path.name.startswith(".") or (path.name.startswith("_") and "=" not in path.name):
            continue
        if not path.exists():
            raise InputError(f"{path} is a link that leads nowhere. Correct it, or remove it.")
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in visited:
            visited.add(path.resolve())
            yield from _walk(path, visited)


def _is_parquet(file: Path) -> bool:
    """Whether a file starts as Parquet, or is named so and had better be reported as damaged."""
    with file.open("rb") as opened:
        return opened.read(4) == b"PAR1" or file.suffix.lower() in (".parquet", ".parq", ".pq")


def _refuse_log(folder: Path) -> None:
    for kind, log in _LOGS.items():
        if any(folder.glob(log)):
            raise InputError(
                f"{folder} holds a table in {kind} form, whose files also have rows that were "
                "deleted or replaced. Export its current rows to Parquet."
            )
