"""The methods that judge a fitted tree on a table. Each imports what it needs when it is called."""

import os
import warnings
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from sapwood._files import atomic_write
from sapwood.data.encode import encode
from sapwood.data.examples import Examples, examples_for
from sapwood.data.target import check_weights
from sapwood.estimators.explaining import ExplainMixin
from sapwood.explain.language import speaker
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    import pandas as pd

    from sapwood.evaluation.validation import Validation


class ValidationMixin(ExplainMixin):
    # From `TreeEstimator`.
    _threads: Any
    _fit_examples: Any

    def validate(self, X: Any, y: Any = None, sample_weight: Any = None, *, lang: str = "en") -> "Validation":
        """Measure the tree on new rows, segment by segment, beside its training figures.

        Parameters
        ----------
        X : table
        y : array of shape (rows,), optional
            Without the outcomes, only the segments' shares are compared.
        sample_weight : array of shape (rows,), optional
            For a model fitted with ``--weights`` or ``--exposure``, by default that column of ``X``.
        lang : {"en", "zh"}

        Returns
        -------
        Validation
            It has ``segments``, ``scores``, ``plot()`` and ``save(path)``, and prints as a summary.

        Examples
        --------
        >>> from sapwood import CARTClassifier
        >>> model = CARTClassifier(prune=False).fit([[1], [2], [3], [4]], [0, 0, 1, 1])
        >>> model.validate([[1], [2], [3], [4], [5]], [0, 0, 0, 1, 1]).segments[["leaf", "rows", "events"]]
           leaf  rows  events
        0     2     3       2
        1     1     2       0
        """
        tree = self._tree
        speaker(lang)  # which refuses a language that it lacks
        sample_weight = self._row_weights(X, sample_weight)
        if y is not None:
            examples = examples_for(tree.schema, X, y, sample_weight, self._threads)
            return self._validate(tree, examples.X, examples.y, examples.weight, lang)
        if not len(X := encode(X, tree.schema, type(self).__name__, self._threads, narrow=True)):
            raise ValueError("the table has no rows")
        if (weight := check_weights(sample_weight, len(X))) is not None and not weight.all():
            X, weight = X[weight > 0], weight[weight > 0]
        return self._validate(tree, X, None, weight, lang)

    def _validate(
        self, tree: Tree, X: np.ndarray, y: np.ndarray | None, weight: np.ndarray | None, lang: str
    ) -> "Validation":
        from sapwood.evaluation.validation import validate

        meaning = {"weights_are_counts": self._are_counts(weight), "weights_are_rows": self._weights_are_rows}
        return validate(tree, X, y, weight, **meaning, lang=lang, threads=self._threads)

    def _are_counts(self, weight: np.ndarray | None) -> bool:
        """Whether weights stand for repeated rows: as the training weights did, or else if they are whole numbers."""
        if weight is None or self._tree.schema.target.exposure is not None:
            return weight is None
        meaning = getattr(self, "weights_are_", None) or getattr(self, "weights_are", "auto")
        return meaning == "counts" if meaning != "auto" else np.array_equal(weight, np.floor(weight))

    def stability(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        n_resamples: int = 30,
        random_state: Any = 0,
        lang: str = "en",
    ) -> "pd.DataFrame":
        """Fit the same learner on bootstrap samples of the training rows, and see which questions come back.

        A question is compared with the node of each refitted tree that holds most nearly the same rows.

        Parameters
        ----------
        X, y, sample_weight
            The rows that the tree was fitted on.
        n_resamples : int
        random_state : int, RandomState or None
        lang : {"en", "zh"}

        Returns
        -------
        pandas.DataFrame
            A row for each question: its ``node``, its ``column`` and the ``rule`` that leads to it. ``chosen`` is the
            share of refits that ask about that column in its place, and ``used`` the share that do so anywhere.
            Where it is chosen, 90% of the cuts lie from ``cut_low`` to ``cut_high``, beside the tree's own ``cut``,
            and ``agreement`` is the share of rows that are sent the same way. ``rival`` is the column most often
            asked about instead, in a share ``rival_chosen`` of the refits.
        """
        from sapwood.data.sampling import sampling_of
        from sapwood.evaluation.stability import stability

        tree = self._tree
        if not isinstance(n_resamples, Integral) or n_resamples < 2:
            raise ValueError(f"n_resamples must be a whole number from 2, not {n_resamples!r}")
        examples = self._labelled_rows(X, y, sample_weight)
        if tree.schema.classes is not None and (n_unknown := np.count_nonzero(examples.y < 0)):
            raise ValueError(f"the model lacks the class of {n_unknown:,} row(s): give the rows that it was fitted on")
        had_weights = getattr(self, "weights_are_", None) == "counts" or not np.allclose(tree.weight, tree.rows)
        if had_weights and examples.weight is None and not np.isclose(tree.weight[0], examples.n_rows):
            warnings.warn("the model was fitted with weights, but the refits have none: pass them too", stacklevel=2)
        examples = replace(examples, class_weight=tree.class_weight, costs=tree.costs, kept=None)
        meaning = getattr(self, "weights_are_", None) or "auto"
        sampling = sampling_of(examples, meaning).without_copies()
        settled = {"weights_are": meaning} if hasattr(self, "weights_are") else {}
        examples = replace(sampling.examples, copies=None)

        def learn(resample: Examples, groups: np.ndarray | None, left_out: np.ndarray) -> Tree:
            model = clone(self).set_params(**settled)
            if isinstance(getattr(self, "prune", None), str):  # node by node, which needs a validation set
                return model._fit_with_validation(
                    resample, examples.take(left_out) if len(left_out) else examples
                ).tree_
            return model._fit_examples(resample, groups=groups).tree_

        return stability(
            tree,
            examples,
            learn,
            groups=sampling.groups,
            weights_are_counts=sampling.weights_are == "counts",
            n_resamples=n_resamples,
            random=check_random_state(random_state),
            lang=lang,
        )

    def report(
        self,
        path: str | os.PathLike[str],
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        held_out: bool | None = None,
        training: tuple[Any, ...] | None = None,
        lang: str = "en",
    ) -> None:
        """Write one HTML file with the tree, its subtrees, rules, worksheets and validation, but no rows.

        Parameters
        ----------
        path : path
        X, y, sample_weight
            The rows to measure the tree on.
        held_out : bool, optional
            Whether they were kept out of fitting and pruning. By default the training table is recognised by
            its counts, and of any other the report says only that it is another.
        training : (X, y) or (X, y, sample_weight), optional
            The training rows, if those above are others. The worksheets then show why each question won.
        lang : {"en", "zh"}
        """
        from sapwood.report.page import report

        tree = self._tree
        if Path(path).suffix.lower() not in (".html", ".htm", ""):
            raise ValueError(f"cannot write a report to {os.fspath(path)!r}: the name must end in .html")
        if training is not None and (not isinstance(training, tuple | list) or len(training) not in (2, 3)):
            raise TypeError("training must be (X, y) or (X, y, sample_weight)")
        examples = self._labelled_rows(X, y, sample_weight)
        trained = None if training is None else self._labelled_rows(*training)
        with atomic_write(path) as stream:
            page = report(
                tree,
                examples,
                lambda subtree: self._validate(subtree, examples.X, examples.y, examples.weight, lang),
                self._learner(trained or examples),
                held_out,
                trained,
            )
            stream.write(page.encode())
