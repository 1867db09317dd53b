"""Running each export on a table and comparing it with the model."""

import datetime as dt

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from sapwood.tree.schema import Kind

EPOCH = dt.datetime(1970, 1, 1)
MICROSECOND = dt.timedelta(microseconds=1)


def assert_same(model, rows, prediction, probabilities=None, leaf=None):
    """All must be equal to the last bit, but for sums, whose terms may be added in another order."""
    noise = 1e-12 if model.tree_.blends or model.tree_.equations else 0
    if not hasattr(model, "classes_"):
        np.testing.assert_allclose(np.array(prediction), model.predict(rows), rtol=noise, atol=noise)
    elif isinstance(prediction[0], str) and isinstance(model.classes_[0], dt.date):  # no type for dates
        assert list(prediction) == list(map(str, model.predict(rows)))
    else:
        assert list(prediction) == model.predict(rows).tolist()
    if probabilities is not None:
        np.testing.assert_allclose(np.array(probabilities), model.predict_proba(rows), rtol=0, atol=noise)
    if leaf is not None:
        assert list(leaf) == model.apply(rows).tolist()


def check_sql(database, model, rows, leaf=True):
    classifies = hasattr(model, "classes_")
    if database.dialect == "mysql":  # it cannot store infinity
        rows = rows[~rows.isin([np.inf, -np.inf]).any(axis=1)]
    prediction, *others = database.answers(model, rows, probabilities=classifies, leaf=leaf)
    leaves = others.pop() if leaf else None
    assert_same(model, rows, prediction, np.transpose(others) if classifies else None, leaves)


def python_module(model):
    exec(compile(model.to_python(), "exported.py", "exec"), module := {})
    return module


def check_python(model, rows):
    module, records = python_module(model), rows.to_dict("records")
    functions = (module.get(name) for name in ("predict", "predict_proba", "apply"))
    assert_same(model, rows, *(function and list(map(function, records)) for function in functions))


def onnx_session(model, **options):
    exported = model.to_onnx(**options)
    onnx.checker.check_model(exported, full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported.SerializeToString(), settings, ["CPUExecutionProvider"])


def as_double(column, cell):
    """A cell as the manual says to give it to ONNX."""
    if pd.isna(cell):
        return np.nan
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(EPOCH, cell)
    if isinstance(cell, dt.datetime):
        cell = (cell.astimezone(dt.UTC).replace(tzinfo=None) if cell.tzinfo else cell) - EPOCH
    if isinstance(cell, dt.timedelta):
        return cell / (dt.timedelta(days=1) if column.kind is Kind.DATE else MICROSECOND)
    return float(cell)


def check_onnx(model, rows, missing_text="(none)"):
    session = onnx_session(model, missing_text=missing_text)
    columns = {column.name: column for column in model.tree_.schema.columns}
    feed = {
        given.name: np.array([missing_text if pd.isna(x) else str(x) for x in rows[given.name]], object)
        if given.type == "tensor(string)"
        else np.array([as_double(columns[given.name], x) for x in rows[given.name]])
        for given in session.get_inputs()
    }
    assert_same(model, rows, *session.run(None, feed))
    assert all(len(output) == 0 for output in session.run(None, {name: x[:0] for name, x in feed.items()}))
