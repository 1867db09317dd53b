"""The options that choose an algorithm and its parameters."""

import functools
import json
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import sapwood

if TYPE_CHECKING:
    from sapwood.cli.training import Training

# Each algorithm's name, and its estimator for each task that it can do.
ALGORITHMS = {
    "cart": ("CART", {"classification": "CARTClassifier", "regression": "CARTRegressor"}),
    "id3": ("ID3", {"classification": "ID3Classifier"}),
    "c45": ("C4.5", {"classification": "C45Classifier"}),
    "chaid": ("CHAID", {"classification": "CHAIDClassifier", "regression": "CHAIDRegressor"}),
    "model": ("Model tree", {"regression": "ModelTreeRegressor"}),
    "optimal": ("Optimal tree", {"classification": "OptimalTreeClassifier", "regression": "OptimalTreeRegressor"}),
}
RENAMED = {
    "max_leaf_nodes": "--max-leaves",
    "min_samples_leaf": "--min-leaf",
    "n_jobs": "--jobs",
    "costs": "--cost",
    "first_splits": "--first",
    "round_to": "--round",
    "monotonic_cst": "--monotone",
}

_tree = functools.partial(Option, rich_help_panel="The tree", show_default=False)


@dataclass
class Parameters:
    """Each field but ``pruning`` and ``set`` is the estimator's parameter of that name."""

    max_depth: Annotated[int | None, _tree(metavar="N", help="The most questions for one row.")] = None
    max_leaf_nodes: Annotated[int | None, _tree("--max-leaves", metavar="N", help="The most leaves.")] = None
    min_samples_leaf: Annotated[
        str | None, _tree("--min-leaf", metavar="N", help="The fewest rows in a leaf: 50, or 5%.")
    ] = None
    prune: Annotated[bool | None, _tree("--prune/--no-prune", help="ID3 prunes only if told to.")] = None
    pruning: Annotated[
        Literal["reduced-error", "early"] | None,
        _tree(metavar="METHOD", help="reduced-error or early: test each node on --validation."),
    ] = None
    shrinkage: Annotated[float | None, _tree(metavar="ROWS", help="The pull toward the parent; 0 for none.")] = None
    weights_are: Annotated[
        Literal["counts", "relative"] | None, _tree(metavar="KIND", help="counts or relative, for --weights.")
    ] = None
    first_splits: Annotated[
        list[str] | None, _tree("--first", metavar="COLUMN[=CUT]", help="Split on it first, then on the next.")
    ] = None
    round_to: Annotated[
        list[str] | None, _tree("--round", metavar="COLUMN=STEP", help="Cut it only at multiples of STEP.")
    ] = None
    monotonic_cst: Annotated[
        list[str] | None, _tree("--monotone", metavar="COLUMN=up|down", help="The event, or number, moves one way.")
    ] = None
    criterion: Annotated[str | None, _tree(metavar="NAME", help="gini, entropy, poisson, ...")] = None
    time_limit: Annotated[float | None, _tree(metavar="SECONDS", help="For each optimal tree.")] = None
    n_jobs: Annotated[int | None, _tree("--jobs", metavar="N", help="Threads; by default all cores.")] = None
    set: Annotated[
        list[str] | None, _tree(metavar="NAME=VALUE", help="Any other parameter, such as prune_rule=1se.")
    ] = None

    def given(self, table: "Training") -> dict[str, Any]:
        """The parameters that were typed, with names and values read as the table has them."""
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "set"}
        if pruning := values.pop("pruning"):
            if self.prune is False:
                raise ValueError("--pruning says how to prune, so drop --no-prune")
            values["prune"] = pruning.replace("-", "_")
        if self.min_samples_leaf is not None:
            values["min_samples_leaf"] = _leaf_size(self.min_samples_leaf)
        values |= {
            "first_splits": [_first_split(text, table) for text in self.first_splits or ()] or None,
            "round_to": {name: _number(step) for name, step in _pairs(self.round_to, "--round", table)} or None,
            "monotonic_cst": {name: _way(way) for name, way in _pairs(self.monotonic_cst, "--monotone", table)} or None,
        }
        for setting in self.set or ():
            name, equals, text = setting.partition("=")
            if not equals:
                raise ValueError(f"--set is NAME=VALUE, such as prune_rule=1se, not {setting!r}")
            try:
                values[name.replace("-", "_")] = json.loads(text.lower() if text in ("True", "False") else text)
            except ValueError:
                values[name.replace("-", "_")] = text
        return {name: value for name, value in values.items() if value is not None}


def _named_value(typed: str, table: "Training") -> tuple[str, str | None]:
    """A column and what follows the last equals sign, unless that is part of its name."""
    name, equals, value = typed.replace("\N{FULLWIDTH EQUALS SIGN}", "=").rpartition("=")
    if not equals or table.file.has(typed):
        return table.file.find(typed), None
    return table.file.find(name), value.strip()


def _pairs(entries: list[str] | None, option: str, table: "Training") -> Iterator[tuple[str, str]]:
    for typed in entries or ():
        name, value = _named_value(typed, table)
        if not value:
            raise ValueError(f"{option} is COLUMN=VALUE, but {typed!r} has no value")
        yield name, value


def _number(typed: str) -> float | str:
    """Anything else is left for the estimator to refuse."""
    with suppress(ValueError):
        return float(typed)
    return typed


def _way(typed: str) -> str:
    if typed.lower() not in ("up", "down"):
        raise ValueError(f"--monotone is COLUMN=up or COLUMN=down, not {typed!r}")
    return typed.lower()


def _first_split(typed: str, table: "Training") -> Any:
    name, cut = _named_value(typed, table)
    if cut is None or name not in table.X:
        return name
    return name, _number(cut) if table.X[name].dtype.kind in "fiu" else cut


def _leaf_size(typed: str) -> float | str:
    """A number of rows, or from a percentage a share."""
    text = unicodedata.normalize("NFKC", typed).strip()
    with suppress(ValueError):
        size = text if text == "auto" else float(text[:-1]) / 100 if text.endswith("%") else int(text)
        if not isinstance(size, float) or 0 < size <= 1:
            return size
    raise ValueError(f"--min-leaf is a number of rows or a percentage, such as 50 or 5%, not {typed!r}")


def table_parameters(table: "Training") -> dict[str, Any]:
    """The parameters that follow from the options on the table's columns."""
    parameters = {"costs": table.costs, "event": table.event, "categorical_features": table.categorical or None}
    return parameters | ({"criterion": "poisson", "weights_are": "relative"} if table.exposure else {})


def option_for(parameter: str) -> str:
    """How an estimator's parameter is typed."""
    if parameter in RENAMED:
        return RENAMED[parameter]
    has_option = parameter in {field.name for field in fields(Parameters)}
    return f"--{parameter.replace('_', '-')}" if has_option else parameter


def algorithm_key(typed: str) -> str:
    key = typed.lower().replace(".", "")
    if key not in ALGORITHMS:
        raise ValueError(f"--algorithm is one of {', '.join(ALGORITHMS)}, not {typed!r}")
    return key


def only_task(algorithm: str) -> str | None:
    tasks = list(ALGORITHMS[algorithm][1])
    return tasks[0] if len(tasks) == 1 else None


def new_estimator(algorithm: str, task: str, seed: int, parameters: dict[str, Any], strict: bool = True) -> Any:
    """An unfitted estimator. A parameter that it lacks is a mistake if ``strict``, and otherwise left out."""
    from sapwood.data.encode import suggestion

    title, estimators = ALGORITHMS[algorithm]
    if task not in estimators:
        able = " or ".join(key for key, (_, known) in ALGORITHMS.items() if task in known)
        raise ValueError(f"{title} cannot do {task}, which this target needs. Use --algorithm {able}")
    estimator = getattr(sapwood, estimators[task])()
    known = estimator.get_params()
    for name, value in parameters.items():
        if strict and name not in known and value is not None:
            raise ValueError(f"{title} has no {option_for(name)} for {task}{suggestion(name, list(known))}")
    wanted = {"random_state": seed, **parameters}
    return estimator.set_params(**{name: value for name, value in wanted.items() if name in known})
