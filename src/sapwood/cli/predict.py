"""``sapwood predict``."""

from collections.abc import Iterator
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
    lang: Language = "en",
) -> None:
    """Copy a table, and add each row's prediction and probabilities."""
    check_outputs([model, data], (output, TABLES))
    from sapwood.cli.answers import Answers
    from sapwood.cli.inputs import open_for_model, open_saved, tell_notes

    saved = open_saved(model)
    file = open_for_model(data, reading, saved.tree.schema, saved.attributes.get("metadata_"))
    answers = Answers(saved.tree, lang if reason else None, typed=(output or "").lower().endswith(".xlsx"))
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
