"""Files that appear whole or not at all: each is written as a hidden draft, and then renamed."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from somlens.errors import InputError

# The drafts that wait for the end of an `all_or_none` block.
_waiting: ContextVar[ExitStack | None] = ContextVar("waiting", default=None)


@contextmanager
def atomic_write(path: str | os.PathLike[str], name: Path | None = None) -> Iterator[Path]:
    """Yield a path to write, which replaces `path` once the block ends without error.

    Write a file there, or make a folder of `part_names`. `name` stands for `path` in messages.
    """
    with ExitStack() as stack:
        draft = stack.enter_context(_draft(Path(path), name or path))
        with _reported(name or path):
            yield draft
        if waiting := _waiting.get():
            waiting.push(stack.pop_all())


@contextmanager
def all_or_none() -> Iterator[None]:
    """Hold back every `atomic_write` in the block until the whole block ends without error."""
    with ExitStack() as waiting:
        token = _waiting.set(waiting)
        try:
            yield
        finally:
            _waiting.reset(token)


def part_names(path: Path, count: int) -> list[str]:
    """The names of the files in a folder of parts, which sort in order and end as `path` does."""
    digits, suffix = max(len(str(count)), 5), "".join(path.suffixes[-1 - (path.suffix == ".gz") :])
    return [f"part-{number:0{digits}}{suffix}" for number in range(count)]


def holds_parts(path: Path) -> bool:
    """Whether `path` is a folder of `part_names` and nothing else. No other folder is replaced."""
    names = [entry.name for entry in path.iterdir()] if path.is_dir() else []
    return bool(names) and all(re.fullmatch(r"part-\d{5,}\.\w+(\.gz)?", name) for name in names)


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, if there is one."""
    if path.is_dir() and not path.is_symlink():
        # Under a new name, the folder gets no more files from workers that are still writing.
        shutil.rmtree(path.rename(_hidden_beside(path)))
    else:
        path.unlink(missing_ok=True)


@contextmanager
def _draft(target: Path, name: str | os.PathLike[str]) -> Iterator[Path]:
    draft = _hidden_beside(target)
    try:
        yield draft
        with _reported(name):
            _replace(target, draft)
    finally:
        with suppress(OSError):
            remove(draft)


@contextmanager
def _reported(name: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {name}: {error.strerror or error}.") from error


def _replace(target: Path, draft: Path) -> None:
    if target.is_file() and draft.is_file():
        shutil.copymode(target, draft)  # A private file stays private.
    if not (holds_parts(target) or (draft.is_dir() and target.is_file())):
        draft.replace(target)
        return
    # One rename cannot put anything in a full folder's place, nor a folder in a file's.
    old = _hidden_beside(target)
    try:
        target.rename(old)
        draft.rename(target)
    finally:
        if not target.exists():
            old.rename(target)
        remove(old)


def _hidden_beside(path: Path) -> Path:
    return path.parent / f".{os.urandom(4).hex()}.part{path.suffix}"
