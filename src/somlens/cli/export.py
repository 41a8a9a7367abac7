"""`somlens export`: write a saved model as SQL or Python."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from somlens.cli import options
from somlens.cli.console import notice
from somlens.cli.folder import MODEL, check_replaceable
from somlens.wording import printable


def export(
    model: options.ModelPath,
    to: Annotated[str, Option(metavar="sql|python", help="The language to write.")],
    dialect: Annotated[
        str | None,
        Option(
            metavar="NAME", help="sqlite (default), duckdb, postgres, bigquery, snowflake or spark."
        ),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table to score; by default, data.")
    ] = None,
    as_of: options.AsOf = None,
    output: Annotated[
        Path,
        Option("-o", "--output", metavar="OUT", help="A file, or - for standard output."),
    ] = Path("-"),
    force: options.Force = False,
) -> None:
    """Write a model as SQL, or as a Python module that needs no library."""
    from somlens.files.atomic import atomic_write
    from somlens.model.archive import load_model
    from somlens.model.export import exporting

    if is_file := output != Path("-"):
        check_replaceable([output], [model, model / MODEL], force)
    text = exporting.export(load_model(model).as_of(as_of), to, dialect, table)
    if is_file:
        with atomic_write(output) as draft:
            draft.write_bytes(text.encode())
        notice(f"Wrote {output}")
    elif sys.stdout.isatty():
        print(*map(printable, text.split("\n")), sep="\n", end="")
    else:
        sys.stdout.buffer.write(text.encode())
