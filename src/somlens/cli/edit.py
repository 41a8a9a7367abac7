"""`somlens edit`: merge or split a model's clusters, or cut its map again."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from somlens.cli import options
from somlens.cli.delivery import Job
from somlens.errors import InputError


def edit(
    *,
    model: options.ModelPath,
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="The folder for the results.")
    ],
    k: Annotated[
        str | None,
        Option("-k", "--clusters", metavar="K", help="First cut the map again: 4, 3-7 or auto."),
    ] = None,
    merge: Annotated[
        list[str] | None, Option(metavar="1,4", help="Make one cluster of these.")
    ] = None,
    split: Annotated[
        list[str] | None, Option(metavar="N", help="Halve this cluster; 0:3 makes three of 0.")
    ] = None,
    job: Job,
) -> None:
    """Merge or split a model's clusters, or change their number. Write new results."""
    merges = [_merge(text) for text in merge or ()]
    splits = [_split(part) for text in split or () for part in text.split(",")]
    if k is None and not merges and not splits:
        raise InputError("Say what to change, with --merge 1,4 or --split 0 or -k 5.")
    if both := {c for group in merges for c in group} & {cluster for cluster, _ in splits}:
        raise InputError(
            f"Cluster {min(both)} is in both --merge and --split. Edit it in two runs, in the "
            "order that you mean."
        )

    from somlens.cli.parsing import cluster_count
    from somlens.model.archive import load_model
    from somlens.model.editing.edits import Edits, edited

    old, edits = load_model(model), Edits(None if k is None else cluster_count(k), splits, merges)
    job.run(partial(edited, model=old, edits=edits, confidence=True), output, old)


def _merge(text: str) -> list[int]:
    if not re.fullmatch(r" *\d{1,9}( *[,+] *\d{1,9})+ *", text):
        raise InputError(f"--merge takes two or more clusters' numbers, as in 1,4; got {text!r}.")
    return list(map(int, re.split("[,+]", text)))


def _split(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r" *(\d{1,9})(?::(\d{1,9}))? *", text)):
        raise InputError(
            f"--split takes a cluster's number, or 0:3 to make three of cluster 0; got {text!r}."
        )
    return int(found[1]), int(found[2] or 2)
