"""``sapwood export``."""

import functools
from pathlib import Path
from typing import Annotated

from typer import Option

from sapwood.cli.groups import Model
from sapwood.cli.look import Leaves, load
from sapwood.cli.outputs import check_outputs, destination

SUFFIXES = {".sql": "sql", ".py": "python", ".onnx": "onnx", ".dot": "dot"}

_sql = functools.partial(Option, rich_help_panel="SQL")


def export(
    model: Model,
    to: Annotated[
        str | None, Option("--to", "--format", metavar="FORMAT", help="sql, python, onnx or dot; by default, by -o.")
    ] = None,
    output: Annotated[str | None, Option("--output", "-o", metavar="FILE", help="The file to write.")] = None,
    max_leaves: Leaves = None,
    table: Annotated[str, _sql(metavar="NAME", help="The table to select from.")] = "data",
    dialect: Annotated[
        str, _sql(metavar="NAME", help="duckdb, sqlite, postgresql, mysql, spark, bigquery or sqlserver.")
    ] = "duckdb",
    probabilities: Annotated[bool, _sql("--probabilities", help="Select the probabilities too.")] = False,
    leaf: Annotated[bool, _sql("--leaf", help="Select the leaf's number too.")] = False,
    keep: Annotated[list[str] | None, _sql(metavar="COLUMN", help="Select this column too, such as an ID.")] = None,
    missing_text: Annotated[
        str, Option(metavar="TEXT", help="What stands for a missing label.", rich_help_panel="ONNX")
    ] = "",
) -> None:
    """Write a saved tree as SQL, Python, ONNX or DOT."""
    check_outputs([model], (output, None))
    writers = {
        "sql": lambda fitted: fitted.to_sql(table, dialect, probabilities=probabilities, leaf=leaf, keep=keep or ()),
        "python": lambda fitted: fitted.to_python(),
        "onnx": lambda fitted: fitted.to_onnx(missing_text=missing_text).SerializeToString(),
        "dot": lambda fitted: fitted.to_dot(),
    }
    to = (to or SUFFIXES.get(Path(output or "model.sql").suffix.lower(), "")).lower()
    if to not in writers:
        raise ValueError(f"pass --to with one of {', '.join(writers)}" + (f", not {to!r}" if to else ""))
    if to == "onnx" and output is None:
        raise ValueError("ONNX is not text, so name a file for it: -o model.onnx")
    result = writers[to](load(model, max_leaves))
    with destination(output) as stream:
        stream.write(result if isinstance(result, bytes) else (result.rstrip("\n") + "\n").encode())
