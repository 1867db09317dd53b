"""The editor's first screen: how a file's columns were read, and a person's choices as options of `edit_file`."""

import copy
import io
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd
from msgspec.structs import replace

from sapwood.cli.edit_file import HELD_OUT, edit_file, group_of
from sapwood.cli.groups import Problem, Reading
from sapwood.cli.inputs import EXAMPLES, is_example, open_table, reading_options, with_target
from sapwood.cli.learners import ALGORITHMS, algorithm_key, only_task
from sapwood.cli.summary import brief_levels, brief_list, value_range
from sapwood.cli.terminal import one_line
from sapwood.cli.training import Training, assign_roles, split_table
from sapwood.data.encode import encode_training
from sapwood.data.sources import open_source
from sapwood.editor.browser.messages import Choices
from sapwood.editor.browser.workspace import Document
from sapwood.editor.editor import Editor
from sapwood.editor.script import Script
from sapwood.estimators.base import TreeEstimator
from sapwood.estimators.loading import load
from sapwood.explain import spelling
from sapwood.explain.language import Say
from sapwood.files.identifiers import find_id_columns
from sapwood.tree.schema import Kind
from sapwood.tree.target import default_event
from sapwood.tree.tree import Tree

SHARES = (0.0, 0.1, 0.2, HELD_OUT, 0.33, 0.5)
MOST_EVENTS = 100  # classes among which one can be chosen
TIMES = (Kind.DATE, Kind.DATETIME, Kind.TIME, Kind.DURATION)  # which cannot be the target
FILE_OPTIONS = ("model", "test")


class ColumnLine(NamedTuple):
    name: str
    role: str  # empty for a feature
    used: bool
    kind: str
    may_be_number: bool
    summary: str
    notes: list[str]
    n_missing: int


class SavedModel(NamedTuple):
    name: str
    model: TreeEstimator

    @property
    def tree(self) -> Tree:
        return self.model.tree_


class FileScreen:
    """``options`` are those of the command, which the form begins with."""

    def __init__(self, data: str, options: dict[str, Any]) -> None:
        self.data, self.options = data, {name: value for name, value in options.items() if value is not None}
        problem = group_of(Problem, options)
        self.file = file = open_table(data, reading_options(group_of(Reading, options), problem))
        self.ignored = file.find_all(problem.ignore or ())
        self.frame = file.read(self.ignored)
        if self.frame.shape[1] < 2:
            raise ValueError(f"{file.label} has one column. If it has more, pass --separator or --sheet")
        columns, _ = encode_training(open_source(self.frame), [name for name in self.frame if name in file.categorical])
        self.columns = {column.name: column for column in columns}
        self.identifiers = find_id_columns(self.frame, {*file.categorical, *file.numeric}, classify=True)
        self.identifiers |= {column.name: "identifier" for column in columns if column.kind is Kind.IGNORED}
        self.saved = SavedModel(Path(path).name, load(path)) if (path := options["model"]) else None
        if options["test"]:
            open_table(options["test"], reading_options(group_of(Reading, options)))  # to refuse it now
        unlikely = {*self.identifiers, *(column.name for column in columns if column.kind in TIMES)}
        likely = [name for name in self.frame if name not in unlikely] or list(self.frame)
        target = problem.target or (EXAMPLES[data] if is_example(data) else file.grid.target) or likely[-1]
        self.choices = Choices(
            target=file.find(target),
            task=problem.task or "",
            event=problem.event or "",
            weights=file.find(problem.weights) if problem.weights else "",
            groups=file.find(problem.groups) if problem.groups else "",
            algorithm=options["algorithm"],
            min_leaf=options["min_samples_leaf"] or "",
            held_out=HELD_OUT,
            start="model" if self.saved else "root",
        )

    @property
    def has_model(self) -> bool:
        return self.saved is not None

    def take_model(self, name: str, content: bytes) -> None:
        try:
            model = load(stream := io.BytesIO(content))
        except ValueError as error:
            raise ValueError(str(error).replace(str(stream), name)) from None
        self.saved, self.choices = SavedModel(name, model), replace(self.choices, start="model")

    # Starting

    def start(self) -> Document:
        saved, options = self._chosen_model, self._chosen_options()
        try:
            editor = edit_file(self.data, model=saved.model if saved else None, **options)
        except (ValueError, TypeError) as error:
            raise ValueError(one_line(error)) from None
        if self.choices.start == "automatic":
            editor.grow(0)
        # A tree that has the very counts of the training rows was fitted on those alone.
        is_unknown = saved is not None and "test" not in options and not np.allclose(saved.tree.rows, editor.tree.rows)
        arguments = [repr(self.data if is_example(self.data) else str(Path(self.data).resolve()))]
        arguments += [f"{name}={value!r}" for name, value in options.items()]
        writer = Script()
        if saved:  # it is written out, since its file may be replaced by the edited one
            arguments.append(f"model={writer.estimator(saved.model)}")
        opening = [*writer.imports(), "", "editor = sapwood.edit_file(", *(f"    {own}," for own in arguments), ")"]

        def script(editor: Editor) -> str:
            return "\n".join([*opening, *editor.step_lines(), "model = editor.model", ""])

        return Document(editor, Path(self.data).stem, script, is_unknown)

    @property
    def _chosen_model(self) -> SavedModel | None:
        return self.saved if self.choices.start == "model" else None

    def _chosen_options(self) -> dict[str, Any]:
        """The keywords of `edit_file`."""
        choices, given = self.choices, self.options
        rows = {"test": str(Path(given["test"]).resolve())} if "test" in given else {"held_out": choices.held_out}
        if self._chosen_model:
            kept = [*vars(Reading()), "seed"] if "model" not in given else list(given.keys() - {"algorithm", "model"})
            options = {name: given[name] for name in given if name in kept}
            return options | ({"groups": choices.groups} if choices.groups else {}) | rows
        roles = {choices.target, choices.weights, choices.groups}
        features = [name for name in self.file.names if name not in roles and name in (*self.columns, *self.ignored)]
        kinds = {name: self._chosen_kind(name) for name in features if self._is_used(name)}
        chosen = {
            "target": choices.target,
            "task": choices.task,
            "event": choices.event,
            "weights": choices.weights,
            "groups": choices.groups,
            "ignore": [name for name in features if name not in kinds],
            "categorical": [*given.get("categorical", ()), *(name for name in kinds if kinds[name] == "category")],
            "numeric": [*given.get("numeric", ()), *(name for name in kinds if kinds[name] == "number")],
            "algorithm": choices.algorithm,
            "min_samples_leaf": choices.min_leaf.strip(),
        }
        options = chosen | {name: given[name] for name in given if name not in (*chosen, *FILE_OPTIONS)}
        return {name: value for name, value in options.items() if value not in ("", [])} | rows

    def _is_used(self, name: str) -> bool:
        return self.choices.used.get(name, name not in self.identifiers and name not in self.ignored)

    def _chosen_kind(self, name: str) -> str:
        """The kind that a used column must be named as, if it is not the one that it would be given."""
        is_number = name in self.columns and self.columns[name].kind is Kind.NUMBER
        if is_number and self.choices.kinds.get(name) == "category":
            return "category"
        return "" if name not in self.identifiers else "number" if is_number else "category"

    # The form

    def form(self, say: Say) -> dict[str, Any]:
        choices, saved = self.choices, self._chosen_model
        shown = replace(choices, target=saved.tree.schema.target.name) if saved else choices
        form = {
            "title": say("A tree from {}", Path(self.file.label).name),
            "size": say("{:,} rows and {:,} columns", len(self.frame), len(self.columns) + len(self.ignored)),
            "notes": self.file.notes(say),
            "choices": shown,
            "chosen": msgspec.to_builtins(choices),
            "names": [(name, name) for name in self.columns],
            "shares": [(share, spelling.percent(share) if share else say("none")) for share in SHARES],
            "algorithms": [(key, say(title)) for key, (title, _) in ALGORITHMS.items()],
            "test": self.options.get("test"),
            "from_model": saved is not None,
            "model_name": self.saved and self.saved.name,
            "columns": [self._line(n, shown, say) for n in self.file.names if n in self.columns or n in self.ignored],
        }
        form |= {"tasks": [], "events": [], "about_target": "", "mistake": ""}
        try:
            return form if saved else form | self._about_target(self._training(), say)
        except ValueError as error:
            return form | {"mistake": one_line(error), "tasks": self._tasks(say), "task": choices.task}

    def _training(self) -> Training:
        """The table as the choices would divide it."""
        file, problem = copy.copy(self.file), group_of(Problem, self._chosen_options() | {"ignore": None})
        file.numeric = {*file.numeric, *file.find_all(problem.numeric or ())}
        roles = assign_roles(file, problem)
        if unread := {roles.target, roles.weight, roles.group} - {*self.columns, None}:
            raise ValueError(f"{min(map(str, unread))!r} was left out by --ignore")
        frame, n_left_out = with_target(self.frame, roles.target, file.label)
        table = split_table(file, frame, roles, problem, only_task(algorithm_key(self.choices.algorithm)))
        table.n_without_target = n_left_out
        return table

    def _tasks(self, say: Say) -> list[tuple[str, str]]:
        column = self.columns.get(self.choices.target)
        is_number = column is not None and column.kind is Kind.NUMBER and "exposure" not in self.options
        return [("classification", say("classes")), ("regression", say("amounts"))] if is_number else []

    def _about_target(self, table: Training, say: Say) -> dict[str, Any]:
        found: dict[str, Any] = {"tasks": self._tasks(say), "task": table.task}
        if table.task == "regression":
            about = [say("The tree predicts a number, whose mean is {}.", spelling.rounded(table.y.mean()))]
        else:
            weights = pd.Series(1 if table.weight is None else table.weight, table.y.index)
            counts = weights.groupby(table.y, observed=True).sum()
            classes = counts.index.to_numpy()
            default = default_event(classes, counts.to_numpy())
            events = [(str(label), say("{} ({})", label, spelling.count(n))) for label, n in counts.items()]
            found["events"] = [("", say("none"))] * (default is None) + events[:MOST_EVENTS]
            found["event"] = str(table.event) if self.choices.event else "" if default is None else events[default][0]
            words = "{:,} classes. Rates and charts speak of the event." if found["event"] else "{:,} classes."
            about = [say(words, len(classes))]
        if table.n_without_target:
            about.append(say("Rows without a target are left out ({:,}).", table.n_without_target))
        return found | {"about_target": " ".join(about)}

    def _line(self, name: str, choices: Choices, say: Say) -> ColumnLine:
        roles = {choices.groups: say("Groups"), choices.weights: say("Weights"), choices.target: say("Target")}
        role, saved = roles.get(name, ""), self._chosen_model
        used = not role and (name in saved.tree.schema.names if saved else self._is_used(name))
        if name not in self.columns:
            return ColumnLine(name, role, used, "set aside", False, "--ignore", [], 0)
        column, cells, notes = self.columns[name], self.frame[name], self.file.column_notes(name, say)
        if column.kind is Kind.IGNORED:
            kind, summary = "category", brief_list(cells.dropna().head(3), say)
        else:
            kind = column.kind.value
            summary = brief_levels(column, say) if column.levels else value_range(cells, column, say)
        notes = [say(self.identifiers[name]), *notes] if name in self.identifiers else notes
        kind, n_missing = self._chosen_kind(name) or kind, int(cells.isna().sum())
        return ColumnLine(name, role, used, kind, column.kind is Kind.NUMBER, summary, notes, n_missing)
