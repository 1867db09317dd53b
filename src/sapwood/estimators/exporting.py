"""The methods that save a fitted tree and export it."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from sapwood._files import atomic_write
from sapwood.estimators.parameters import Allowed, check_parameters
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    from onnx import ModelProto

# Fitted attributes that a model file keeps. `metadata_` is the caller's own: any dict that JSON can hold.
SAVED_ATTRIBUTES: dict[str, type] = {
    "is_optimal_": bool,
    "weights_are_": str,
    "min_samples_leaf_": int,
    "pruning_steps_": pd.DataFrame,
    "edits_": list,
    "metadata_": dict,
}
_SAVED_FRAMES = {name for name, kind in SAVED_ATTRIBUTES.items() if kind is pd.DataFrame}


class ExportMixin:
    """Saving, pickling and exporting."""

    _allowed: ClassVar[dict[str, Allowed]]

    @property
    def _tree(self) -> Tree:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        """skops can store no frame, and no dict whose keys are not text (such as ``costs``): they become lists."""
        state: Any = super().__getstate__()
        frames = {name: value.to_dict("list") for name, value in state.items() if name in _SAVED_FRAMES}
        pairs = {
            name: list(value.items())
            for name, value in state.items()
            if type(value) is dict and not all(isinstance(key, str) for key in value)
        }
        return {**state, **frames, **pairs, "_as_pairs": list(pairs)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {name: pd.DataFrame(value) if name in _SAVED_FRAMES else value for name, value in state.items()}
        state |= {name: dict(state[name]) for name in state.pop("_as_pairs", ())}
        super().__setstate__(state)  # type: ignore[misc]

    def save(self, path: str | os.PathLike[str], full: bool = False) -> None:
        """Write the model as JSON that `sapwood.load` opens, in this release and every later one.

        Parameters
        ----------
        path : str or path
            Written whole or not at all.
        full : bool
            Also keep the tree as it was before pruning, so that ``pruned`` can give larger subtrees after
            loading. Its leaves can be single rows of the training data.
        """
        text = self._file_text(full)
        with atomic_write(path) as stream:
            stream.write(text)

    def _file_text(self, full: bool = False) -> bytes:
        from sapwood.tree.saved.records import Model
        from sapwood.tree.saved.values import to_json
        from sapwood.tree.saved.write import write_model

        tree, fitted = self._tree, vars(self)
        check_parameters(self, self._allowed)  # one that was set after the fit could spoil the file
        own: Any = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("sapwood."))
        parameters = {key: fitted[key] for key in own._get_param_names()}
        if not isinstance(parameters.get("cv", 0), Integral | str):
            del parameters["cv"]  # its folds are row numbers of a table that the file does not hold
        attributes = {
            key: to_json(fitted[key].to_dict("list")) if kind is pd.DataFrame else kind(fitted[key])
            for key, kind in SAVED_ATTRIBUTES.items()
            if fitted.get(key) is not None
        }
        grown = fitted.get("_grown") if full and fitted.get("_grown") is not tree else None
        model = Model(own.__name__, parameters, tree, grown, fitted.get("_pruning"), attributes, fitted.get("_sizes"))
        return write_model(model)

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str = "duckdb",
        *,
        probabilities: bool = False,
        leaf: bool = False,
        keep: str | Sequence[str] = (),
    ) -> str:
        """A SELECT that gives the model's ``prediction`` for each row of a table.

        Parameters
        ----------
        table : str or list of str
            ``"table"`` or ``"schema.table"``, unquoted; or the parts as a list, if one of them has a dot.
        dialect : {"duckdb", "sqlite", "postgresql", "mysql", "spark", "bigquery", "sqlserver"}
        probabilities : bool
            Add a column ``probability_<class>`` for each class.
        leaf : bool
            Add a column ``leaf``, with what ``apply`` gives.
        keep : str or list of str
            Columns of the table to put first, such as its key. A database may return rows in any order.

        Examples
        --------
        >>> from sapwood import CARTClassifier
        >>> model = CARTClassifier().fit({"age": [20, 30, 40]}, ["no", "yes", "yes"])
        >>> print(model.to_sql("people"))
        SELECT
          CASE
            WHEN "age" <= 25.0 THEN 'no'
            ELSE 'yes'
          END AS "prediction"
        FROM (
          SELECT
            NULLIF(CAST(t."age" AS DOUBLE), 'NaN') AS "age"
          FROM "people" AS t
        ) AS features
        """
        from sapwood.export.sql.query import to_sql

        return to_sql(self._tree, table, dialect, probabilities, leaf, keep)

    def to_python(self) -> str:
        """The source of a module that needs only the standard library.

        It defines ``predict(row)``, ``apply(row)`` and, for a classifier, ``predict_proba(row)``. A row is a
        dict from column name to value.

        Examples
        --------
        >>> from sapwood import CARTClassifier
        >>> model = CARTClassifier().fit({"age": [20, 30, 40]}, ["no", "yes", "yes"])
        >>> exec(model.to_python(), module := {})
        >>> module["predict"]({"age": 22})
        'no'
        """
        from sapwood.export.python.module import to_python

        return to_python(self._tree)

    def to_onnx(self, missing_text: str = "") -> "ModelProto":
        """An ONNX model, whose outputs are the prediction and, for a classifier, the probabilities.

        Each column is an input of the same name: a vector of doubles with NaN for a missing value, or of
        strings if its levels are text. This needs the extra ``onnx``.

        Parameters
        ----------
        missing_text : str
            What stands for a missing value among strings. It must not be a level.
        """
        tree = self._tree
        if str(missing_text).lower().endswith(".onnx"):
            raise ValueError(f"to_onnx takes no path: write onnx.save(model.to_onnx(), {str(missing_text)!r})")
        if find_spec("onnx") is None:
            raise ImportError("to_onnx needs the extra `onnx`: pip install onnx")
        from sapwood.export.onnx.model import to_onnx

        return to_onnx(tree, missing_text)
