"""The commands that judge a saved tree on a table: ``validate`` and ``stability``."""

from typing import Annotated, Any

from typer import Option

import sapwood
from sapwood.cli.groups import AsJson, Data, Language, Model, Reading
from sapwood.cli.outputs import PICTURES, TABLES, check_outputs, give_frame, print_json, records
from sapwood.cli.terminal import aligned, working


def validate(
    model: Model,
    data: Data,
    reading: Reading,
    output: Annotated[
        str | None,
        Option(
            "--output", "-o", metavar="FILE", help="The pack as .xlsx, the segments as .csv, or the charts as .png."
        ),
    ] = None,
    report: Annotated[str | None, Option(metavar="FILE", help="Write the report on these rows, as .html.")] = None,
    lang: Language = "en",
    as_json: AsJson = False,
) -> None:
    """Measure a saved tree on new rows, with or without outcomes, beside its training figures."""
    check_outputs([model, data], (output, (*TABLES, *PICTURES)), (report, (".html", ".htm")))
    fitted = sapwood.load(model)
    rows = _read(fitted, data, reading, need_target=report is not None)
    validation = fitted.validate(*rows, lang=lang)
    if output is not None and output.lower().endswith((".xlsx", *PICTURES)):
        validation.save(output)
    elif output is not None:
        give_frame(validation.segments, output, False, lang)
    if report is not None:
        fitted.report(report, *rows, lang=lang)
    if as_json:
        tables = {"segments": records(validation.segments), "changes": records(validation.changes)}
        print_json(
            {"scores": validation.scores, "train_scores": validation.train_scores}
            | tables
            | {"findings": validation.findings}
        )
    elif output != "-":
        print(validation)


def stability(
    model: Model,
    data: Data,
    reading: Reading,
    output: Annotated[str | None, Option("--output", "-o", metavar="FILE", help="Write it as .csv or .xlsx.")] = None,
    resamples: Annotated[int, Option(metavar="N", min=2, help="How many times to refit.")] = 30,
    seed: Annotated[int, Option(metavar="N", min=0, help="Draws the resamples.")] = 0,
    lang: Language = "en",
    as_json: AsJson = False,
) -> None:
    """Refit on resamples of the training table, and show how often each question comes back."""
    check_outputs([model, data], (output, TABLES))
    from sapwood.evaluation.stability import stability_texts

    fitted = sapwood.load(model)
    rows = _read(fitted, data, reading, need_target=True)
    with working(f"refitting {resamples} times"):
        table = fitted.stability(*rows, n_resamples=resamples, random_state=seed, lang=lang)
    if output is None and not as_json:
        print(aligned(stability_texts(table, lang)))
    else:
        cuts = [name for name in table if name.startswith("cut") and table[name].dtype == object]
        as_text = {name: table[name].map(str, na_action="ignore") for name in cuts if output is not None}
        give_frame(table.assign(**as_text), output, as_json, lang)  # a file's column has one type


def _read(fitted: Any, data: str, reading: Reading, need_target: bool) -> tuple[Any, Any, Any]:
    from sapwood.cli.inputs import open_for_model, read_rows

    schema = fitted.tree_.schema
    return read_rows(open_for_model(data, reading, schema, getattr(fitted, "metadata_", None)), schema, need_target)
