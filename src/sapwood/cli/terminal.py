"""Messages, progress and tables, as a terminal or a pipe should get them."""

import functools
import io
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sapwood.cli.learners import option_for

# The library's messages name its parameters. Here they are known by their options.
OPTIONS = {
    "name it in categorical_features": "pass --categorical",
    "name the column in categorical_features": "pass --categorical",
    "or use CARTRegressor": "or pass --algorithm cart",
    "use CARTRegressor": "pass --task regression",
    "use OptimalTreeRegressor": "pass --task regression",
    "use a classifier": "pass --task classification",
    "missing_text=": "--missing-text ",
    "sample_weight": "the weight",
}
_KEYWORD = re.compile(
    r"`(encoding|separator|sheet|header|names|decimal|dates|case|missing|categorical|numeric|ordered)(?:=(.*?))?`"
)
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


@contextmanager
def plain_terminal() -> Iterator[None]:
    """UTF-8 under any locale, and each warning once, as one line."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    note_once = functools.cache(note)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: note_once(one_line(message))  # type: ignore[assignment]
        yield


def one_line(error: BaseException | str) -> str:
    if isinstance(error, MemoryError):
        return "out of memory. Use fewer rows or columns, or --cluster"
    if isinstance(error, OSError) and error.filename is not None:
        return visible(f"{error.filename}: {error.strerror}")
    text = error.format_message() if hasattr(error, "format_message") else str(error)
    text = _KEYWORD.sub(lambda found: f"--{found[1]} {found[2] or ''}".strip(), text)
    text = re.sub(r"^(\w+) of \w+ must be (None or )?", lambda found: f"{option_for(found[1])} must be ", text)
    for parameter, option in OPTIONS.items():
        text = text.replace(parameter, option)
    return visible(re.sub(r"\s*\n\s*", " ", text))


def visible(text: object) -> str:
    """Text from a file with its control characters as escapes, so that a terminal does not obey them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def note(text: str) -> None:
    print(f"note: {visible(text)}", file=sys.stderr)


@contextmanager
def working(task: str, shown: bool = True) -> Iterator[Callable[[str], None]]:
    """At a terminal, a spinner on standard error that leaves no trace. Gives a function that renames it."""
    if not shown or not sys.stderr.isatty():
        yield lambda task: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        line = progress.add_task(visible(task), total=None)
        yield lambda task: progress.update(line, description=visible(task))


def aligned(rows: Iterable[Sequence[Any]], indent: str = "") -> str:
    """Rows as columns, in which a Chinese character counts double. No cell is cut or wrapped."""
    from rich.cells import cell_len

    cells = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = ([cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells)
    return "\n".join((indent + "  ".join(row)).rstrip() for row in padded)
