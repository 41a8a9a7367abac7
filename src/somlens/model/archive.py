"""Saving and loading. A model file is a ZIP archive of one JSON document and NumPy arrays."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from somlens import __version__
from somlens.errors import InputError
from somlens.files.atomic import atomic_write
from somlens.model.format import UPGRADES, VERSION, Record
from somlens.model.format.estimator_records import AnyEstimator, ClusteringRecord
from somlens.model.model import Model

FILE_NAME = "model.somlens"
DOCUMENT = "model.json"
# A 100 x 100 map of 10,000 columns takes 0.8 GB, and the plan of that many columns 10 MB.
MOST_ARRAY_BYTES = 2**30
MOST_DOCUMENT_BYTES = 2**27
# This is all that zipfile, json, NumPy and the model's classes raise on what they can't make out.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, ArithmeticError, AttributeError, EOFError, LookupError),
    *(msgspec.MsgspecError, MemoryError, OSError, RuntimeError, TypeError, ValueError),
)

Arrays = dict[str, np.ndarray]


class _RefusedError(InputError):
    """An error that already names the model file, its fault and the fix."""


class _Head(msgspec.Struct):
    """A few fields of a document, which are read in a hundredth of the time of the whole."""

    version: int
    names: tuple[str, ...] = ()


def save_model(model: Model, path: Path) -> None:
    write_record(ClusteringRecord.of_model(model), path)


def load_model(path: Path) -> Model:
    """The `SOMClustering` model in a model file, or in a folder of results."""
    with read_record(path) as record:
        if isinstance(record, ClusteringRecord):
            return record.build()
    raise InputError(
        f"{path} holds a {record.estimator}, which knows nothing of columns. "
        "Read it in Python with somlens.load, or fit a SOMClustering."
    )


def saved_names(path: Path) -> tuple[str, ...]:
    """The clusters' names in a model file, for which the model need not be built."""
    with _opened(path) as (archive, _):
        head = msgspec.json.decode(_content(archive, archive.getinfo(DOCUMENT)), type=_Head)
    if head.version == VERSION:
        return head.names
    with read_record(path) as record:
        return record.names if isinstance(record, ClusteringRecord) else ()


def write_record(record: AnyEstimator, path: Path) -> None:
    """Write the file whole or not at all. Equal records give equal bytes."""
    arrays: Arrays = {}
    document = {"format": "somlens", "version": VERSION, "written_by": __version__}
    document |= _plain(record, (), arrays)
    text = json.dumps(document, allow_nan=False)
    _check_size(path, len(text), sum(array.nbytes for array in arrays.values()))
    with atomic_write(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        # A bare ZipInfo has a fixed date, where a bare name would get the present time.
        archive.writestr(zipfile.ZipInfo(DOCUMENT), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w") as member:
                np.save(member, array, allow_pickle=False)


@contextmanager
def read_record(path: Path) -> Iterator[AnyEstimator]:
    """The record, in the present version, of a model file or of the one in a folder of results.

    Whatever goes wrong in the block that builds on it becomes one clear error.
    """
    with _opened(path) as (archive, path):
        document = json.loads(_content(archive, archive.getinfo(DOCUMENT)))
        arrays = {own.filename: _array(_content(archive, own)) for own in _array_members(archive)}
        present = _upgraded(document, arrays, path)
        yield msgspec.convert(present, AnyEstimator, dec_hook=lambda _, name: arrays[name])


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, Path]]:
    """The archive of a model that is not too large, and its path. Errors in the block name it."""
    path = path / FILE_NAME if path.is_dir() else path
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(
            f"Cannot open the model {path}: {error.strerror}. "
            f"Give the folder that `somlens cluster` wrote, or its {FILE_NAME}."
        ) from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            array_bytes = sum(member.file_size for member in _array_members(archive))
            _check_size(path, archive.getinfo(DOCUMENT).file_size, array_bytes)
            yield archive, path
    except _RefusedError:
        raise
    except _DAMAGE as error:
        raise _RefusedError(
            f"{path} is damaged, or is not a somlens model ({error!s:.200}). "
            "Copy it again from its source, or fit the model again."
        ) from error


def _array_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [member for member in archive.infolist() if member.filename.endswith(".npy")]


def _plain(value: Any, place: tuple[object, ...], arrays: Arrays) -> Any:
    """`value` as JSON. Its arrays go into `arrays`, each named for its place in the document."""
    if place:  # Only what has an array in it is taken apart, as the whole document always has.
        with suppress(TypeError):
            return msgspec.to_builtins(value, enc_hook=np.generic.item)
    if isinstance(value, Record):
        config = value.__struct_config__
        tag = {config.tag_field: config.tag} if config.tag_field else {}
        value = tag | msgspec.structs.asdict(value)
    if isinstance(value, dict):
        return {key: _plain(item, (*place, key), arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, (*place, at), arrays) for at, item in enumerate(value)]
    arrays[name := ".".join(map(str, (*place, "npy")))] = value
    return name


def _upgraded(document: dict[str, Any], arrays: Arrays, path: Path) -> dict[str, Any]:
    version = document["version"]
    if document["format"] != "somlens" or version < 1:
        raise ValueError("unknown format")
    if version > VERSION:
        raise _RefusedError(
            f"{path} has model format {version}, and somlens {__version__} reads "
            f"formats up to {VERSION}. Upgrade somlens to use it."
        )
    for upgrade in UPGRADES[version - 1 :]:
        document = upgrade(document, arrays)
    return document


def _content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """A member's bytes, with their checksum verified, and no more of them than it declares."""
    # zipfile can stop unpacking at a given size under these two methods only.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("unknown compression")
    with archive.open(member) as opened:
        return opened.read(member.file_size)


def _array(content: bytes) -> np.ndarray:
    """An array of numbers, in the byte order and layout that kernels take."""
    array = np.lib.format.read_array(BytesIO(content))
    if array.dtype.kind not in "fiub":
        raise ValueError(f"unexpected array of {array.dtype}")
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)


def _check_size(path: Path, document_bytes: int, array_bytes: int) -> None:
    if document_bytes > MOST_DOCUMENT_BYTES or array_bytes > MOST_ARRAY_BYTES:
        raise _RefusedError(
            f"The model {path} is too large: a model file holds at most {MOST_ARRAY_BYTES >> 20:,} "
            f"MiB of arrays and {MOST_DOCUMENT_BYTES >> 20} MiB of JSON. "
            "Fit a smaller map, or fewer columns."
        )
