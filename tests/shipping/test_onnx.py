import sys

import numpy as np
import pandas as pd
import pytest

import sapwood
from tests.shipping.runners import check_onnx, onnx_session


def test_each_column_is_an_input_and_the_prediction_comes_first():
    X = pd.DataFrame({"name": list("abcdefghijkl"), "年龄": range(12), "town": ["u", "v"] * 6, "owner": True})
    with pytest.warns(UserWarning, match="identifier"):
        model = sapwood.CARTClassifier().fit(X, ["no"] * 7 + ["no", "yes", "no", "yes", "no"])
    session = onnx_session(model)
    inputs = {given.name: given.type for given in session.get_inputs()}
    assert inputs == {"年龄": "tensor(double)", "town": "tensor(string)", "owner": "tensor(double)"}
    assert [output.name for output in session.get_outputs()] == ["prediction", "probabilities"]
    assert session.get_modelmeta().custom_metadata_map["classes"] == '["no", "yes"]'
    check_onnx(model, X.assign(town=["u", None, "new"] * 4), missing_text="")


def test_an_empty_level_needs_another_text_for_missing():
    X = pd.DataFrame({"town": ["", "a", None]})
    model = sapwood.CARTClassifier().fit(X, [0, 1, 2])
    for options in {}, {"missing_text": "a"}:
        with pytest.raises(ValueError, match=r"column 'town' has the level .* missing_text="):
            model.to_onnx(**options)
    check_onnx(model, X, missing_text="?")


def test_a_path_is_not_taken_for_the_text_of_missing_values():
    with pytest.raises(ValueError, match=r"onnx\.save"):
        sapwood.CARTClassifier().fit([[0], [1]], [0, 1]).to_onnx("tree.onnx")


def test_codes_that_a_double_cannot_tell_apart_are_given_as_text():
    X = pd.DataFrame({"code": pd.Categorical([2**60, 2**60 + 1])})
    check_onnx(sapwood.CARTClassifier().fit(X, ["a", "b"]), X)


def test_minus_zero_is_the_level_zero():
    model = sapwood.CARTClassifier(categorical_features=[0]).fit([[0], [1], [1]], ["a", "b", "b"])
    assert onnx_session(model).run(None, {"x0": np.array([-0.0])})[0] == "a"


def test_an_empty_name_is_refused():
    with pytest.raises(ValueError, match="name is empty"):
        sapwood.CARTClassifier().fit({"": [0, 1]}, [0, 1]).to_onnx()


def test_without_the_package_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="extra `onnx`: pip install onnx"):
        sapwood.CARTClassifier().fit([[0], [1]], [0, 1]).to_onnx()
