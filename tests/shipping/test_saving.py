import copy
import datetime as dt
import json
import pickle
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import sapwood
from sapwood.tree.target import NumberTarget
from sapwood.tree.tree import QUANTILE_LEVELS
from tests import reference
from tests.shipping.cases import CASES, case


@pytest.fixture
def path(tmp_path):
    return tmp_path / "模型.json"


def reloaded(model, path, **options):
    model.save(path, **options)
    return sapwood.load(path)


def through_skops(model):
    data = skops.io.dumps(model)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


def strict_json(path):
    return json.loads(path.read_bytes(), parse_constant=pytest.fail)


@pytest.mark.parametrize("name", CASES)
def test_every_array_and_answer_survives(name, path):
    model, rows = case(name)
    loaded = reloaded(model, path)
    strict_json(path)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert loaded.tree_.schema.columns == model.tree_.schema.columns
    for field in fields(model.tree_)[1:]:
        np.testing.assert_equal(getattr(loaded.tree_, field.name), getattr(model.tree_, field.name))
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows), strict=True)
    first = path.read_bytes()
    pickle.loads(pickle.dumps(loaded)).save(path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["b", "aa"]),
        np.array(["007", "7"], object),
        np.array([b"\xff", b"a"]),
        np.array([3, 200], np.uint8),
        np.array([2**63 + 1, 1], np.uint64),
        np.array([1, 2], np.float32),
        np.array([True, False]),
        np.array(["2024-02-29", "1960-01-01"], "M8[D]"),
        pd.to_datetime(["2024-02-29 01:02:03.000000004", "1960-01-01 00:00:00.0"]),
        pd.to_timedelta([1, 2], unit="h"),
        np.array([dt.date(2024, 2, 29), dt.date(1, 1, 1)]),
        np.array([dt.time(1, 2), dt.time(3, 4, 5, 6)]),
        np.array([dt.timedelta(-1, 2, 3), dt.timedelta(4)]),
        pd.cut([1, 9], [0, 2.5, np.inf]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, path):
    y = labels if isinstance(labels, np.ndarray) else pd.Series(labels)
    model = sapwood.CARTClassifier().fit([[0], [1]], y)
    loaded = reloaded(model, path)
    np.testing.assert_array_equal(loaded.classes_, model.classes_, strict=True)
    assert list(map(type, loaded.classes_)) == list(map(type, model.classes_))


def test_a_label_that_json_cannot_hold_is_refused_and_the_old_file_stays(path):
    path.write_text("old")
    labels = np.array([frozenset([1]), frozenset([1, 2])])
    with pytest.raises(TypeError, match=r"cannot hold the frozenset .* a class of 'y'"):
        sapwood.CARTClassifier().fit([[0], [1]], labels).save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_infinite_levels_and_thresholds_are_strict_json(path):
    X = pd.DataFrame({"x": [5, 5, np.nan, np.nan], "c": pd.Categorical([np.inf, 1.5, np.inf, 1.5])})
    loaded = reloaded(sapwood.CARTClassifier().fit(X, list("abcd")), path)
    strict_json(path)
    assert loaded.predict(X).tolist() == list("abcd")


def test_parameters_survive_where_json_can_hold_them(path):
    X, y = reference.table("iris")
    y = y.factorize()[0]
    kept = {"costs": {(0, 1): 5.0}, "class_weight": {2: 0.5}, "min_samples_leaf": 0.02, "max_depth": np.int64(3)}
    for cv in KFold(3), list(KFold(3).split(X)):
        model = sapwood.CARTClassifier(cv=cv, random_state=np.random.RandomState(1), **kept).fit(X, y)
        assert reloaded(model, path).get_params() == sapwood.CARTClassifier(**kept).get_params()


def test_the_grown_tree_is_saved_only_on_request(path):
    X, y = reference.table("diabetes")
    model = sapwood.CARTClassifier().fit(X, y)
    chosen, grown = model.get_n_leaves(), model.pruned(10_000).get_n_leaves()
    assert 2 < chosen < grown

    loaded = reloaded(model, path)
    assert path.read_text().count('"id"') == model.tree_.n_nodes
    pd.testing.assert_frame_equal(loaded.pruning_table_, model.pruning_table_)
    assert loaded.pruned(10_000).get_n_leaves() == chosen
    for size in range(1, chosen + 1):
        np.testing.assert_array_equal(loaded.pruned(size).predict_proba(X), model.pruned(size).predict_proba(X))

    loaded = reloaded(model, path, full=True)
    assert loaded.get_n_leaves() == chosen
    np.testing.assert_array_equal(loaded.pruned(grown).predict_proba(X), model.pruned(grown).predict_proba(X))


def test_metadata_survives_and_a_subclass_is_saved_as_its_base(path):
    class Mine(sapwood.CARTRegressor):
        pass

    model = Mine().fit([[0], [1]], [0, 1])
    model.metadata_ = {"columns": {"价格": ["decimal comma", 2, None]}}
    loaded = reloaded(model, path)
    assert (type(loaded), loaded.metadata_) == (sapwood.CARTRegressor, model.metadata_)


def test_a_file_may_be_reformatted(path):
    model, rows = case("cart:0")
    model.save(path)
    text = json.dumps(strict_json(path), indent=1, sort_keys=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert sapwood.load(path).predict(rows).tolist() == model.predict(rows).tolist()


def test_an_unfitted_model_is_not_saved(path):
    with pytest.raises(NotFittedError):
        sapwood.CARTClassifier().save(path)
    assert not path.exists()


def test_the_sizes_that_an_optimal_tree_tested_survive(path):
    x = np.arange(60)
    model = sapwood.OptimalTreeClassifier(2, time_limit=None).fit({"x": x}, x % 40 < 20)
    pd.testing.assert_frame_equal(reloaded(model, path).size_table_, model.size_table_)
    document = strict_json(path)
    document["sizes"][0]["loss"] += 1
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="changed after"):
        sapwood.load(path)


@pytest.mark.parametrize("learner", ["CARTRegressor", "ModelTreeRegressor", "C45Classifier"])
def test_names_that_the_tree_never_reads_stay_out_of_the_file(learner, path):
    rows = np.arange(240)
    X = pd.DataFrame({"visit": rows // 120, "patient": [f"Secret {row % 60}" for row in rows]})
    model = getattr(sapwood, learner)().fit(X, X.visit)
    loaded = reloaded(model, path)
    assert "Secret" not in path.read_text()
    for table in X, X.to_numpy(), X[["visit"]]:
        np.testing.assert_array_equal(loaded.predict(table), model.predict(X))
    needed = getattr(sapwood, learner)().fit(X[["patient"]], rows % 2)
    np.testing.assert_array_equal(reloaded(needed, path).predict(X), needed.predict(X))


def test_metadata_may_hold_numpy_numbers(path):
    model = sapwood.CARTClassifier().fit([[0], [1]], [0, 1])
    model.metadata_ = {"score": np.float64(0.5), "rows": np.arange(2)}
    assert reloaded(model, path).metadata_ == {"score": 0.5, "rows": [0, 1]}


def test_a_file_that_could_not_be_loaded_is_not_written(path):
    with pytest.raises(ValueError, match="max_depth"):
        sapwood.CARTClassifier().fit([[0], [1]], [0, 1]).set_params(max_depth=0).save(path)
    assert not path.exists()


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith(":0")])
def test_a_model_survives_skops(name):
    model, rows = case(name)
    loaded = through_skops(model)
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows), strict=True)
    assert (loaded.to_text(), loaded.to_python()) == (model.to_text(), model.to_python())


def test_what_steering_tests_and_shrinkage_add_survives(path):
    model = copy.copy(case("cart-regression:0").model)
    tree, rng = model.tree_, np.random.default_rng(0)
    name, inner = tree.schema.names[0], tree.n_children > 0
    tested = np.where(inner, 1, np.nan)
    model.tree_ = tree = replace(
        tree,
        schema=replace(tree.schema, target=NumberTarget("claims", "years"), weight="years"),
        mean=rng.normal(size=tree.n_nodes),
        effective_rows=tree.rows / 2,
        quantiles=np.sort(rng.normal(size=(tree.n_nodes, len(QUANTILE_LEVELS)))),
        chosen_by=inner * rng.integers(3, size=tree.n_nodes),
        statistic=tested * rng.choice([2.5, np.inf], tree.n_nodes),
        degrees_of_freedom=tested[:, None] * [1, 7],
        log_p=tested * rng.choice([-3, -np.inf], tree.n_nodes),
        shrinkage=10.0,
        monotone={name: "up"},
        round_to={name: 0.5},
    )
    model.pruning_steps_ = pd.DataFrame({"node": [2, 0], "before": [0.5, np.nan], "decision": ["prune", "keep"]})
    model.edits_ = [{"action": "collapse", "node": 3}]
    loaded = reloaded(model, path)
    strict_json(path)
    for field in fields(tree)[1:]:
        np.testing.assert_equal(getattr(loaded.tree_, field.name), getattr(tree, field.name))
    assert (loaded.tree_.schema.target.exposure, loaded.tree_.schema.weight) == ("years", "years")
    pd.testing.assert_frame_equal(loaded.pruning_steps_, model.pruning_steps_)
    pd.testing.assert_frame_equal(through_skops(model).pruning_steps_, model.pruning_steps_)
    assert loaded.edits_ == model.edits_
