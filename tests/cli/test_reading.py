"""What a file declares, and how it was read, reach the fit and stay with the model."""

import json
import runpy
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyreadstat
import pytest

import sapwood


def predictions(result):
    header, *rows = result.rows
    return [row[header.index("prediction")] for row in rows]


def figures(result):
    return [(rule["share"], rule["events"], round(rule["lift"], 9)) for rule in result.json]


@pytest.fixture
def messy(run):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"city": random.choice(["Paris", "paris ", "Rome", "?"], 300, p=[0.3, 0.2, 0.4, 0.1])})
    table["income"] = np.where(random.random(300) < 0.2, -999, random.integers(10, 90, 300))
    table["y"] = np.where(table["city"].str.contains("aris") & ~table["income"].between(0, 50), "a", "None")
    table.to_csv("t.csv", index=False)
    return table


def test_every_route_reads_as_the_fit_did(run, messy):
    run("fit t.csv -t y --missing -999 --folds 0 -o m.json")
    run("export m.json -o tree.py")
    expected = messy["y"].tolist()
    assert predictions(run("predict m.json t.csv")) == expected
    assert sapwood.load("m.json").predict(messy).tolist() == expected
    assert duckdb.sql(run("export m.json --table messy").out).df()["prediction"].tolist() == expected
    assert list(map(runpy.run_path("tree.py")["predict"], messy.to_dict("records"))) == expected


def test_rules_in_the_metadata_alone_still_hold(run, messy):
    """As in format 1, whose columns have no rules."""
    table = sapwood.read_table("t.csv", missing="-999")
    model = sapwood.CARTClassifier().fit(table[["city", "income"]], table["y"])
    model.metadata_ = {"reading": {"missing": ["-999"], "scales": {"income": ["", 50.0]}}}
    model.save("m.json")
    assert predictions(run("predict m.json t.csv")) == messy["y"].tolist()


@pytest.mark.parametrize("naming", ["--header 0 -t 1", "--names y,city,income -t y"])
def test_a_model_remembers_that_its_file_had_no_header(run, messy, naming):
    messy[["y", "city", "income"]].to_csv("t.data", index=False, header=False)
    messy[["city", "income"]].to_csv("new.data", index=False, header=False)
    run(f"fit t.data {naming} --missing -999 --folds 0 -o m.json")
    run("predict m.json t.data -o out.csv")
    for name in ("t.data", "new.data", "out.csv"):
        assert predictions(run(f"predict m.json {name}")) == messy["y"].tolist()


@pytest.mark.parametrize("text", ["beds,floor\nloft,ground\n2,1\n3,2\n", "floor,beds\nAverage,\n1,2\nAverage,\n"])
def test_a_row_of_the_models_levels_is_data(run, text):
    X = {"beds": ["loft", "2", "3"], "floor": ["ground", "1", "Average"]}
    sapwood.CARTClassifier(prune=False).fit(X, ["-", "+", "+"]).save("m.json")
    Path("t.csv").write_text(text)
    answers = predictions(run("predict m.json t.csv"))
    assert len(answers) == 3 and set(answers) <= {"+", "-"}


def test_the_century_of_the_training_file_holds(run):
    Path("t.csv").write_text("born,y\n" + "".join(f"25/03/{year},{'ab'[year > 60]}\n" for year in range(30, 90)))
    run("fit t.csv -t y --folds 0 -o m.json")
    assert run("explain m.json born=01/02/31 --json").json["prediction"] == "a"


def test_arff_weights_reach_the_fit_and_the_rules(run):
    Path("t.arff").write_text("@relation r\n@attribute a {p,q}\n@attribute b {y,n}\n@data\np,y,{30}\np,n\nq,n,{9}\n")
    facts = run("fit t.arff --folds 0 -o m.json --json").json
    assert facts["classes"] == {"n": 10, "y": 30}
    assert sapwood.load("m.json").tree_.schema.names == ["a"]
    assert figures(run("rules m.json t.arff --json")) == figures(run("rules m.json --json"))


def test_a_model_of_an_spss_file_knows_its_codes(run):
    table = pd.DataFrame({"mood": [1, 2, 3, 9] * 20, "y": [0, 0, 1, 0] * 20})
    labels = {"mood": {1: "low", 2: "fair", 3: "high"}, "y": {0: "no", 1: "yes"}}
    declared = {"variable_value_labels": labels, "missing_ranges": {"mood": [9]}}
    pyreadstat.write_sav(table, "t.sav", variable_measure={"mood": "ordinal"}, **declared)
    run("fit t.sav -t y --folds 0 -o m.json")
    expected = ["no", "no", "yes", "no"] * 20
    assert predictions(run("predict m.json t.sav")) == expected
    assert sapwood.load("m.json").predict(table).tolist() == expected


def test_ordered_levels_are_cut(run):
    Path("t.csv").write_text("size,y\n" + "S,a\nM,a\nL,b\nXL,b\n" * 10)
    run("fit t.csv -t -1 --ordered size=S,M,L,XL --folds 0 -o m.json")
    column = sapwood.load("m.json").tree_.schema.columns[0]
    assert (column.kind, column.levels) == ("ordered", ("S", "M", "L", "XL"))
    assert predictions(run("predict m.json t.csv")) == list("aabb") * 10


def test_an_exposure_makes_rates_of_counts(run):
    Path("t.csv").write_text("x,years,claims\n" + "a,2,1\na,6,3\nb,4,0\nb,4,1\n" * 10)
    run("fit t.csv -t claims --exposure years --set shrinkage=0 --no-prune --folds 0 -o m.json")
    assert [float(rate) for rate in predictions(run("predict m.json t.csv"))[1:3]] == pytest.approx([0.5, 0.125])
    assert figures(run("rules m.json t.csv --json")) == figures(run("rules m.json --json"))
    assert "above 0" in run("fit t.csv -t years --exposure claims", code=1).err


def test_a_workbook_of_predictions_has_real_numbers(run, model):
    Path("new.csv").write_text("branch,income,memo\n007,80.50,=A1\nB3,,x\n")
    run("predict model.json new.csv -o out.xlsx")
    out = pd.read_excel("out.xlsx", dtype=object, engine="openpyxl")
    assert out.iloc[0].tolist()[:4] == ["007", 80.5, "=A1", "bad"]
    run("rules model.json -o rules.xlsx")
    assert len(pd.read_excel("rules.xlsx", engine="openpyxl")) == sapwood.load("model.json").tree_.n_leaves


def test_a_cluster_finds_the_same_columns_and_classes(run, messy, monkeypatch):
    distributed = pytest.importorskip("sapwood.files.distributed")
    monkeypatch.setattr(distributed, "BLOCK_BYTES", 3000)
    messy["day"] = [f"{1 + i // 20:02}/02/2024" for i in range(300)]  # only the last rows show the order
    messy["branch"] = ["12"] * 299 + ["007"]
    messy["rain"] = [0] * 290 + [0.5] * 10
    messy["n"] = range(300)
    Path("t.csv").write_text("A title\n" + messy.to_csv(index=False, sep=";"))

    def learned(options):
        run(f"fit t.csv --missing -999 --max-depth 2 --no-prune --folds 0 -o m.json {options}")
        model = sapwood.load("m.json")
        schema = model.tree_.schema
        return schema.columns, schema.target.task, json.dumps(model.rules()["rule"].tolist())

    for target in ("y", "rain --ordered city"):
        assert learned(f"-t {target} --cluster local") == learned(f"-t {target}")


def test_declared_text_is_predicted_as_the_library_predicts_it(run):
    table = pd.DataFrame({"t": ["", "NULL", "x", "x ", None] * 10, "y": list("abcde") * 10})
    table.to_parquet("t.parquet")
    run("fit t.parquet -t y --folds 0 -o m.json")
    table.assign(t=["", "NULL", "X", "x.", None] * 10).to_parquet("new.parquet")
    assert predictions(run("predict m.json t.parquet")) == table["y"].tolist()
    expected = sapwood.load("m.json").predict(pd.read_parquet("new.parquet")).tolist()
    assert predictions(run("predict m.json new.parquet")) == expected


def test_the_spellings_of_an_unused_column_of_names_are_not_saved(run):
    rows = "".join(f"Person {i % 60} ,{i % 7},{'ab'[i % 7 > 3]}\n" for i in range(420))
    Path("t.csv").write_text("who,x,y\n" + rows)
    run("fit t.csv -t y --folds 0 -o m.json")
    assert "Person" not in Path("m.json").read_text("utf-8")


def test_dates_saved_as_serial_numbers_get_their_cure(run):
    Path("t.csv").write_text("day,y\n" + "2024-01-05,a\n2024-03-05,b\n" * 10)
    Path("new.csv").write_text("day\n45296\n45356\n")
    run("fit t.csv -t y --folds 0 -o m.json")
    assert "format the column as dates" in run("predict m.json new.csv", code=1).err


@pytest.mark.parametrize("options", ["-t y --groups person", "-t claims --exposure years --ignore y,person"])
def test_a_cluster_takes_groups_and_exposures(run, options):
    pytest.importorskip("distributed")
    random = np.random.default_rng(0)
    person = random.integers(0, 150, 1200)
    table = pd.DataFrame({"person": person, "height": random.normal(170, 9, 150).round(2)[person]})
    table = table.assign(risk=random.integers(0, 2, 1200), years=random.uniform(0.2, 3, 1200).round(2))
    table["claims"] = random.poisson(table["years"] * (0.2 + 2 * table["risk"]))
    table["y"] = random.choice(["a", "b"], 150)[person]  # the height gives the person away, and nothing else
    table[:500].to_csv("part0.csv.gz", index=False)
    table[500:].to_csv("part1.csv.gz", index=False)
    table.to_csv("t.csv", index=False)
    options += " --no-prune --json"
    here = run(f"fit t.csv {options} --max-depth 2 --folds 0").json
    assert run(f"fit part*.csv.gz --cluster local {options} --max-depth 2 --folds 0").json["tree"] == here["tree"]
    if "groups" in options:
        assert run(f"fit t.csv --cluster local {options}").json["score"]["value"] < 0.7
        assert run(f"fit t.csv --cluster local {options.replace('groups', 'ignore')}").json["score"]["value"] > 0.8
    else:
        assert run(f"fit t.csv --cluster local {options} --max-depth 1 -o m.json").json["score"]["beats_baseline"]
        assert sapwood.load("m.json").predict(table).tolist() == pytest.approx(0.2 + 2 * table["risk"], abs=0.15)


@pytest.mark.parametrize("cells", [("2024-01-01", "2024-01-02"), ("$1.50", "$2"), ("9:30", "10:15"), ("A9", "A10")])
def test_an_ordered_column_is_read_again_as_it_was_learned(run, cells):
    Path("t.csv").write_text("x,y\n" + "{},a\n{},b\n".format(*cells) * 10)
    run("fit t.csv -t y --ordered x --folds 0 -o m.json")
    assert predictions(run("predict m.json t.csv")) == ["a", "b"] * 10
