"""Files of every format must open in every later release. Never write one of them again.

Beside the models, answers.json has rows and what each model said of them when it was saved. The models were
fitted to the penguins reference tables, but for any-*.json, which are random trees with every kind of column.
The counts and exposures of rate-from-a-file.json are made up.
"""

import json
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

import sapwood
from sapwood.estimators.exporting import SAVED_ATTRIBUTES
from sapwood.tree.saved import records

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))
ANSWERS = {
    f"{folder.name}/{name}": then
    for folder in FOLDERS
    for name, then in json.loads((folder / "answers.json").read_bytes()).items()
}


def load(name):
    return sapwood.load(Path(__file__).parent / f"{name}.json")


@pytest.mark.parametrize("name", ANSWERS)
def test_a_saved_model_gives_the_answers_that_it_gave(name):
    model, then = load(name), ANSWERS[name]
    rows = pd.DataFrame(then["rows"], dtype=object)
    assert model.apply(rows).tolist() == then["leaves"]
    if hasattr(model, "classes_"):
        assert list(map(str, model.predict(rows))) == then["classes"]
    np.testing.assert_allclose(getattr(model, "predict_proba", model.predict)(rows), then["values"], 1e-12)
    if "intervals" in then:
        np.testing.assert_allclose(model.predict_interval(rows), then["intervals"], 1e-9)


def fields_in(value):
    """The fields that a record and those inside it write, each with its record's class."""
    if isinstance(value, records.Record):
        for name in msgspec.to_builtins(value):
            yield type(value), name
            yield from fields_in(getattr(value, name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from fields_in(item)


def test_every_field_is_documented_and_has_a_saved_example():
    texts = [(Path(__file__).parent / f"{name}.json").read_bytes() for name in ANSWERS]
    documents = [msgspec.json.decode(text, type=records.Document) for text in texts]
    fields = {(record, name) for record in records.Record.__subclasses__() for name in record.__struct_fields__}
    assert fields - set(fields_in(documents)) == set()
    assert {name for document in documents for name in document.attributes} == SAVED_ATTRIBUTES.keys()
    page = (Path(__file__).parents[2] / "docs" / "file-format.md").read_text("utf-8")
    assert [name for name in {name for _, name in fields} | SAVED_ATTRIBUTES.keys() if f"`{name}`" not in page] == []


def test_every_learner_has_a_saved_model():
    learners = {name for name in sapwood.__all__ if name.endswith(("Classifier", "Regressor"))}
    assert learners <= {Path(name).name for name in ANSWERS}


@pytest.mark.parametrize("name", ["CARTClassifier", "CARTRegressor"])
def test_a_subtree_of_a_format_1_model_answers_with_the_saved_values(name):
    model, rows = load(f"format-1/{name}"), pd.DataFrame(ANSWERS[f"format-1/{name}"]["rows"], dtype=object)
    nodes = json.loads((FOLDERS[0] / f"{name}.json").read_bytes())["tree"]["nodes"]
    small = model.pruned(2)
    answers = getattr(small, "predict_proba", small.predict)(rows).reshape(len(rows), -1)
    assert answers.tolist() == [nodes[node]["value"] for node in small.apply(rows)]


def test_format_1_gets_the_parameters_and_the_event_that_it_lacks(tmp_path):
    then = {"shrinkage": 0, "extrapolation": None, "weights_are": "relative"}
    for name in "CARTRegressor", "ModelTreeRegressor", "ID3Classifier":
        parameters = load(f"format-1/{name}").get_params()
        assert {**parameters, **{key: then[key] for key in then.keys() & parameters}} == parameters
    sapwood.ID3Classifier().fit([[0], [1], [1]], ["bad", "good", "good"]).save(path := tmp_path / "model.json")
    document = json.loads(path.read_bytes())
    del document["checksum"], document["target"]["event"]
    path.write_text(json.dumps(document | {"version": 1}))
    assert sapwood.load(path).event_ == "bad"
