"""Files that appear whole or not at all: each is drafted in a hidden folder, and then renamed.

A command also locks its outputs. The system frees a lock when its process ends in any way, so a
free one tells a later command that the drafts beside it are left over.
"""

import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from somlens.errors import InputError

_PREFIX = ".somlens-"
# Another command may hold a lock this long merely to see whether it is left over.
_PATIENCE_SECONDS = 0.5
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


@contextmanager
def claimed(targets: Iterable[Path]) -> Iterator[None]:
    """Keep other commands from writing `targets`, and clear away what killed ones left near by."""
    from filelock import Timeout  # Python's estimators never need this import.

    targets = list(targets)
    with ExitStack() as stack:
        for target in targets:
            with _reported(target):
                target.parent.stat()  # The lock would make a missing folder.
                lock = target.parent / f"{_tag(target)}.lock"
                try:
                    stack.enter_context(_locked(lock, waits=True))
                except Timeout:
                    raise InputError(
                        f"Another command is writing {target}. Let it finish, or change -o."
                    ) from None
        for folder in {target.parent for target in targets}:
            for lock in folder.glob(f"{_PREFIX}*.lock"):
                with suppress(OSError, RuntimeError), _locked(lock, waits=False):
                    pass  # Taking a free lock is what clears its drafts.
        yield


@contextmanager
def _locked(path: Path, *, waits: bool) -> Iterator[None]:
    """Hold the lock at `path`, having removed any drafts that its last holder left."""
    from filelock import FileLock

    with FileLock(path, timeout=_PATIENCE_SECONDS if waits else 0):
        try:
            for leftover in list(path.parent.glob(f"{path.stem}.*.*")):
                with suppress(OSError):
                    remove(leftover)
            yield
        finally:
            with suppress(OSError):  # Windows cannot, but there the lock removes its own file.
                path.unlink()


@contextmanager
def hidden_folder(target: Path, mode: int = 0o777) -> Iterator[Path]:
    """Yield a new folder beside `target`, for the block's work on it."""
    # On Windows, a file from a TemporaryDirectory would keep that folder's owner-only rights.
    folder = target.parent / f"{_tag(target)}.{os.urandom(4).hex()}.part"
    try:
        folder.mkdir(mode)
        yield folder
    finally:
        with suppress(OSError):
            remove(folder)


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
        shutil.rmtree(path.rename(path.with_name(f"{path.name}.old")))
    else:
        path.unlink(missing_ok=True)


@contextmanager
def _draft(target: Path, name: str | os.PathLike[str]) -> Iterator[Path]:
    with ExitStack() as stack:
        with _reported(name):
            # Whoever may not read the old file may not read its draft.
            mode = _folder_mode(target.stat().st_mode) if target.exists() else 0o777
            draft = stack.enter_context(hidden_folder(target, mode)) / f"new{target.suffix}"
        yield draft
        with _reported(name):
            _replace(target, draft)


@contextmanager
def _reported(name: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {name}: {error.strerror or error}.") from error


def _replace(target: Path, draft: Path) -> None:
    if target.exists():
        _copy_rights(target, draft)
    if not (holds_parts(target) or (draft.is_dir() and target.is_file())):
        draft.replace(target)
        return
    # One rename cannot put anything in a full folder's place, nor a folder in a file's.
    old = draft.with_name("old")
    try:
        target.rename(old)
        draft.rename(target)
    finally:
        if not target.exists():
            old.rename(target)


def _copy_rights(old: Path, new: Path) -> None:
    """Give `new` the group and permissions of `old`. Either may be a file or a folder of parts."""
    state = old.stat()
    mode = state.st_mode & 0o777
    if holds_parts(old):
        mode &= next(old.iterdir()).stat().st_mode
    for path in [new, *(new.iterdir() if new.is_dir() else ())]:
        # Only a member may choose a group, and Windows has none.
        with suppress(OSError, AttributeError):
            os.chown(path, -1, state.st_gid)
        path.chmod(_folder_mode(mode) if path.is_dir() else mode)


def _folder_mode(mode: int) -> int:
    """The permissions of a folder that those may enter who may read a file of this `mode`."""
    return 0o700 | mode & 0o066 | (mode & 0o044) >> 2


def _tag(target: Path) -> str:
    """How the hidden names for `target` start. Some systems ignore case, and all limit length."""
    return f"{_PREFIX}{zlib.crc32(os.fsencode(target.name.lower())):08x}"
