import datetime as dt
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import sapwood
from tests.shipping.cases import case
from tests.shipping.runners import python_module


def memorised(cells):
    """A model with a class for each cell."""
    return sapwood.CARTClassifier(prune=False).fit(pd.DataFrame({"x": cells}), range(len(cells)))


def half_hours(day, zone):
    return pd.date_range(day, periods=16, freq="30min", tz=zone)


@pytest.mark.parametrize("name", ["any-blend-costs:0", "any-equations:0", "one-leaf:0"])
def test_the_module_runs_without_any_package(name, tmp_path):
    model = case(name).model
    (tmp_path / "tree.py").write_text(model.to_python(), encoding="utf-8")
    row = dict.fromkeys(model.feature_names_in_)
    program = f"import tree; print(ascii(tree.predict({row!a})))"
    ran = subprocess.run([sys.executable, "-S", "-E", "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout.strip() == ascii(model.predict(pd.DataFrame([row])).tolist()[0]), ran.stderr


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ([0.1, 1, 2, None], [np.float32(0.55), Decimal("1.5"), True, np.int8(2), pd.NA, pd.NaT, np.inf]),
        (["1", "2.5", "True", "b", None], [1, 1.0, 2.5, True, b"b", np.str_("b"), "B", float("nan")]),
        (pd.Categorical([1, 20, 2.5]), ["20", 20.0, np.int64(1), "2.5", "x"]),
        (pd.array([True, False, None]), ["true", "FALSE", 1, 0.0, np.True_, "yes"]),
        (
            pd.to_datetime(["1969-12-30", "1969-12-31", "1970-01-01"]),
            ["1969-12-31", dt.date(1970, 1, 1), np.datetime64("1969-12-31T23:59"), "1970-01-01T01:00+08:00"],
        ),
        (half_hours("2024-03-31", "Europe/Berlin"), half_hours("2024-03-31 00:20", None)),
        (half_hours("2024-10-27", "Europe/Berlin"), half_hours("2024-10-27 00:20", None)),
        (half_hours("2024-01-01", "+05:30"), [*half_hours("2024-01-01", None), "2023-12-31T20:00Z"]),
        (half_hours("2024-01-01", None), [pd.Timestamp("2024-01-01 00:15:00.000000999"), np.datetime64("NaT", "s")]),
        ([dt.time(9), dt.time(17)], ["13:00", "13:00:00.000001", dt.time(8)]),
        (pd.to_timedelta([-3, 0, 4], unit="D"), [np.timedelta64(2, "D"), dt.timedelta(2, 0, 1), pd.Timedelta(-1)]),
    ],
)
def test_a_cell_is_read_as_predict_reads_it(trained, given):
    model = memorised(trained)
    predict = python_module(model)["predict"]
    for cell in given:
        assert predict({"x": cell}) == model.predict(pd.DataFrame({"x": [cell]}, dtype=object))[0], cell


@pytest.mark.parametrize(
    "trained", [[1, 2], pd.to_datetime(["2020", "2021"]), [dt.time(1), dt.time(2)], pd.to_timedelta([1, 2], "h")]
)
def test_a_wrong_cell_or_a_lacking_column_is_an_error(trained):
    predict = python_module(memorised(trained))["predict"]
    with pytest.raises(ValueError, match=r"column 'x' holds .* 'n/a'"):
        predict({"x": "n/a"})
    with pytest.raises(KeyError, match="x"):
        predict({"X": None})


def test_a_plain_tree_reads_as_plain_ifs():
    X = pd.DataFrame({"age": [20, 30, 40, 50, 60], "town": ["a", "a", "b", "a", "a"]})
    source = sapwood.CARTClassifier().fit(X, ["no", "no", "no", "yes", "yes"]).to_python()
    assert "    if x['age'] > 45.0:\n        return 2, 'yes', (0.0, 1.0)\n    return 1, 'no', (1.0, 0.0)\n" in source
    assert "town" not in source
