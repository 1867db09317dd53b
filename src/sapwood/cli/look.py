"""The commands that look at a saved tree: ``show``, ``rules``, ``explain`` and ``worksheet``."""

import csv
import io
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import sapwood
from sapwood.cli.groups import AsJson, Data, Language, Model, Reading
from sapwood.cli.outputs import PICTURES, TABLES, check_outputs, destination, give_frame, print_json
from sapwood.cli.terminal import visible

if TYPE_CHECKING:
    import pandas as pd

    from sapwood.files import TableFile

RULE_COLUMNS = (
    *("leaf", "prediction", "rows", "weight", "exposure", "share", "events"),
    *("rate", "probability", "mean", "median", "rmse", "lift", "rule"),
)

TableOutput = Annotated[
    str | None, Option("--output", "-o", metavar="FILE", help="Write it as .csv, .xlsx or .parquet.")
]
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
    title: Annotated[str | None, Option(metavar="TEXT", help="The picture's title.")] = None,
    class_name: Annotated[
        list[str] | None, Option(metavar="CLASS=NAME", help="Show a class under another name. Repeat for more.")
    ] = None,
    color: Annotated[
        list[str] | None,
        Option(
            "--color",
            "--colour",
            metavar="[CLASS=]COLOUR",
            help="A class's colour; or, repeated, a scale from low to high.",
        ),
    ] = None,
    shape: Annotated[str | None, Option(metavar="slide|a4|W:H", help="Fit the picture to a page.")] = None,
    direction: Annotated[str | None, Option(metavar="down|right", help="Which way the tree grows.")] = None,
    pruning: Annotated[bool, Option("--pruning", help="Also print the pruning table.")] = False,
    lang: Language = "en",
) -> None:
    """Print a saved tree, or draw it."""
    check_outputs([model], (picture, (*PICTURES, ".dot")))
    given = {"impurity": impurity or None, "title": title, "color": color, "shape": shape, "direction": direction}
    drawing: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if drawing and picture is None:
        raise ValueError(f"--{next(iter(drawing))} is for a picture, so also pass -o tree.svg")
    if color is not None:
        del drawing["color"]
        drawing["colors"] = _by_class(color, "--color") if any("=" in text for text in color) else color
    fitted = load(model, max_leaves)
    if pruning and not hasattr(fitted, "pruned"):
        raise ValueError("--pruning needs a pruning sequence, which only cart and id3 models have")
    style = {"max_depth": max_depth, "class_names": class_name and _by_class(class_name, "--class-name"), "lang": lang}
    if picture is None:
        print(fitted.to_text(**style))
    elif picture.lower().endswith(".dot"):
        if shape is not None:
            raise ValueError("--shape is for .svg, .png and .pdf: Graphviz lays a .dot file out itself")
        with destination(picture) as stream:
            stream.write(fitted.to_dot(**drawing, **style).encode())
    else:
        fitted.draw(picture, **drawing, **style)
    if pruning:
        print()
        give_frame(_for_reading(fitted.pruning_table_, lang), None, False, lang)


def _by_class(texts: list[str], option: str) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise ValueError(f"give each {option} its class, as in {option} CLASS=VALUE")
    return dict(text.rsplit("=", 1) for text in texts)  # a class may be "<=50K"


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
    from sapwood.cli.inputs import read_rows
    from sapwood.explain.language import speaker

    fitted = load(model, max_leaves)
    given = () if data is None else read_rows(_open_for(fitted, data, reading), fitted.tree_.schema, need_target=False)
    table = fitted.rules(*given, lang=lang)
    if output is not None or as_json:
        give_frame(table, output, as_json, lang)
        return
    give_frame(_for_reading(table, lang), None, False, lang, [name for name in RULE_COLUMNS if name in table])
    notes = table.attrs["notes"]
    if "event" in table.attrs and "rate" in table:
        notes = [speaker(lang)("The rate and the lift are those of {}.", table.attrs["event"]), *notes]
    if notes:
        print("", *map(visible, notes), sep="\n")


def _for_reading(table: "pd.DataFrame", lang: str) -> "pd.DataFrame":
    """A result table with its shares as percentages, and True and False in the reader's language."""
    from sapwood.explain import spelling
    from sapwood.explain.language import speaker

    spell: dict[str, Any] = dict.fromkeys(("share", "rate", "probability"), spelling.rate) | {"lift": spelling.lift}
    spell |= dict.fromkeys(("rows", "events"), spelling.count)
    spell |= dict.fromkeys(table.select_dtypes(bool), lambda truth: speaker(lang)(str(truth)))
    return table.assign(**{name: table[name].map(spell[name], na_action="ignore") for name in table if name in spell})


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
    from sapwood.cli.inputs import read_rows

    fitted = load(model)
    X, y, weight = read_rows(_open_for(fitted, data, reading), fitted.tree_.schema)
    sheet = fitted.worksheet(X, y, node, sample_weight=weight, lang=lang).reset_index()
    give_frame(sheet if output is not None or as_json else _for_reading(sheet, lang), output, as_json, lang)


def _open_for(fitted: Any, data: Any, reading: Reading) -> "TableFile":
    from sapwood.cli.inputs import open_for_model

    return open_for_model(data, reading, fitted.tree_.schema, getattr(fitted, "metadata_", None))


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
    from sapwood.files.names import find_column

    cells = dict.fromkeys(names, "?")
    for name, _, value in (text.partition("=") for text in values):
        cells[find_column(name, names, "the model")] = value or "?"
    csv.writer(text := io.StringIO()).writerows([cells, cells.values()])
    file = io.BytesIO(text.getvalue().encode())
    file.name = "the row"
    return file
