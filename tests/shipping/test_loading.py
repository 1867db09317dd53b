"""A damaged file gets a clear error. One that loads is a sound model."""

import copy
import json
import random
from functools import reduce
from operator import getitem

import numpy as np
import pytest

import sapwood
from sapwood.tree import predict
from tests.shipping.cases import case

ODD_VALUES = [
    *[None, True, -1, 0, 1, 2, 3, 99, 2**31 - 1, 2**31, 10**30, -0.5, 0.5, 1e300, "", "inf", "-inf", "blend"],
    *["stop", "select", "纹理", "category", "ordered", "ignored", "date", "time", [], [0], [[]], {}, {"date": 1}],
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def saved(model, path, **options):
    """The file's content, without the checksum that would catch every change first."""
    model.save(path, **options)
    document = json.loads(path.read_bytes())
    del document["checksum"]
    return document


@pytest.fixture
def document(path):
    X = {"x": [1, 2, 3, 4, 5, 6], "town": list("aaabab")}
    return saved(sapwood.CARTClassifier(ccp_alpha=0.0).fit(X, list("pppqrq")), path)


def load(document, path):
    path.write_text(json.dumps(document))
    return sapwood.load(path)


NODE = "tree", "nodes"


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["version"], 3, r"format version 3, which is newer .* Upgrade sapwood"),
        (["version"], "1", "not a whole number"),
        (["format"], "other", "not a sapwood model file"),
        (["estimator"], "os.system", "no estimator 'os.system'"),
        (["estimator"], "load", "no estimator 'load'"),
        (["estimator"], "ID3Classifier", "has no parameter"),
        (["attributes"], {"predict": True}, "attribute 'predict' is unknown"),
        (["parameters", "n_jobs"], "all", "n_jobs of CARTClassifier must be"),
        (["parameters", "costs"], {"pickle": "..."}, "is not a value"),
        (["target", "dtype"], "U999999999", "not a type of label"),
        (["target", "classes"], ["p", "p", "r"], "not distinct"),
        (["target", "classes"], ["p", "q"], "value has the shape"),
        (["features", 1, "name"], "x", "2 features are named 'x'"),
        (["features", 1, "levels"], ["a", "a", "b"], "lists a level twice"),
        (["features", 0, "time_zone"], "Mars/Olympus", "time zone 'Mars/Olympus' of 'x' is unknown"),
        ([*NODE, 0, "children"], [0, 1], "without cycles"),
        ([*NODE, 2, "children"], [0, 1], "node 2 has the children"),
        ([*NODE, 0, "children"], [], "node 1 is not the child"),
        ([*NODE, 4, "children"], [5, 6], "node 5 is named as a child, but is not there"),
        ([*NODE, 0, "splits"], [], "both children and a split"),
        ([*NODE, 0, "missing"], 2, "node 0 sends missing values down a branch"),
        ([*NODE, 1, "missing"], "blend", "node 1 is a leaf"),
        ([*NODE, 0, "splits", 0], {"feature": "z", "threshold": 1}, "names 'z'"),
        ([*NODE, 0, "splits", 0], {"feature": "town", "threshold": 1}, "wrong kind of split"),
        ([*NODE, 0, "splits", 0], {"feature": "town", "branches": [["a"], ["a"]]}, "lists a level twice"),
        ([*NODE, 0, "splits", 0], {"feature": "town", "branches": [[], ["a"], ["b"]]}, "sends a level down"),
        ([*NODE, 0, "splits", 0, "threshold"], float("nan"), "not a whole sapwood model file"),
        ([*NODE, 3, "value"], [0.5, 0.5, 0.5], "node 3 has probabilities that do not sum to 1"),
        ([*NODE, 3, "value"], [1], "lists of value differ in length"),
        ([*NODE, 3, "rows"], "many", r"Expected `float`, got `str` - at `\$.tree.nodes\[3\].rows`"),
        ([*NODE, 3, "colour"], "red", "unknown field `colour`"),
        ([*NODE, 2, "alpha"], 9, "node 2 has an alpha above its parent's"),
        (["pruning", "chosen"], 7, "no subtree 7"),
    ],
)
def test_an_edit_is_named(place, value, message, document, path):
    reduce(getitem, place[:-1], document)[place[-1]] = value
    with pytest.raises(ValueError, match=f"cannot load .*model.json: .*{message}"):
        load(document, path)


def test_an_edit_that_leaves_a_sound_tree_must_be_owned_up_to(path):
    sapwood.CARTClassifier().fit([[1], [2]], ["a", "b"]).save(path)
    lines = path.read_text().replace("1.5", "7.5").splitlines()
    path.write_text("\n".join(lines))
    with pytest.raises(ValueError, match="changed after it was saved"):
        sapwood.load(path)
    path.write_text("\n".join(line for line in lines if "checksum" not in line))
    assert sapwood.load(path).predict([[7]]) == "a"


def test_every_truncation_is_refused(document, path):
    text = json.dumps(document)
    for length in range(0, len(text), 7):
        path.write_text(text[:length])
        with pytest.raises(ValueError, match="not a whole sapwood model file"):
            sapwood.load(path)


@pytest.mark.parametrize(
    "text",
    [b"a,b\n1,2\n", b"\x80\x04\x95 a pickle", b"[1]", b"{}", b'{"format": "\xff"}', b'{"format":' + b"[" * 200_000],
    ids=lambda text: repr(text[:12]),
)
def test_another_kind_of_file_is_refused(text, path):
    path.write_bytes(text)
    with pytest.raises(ValueError, match="model file"):
        sapwood.load(path)


def mutate(document, rng):
    """Walk down at random, and there replace, delete, repeat or swap something."""
    holder, key = document, rng.choice(["tree"] * 6 + ["features"] * 2 + list(document))
    while isinstance(inner := holder[key], dict | list) and inner and rng.random() < 0.93:
        keys = list(inner) if isinstance(inner, dict) else range(len(inner))
        holder, key = inner, "nodes" if "nodes" in keys and rng.random() < 0.8 else rng.choice(keys)
    action = rng.random()
    if action < 0.15:
        del holder[key]
    elif action < 0.3 and isinstance(holder, list):
        holder.insert(key, rng.choice(holder))
    else:
        holder[key] = copy.deepcopy(rng.choice(ODD_VALUES))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # absurd numbers overflow
@pytest.mark.parametrize("name", ["cart-pruned:0", "any-blend-costs:1", "any-equations:1", "optimal:0"])
def test_a_mutated_file_is_refused_or_works(name, path):
    text, rng, n_loaded = json.dumps(saved(case(name).model, path, full=True)), random.Random(name), 0
    for _ in range(400):
        mutate(document := json.loads(text), rng)
        try:
            model = load(document, path)
        except ValueError as error:
            assert "\n" not in str(error)
            continue
        n_loaded += 1
        tree = model.tree_
        X = np.random.default_rng(0).choice([np.nan, 0, 1, 2], (30, len(tree.schema.columns)))
        assert 0 <= predict.apply(tree, X).min() <= predict.apply(tree, X).max() < tree.n_nodes
        assert len(predict.predict(tree, X)) == len(X)
        if hasattr(model, "pruned"):
            assert predict.apply(small := model.pruned(2).tree_, X).max() < small.n_nodes
        compile(model.to_python(), "exported.py", "exec")
    assert 20 < n_loaded < 300


def test_damaged_bytes_never_give_another_model(path):
    model, rows = case("optimal:0")
    model.save(path)
    text, rng = path.read_bytes(), random.Random(0)
    for _ in range(500):
        damaged = bytearray(text)
        damaged[rng.randrange(len(text))] = rng.choice(b'0123456789-.e,"[]{}\xff')
        path.write_bytes(damaged)
        try:
            loaded = sapwood.load(path)
        except ValueError:
            continue
        np.testing.assert_array_equal(loaded.predict_proba(rows[:20]), model.predict_proba(rows[:20]))
