"""The options that several commands share, declared once."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any, Literal

from typer import Argument, Option

Data = Annotated[
    str,
    Argument(
        metavar="DATA", help="A CSV, Excel, Parquet, ARFF, SPSS, Stata or SAS file; - for standard input; iris or wine."
    ),
]
Model = Annotated[str, Argument(metavar="MODEL", help="A file written by: sapwood fit -o MODEL.")]
Language = Annotated[Literal["en", "zh"], Option(help="The language of the results.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="Shuffles the folds.")]
Target = Annotated[
    str | None,
    Option("--target", "-t", metavar="COLUMN", help="The column to predict: its name, or its number from 1."),
]

_reading = functools.partial(Option, rich_help_panel="Reading the file", show_default=False)
_table = functools.partial(Option, rich_help_panel="The columns", show_default=False)


@dataclass
class Reading:
    encoding: Annotated[str | None, _reading(metavar="NAME", help="Such as gbk or utf-16.")] = None
    separator: Annotated[str | None, _reading(metavar="CHAR", help="Such as ';', tab or space.")] = None
    sheet: Annotated[str | None, _reading(metavar="NAME", help="Its name, or its number from 1.")] = None
    header: Annotated[int | None, _reading(metavar="LINE", help="The line of column names; 0 if none.")] = None
    names: Annotated[str | None, _reading(metavar="A,B,C", help="The columns of a file without a header.")] = None
    decimal: Annotated[str | None, _reading(metavar="MARK", help="'.' or ','.")] = None
    dates: Annotated[str | None, _reading(metavar="ORDER", help="day-first, month-first or year-first.")] = None
    case: Annotated[str | None, _reading(metavar="RULE", help="merge or keep labels such as Aa and AA.")] = None
    missing: Annotated[list[str] | None, _reading(metavar="TEXT", help="A cell that means no value.")] = None


@dataclass
class Problem:
    """What is to be learned from a table."""

    target: Target = None
    task: Annotated[
        Literal["classification", "regression"] | None, _table(metavar="TASK", help="classification or regression.")
    ] = None
    ignore: Annotated[list[str] | None, _table(metavar="COLUMN", help="Do not use it.")] = None
    categorical: Annotated[list[str] | None, _table(metavar="COLUMN", help="Use it, as labels.")] = None
    numeric: Annotated[list[str] | None, _table(metavar="COLUMN", help="Use it, as numbers.")] = None
    ordered: Annotated[
        list[str] | None, _table(metavar="COLUMN[=A,B]", help="Levels in this order, or in their natural one.")
    ] = None
    weights: Annotated[str | None, _table(metavar="COLUMN", help="Row weights.")] = None
    exposure: Annotated[str | None, _table(metavar="COLUMN", help="The target is a count: learn its rate.")] = None
    groups: Annotated[str | None, _table(metavar="COLUMN", help="Rows of one group stay in one fold.")] = None
    event: Annotated[str | None, _table(metavar="CLASS", help="The class that the results speak of.")] = None
    cost: Annotated[
        list[str] | None, _table(metavar="A:P=COST", help="Of predicting P when it is A, such as bad:good=5.")
    ] = None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: each dataclass parameter is replaced by its fields."""
    parameters = inspect.signature(command).parameters
    groups = {
        name: inspect.signature(parameter.annotation).parameters
        for name, parameter in parameters.items()
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)
    }

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        for name, fields in groups.items():
            values[name] = parameters[name].annotation(**{field: values.pop(field) for field in fields})
        command(**values)

    fields = [
        field.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for field in (groups[name].values() if name in groups else [parameter])
    ]
    flat.__signature__ = inspect.Signature(fields)  # type: ignore[attr-defined]
    flat.__annotations__ = {field.name: field.annotation for field in fields}
    return flat
