"""SPSS, Stata and SAS files, with their value labels, missing codes and ordinal measures."""

import io
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from sapwood.data.values import as_level
from sapwood.files.grid import Grid, check_width
from sapwood.files.notes import Note
from sapwood.files.options import Expected, Options
from sapwood.files.source import Source


def open_statistical(kind: str, source: Source, options: Options, expected: Expected) -> Grid:
    """``kind`` is "sav", "por", "dta", "sas7bdat" or "xport"."""
    import pyreadstat
    from pyreadstat._readstat_parser import PyreadstatError  # 1.3.3 does not export it

    arguments: dict[str, Any] = {"user_missing": True} if kind == "sav" else {}
    arguments |= {"encoding": options.encoding} if options.encoding and kind != "por" else {}
    try:
        with pa.input_stream(source) as stream:
            frame, meta = getattr(pyreadstat, f"read_{kind}")(io.BytesIO(stream.read()), **arguments)
        labels = meta.variable_value_labels
        if kind == "sas7bdat" and (catalog := _catalog(source)):
            formats = pyreadstat.read_sas7bcat(catalog, **arguments)[1].value_labels
            labels = {name: formats[form] for name, form in meta.variable_to_label.items() if form in formats}
    except (pyreadstat.ReadstatError, PyreadstatError, UnicodeError) as error:
        raise ValueError(
            f"the file cannot be read as .{kind} ({error}). If text is at fault, pass `encoding`"
        ) from None
    check_width(frame.shape[1])
    grid = Grid(list(frame), lambda stream: iter([table]), typed=True)
    columns = []
    for name, values in frame.items():
        absent = values.isin([""])  # these programs have no other missing text
        if ranges := meta.missing_ranges.get(name):
            coded = pd.concat([values.between(span["lo"], span["hi"]) for span in ranges], axis=1).any(axis=1)
            single = [span["lo"] for span in ranges if span["lo"] == span["hi"]]
            grid.missing_codes[name] = tuple(sorted(set(map(as_level, [*single, *values[coded].unique()]))))
            absent |= coded
        values = values.mask(absent).infer_objects()
        declared = {as_level(code): str(label) for code, label in labels.get(name, {}).items()}
        columns.append(pa.array(_labelled(name, values, declared, meta.variable_measure.get(name), grid)))
    table = pa.table(columns, grid.header)
    if grid.missing_codes:
        grid.notes.append(Note("the declared missing codes of {} columns are read as missing", len(grid.missing_codes)))
    return grid


def _catalog(source: Source) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    beside = [source.with_suffix(".sas7bcat"), source.with_name("formats.sas7bcat")] if isinstance(source, Path) else []
    return next((path for path in beside if path.is_file()), None)


def _labelled(name: str, values: pd.Series, labels: dict[Any, str], measure: str | None, grid: Grid) -> Any:
    """The column as its labels, in the order of their codes. An amount with a label or two stays an amount."""
    if not labels:
        return values
    codes, found = pd.factorize(values, sort=True)
    found = [as_level(code) for code in found]
    n_labelled = sum(code in labels for code in found)
    if pd.api.types.is_numeric_dtype(values) and (
        not n_labelled or n_labelled < len(found) / (2 if measure in ("nominal", "ordinal") else 1)
    ):
        return values
    texts = pd.Index([labels.get(code) or str(code) for code in found])
    levels = texts.unique()
    grid.value_labels[name] = {str(code): labels[code] for code in found if code in labels and str(code) not in levels}
    column = pd.Categorical(texts, levels, ordered=measure == "ordinal")
    return column.take(codes, allow_fill=True)
