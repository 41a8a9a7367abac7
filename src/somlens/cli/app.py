"""The subcommands as one Typer application, and the exit status of each kind of ending."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from somlens import __version__
from somlens.cli.cluster import cluster
from somlens.cli.compare import compare
from somlens.cli.console import notice
from somlens.cli.edit import edit
from somlens.cli.export import export
from somlens.cli.inspect import inspect
from somlens.cli.name import name
from somlens.cli.options import spread
from somlens.cli.predict import predict
from somlens.errors import InputError

USERS_MISTAKE, INTERRUPTED = 2, 130


class _BareFlags:
    """Typer's help would show `<bool>` beside a flag, as if it took a value."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Command(_BareFlags, TyperCommand):
    pass


class _Group(_BareFlags, TyperGroup):
    pass


app = typer.Typer(cls=_Group, add_completion=False, pretty_exceptions_enable=False)
for command in (cluster, predict, inspect, name, edit, compare, export):
    app.command(cls=_Command)(spread(command))


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Turn a table into clusters that you can see, explain and reuse."""
    if version:
        print(f"somlens {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        status = app(arguments, prog_name="somlens", standalone_mode=False, obj=arguments)
        if status == INTERRUPTED:
            notice("Stopped. No half-written file is left.")
        return int(status or 0)
    except typer.TyperException as error:
        message = f"{error.format_message()} (--help shows the usage.)"
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"Cannot use {error.filename or 'standard output'}: {error.strerror or error}."
    except MemoryError:
        message = "Out of memory. Try fewer columns (--use), fewer rows or a smaller map (--shape)."
    notice(f"Error: {message}")
    return USERS_MISTAKE
