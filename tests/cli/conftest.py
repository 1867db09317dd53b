import csv
import io
import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from sapwood.cli import main


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return list(csv.reader(io.StringIO(self.out, newline="")))


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run a command in an empty folder. It must succeed unless another exit code is named."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, code=0):
        with pytest.raises(SystemExit) as exit:
            main([*line.split(), *more])
        result = Result(exit.value.code, *capfd.readouterr())
        assert result.code == code, result.err
        return result

    return run


@pytest.fixture
def loans(run):
    """loans.csv, sorted by its target, with a row number and a name in front."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"income": random.normal(50, 15, 300).round(1), "branch": random.choice(["007", "A12", "B3"], 300)}
    )
    risky = (table["income"] < 40) | (table["branch"] == "007")
    table["status"] = np.where(risky ^ (random.random(300) < 0.1), "bad", "good")
    table = table.sort_values("status", ignore_index=True)
    table.insert(0, "name", [f"person {i}" for i in range(300)])
    table.insert(0, "n", range(1, 301))
    table.to_csv("loans.csv", index=False)
    return table


@pytest.fixture
def model(run, loans):
    """model.json, fitted to the loans."""
    run("fit loans.csv --target status --folds 0 -o model.json")
