"""Opening the tables that a command names."""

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
from sapwood.files.options import CHOICES
from sapwood.files.scales import Scale
from sapwood.tree.saved.read import read_model
from sapwood.tree.saved.records import Model
from sapwood.tree.schema import Column, Kind, Schema

EXAMPLES = {"iris": "species", "wine": "cultivar"}  # and their targets


def is_example(data: str) -> bool:
    return data in EXAMPLES and not Path(data).is_file()


def open_table(data: Any, reading: Reading, problem: Problem | None = None, metadata: Any = None) -> TableFile:
    """``metadata`` is a model's: what `habits` gave for the file that it learned from."""
    options = {name: value for name, value in asdict(reading).items() if value is not None}
    if problem is not None:
        options |= {"categorical": problem.categorical or (), "numeric": problem.numeric or ()}
    learned = metadata.get("reading") if isinstance(metadata, Mapping) else None
    learned = learned if isinstance(learned, Mapping) else {}
    if isinstance(missing := learned.get("missing"), list):
        options["missing"] = [*missing, *options.get("missing", ())]
    if learned.get("case") in CHOICES["case"]:
        options.setdefault("case", learned["case"])
    file = TableFile(_example(data) if is_example(data) else data, Options(**options))
    if file.reader.usual_dates is None and learned.get("dates") in CHOICES["dates"]:
        file.reader.usual_dates = learned["dates"]
    with suppress(msgspec.ValidationError):  # the user may have put anything in the metadata
        file.reader.learned_scales = msgspec.convert(learned.get("scales", {}), dict[str, Scale])
    return file


def open_for_model(data: Any, reading: Reading, schema: Schema, metadata: Any) -> TableFile:
    """Open a file that a fitted model is to read. ``metadata`` is the model's ``metadata_``, or None."""
    return open_table(data, reading, metadata=metadata)


class Rows(NamedTuple):
    X: pd.DataFrame
    y: pd.Series | None
    weight: np.ndarray | None


def read_rows(file: TableFile, schema: Schema, need_target: bool = True) -> Rows:
    """The features, with the target and the model's weight column if the file has them."""
    weights = [Column(schema.weight)] if schema.weight and file.has(schema.weight) else []
    if need_target or file.has(schema.target.name):
        X, y = read_labelled(file, schema, weights)
    else:
        X, y = read_whole(file, [*schema.columns, *weights]), None
        tell_notes(file)
    return Rows(X, y, weight_column(X.pop(schema.weight)) if weights else None)


def weight_column(column: pd.Series) -> np.ndarray:
    weight = column.to_numpy(np.float64)
    if (bad := ~(np.isfinite(weight) & (weight >= 0))).any():
        raise ValueError(
            f"the weights {column.name!r} must be numbers from 0, but row {bad.argmax() + 1} of the data has "
            f"{'none' if np.isnan(weight[bad][0]) else weight[bad][0]}"
        )
    return weight


def rate_of(counts: pd.Series, exposure: pd.Series) -> pd.Series:
    """Counts per unit of exposure, under the name of the counts."""
    for column, valid, rule in ((counts, counts >= 0, "from 0"), (exposure, exposure > 0, "above 0")):
        if (bad := ~(valid & np.isfinite(column)).to_numpy(bool)).any():
            raise ValueError(
                f"with --exposure, {column.name!r} must hold numbers {rule}, but row {bad.argmax() + 1} of the data "
                f"has {column[bad].iloc[0] if column[bad].notna().iloc[0] else 'none'}"
            )
    return (counts / exposure).rename(counts.name)


def open_saved(path: str) -> Model:
    """A model file without its estimator, which would cost the time to import scikit-learn."""
    text = Path(path).read_bytes()
    try:
        return read_model(text)
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def habits(file: TableFile, names: Iterable[str]) -> dict[str, Any]:
    """What a model must remember of its file, beyond the schema, to read these columns of the next alike."""
    orders = set(file.reader.date_orders.values())
    found = {
        "missing": list(file.reader.options.missing),
        "case": file.reader.case,
        "dates": orders.pop() if len(orders) == 1 else None,
        "scales": {name: list(file.reader.scales[name]) for name in names if name in file.reader.scales},
    }
    return {"reading": {name: value for name, value in found.items() if value}}


def _example(name: str) -> io.BytesIO:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    table = bunch.data.rename(columns=lambda column: column.removesuffix(" (cm)").replace(" ", "_"))
    table[EXAMPLES[name]] = bunch.target_names[bunch.target]
    text = io.BytesIO(table.to_csv(index=False).encode())
    text.name = name
    return text


def read_whole(file: TableFile, columns: Iterable[Column]) -> pd.DataFrame:
    (block,) = file.read_as(columns)
    if not len(block.frame):
        raise ValueError(f"{file.label} has column names but no rows")
    return block.frame


def read_labelled(file: TableFile, schema: Schema, extra: Iterable[Column] = ()) -> tuple[pd.DataFrame, pd.Series]:
    """The rows that have a target, read as a fitted model knows its columns."""
    target = Column(schema.target.name)
    if schema.classes is not None:
        target = Column(schema.target.name, Kind.CATEGORY, tuple(schema.classes.tolist()))
    frame = read_whole(file, [*schema.columns, *extra, target])
    frame, n_left_out = with_target(frame, schema.target.name, file.label)
    tell_notes(file)
    if n_left_out:
        note(f"{file.label}: rows with no {schema.target.name} are left out ({n_left_out:,})")
    y = frame.pop(schema.target.name)
    return frame, y if schema.classes is None else y.astype(object).infer_objects()


def with_target(frame: pd.DataFrame, target: str, label: str) -> tuple[pd.DataFrame, int]:
    """The rows that have a target, and how many have none."""
    known = frame[target].notna()
    if not known.any():
        raise ValueError(f"{label}: the target {target!r} is empty in every row")
    return frame if known.all() else frame[known].reset_index(drop=True), int((~known).sum())


def tell_notes(file: TableFile) -> None:
    for text in file.notes() + [f"{name}: {text}" for name in file.reader.notes for text in file.column_notes(name)]:
        note(f"{file.label}: {text}")
