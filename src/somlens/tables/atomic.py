"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from somlens.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` once the block ends without error.

    Nest the blocks to replace several files only when all of them are written.
    """
    target = Path(path)
    draft = target.with_name(f".{secrets.token_hex(4)}.part{target.suffix}")
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)
