import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from sapwood import C45Classifier, CARTClassifier, CARTRegressor, ID3Classifier
from tests import reference
from tests.explain import trees

FIGURES = ["gain", "gain_ratio", "gini", "gini_two_way"]
TEXTBOOK = {
    "outlook": [0.2467, 0.1564, 0.3429, 0.3571],
    "temperature": [0.0292, 0.0188, 0.4405, 0.4429],
    "humidity": [0.1518, 0.1518, 0.3673, 0.3673],
    "windy": [0.0481, 0.0488, 0.4286, 0.4286],
    "色泽": [0.1081, 0.0684, 0.4275, 0.4373],
    "纹理": [0.3806, 0.2631, 0.2771, 0.2859],
    "触感": [0.0060, 0.0069, 0.4941, 0.4941],
}


@pytest.mark.parametrize("feature", TEXTBOOK)
def test_the_textbooks_roots(feature):
    X, y = reference.table("weather.nominal") if feature.isascii() else trees.watermelon()
    sheet = ID3Classifier().fit(X, y).worksheet(X, y)
    assert sheet.loc[feature, FIGURES].tolist() == pytest.approx(TEXTBOOK[feature], abs=6e-5)
    sheet = CARTClassifier().fit(X, y).worksheet(X, y)
    figures = ["gain", "gain_ratio", "gini", "gini_grouped"]
    assert sheet.loc[feature, figures].tolist() == pytest.approx(TEXTBOOK[feature], abs=6e-5)


@pytest.mark.parametrize("model", [CARTClassifier(min_samples_leaf=40), ID3Classifier(), C45Classifier()], ids=repr)
def test_a_lines_figures_are_those_of_its_split(model):
    X, y = reference.table("credit-g")
    X = X[["duration", "age", "housing", "personal_status"]]
    for name, line in model.fit(X, y).worksheet(X, y).iterrows():
        answers = line.split.split(" | ")
        if answers[0].startswith("<= "):
            branch = X[name] > float(answers[0][3:])
        else:
            branch = X[name].map({level: answer for answer in answers for level in answer.split(", ")})
        counts = pd.crosstab(branch, y)
        left = np.average(entropy(counts, base=2, axis=1), weights=counts.sum(axis=1))
        assert line.get("gain_grouped", line.gain) == pytest.approx(entropy(counts.sum(), base=2) - left)
        information = line.get("split_information_grouped", line.split_information)
        assert information == pytest.approx(entropy(counts.sum(axis=1), base=2))


def test_on_other_rows_the_chosen_line_is_the_trees_own_split():
    X = pd.DataFrame({"x": range(10)})
    line = CARTClassifier().fit(X, X.x > 4).worksheet(X, X.x > 6).loc["x"]
    assert (line.split, line.split_information) == ("<= 4.5 | > 4.5", 1)
    assert line.note == "chosen; on these rows its best split is <= 6.5 | > 6.5"
    assert line.score == pytest.approx(0.42 - 0.48 / 2)


def test_numbers_against_trying_every_threshold():
    X, y = reference.table("wine")
    sheet = CARTClassifier(criterion="entropy").fit(X, y).worksheet(X, y)
    for name in X.columns[:4]:
        sides = [[y[X[name] <= cut], y[X[name] > cut]] for cut in np.unique(X[name])[:-1]]
        left = min(sum(len(s) * entropy(s.value_counts(), base=2) for s in pair) for pair in sides) / len(y)
        assert sheet.gain[name] == pytest.approx(sheet.attrs["entropy"] - left)


def test_missing_values_scale_the_gain_and_count_as_a_branch():
    X, y = pd.DataFrame({"c": ["u", "u", "v", "v", None, None]}), list("aabbab")
    line = CARTClassifier().fit(X, y).worksheet(X, y).loc["c"]
    assert [line.known, line.gain, line.split_information] == pytest.approx([2 / 3, 2 / 3, np.log2(3)])


def test_regression_against_group_means():
    X, y = reference.table("penguins-mass")
    sheet = CARTRegressor().fit(X, y).worksheet(X, y)
    assert sheet.error_reduction["species"] == pytest.approx(y.groupby(X.species).transform("mean").var(ddof=0))
    gentoo = y.groupby(X.species == "Gentoo").transform("mean").var(ddof=0)
    assert sheet.error_reduction_two_way["species"] == pytest.approx(gentoo)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("credit-g", CARTClassifier(costs={("bad", "good"): 5}, min_samples_leaf=15)),
        ("vote", CARTClassifier(criterion="entropy", class_weight="balanced")),
        ("penguins", CARTClassifier()),
        ("airquality", CARTRegressor()),
        ("cpu", CARTRegressor(criterion="poisson")),
    ],
)
def test_the_trees_own_split_scores_best_at_every_node(name, model):
    X, y = reference.table(name)
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    tree = model.set_params(prune=False, max_depth=3).fit(X, y, weight).tree_
    for node in np.flatnonzero(tree.n_children):
        sheet = model.worksheet(X, y, node, sample_weight=weight)
        assert sheet.attrs["rows"] == tree.rows[node]
        assert sheet.note[sheet.chosen].item() in ("chosen", "chosen: the first of equals")


def test_ties_and_reasons():
    X = pd.DataFrame({"a": range(12), "b": range(12), "same": 1, "gone": np.nan, "rare": [1] + [0] * 11})
    X["name"], y = [f"n{k}" for k in range(12)], X.a > 5
    with pytest.warns(UserWarning, match="identifier"):
        model = CARTClassifier(min_samples_leaf=2).fit(X, y)
    sheet = model.worksheet(X, y)
    assert sheet.tied.tolist() == [True, True, False, False, False, False]
    assert sheet.split["a"] == "<= 5.5 | > 5.5"
    assert sheet.note.tolist() == [
        "chosen: the first of equals",
        "ties with a",
        "ruled out: all rows have the same value",
        "ruled out: it is missing in all rows",
        "ruled out: no split of it meets the limits on leaves",
        "ruled out: it was set aside as an identifier",
    ]
    assert model.worksheet(X, y, 1).note["a"] == "ruled out: all rows have the same target"


def test_bad_nodes():
    model = CARTClassifier().fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="from 0 to 2"):
        model.worksheet([[0], [1]], [0, 1], 3)
    with pytest.raises(ValueError, match="reaches node 2"):
        model.worksheet([[0]], [0], 2)


def test_a_wild_target_does_not_hide_why_the_split_won():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, 3)), columns=["a", "b", "c"])
    y = np.append(1e6, (3 * (X.b > 0) + random.normal(size=300))[1:])
    sheet = CARTRegressor(max_depth=2).fit(X, y).worksheet(X, y)
    assert sheet.score.idxmax() == sheet.chosen.idxmax() == "b"
    assert sheet.note["b"] == "chosen"
