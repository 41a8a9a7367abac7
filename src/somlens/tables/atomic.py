"""Files that appear whole or not at all."""

import os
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
    draft = target.with_name(f".{os.urandom(4).hex()}.part{target.suffix}")
    try:
        yield draft
        if target.is_file():
            shutil.copymode(target, draft)  # a private file stays private
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()
