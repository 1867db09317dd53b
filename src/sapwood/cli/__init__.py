"""The command line. A command parses, calls the library and prints.

So that ``--help`` answers at once, the modules that declare commands import the library inside them.
"""

import atexit
import gc
import sys
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer

import sapwood
from sapwood.cli.compare import compare
from sapwood.cli.compile import compile_kernels
from sapwood.cli.edit import edit
from sapwood.cli.export import export
from sapwood.cli.fit import fit
from sapwood.cli.groups import with_groups
from sapwood.cli.look import explain, rules, show, worksheet
from sapwood.cli.predict import predict
from sapwood.cli.terminal import one_line, plain_terminal
from sapwood.cli.validate import stability, validate

COLLECT_EVERY = 100_000  # new objects

# The base of Typer's errors, whose name and home depend on Typer's version.
UsageError: Any = next(base for base in typer.BadParameter.__mro__ if Exception in base.__bases__)

app = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
for command in (fit, edit, predict, show, rules, explain, worksheet, validate, stability, export, compare):
    app.command()(with_groups(command))
app.command("compile")(compile_kernels)


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """One readable decision tree from a table. To begin: sapwood fit iris"""
    if version or context.invoked_subcommand is None:
        print(f"sapwood {sapwood.__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command. A mistake ends it with one line on standard error."""
    if arguments is None:  # the process is ours: looking for cycles among the imports takes a third of a second
        gc.set_threshold(COLLECT_EVERY)
        atexit.register(gc.freeze)
    with plain_terminal():
        try:
            sys.exit(app(arguments, prog_name="sapwood", standalone_mode=False) or 0)
        except (UsageError, ValueError, TypeError, OSError, ImportError, MemoryError) as error:
            print(f"error: {one_line(error)}", file=sys.stderr)
            sys.exit(getattr(error, "exit_code", 1))
