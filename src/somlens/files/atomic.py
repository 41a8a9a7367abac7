"""Files that appear whole or not at all."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from somlens.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` once the block ends without error.

    Nest the blocks to replace several files only when all of them are written.
    """
    target = Path(path)
    draft = _hidden_beside(target)
    try:
        yield draft
        if target.is_file():
            shutil.copymode(target, draft)  # a private file stays private
        move(draft, target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def atomic_parts(path: Path, count: int) -> Iterator[list[Path]]:
    """Yield `count` files to write, whose folder replaces `path` if the block ends well."""
    draft = _hidden_beside(path.absolute())
    digits, suffix = max(len(str(count)), 5), "".join(path.suffixes[-1 - (path.suffix == ".gz") :])
    files = [draft / f"part-{number:0{digits}}{suffix}" for number in range(count)]
    try:
        draft.mkdir()
        yield files
        for stray in set(draft.iterdir()).difference(files):  # from a writer that was killed
            _remove(stray)
        move(draft, path)
    except InputError as error:
        raise InputError(str(error).replace(str(draft), str(path))) from error
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):  # under a new name, writers that are still at work cannot add to it
            shutil.rmtree(draft.rename(_hidden_beside(draft)), ignore_errors=True)


def holds_parts(path: Path) -> bool:
    """Whether `path` is a folder with nothing in it but what `atomic_parts` writes."""
    names = [entry.name for entry in path.iterdir()] if path.is_dir() else []
    return bool(names) and all(re.fullmatch(r"part-\d{5,}\.\w+(\.gz)?", name) for name in names)


def move(draft: Path, target: Path) -> None:
    """Put a file or a folder of parts in the place of either. No other folder is replaced."""
    if not (holds_parts(target) or (draft.is_dir() and target.is_file())):
        draft.replace(target)
        return
    old = _hidden_beside(target)
    try:
        target.rename(old)
        draft.rename(target)
    finally:
        if not target.exists():
            old.rename(target)
        _remove(old)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _hidden_beside(path: Path) -> Path:
    return path.parent / f".{os.urandom(4).hex()}.part{path.suffix}"
