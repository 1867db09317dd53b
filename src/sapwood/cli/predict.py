"""``sapwood predict``."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from typer import Option

from sapwood.cli.groups import Data, Language, Model, Reading
from sapwood.cli.outputs import TABLES, check_outputs, write_tables
from sapwood.cli.terminal import note, working


def predict(
    model: Model,
    data: Data,
    reading: Reading,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .xlsx or .parquet file to write.")
    ] = None,
    reason: Annotated[bool, Option("--reason", help="Add the rule that applies to each row.")] = False,
    interval: Annotated[
        str | None, Option(metavar="COVERAGE", help="Add low and high, which hold this share of targets: 90%.")
    ] = None,
    lang: Language = "en",
) -> None:
    """Copy a table, and add each row's prediction and probabilities."""
    check_outputs([model, data], (output, TABLES))
    from sapwood.cli.answers import Answers
    from sapwood.cli.inputs import open_for_model, open_saved, tell_notes

    saved = open_saved(model)
    coverage = None if interval is None else _coverage(interval)
    answers = Answers(saved.tree, lang if reason else None, coverage, typed=(output or "").lower().endswith(".xlsx"))
    file = open_for_model(data, reading, saved.tree.schema, saved.attributes.get("metadata_"))
    blocks = file.read_as(saved.tree.schema.columns, stream=True)
    with working(f"Predicting {data}", shown=output is not None) as doing:

        def answered() -> Iterator[Any]:
            for block in blocks:
                yield answers.beside(block, file.grid.header)
                doing(f"Predicted {answers.n_rows:,} rows")

        mark = file.grid.for_excel and output not in (None, "-")
        write_tables(
            output, answered(), file.grid.separator, decimal=reading.decimal or file.grid.decimal or ".", mark=mark
        )
    tell_notes(file)
    for text in answers.notes():
        note(text)


def _coverage(typed: str) -> float:
    text = unicodedata.normalize("NFKC", typed).strip()
    with suppress(ValueError):
        if 0 < (share := float(text[:-1]) / 100 if text.endswith("%") else float(text)) < 1:
            return share
    raise ValueError(f"--interval is a share between 0 and 1 or a percentage, such as 0.9 or 90%, not {typed!r}")
