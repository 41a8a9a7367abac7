"""The subcommands, as one Typer application."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from somlens import __version__
from somlens.cli.cluster import cluster
from somlens.cli.compare import compare
from somlens.cli.inspect import inspect
from somlens.cli.name import name
from somlens.cli.predict import predict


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
for command in (cluster, predict, inspect, name, compare):
    app.command(cls=_Command)(command)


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
