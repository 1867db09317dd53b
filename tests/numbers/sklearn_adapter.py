"""A pytest plugin under which scikit-learn's own tree tests run against sapwood. It renames, and implements nothing.

Run them with ``python -m tests.numbers.sklearn_adapter``. Further arguments go to pytest.
"""

import inspect
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn.ensemble  # imported before the swap, so that the forests keep their own trees
import sklearn.tree

import sapwood
from sapwood.data.encode import encode

FILES = ("test_tree.py", "test_monotonic_tree.py", "test_split.py")
OTHER_ESTIMATOR = re.compile("ExtraTree|RandomForest")

NOT_APPLICABLE = {
    # These reach into scikit-learn's Cython classes and private functions.
    *("test_realloc", "test_huge_allocations", "test_criterion_copy", "test_splitter_serializable"),
    *("test_different_bitness_pickle", "test_different_bitness_joblib_pickle", "test_check_n_classes"),
    *("test_check_value_ndarray", "test_check_node_ndarray", "test_build_pruned_tree_py"),
    *("test_build_pruned_tree_infinite_loop", "test_absolute_errors_precomputation_function"),
    *("test_fit_categorical_raw_labels_are_reencoded", "test_random_categorical_goes_left_unbiased"),
    "test_random_splitter_high_cardinality_categorical",
    # These build an ExtraTree in their body.
    "test_missing_values_random_splitter_on_equal_nodes_no_missing",
    "test_regression_extra_tree_missing_values_toy",
    "test_random_splitter_missing_values_uses_non_missing_min_max",
}

# The deliberate differences, which docs/coming-from.md lists. Each pattern is matched to "test name: error".
DIFFERENCES = {
    "no random splitter": r"argument 'splitter'",
    "one output": r"multi-output targets are not supported|^test_class_weight.*not \[\{",
    "no check_input": r"argument 'check_input'",
    "the same refusal in other words": r"Regex pattern did not match|^test_sample_weight_invalid.* zero",
    "accepts what scikit-learn refuses": (
        r"^test_(error|big_input|decision_tree_best_splitter_rejects|missing_value_errors|no_sparse_with_categorical"
        r"|predict_sparse_int64_indices_raises|fit_categorical_with_absolute_error).*DID NOT RAISE"
    ),
    "missing values go to the first of two equal children": r"^test_missing_values_best_splitter_on_equal_nodes",
    "tiny differences in a column count": r"^test_almost_constant_feature",
    "no deprecation to warn of": r"^test_friedman_mse_deprecation",
    "a mean of 0 is rounded otherwise": r"^test_1d_opposite_monotonicity_cst_data.*e-17",
}


class TreeView:
    """A `sapwood.Tree` under scikit-learn's names, shapes and markers for a leaf."""

    def __init__(self, estimator):
        self._tree = tree = vars(estimator)["tree_"]
        inner, n_levels = tree.n_children > 0, tree.schema.n_levels
        self.apply, self.decision_path = estimator.apply, estimator.decision_path
        self.node_count = self.capacity = tree.n_nodes
        self.n_leaves, self.max_depth, self.impurity = tree.n_leaves, tree.max_depth, tree.impurity
        self.children_left = np.where(inner, tree.first_child, -1)
        self.children_right = np.where(inner, tree.first_child + 1, -1)
        self.feature, self.threshold = np.where(inner, tree.feature, -2), np.where(inner, tree.threshold, -2.0)
        self.n_node_samples, self.weighted_n_node_samples = tree.rows, tree.split_weight()
        self.value, self.n_classes = tree.value[:, None, :], np.array(tree.value.shape[1:])
        self.missing_go_to_left = tree.missing == 0
        self._n_categories = np.where(n_levels > 0, n_levels, -1)

    @property
    def split_kind(self):
        from sklearn.tree._utils import SPLIT_CATEGORICAL_BITSET, SPLIT_NUMERIC

        return np.where(np.isnan(self.threshold), SPLIT_CATEGORICAL_BITSET, SPLIT_NUMERIC)

    @property
    def _left_cat_bitset(self):
        bits = np.zeros((self.node_count, 256), bool)
        for node, splits in enumerate(self._tree.splits.unpack()):
            for split in splits[:1]:
                bits[node, list(split.levels)] = np.equal(split.branches, 0)
        return np.packbits(bits, axis=1, bitorder="little")


class Renamed:
    def __init__(self, **given):
        if given.get("splitter") == "best":
            del given["splitter"]
        super().__init__(**{"prune": False, **given})

    @classmethod
    def _get_param_names(cls):
        return sorted(inspect.signature(cls.__bases__[-1]).parameters)

    @property
    def tree_(self):
        """Only the tests get the view."""
        if "tree_" not in vars(self):
            raise AttributeError("tree_")
        from_test = sys._getframe(1).f_globals["__name__"].startswith("sklearn.tree.tests")
        return TreeView(self) if from_test else vars(self)["tree_"]

    @tree_.setter
    def tree_(self, tree):
        vars(self)["tree_"] = tree

    @property
    def is_categorical_(self):
        mask = self.tree_.schema.n_levels > 0
        return mask if mask.any() else None

    def _preprocess_X(self, X, reset):
        return encode(X, self.tree_.schema)


class DecisionTreeClassifier(Renamed, sapwood.CARTClassifier):
    pass


class DecisionTreeRegressor(Renamed, sapwood.CARTRegressor):
    pass


def is_applicable(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    names = (value if isinstance(value, str) else getattr(value, "__name__", type(value).__name__) for value in values)
    return item.originalname not in NOT_APPLICABLE and not any(map(OTHER_ESTIMATOR.match, names))


class Plugin:
    """Keeps the applicable cases, and reports a deliberate difference as an expected failure."""

    def pytest_collection_modifyitems(self, items):
        for module in {item.module for item in items}:  # some tests loop over these tables
            for table in (getattr(module, name, {}) for name in ("CLF_TREES", "REG_TREES", "ALL_TREES")):
                for name in list(filter(OTHER_ESTIMATOR.match, table)):
                    del table[name]
        items[:] = filter(is_applicable, items)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if report.failed:
            line = f"{item.name}: {' '.join(call.excinfo.exconly().split())}"
            if reasons := [reason for reason, pattern in DIFFERENCES.items() if re.search(pattern, line)]:
                report.outcome, report.wasxfail = "skipped", reasons[0]
        return report


def main():
    sys.dont_write_bytecode = True  # leave the installed scikit-learn as it is
    sklearn.tree.DecisionTreeClassifier = DecisionTreeClassifier
    sklearn.tree.DecisionTreeRegressor = DecisionTreeRegressor
    folder = Path(sklearn.tree.__file__).parent / "tests"
    options = ["-c", os.devnull, "--rootdir", folder, "--confcutdir", folder.parents[1], "-p", "no:cacheprovider"]
    options += ["-q", "--tb=no", "--disable-warnings", *(folder / name for name in FILES), *sys.argv[1:]]
    return pytest.main(list(map(str, options)), plugins=[Plugin()])


if __name__ == "__main__":
    sys.exit(main())
