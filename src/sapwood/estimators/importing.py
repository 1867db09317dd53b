"""Turning a fitted scikit-learn tree into a sapwood estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.tree import BaseDecisionTree
from sklearn.utils.validation import check_is_fitted

from sapwood.data.values import as_level, is_missing, level_type
from sapwood.estimators.cart import CART, CARTClassifier, CARTRegressor
from sapwood.learn.pruning import with_alphas
from sapwood.tree.schema import Column, Kind, Schema
from sapwood.tree.tables import Split, Splits
from sapwood.tree.target import ClassTarget, Target, default_event
from sapwood.tree.ties import TIE
from sapwood.tree.tree import STOP, Tree

_CRITERIA = {"log_loss": "entropy", "friedman_mse": "squared_error"}
_SHARED_PARAMETERS = (
    "max_depth",
    "max_leaf_nodes",
    "min_samples_split",
    "min_samples_leaf",
    "min_impurity_decrease",
    "monotonic_cst",
    "class_weight",
)


def from_sklearn(
    fitted: Any, feature_names: Sequence[str] | None = None, class_names: Sequence[Any] | None = None
) -> CART:
    """A `CARTClassifier` or `CARTRegressor` that holds a fitted scikit-learn tree and gives its answers.

    scikit-learn rounds values to float32 before it compares them, and sapwood does not. Each threshold
    therefore moves, by about one part in ten million, to where that rounding changes the branch. Texts and
    pictures show the shortest cut that is exact in float32. Nodes are numbered anew, breadth first.

    Parameters
    ----------
    fitted : DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier or ExtraTreeRegressor
        With one output.
    feature_names : list of str, optional
        A name for each column, as for a tree that was fitted on an array.
    class_names : list, optional
        A label for each of ``fitted.classes_``, in that order. The model predicts these instead.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> model = from_sklearn(DecisionTreeClassifier().fit([[1], [2], [3]], ["a", "b", "b"]))
    >>> model.predict([[1.50000001], [1.5001]]).tolist()
    ['a', 'b']
    """
    if not isinstance(fitted, BaseDecisionTree):
        raise TypeError(
            f"from_sklearn takes one scikit-learn decision tree, not a {type(fitted).__name__}. Pass "
            "pipeline[-1], search.best_estimator_ or one of a forest's estimators_"
        )
    check_is_fitted(fitted)
    if fitted.n_outputs_ != 1:
        raise ValueError(f"the tree has {fitted.n_outputs_} outputs, and a sapwood tree has one")
    tree = _tree(fitted, _columns(fitted, feature_names), feature_names is not None)
    model = CARTClassifier() if is_classifier(fitted) else CARTRegressor()
    theirs = fitted.get_params()
    model.set_params(**{name: theirs[name] for name in _SHARED_PARAMETERS if theirs.get(name) is not None})
    if class_names is not None:
        tree = _with_class_names(tree, model, class_names)
    if isinstance(target := tree.schema.target, ClassTarget) and tree.counts is not None:
        target = replace(target, event=default_event(target.classes, tree.counts[0]))
        tree = replace(tree, schema=replace(tree.schema, target=target))
    if model._allowed["criterion"].test(tree.criterion):
        model.set_params(criterion=tree.criterion)
    categorical = [j for j, column in enumerate(tree.schema.columns) if column.kind is Kind.CATEGORY]
    model.set_params(
        prune=fitted.ccp_alpha > 0, ccp_alpha=fitted.ccp_alpha or None, categorical_features=categorical or None
    )
    return model._keep(with_alphas(tree), None)


def _tree(fitted: Any, columns: tuple[Column, ...], names_given: bool) -> Tree:
    source = fitted.tree_
    named = names_given or hasattr(fitted, "feature_names_in_")
    schema = Schema(columns, named, Target.of("y", getattr(fitted, "classes_", None)))
    left, right = source.children_left.tolist(), source.children_right.tolist()
    breadth_first = [0]
    for node in breadth_first:
        if left[node] >= 0:
            breadth_first += left[node], right[node]
    order = np.array(breadth_first)
    inner = source.children_left[order] >= 0
    value, weight = source.value[order, 0], source.weighted_n_node_samples[order]
    counts = class_weight = None
    if schema.classes is not None:
        counts = value * weight[:, None]
        if (class_weight := _class_weight(fitted)) is not None:
            counts = counts / class_weight
            weight = counts.sum(axis=1)
        value = _without_near_ties(value, value.argmax(axis=1))
    return Tree(
        schema=schema,
        criterion=_CRITERIA.get(fitted.criterion, fitted.criterion),
        n_children=2 * inner,
        splits=_splits(source, order, schema),
        missing=np.where(inner, source.missing_go_to_left[order] == 0, STOP),
        missing_seen=inner & _saw_missing(source)[order],
        rows=source.n_node_samples[order],
        weight=weight,
        value=value,
        impurity=np.maximum(source.impurity[order], 0),
        counts=counts,
        class_weight=class_weight,
        float32=True,
    )


def _with_class_names(tree: Tree, model: CART, class_names: Sequence[Any]) -> Tree:
    """The tree with these labels, which sort in another order. The model's parameters follow."""
    if tree.schema.classes is None or tree.counts is None:
        raise ValueError("class_names are for a classifier, and this is a regression tree")
    names = np.array(_checked_names(class_names, len(tree.schema.classes), "class_names"))
    order = np.argsort(names)
    parameters = model.get_params()
    if isinstance(weights := parameters["class_weight"], Mapping):
        pairs = zip(names.tolist(), tree.schema.classes.tolist(), strict=True)
        model.set_params(class_weight={name: weights[label] for name, label in pairs if label in weights})
    if parameters["monotonic_cst"] is not None and order[0] == 1:  # the directions speak of the second class
        model.set_params(monotonic_cst=[-direction for direction in parameters["monotonic_cst"]])
    return replace(
        tree,
        schema=replace(tree.schema, target=Target.of("y", names[order])),
        value=_without_near_ties(tree.value[:, order], np.argsort(order)[tree.decision]),
        counts=tree.counts[:, order],
        class_weight=None if tree.class_weight is None else tree.class_weight[order],
    )


def _checked_names(names: Any, count: int, parameter: str) -> list[Any]:
    listed = [] if isinstance(names, str | Mapping) else list(names)
    if not len(listed) == len(set(listed)) == count:
        raise ValueError(f"{parameter} must be a list of {count} different names, not {names!r:.200}")
    return listed


def _columns(fitted: Any, names: Any) -> tuple[Column, ...]:
    if names is None:
        names = getattr(fitted, "feature_names_in_", [f"x{j}" for j in range(fitted.n_features_in_)])
    columns = [Column(str(name)) for name in _checked_names(names, fitted.n_features_in_, "feature_names")]
    if (is_categorical := getattr(fitted, "is_categorical_", None)) is not None:
        features = np.flatnonzero(is_categorical)
        if fitted._categorical_encoder is None:  # a forest encodes the categories for its trees
            categories = [range(count) for count in fitted._categorical_counts[features]]
        else:
            categories = fitted._categorical_encoder.categories_
        for j, own in zip(features, categories, strict=True):
            if any(category is None for category in own):
                raise ValueError(
                    f"scikit-learn took None in column {columns[j].name!r} for a category, but to sapwood "
                    "it is a missing value. Replace it by NaN or by text, and fit again"
                )
            levels = tuple(as_level(category) for category in own if not is_missing(category))
            columns[j] = Column(columns[j].name, Kind.CATEGORY, levels, level_type=level_type(own))
    return tuple(columns)


def _splits(source: Any, order: np.ndarray, schema: Schema) -> Splits:
    features, thresholds = source.feature.tolist(), _for_float64(source.threshold).tolist()
    state = source.__getstate__()

    def splits(node: int) -> list[Split]:
        if (j := features[node]) < 0:
            return []
        if not (n_levels := len(schema.columns[j].levels)):
            return [Split(j, thresholds[node])]
        return [Split(j, np.nan, range(n_levels), _branches(source, state, node, n_levels))]

    return Splits.pack([splits(node) for node in order.tolist()])


def _for_float64(threshold: np.ndarray) -> np.ndarray:
    """The largest doubles that, rounded to float32, are not above the thresholds."""
    with np.errstate(over="ignore"):
        below = threshold.astype(np.float32)
        below = np.where(below > threshold, np.nextafter(below, np.float32(-np.inf)), below)
        halfway = below.astype(np.float64) / 2 + np.nextafter(below, np.float32(np.inf)).astype(np.float64) / 2
        return np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf))


def _branches(source: Any, state: dict[str, Any], node: int, n_levels: int) -> list[int]:
    """Ask scikit-learn itself, through a tree of this one split: it keeps level sets in private ways."""
    nodes = state["nodes"][[node] * 3]
    nodes["feature"], nodes["left_child"], nodes["right_child"] = 0, [1, -1, -1], [2, -1, -1]
    stump = type(source)(1, source.n_classes, 1, np.array([n_levels], np.intp))
    stump.__setstate__({"max_depth": 1, "node_count": 3, "nodes": nodes, "values": state["values"][:3]})
    return (stump.apply(np.arange(n_levels, dtype=np.float32)[:, None]) - 1).tolist()


def _saw_missing(source: Any) -> np.ndarray:
    """Where training must have had missing values: without any, scikit-learn sends them to the larger child."""
    left, right = source.n_node_samples[source.children_left], source.n_node_samples[source.children_right]
    return (source.threshold == np.inf) | np.where(source.missing_go_to_left, left < right, left > right)


def _class_weight(fitted: Any) -> np.ndarray | None:
    """The class weights, if they can be taken out of the nodes' weights again."""
    if fitted.class_weight is None:
        return None
    if not isinstance(fitted.class_weight, Mapping):  # "balanced": find the factors that give every node's rows
        source = fitted.tree_
        weighted = source.value[:, 0] * source.weighted_n_node_samples[:, None]
        factors, _, rank, _ = np.linalg.lstsq(weighted, source.n_node_samples)
        found = rank == len(factors) and np.allclose(weighted @ factors, source.n_node_samples, rtol=1e-9)
        return 1 / factors if found and factors.min() > 0 and np.allclose(factors.mean(), 1) else None
    weights = np.array([fitted.class_weight.get(label, 1.0) for label in fitted.classes_.tolist()], float)
    return weights if weights.all() else None


def _without_near_ties(probabilities: np.ndarray, winner: np.ndarray) -> np.ndarray:
    """scikit-learn lets a rounding error decide between classes. Widen the winner's lead until it is no tie."""
    rivals = probabilities >= probabilities.max(axis=1, keepdims=True) - 2 * TIE
    earlier = np.arange(probabilities.shape[1]) < winner[:, None]
    loss = 2 * TIE * (rivals & earlier)
    widened = probabilities - loss
    widened[np.arange(len(loss)), winner] += loss.sum(axis=1)
    return widened
