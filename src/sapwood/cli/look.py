"""The commands that look at a saved tree: ``show``, ``rules``, ``explain`` and ``worksheet``."""

import csv
import io
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import sapwood
from sapwood.cli.groups import AsJson, Data, Language, Model, Reading
from sapwood.cli.outputs import PICTURES, TABLES, check_outputs, destination, frame_text, give_frame, print_json

if TYPE_CHECKING:
    import pandas as pd

    from sapwood.files import TableFile

TableOutput = Annotated[str | None, Option("--output", "-o", metavar="FILE", help="Write it as .csv or .parquet.")]
Leaves = Annotated[int | None, Option("--max-leaves", metavar="N", min=1, help="First prune it to this size.")]


def load(path: str, max_leaves: int | None = None) -> Any:
    model = sapwood.load(path)
    if max_leaves is not None and not hasattr(model, "pruned"):
        raise ValueError("--max-leaves needs a pruning sequence, which only cart and id3 models have")
    return model if max_leaves is None else model.pruned(max_leaves)


def show(
    model: Model,
    picture: Annotated[
        str | None, Option("--picture", "--output", "-o", metavar="FILE", help="Draw it: .svg, .png, .pdf or .dot.")
    ] = None,
    max_depth: Annotated[int | None, Option(metavar="N", min=0, help="Fold what lies deeper.")] = None,
    max_leaves: Leaves = None,
    impurity: Annotated[bool, Option("--impurity", help="Draw each node's Gini or entropy.")] = False,
    pruning: Annotated[bool, Option("--pruning", help="Also print the pruning table.")] = False,
    lang: Language = "en",
) -> None:
    """Print a saved tree, or draw it."""
    check_outputs([model], (picture, (*PICTURES, ".dot")))
    if impurity and picture is None:
        raise ValueError("--impurity is for a picture, so also pass -o tree.svg. The worksheet command prints figures")
    fitted = load(model, max_leaves)
    if pruning and not hasattr(fitted, "pruned"):
        raise ValueError("--pruning needs a pruning sequence, which only cart and id3 models have")
    style = {"max_depth": max_depth, "lang": lang}
    if picture is None:
        print(fitted.to_text(**style))
    elif picture.lower().endswith(".dot"):
        with destination(picture) as stream:
            stream.write(fitted.to_dot(impurity=impurity, **style).encode())
    else:
        fitted.draw(picture, impurity=impurity, **style)
    if pruning:
        print("\n" + frame_text(fitted.pruning_table_))


def rules(
    model: Model,
    reading: Reading,
    data: Annotated[str | None, Argument(metavar="[DATA]", help="Count these rows, not the training rows.")] = None,
    output: TableOutput = None,
    max_leaves: Leaves = None,
    lang: Language = "en",
    as_json: AsJson = False,
) -> None:
    """List one rule for each leaf, with its rows and rates."""
    check_outputs([model, data], (output, TABLES))
    from sapwood.cli.inputs import read_labelled, read_whole, tell_notes

    fitted, given = load(model, max_leaves), ()
    schema = fitted.tree_.schema
    if data is not None:
        file = _open_for(fitted, data, reading)
        if file.has(schema.target.name):
            given = read_labelled(file, schema)  # type: ignore[assignment]
        else:
            given = (read_whole(file, schema.columns),)  # type: ignore[assignment]
            tell_notes(file)
    table = fitted.rules(*given, lang=lang)
    shown = [name for name in ("leaf", "prediction", "rows", "share", "rate", "rmse", "lift", "rule") if name in table]
    give_frame(table, output, as_json, lang, shown)


def explain(
    model: Model,
    values: Annotated[
        list[str], Argument(metavar="DATA | NAME=VALUE...", help="A table, or the row itself: age=30 city=Paris.")
    ],
    reading: Reading,
    row: Annotated[int | None, Option(metavar="N", min=1, help="Which row of the table, from 1.")] = None,
    picture: Annotated[str | None, Option(metavar="FILE", help="Draw the tree with the row's path.")] = None,
    lang: Language = "en",
    as_json: AsJson = False,
) -> None:
    """Say why one row gets its prediction, step by step."""
    check_outputs([model, *values], (picture, PICTURES))
    fitted = load(model)
    cells = _one_row(fitted, values, row, reading)
    explanation = fitted.explain(cells, lang=lang)
    if picture is not None:
        fitted.draw(picture, row=cells, lang=lang)
    if not as_json:
        print(explanation)
        return
    probabilities = explanation.probabilities and {str(k): p for k, p in explanation.probabilities.items()}
    facts = {name: getattr(explanation, name) for name in ("prediction", "leaf")}
    print_json(facts | {"probabilities": probabilities, "text": str(explanation)})


def worksheet(
    model: Model,
    data: Data,
    reading: Reading,
    node: Annotated[int, Option(metavar="N", min=0, help="The node; 0 is the root.")] = 0,
    output: TableOutput = None,
    lang: Language = "en",
    as_json: AsJson = False,
) -> None:
    """Show each column's gain, gain ratio and Gini at one node, as a textbook does."""
    check_outputs([model, data], (output, TABLES))
    from sapwood.cli.inputs import read_labelled

    fitted = load(model)
    X, y = read_labelled(_open_for(fitted, data, reading), fitted.tree_.schema)
    give_frame(fitted.worksheet(X, y, node, lang=lang).reset_index(), output, as_json, lang)


def _open_for(fitted: Any, data: Any, reading: Reading) -> "TableFile":
    from sapwood.cli.inputs import open_table

    return open_table(data, reading, metadata=getattr(fitted, "metadata_", None))


def _one_row(fitted: Any, values: list[str], row: int | None, reading: Reading) -> "pd.DataFrame":
    from sapwood.cli.inputs import read_whole

    columns = fitted.tree_.schema.columns
    if row is None:  # a Chinese keyboard types a wide equals sign
        values = [text if "=" in text else text.replace("\N{FULLWIDTH EQUALS SIGN}", "=", 1) for text in values]
    if row is None and all("=" in value for value in values):
        typed = replace(reading, separator=",", encoding="utf-8", header=1)
        return read_whole(_open_for(fitted, _as_file(values, fitted.tree_.schema.names), typed), columns)
    if len(values) > 1:
        raise ValueError("give one table with --row N, or the row itself as NAME=VALUE NAME=VALUE ...")
    frame = read_whole(_open_for(fitted, values[0], reading), columns)
    if (row is None and len(frame) > 1) or (row or 1) > len(frame):
        raise ValueError(f"{values[0]} has {len(frame):,} rows of data. Choose one with --row 1 to {len(frame)}")
    return frame.iloc[[(row or 1) - 1]]


def _as_file(values: list[str], names: list[str]) -> io.BytesIO:
    """Typed values as a table of one row, to be read just as a file's are. The rest are missing."""
    from sapwood.files.table import find_column

    cells = dict.fromkeys(names, "?")
    for name, _, value in (text.partition("=") for text in values):
        cells[find_column(name, names, "the model")] = value or "?"
    csv.writer(text := io.StringIO()).writerows([cells, cells.values()])
    file = io.BytesIO(text.getvalue().encode())
    file.name = "the row"
    return file
