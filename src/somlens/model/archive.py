"""The model file's container: a ZIP archive of one JSON document and NumPy arrays."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from somlens import __version__
from somlens.errors import InputError
from somlens.files.atomic import atomic_write
from somlens.model.records import Arrays, MismatchError, pack, unpack

FORMAT_VERSION = 1
FILE_NAME = "model.somlens"
DOCUMENT = "model.json"

# A 100 x 100 map of 10,000 columns takes 0.8 GB, and the plan of that many columns 10 MB.
MOST_ARRAY_BYTES = 2**30
MOST_DOCUMENT_BYTES = 2**27

# All that zipfile, json, NumPy and the records' constructors raise on bytes they can't make out.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    MismatchError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True)
class Archive:
    """An opened model file: which estimator it holds, and its entries, still packed."""

    path: Path
    estimator: str
    entries: dict[str, Any]
    arrays: Arrays

    def entry(self, name: str, kind: Any) -> Any:
        """Return the entry `name`, which must be of the annotated type `kind`."""
        with reading(self.path):
            return unpack(self.entries[name], kind, self.arrays)


def write_archive(path: Path, estimator: str, entries: dict[str, Any]) -> None:
    """Write `entries` to `path`, whole or not at all. Equal entries give equal bytes."""
    arrays: Arrays = {}
    document = {
        "format": "somlens",
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "estimator": estimator,
        "entries": {name: pack(value, arrays) for name, value in entries.items()},
    }
    text = json.dumps(document, allow_nan=False)
    _check_size(path, len(text), sum(array.nbytes for array in arrays.values()))
    with atomic_write(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        # A bare ZipInfo has a fixed date, where a bare name would get the present time.
        archive.writestr(zipfile.ZipInfo(DOCUMENT), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w") as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: Path) -> Archive:
    """Open a model file, or the one in a folder of results."""
    path = path / FILE_NAME if path.is_dir() else path
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(
            f"Cannot open the model {path}: {error.strerror}. "
            f"Give the folder that `somlens cluster` wrote, or its {FILE_NAME}."
        ) from None
    with file, reading(path), zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        array_bytes = sum(member.file_size for member in members)
        _check_size(path, archive.getinfo(DOCUMENT).file_size, array_bytes)
        document = json.loads(_content(archive, archive.getinfo(DOCUMENT)))
        _check_version(path, document)
        arrays = {
            member.filename: np.lib.format.read_array(BytesIO(_content(archive, member)))
            for member in members
        }
        return Archive(path, str(document["estimator"]), document["entries"], arrays)


def _content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """A member's bytes, with their checksum verified, and no more of them than it declares."""
    # zipfile can stop unpacking at a given size under these two methods only.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise MismatchError("unknown compression")
    with archive.open(member) as opened:
        return opened.read(member.file_size)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in making sense of the file at `path` into one clear error."""
    try:
        yield
    except _RefusedError:
        raise
    except _DAMAGE as error:
        raise _RefusedError(
            f"{path} is damaged, or is not a somlens model ({error!s:.200}). "
            "Copy it again from its source, or fit the model again."
        ) from error


class _RefusedError(InputError):
    """An error that already names the file, its fault and the fix."""


def _check_size(path: Path, document_bytes: int, array_bytes: int) -> None:
    if document_bytes > MOST_DOCUMENT_BYTES or array_bytes > MOST_ARRAY_BYTES:
        raise _RefusedError(
            f"The model {path} is too large: a model file holds at most {MOST_ARRAY_BYTES >> 20:,} "
            f"MiB of arrays and {MOST_DOCUMENT_BYTES >> 20} MiB of JSON. "
            "Fit a smaller map, or fewer columns."
        )


def _check_version(path: Path, document: dict[str, Any]) -> None:
    if document["format"] != "somlens" or document["version"] < 1:
        raise MismatchError("unknown format")
    if document["version"] > FORMAT_VERSION:
        raise _RefusedError(
            f"{path} has model format {document['version']}, and somlens {__version__} reads "
            f"formats up to {FORMAT_VERSION}. Upgrade somlens to use it."
        )
