import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))


def test_iris(example):
    names = example("iris")
    assert 3 <= names["pruned"].get_n_leaves() <= names["grown"].get_n_leaves()
    assert names["grown"].rules()["rows"].min() >= 4
    assert names["pruned"].score(names["test"], names["test"]["species"]) >= 0.85


def test_wine(example, capsys):
    example("wine")
    expected = {f"wine-{name}.{suffix}" for name in ("id3", "c45", "cart") for suffix in ("dot", "svg")}
    assert {path.name for path in Path().iterdir()} == expected
    assert "no clear winner" in capsys.readouterr().out.lower()


def test_watermelon(example, capsys):
    assert example("watermelon")["model"].rules()["rule"].str.startswith("纹理").all()
    assert "0.381" in capsys.readouterr().out


def test_credit(example):
    names = example("credit")
    assert names["model"].get_n_leaves() <= 12
    assert min(names["mean_cost"], key=names["mean_cost"].get) == "the tree"
    with closing(sqlite3.connect(":memory:")) as database:
        names["X_test"].to_sql("applicants", database)
        answers = pd.read_sql(Path("credit.sql").read_text("utf-8"), database)["prediction"]
    assert answers.tolist() == names["model"].predict(names["X_test"]).tolist()
