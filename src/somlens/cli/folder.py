"""The files that commands write: what may be replaced, and how a folder changes all at once."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from somlens.errors import InputError
from somlens.files.atomic import all_or_none, claimed, holds_parts

MODEL = "model.somlens"
REPORT = "report.html"
FINDINGS = "findings.json"
SUMMARY = "summary.xlsx"
TABLES = {"csv": "clusters.csv", "parquet": "clusters.parquet", "xlsx": "clusters.xlsx"}


def default_folder(file: Path) -> Path:
    """Where the results for `file` go unless the user says otherwise.

    >>> default_folder(Path("data/sales.2024.csv.gz")).name
    'sales.2024.somlens'
    """
    stem = Path(file.absolute().name.removesuffix(".gz")).stem
    return Path(f"{'stdin' if str(file) == '-' else stem}.somlens")


def check_replaceable(targets: Iterable[Path], inputs: Iterable[Path], force: bool) -> None:
    """Refuse to replace an input or a user's folder ever, and anything else without `force`."""
    existing = [target for target in targets if target.exists()]
    for source in inputs:
        for target in existing:
            if _is_same(target, source):
                raise InputError(f"{target} is an input, and is never replaced. Choose another -o.")
    for target in existing:
        if not (target.is_file() or holds_parts(target)):
            raise InputError(f"{target} exists and is not an ordinary file. Choose another -o.")
        if not force:
            raise InputError(f"{target} already exists. Add --force to replace it, or change -o.")


def check_outside(target: Path, file: Path) -> None:
    """Refuse Parquet output inside a folder of input, where it would become part of the table."""
    if target.suffix.lower() == ".parquet" and file.resolve() in target.resolve().parents:
        raise InputError(f"{target} would become part of the table in {file}. Put -o outside it.")


def _is_same(target: Path, source: Path) -> bool:
    """Whether `target` is the input `source`, its folder, or the file behind standard input."""
    if str(source) != "-":
        return source.exists() and any(map(target.samefile, (source, source.resolve().parent)))
    with suppress(OSError):
        return os.path.samestat(target.stat(), os.fstat(0))
    return False


@contextmanager
def output_folder(folder: Path, names: Iterable[str]) -> Iterator[None]:
    """Make `folder`, in which all that the block writes with `atomic_write` appears at its end.

    No other command may write the files `names` meanwhile, so the block is the place to check
    whether they exist. After an error or Ctrl-C, `folder` is as it was, or gone if it is new.
    """
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with claimed(folder / name for name in names), all_or_none():
            yield
    except FileExistsError:
        raise InputError(f"{folder} is a file, where a folder is needed. Change -o.") from None
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror or error}.") from error
    finally:
        for path in made:
            with suppress(OSError):  # A folder that holds results is not removed.
                path.rmdir()
