"""Files of every format must open in every later release. Never write those in format-1/ again.

Beside each model, answers.json has rows and what the model said of them when it was saved. The models were
fitted to the penguins reference tables, but for any-*.json, which are random trees with every kind of column.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sapwood

FOLDER = Path(__file__).parent / "format-1"
ANSWERS = json.loads((FOLDER / "answers.json").read_bytes())


@pytest.mark.parametrize("name", ANSWERS)
def test_a_saved_model_gives_the_answers_that_it_gave(name):
    model, then = sapwood.load(FOLDER / f"{name}.json"), ANSWERS[name]
    rows = pd.DataFrame(then["rows"], dtype=object)
    assert model.apply(rows).tolist() == then["leaves"]
    if hasattr(model, "classes_"):
        assert list(map(str, model.predict(rows))) == then["classes"]
    np.testing.assert_allclose(getattr(model, "predict_proba", model.predict)(rows), then["values"], 1e-12)


def test_every_learner_has_a_saved_model():
    assert {name for name in sapwood.__all__ if name.endswith(("Classifier", "Regressor"))} <= ANSWERS.keys()
