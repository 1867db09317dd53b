"""Opening the tables that a command names, and reading them as a fitted model knows its columns."""

import io
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from sapwood.cli.groups import Problem, Reading
from sapwood.cli.terminal import note
from sapwood.files import Options, TableFile
from sapwood.files.options import Conventions, Expected
from sapwood.tree.saved.read import read_model
from sapwood.tree.saved.records import Model
from sapwood.tree.schema import Column, Kind, Schema

EXAMPLES = {"iris": "species", "wine": "cultivar"}  # and their targets


def is_example(data: Any) -> bool:
    return data in EXAMPLES and not Path(data).is_file()


def reading_options(reading: Reading, problem: Problem | None = None) -> Options:
    kinds: dict[str, Any] = {name: getattr(problem, name, None) for name in ("categorical", "numeric", "ordered")}
    return Options(**asdict(reading), **kinds)


def open_table(data: Any, options: Options, expected: Expected | None = None) -> TableFile:
    return TableFile(_example(data) if is_example(data) else data, options, expected)


def open_for_model(data: Any, reading: Reading, schema: Schema, metadata: Any) -> TableFile:
    """Open a file that a fitted model is to read. ``metadata`` is the model's ``metadata_``, or None."""
    conventions = Conventions()
    with suppress(msgspec.ValidationError):  # the user may have put anything in the metadata
        conventions = msgspec.convert(metadata.get("reading") if isinstance(metadata, Mapping) else {}, Conventions)
    classes = () if schema.classes is None else tuple(schema.classes.tolist())
    target = Column(
        schema.target.name, Kind.CATEGORY if classes else Kind.NUMBER, classes, spellings=conventions.class_spellings
    )
    return open_table(data, reading_options(reading), Expected(schema.columns, target, conventions))


def open_saved(path: str) -> Model:
    """A model file without its estimator, which would cost the time to import scikit-learn."""
    text = Path(path).read_bytes()
    try:
        return read_model(text)
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def _example(name: str) -> io.BytesIO:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    table = bunch.data.rename(columns=lambda column: column.removesuffix(" (cm)").replace(" ", "_"))
    table[EXAMPLES[name]] = bunch.target_names[bunch.target]
    text = io.BytesIO(table.to_csv(index=False).encode())
    text.name = name
    return text


class Rows(NamedTuple):
    X: pd.DataFrame
    y: pd.Series | None
    weight: np.ndarray | None


def read_rows(file: TableFile, schema: Schema, need_target: bool = True) -> Rows:
    """The features of a file from `open_for_model`, with the target and the model's weight column if it has them.

    Rows without a target are left out, unless no row has one and it is not needed.
    """
    name, exposure, weighted_by = schema.target.name, schema.target.exposure, schema.weight
    divisor = exposure and schema.weight  # the target of a model from Python is already a rate
    weights = weighted_by if weighted_by and file.has(weighted_by) else file.grid.weight
    targets = [file.expected.target] if file.expected.target and (need_target or file.has(name)) else []
    weights = divisor if divisor and targets else weights
    X, y = read_whole(file, [*schema.columns, *([Column(weights)] if weights else []), *targets]), None
    tell_notes(file)
    if weighted_by and not weights:
        note(f"{file.label} has no column {weighted_by!r}, which weighted the training rows. Each row counts once")
    elif exposure and not weights:
        note("The model's rate was fitted in Python, so its exposure's column is not known. Each row counts once")
    if need_target or (targets and X[name].notna().any()):
        X, n_left_out = with_target(X, name, file.label)
        if n_left_out:
            note(f"{file.label}: rows with no {name} are left out ({n_left_out:,})")
        y = rate_of(X[name], X[divisor]) if divisor else X[name]
        y = y if schema.classes is None else y.astype(object).infer_objects()
    features = [column.name for column in file.expected.features]
    return Rows(X[features], y, weight_column(X[weights]) if weights else None)


def read_whole(file: TableFile, columns: Iterable[Column]) -> pd.DataFrame:
    (block,) = file.read_as(columns)
    if not len(block.frame):
        raise ValueError(f"{file.label} has column names but no rows")
    return block.frame


def with_target(frame: pd.DataFrame, target: str, label: str) -> tuple[pd.DataFrame, int]:
    """The rows that have a target, and how many have none."""
    known = frame[target].notna()
    if not known.any():
        raise ValueError(f"{label}: the target {target!r} is empty in every row")
    return frame if known.all() else frame[known].reset_index(drop=True), int((~known).sum())


def weight_column(column: pd.Series) -> np.ndarray:
    return _checked(column, f"the weights {column.name!r}")


def rate_of(counts: pd.Series, exposure: pd.Series) -> pd.Series:
    """Counts per unit of exposure, under the name of the counts. A row with no exposure weighs nothing."""
    numerator = _checked(counts, f"with --exposure, the counts {counts.name!r}")
    denominator = _checked(exposure, f"the exposures {exposure.name!r}")
    if (bad := (denominator == 0) & (numerator > 0)).any():
        raise ValueError(
            f"the exposures {exposure.name!r} must be above 0 where there are events, but row {bad.argmax() + 1} of "
            f"the data has {numerator[bad][0]:g} in none. Give such rows a small exposure, or leave them out"
        )
    return pd.Series(numerator / np.where(denominator > 0, denominator, 1), counts.index, name=counts.name)


def _checked(column: pd.Series, what: str) -> np.ndarray:
    numbers = column.to_numpy(np.float64, na_value=np.nan)
    if (bad := ~np.isfinite(numbers) | (numbers < 0)).any():
        raise ValueError(
            f"{what} must be numbers from 0, but row {bad.argmax() + 1} of the data "
            f"has {'none' if np.isnan(numbers[bad][0]) else numbers[bad][0]}"
        )
    return numbers


def tell_notes(file: TableFile) -> None:
    for text in file.all_notes():
        note(f"{file.label}: {text}")
