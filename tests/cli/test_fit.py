import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

import sapwood

WATERMELON = Path(__file__).parents[1] / "data" / "watermelon.csv"


def test_iris_gives_a_pruned_tree_and_a_score(run):
    facts = run("fit iris --json").json
    assert facts["leaves"] < facts["pruning"]["grown_leaves"]
    assert facts["score"]["value"] > 0.9
    assert facts["score"]["baseline"] == pytest.approx(1 / 3)
    text = run("fit iris").out
    assert facts["tree"] in text
    assert f"{facts['score']['value']:.1%} ± {facts['score']['spread']:.1%}" in text


def test_the_tree_is_the_librarys_without_the_identifiers(run, loans):
    facts = run("fit loans.csv -t STATUS --json").json
    aside = {column["name"]: column["values"] for column in facts["columns"] if column["kind"] == "set aside"}
    assert aside == {"n": "row counter", "name": "identifier"}
    assert facts["tree"] == sapwood.CARTClassifier().fit(loans[["income", "branch"]], loans["status"]).to_text()
    assert "n <=" in run("fit loans.csv -t status --numeric n --folds 0").out


def test_a_lone_counter_is_a_feature_unless_it_is_called_an_id(run):
    rows = "".join(f"{i},{'ab'[i > 4]}\n" for i in range(10))
    Path("t.csv").write_text("x,y\n" + rows)
    assert "x <= 4" in run("fit t.csv -t y").out
    Path("t.csv").write_text("id,y\n" + rows)
    assert "row counter 'id'" in run("fit t.csv -t y", code=1).err


def test_the_score_is_held_out(run):
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.normal(size=(600, 5)), columns=list("abcde"))
    noise.assign(y=random.choice(["p", "q"], 600)).to_csv("noise.csv", index=False)
    assert run("fit noise.csv -t y --no-prune --json").json["score"]["value"] < 0.57


def test_a_test_file_with_costs_and_weights(run, loans):
    loans["w"] = np.arange(300) % 3
    train, test = loans[::2], loans[1::2]
    train.to_csv("train.csv", index=False)
    test.to_excel("test.xlsx", index=False)
    line = "fit train.csv -t status --test test.xlsx --weights w --cost bad:good=5 -o m.json --json"
    score = run(line).json["score"]
    wrong = sapwood.load("m.json").predict(test) != test["status"]
    assert score["value"] == pytest.approx(
        np.average(wrong * np.where(test["status"] == "bad", 5, 1), weights=test["w"])
    )
    assert score["baseline_answer"] == "bad"
    assert score["baseline"] == pytest.approx(np.average(test["status"] == "good", weights=test["w"]))


def test_a_validation_file_chooses_the_size(run, loans):
    loans[::2].to_csv("grow.csv", index=False)
    loans[1::2].to_csv("prune.csv", index=False)
    facts = run("fit grow.csv -t status --validation prune.csv --json").json
    assert facts["pruning"]["method"] == "validation set"


def test_the_task_is_worked_out_and_can_be_named(run):
    facts = run("fit iris -t petal_width --json").json
    assert facts["task"] == "regression"
    assert facts["score"]["value"] < 0.3 < 0.7 < facts["score"]["baseline"]
    Path("t.csv").write_text("x,y\n" + "".join(f"{i % 7},{i % 3 if i else ''}\n" for i in range(40)))
    facts = run("fit t.csv -t y --json").json
    assert (list(facts["classes"]), facts["rows"], facts["rows_without_target"]) == (["0", "1", "2"], 39, 1)
    assert run("fit t.csv -t y --task regression --json").json["task"] == "regression"


@pytest.mark.parametrize(
    ("options", "estimator"),
    [
        ("-a id3", "ID3Classifier"),
        ("-a C4.5", "C45Classifier"),
        ("-a chaid --min-leaf 5%", "CHAIDClassifier"),
        ("-a model -t petal_width", "ModelTreeRegressor"),
        ("-a optimal --max-depth 2", "OptimalTreeClassifier"),
        ("--set prune_rule=1se --set cv=3 --max-leaves 3", "CARTClassifier"),
    ],
)
def test_algorithms(run, options, estimator):
    score = run(f"fit iris --folds 2 -o m.json --json {options}").json["score"]
    assert type(sapwood.load("m.json")).__name__ == estimator
    assert score["value"] > 0.85 if score["metric"] == "accuracy" else score["value"] < 0.3


def test_a_gbk_textbook_table(run):
    Path("瓜.csv").write_bytes(WATERMELON.read_text("utf-8").encode("gbk"))
    facts = run("fit 瓜.csv -t 好瓜 -a id3 --lang zh --json -o m.json").json
    assert facts["columns"][0]["kind"] == "set aside"
    assert "纹理" in facts["tree"].splitlines()[1]
    gains = {row["feature"]: row["gain"] for row in run("worksheet m.json 瓜.csv --json").json}
    assert gains["纹理"] == pytest.approx(0.3806, abs=1e-4)


def test_a_class_of_one_row_with_costs(run):
    Path("t.csv").write_text("x,y\n" + "1,a\n5,b\n" * 20 + "9,rare\n")
    assert run("fit t.csv -t y --cost rare:a=9 --cost rare:b=9 --json").json["score"]["value"] == pytest.approx(9 / 41)


def test_pictures_and_reports(run, loans):
    run("fit loans.csv -t status --folds 0 --picture t.svg --report r.html")
    assert "income" in Path("t.svg").read_text("utf-8")
    assert "income" in Path("r.html").read_text("utf-8")


def test_compare(run, loans):
    result = run("compare loans.csv -t status -a id3,cart --repeats 1 --json")
    scores = {model["model"]: model["test"] for model in result.json["models"]}
    assert set(scores) == {"ID3", "CART", "baseline"}
    assert scores["baseline"] < scores["CART"] < 0.95
    assert "'n' is set aside: row counter" in result.err


def test_a_cluster_grows_the_same_tree(run, loans):
    pytest.importorskip("distributed")
    for part in range(3):
        loans[part * 100 : part * 100 + 100].to_parquet(f"part{part}.parquet")
    options = "-t status --no-prune --max-depth 2 --json"
    here = run(f"fit loans.csv --folds 0 {options}").json
    assert run(f"fit part*.parquet --cluster local --folds 0 {options}").json["tree"] == here["tree"]
    facts = run(f"fit part*.parquet --cluster local {options}").json
    assert facts["rows"] + facts["score"]["rows"] == 300
    assert facts["score"]["value"] > 0.75


@pytest.mark.parametrize(
    ("names", "target", "aside"),
    [
        ("day,other", "amount", False),
        ("x,other", "amount", False),
        ("n,other", "amount", True),
        ("Hours studied,other", "label", False),
        ("年龄,other", "label", False),
        ("other,time", "label", False),
        ("Day,other", "label", True),
        ("x,other", "label", True),
        ("other,n", "label", True),
        ("age id,other", "label", True),
    ],
)
def test_a_column_that_steps_by_one_is_judged_by_its_name_and_place(run, names, target, aside):
    steps = np.arange(1, 13)
    table = pd.DataFrame({name: steps % 2 if name == "other" else steps for name in names.split(",")})
    table.assign(y=steps * 1.5 if target == "amount" else np.where(steps > 6, "b", "a")).to_csv("t.csv", index=False)
    facts = run("fit t.csv -t y --folds 0 --no-prune --json").json
    assert (set(facts["importances"]) <= {"other"}) == aside


def test_the_row_names_that_r_writes_are_not_a_feature(run):
    pd.DataFrame({"X": range(1, 101), "a": np.arange(100) % 3, "y": np.arange(100) / 7}).to_csv("t.csv", index=False)
    assert run("fit t.csv -t y --folds 0 --json").json["columns"][0]["kind"] == "set aside"


@pytest.mark.parametrize(
    ("n_values", "task", "scoring"), [(10, "classification", "accuracy"), (11, "regression", "rmse")]
)
def test_the_command_and_the_library_agree_on_the_task(run, n_values, task, scoring):
    table = pd.DataFrame({"a": np.arange(66) / 4, "y": np.arange(66) % n_values})
    table.to_csv("t.csv", index=False)
    assert run("fit t.csv -t y --folds 0 --json").json["task"] == task

    class Undecided(BaseEstimator):
        def fit(self, X, y):
            return self

        def predict(self, X):
            return np.zeros(len(X))

    assert sapwood.compare(table[["a"]], table["y"], {"zero": Undecided()}, cv=2, repeats=1).scoring == scoring


def test_the_summary_in_chinese_has_no_english_left(run):
    rows = "".join(f"{i},{99 - i % 50}%,2024/3/{i % 28 + 1},{'男女'[i % 2]},{'是否'[i % 50 < 25]}\n" for i in range(60))
    Path("表.csv").write_text("成绩表\n学号,出勤率,日期,性别,及格\n" + rows + "合计,,,,\n", "gbk")
    text = run("fit 表.csv -t 及格 --lang zh --ignore 性别，日期 -o 树.json").out + run("rules 树.json --lang zh").out
    text += run("fit 表.csv -t 出勤率 --lang zh").out + run("worksheet 树.json 表.csv --lang zh").out
    assert set(re.findall("[A-Za-z]+", text)) <= {
        "csv",
        "json",
        "GB",
        "CART",
        "AUC",
        "numeric",
        "ignore",
        "True",
        "False",
    }


@pytest.mark.parametrize(("name", "cure"), [("t.png", "--picture"), ("t.html", "--report"), ("t.sql", "export")])
def test_a_model_is_not_saved_under_the_name_of_something_else(run, name, cure):
    assert cure in run("fit iris -o", name, code=1).err
    assert not Path(name).exists()


@pytest.mark.parametrize(
    ("unit", "fine", "refused"), [("%", ["80%", "0.8"], "80"), ("", ["80"], "80%"), ("kg", ["80kg", "80"], "80lb")]
)
def test_a_column_on_another_scale_is_refused(run, unit, fine, refused):
    Path("t.csv").write_text("a,y\n" + "".join(f"{a}{unit},{'pq'[a > 70]}\n" for a in [*range(40, 100)] * 2))
    run("fit t.csv -t y --folds 0 -o m.json")
    for cell in fine:
        assert run(f"explain m.json a={cell} --json").json["prediction"] == "q"
    Path("new.csv").write_text(f"a,b\n{refused},x\n")
    for line in ("predict m.json new.csv", f"explain m.json a={refused}"):
        assert "the model learned it" in run(line, code=1).err


def test_options_as_people_type_them(run, loans):
    loans.to_excel("loans.xlsx", sheet_name="Loans", index=False)
    line = "fit loans.xlsx -t status --sheet loans --folds 0 -o m.json --cost"
    assert run(line, "bad：good＝5").out == run(line, "bad:good=5").out
    assert run("explain m.json income＝30").out == run("explain m.json income=30").out
    assert "-o tree.svg" in run("show m.json --impurity", code=1).err
    assert "nor is any other" in run("fit loans.csv -t income --weights status", code=1).err
