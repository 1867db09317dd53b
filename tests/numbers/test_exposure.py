import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy
from scipy.stats import poisson

import sapwood
from sapwood import CARTRegressor
from sapwood.evaluation.held_out_score import score_rows
from tests.cli.conftest import run  # noqa: F401

FEATURES = ["age", "area"]

# Each node's rows, deviance and rate.
RPART = [
    (198, 183.0982075, 0.6516094263),
    (403, 299.5577066, 0.3177529289),
    (601, 516.0462936, 0.4283072131),
    (806, 508.1949364, 0.1944457699),
    (1593, 617.6063741, 0.0803646396),
    (2399, 1183.021035, 0.1185306983),
    (3000, 1910.5577256, 0.1796890515),
]


def policies(n_rows=3000, seed=0):
    random = np.random.RandomState(seed)  # whose stream is frozen
    table = pd.DataFrame({"age": random.randint(18, 80, n_rows), "area": random.choice(list("ABC"), n_rows)})
    table["years"] = random.uniform(0.05, 2, n_rows).round(2)
    rate = 0.1 * np.where(table.age < 30, 3, 1) * np.where(table.area == "C", 2, 1)
    return table.assign(claims=random.poisson(rate * table.years))


def fit(table, **parameters):
    return CARTRegressor("poisson", **parameters).fit(table[FEATURES], table.claims / table.years, table.years)


def deviance(table, rate):
    expected = rate * table.years
    return 2 * (xlogy(table.claims, table.claims / expected) - (table.claims - expected)).sum()


def test_rates_and_deviances_are_rparts():
    """From rpart(cbind(years, claims) ~ ., method="poisson", parms=list(shrink=0), cp=0, maxdepth=2, minbucket=7)."""
    tree = fit(policies(), max_depth=2, min_samples_leaf=7, prune=False).tree_
    found = np.column_stack([tree.rows, 2 * tree.impurity * tree.weight, tree.value])
    np.testing.assert_allclose(sorted(found.tolist()), RPART, rtol=1e-8)


def test_leaves_read_as_events_in_exposure():
    table = policies()
    model = fit(table)
    assert f"({table.claims.sum()} events in {table.years.sum():,.0f}" in model.to_text()
    assert model.to_text().splitlines()[0].endswith(" years)")
    expected = table.groupby(model.apply(table))[["claims", "years"]].sum()
    for rules in (model.rules(), model.rules(table, table.claims / table.years, table.years)):
        np.testing.assert_allclose(rules.sort_values("leaf")[["events", "exposure"]], expected)


def test_a_name_that_the_exposure_inherited_is_not_taken_for_its_column():
    table = policies().assign(days=lambda table: table.years * 365)
    rate = table.claims / table.years
    model = CARTRegressor("poisson", max_depth=1).fit(table[FEATURES], rate, table.days / 365)
    with pytest.warns(UserWarning, match="pass it as sample_weight"):
        assert model.validate(table, rate).scores == model.validate(table, rate, np.ones(len(table))).scores


def test_other_weights_are_not_exposures():
    table = policies(200)
    frequency = np.arange(200) % 3 + 1
    for y, weight in ((table.claims, frequency), (table.years, table.years)):
        assert "events" not in CARTRegressor("poisson").fit(table[FEATURES], y, weight).to_text()
    unnamed = CARTRegressor("poisson").fit(table[FEATURES], table.claims / frequency, frequency)
    assert f"{table.claims.sum()} events in 399 units" in unnamed.to_text()


def test_whole_exposures_of_a_tariff_are_not_repeated_draws():
    cells = policies().groupby(FEATURES, as_index=False).sum().assign(years=lambda cells: np.ceil(cells.years))
    assert fit(cells).weights_are_ == "relative"


def test_held_out_rows_are_scored_by_deviance():
    table, new = policies(), policies(seed=1)
    model = fit(table)
    scores = model.validate(new, new.claims / new.years, new.years).scores
    assert scores["poisson_deviance"] == pytest.approx(deviance(new, model.predict(new)) / new.years.sum())


def test_a_segment_without_events_has_the_exact_interval():
    model, new = fit(policies()), policies(40, seed=1).assign(claims=0)
    segments = model.validate(new, new.claims / new.years, new.years).segments.query("rows > 0")
    np.testing.assert_allclose(poisson.cdf(0, segments.mean_high * segments.weight), 0.025)


def followed_until_the_event(n_rows, seed):
    """A few rows have an event after next to no time, and so an enormous rate."""
    random = np.random.default_rng(seed)
    table = policies(n_rows, seed)
    wait = random.exponential(np.where(table.age < 30, 5, 25))
    return table.assign(years=np.minimum(wait, 5), claims=(wait < 5) * 1)


def test_standard_errors_are_those_of_the_counts():
    table, new = followed_until_the_event(3000, 0), followed_until_the_event(3000, 1)
    model = fit(table, prune_rule="1se")
    assert model.get_n_leaves() == 2
    root = model.pruning_table_.iloc[-1]
    of_rows = [deviance(row, table.claims.sum() / table.years.sum()) for row in table.itertuples()]
    assert root.loss_se == pytest.approx(np.std(of_rows) * len(table) ** 0.5 / table.years.sum(), rel=0.1)
    segments = model.validate(new, new.claims / new.years, new.years).segments
    exact = 2 * 1.96 * np.sqrt(segments["mean"] / segments.weight)
    np.testing.assert_allclose(segments.mean_high - segments.mean_low, exact, rtol=0.15)
    (score,) = score_rows(model, new, new.claims / new.years, new.years)
    assert score.spread == pytest.approx(root.loss_se, rel=0.3)


def test_rare_events_that_follow_no_column_are_seldom_split():
    random, n_split = np.random.default_rng(0), 0
    for _ in range(30):
        X, years = random.normal(size=(600, 3)), random.uniform(0.01, 2, 600)
        n_split += CARTRegressor("poisson").fit(X, random.poisson(0.05 * years) / years, years).get_n_leaves() > 1
    assert n_split <= 4


def test_pruning_node_by_node_uses_the_deviance():
    table, new = policies(), policies(seed=1).assign(years=1)
    model = CARTRegressor("poisson", max_depth=2, prune="reduced_error")
    model.fit(table[FEATURES], table.claims / table.years, table.years, X_val=new, y_val=new.claims)
    last = model.pruning_steps_.iloc[-1]
    assert last.score_before == pytest.approx(deviance(new, model.predict(new)) / len(new))


def test_poisson_trees_are_compared_by_deviance_with_each_cell_of_a_tariff_kept_whole():
    cells = policies().groupby(FEATURES, as_index=False).sum().assign(years=lambda cells: np.ceil(cells.years))
    arguments = cells[FEATURES], cells.claims / cells.years, {"rates": CARTRegressor("poisson", max_depth=2, cv=3)}
    usual = sapwood.compare(*arguments, sample_weight=cells.years, repeats=1)
    told = sapwood.compare(*arguments, sample_weight=cells.years, repeats=1, weights_are="relative")
    assert usual.scoring == "poisson_deviance"
    assert usual.table.test.tolist() == told.table.test.tolist()


def test_rows_without_exposure_are_dropped_unless_they_have_events(run):  # noqa: F811
    table = policies(300)
    table.loc[:9, ["years", "claims"]] = 0
    expected = fit(table[10:]).to_text()
    assert fit(table).to_text() == expected
    assert fit(table).validate(table, table.claims / table.years, table.years).segments.rows.sum() == 290
    table.to_csv("t.csv", index=False)
    run("fit t.csv -t claims --exposure years -o m.json")
    assert sapwood.load("m.json").to_text().removeprefix("claims") == expected.removeprefix("y")
    table.assign(claims=1).to_csv("t.csv", index=False)
    assert "row 1 of the data has 1 in none" in run("fit t.csv -t claims --exposure years", code=1).err


@pytest.mark.parametrize("where", ["", "--cluster local"])
def test_the_command_line_fits_as_python_does(run, where):  # noqa: F811
    table, new = policies(), policies(seed=1)
    table.to_csv("old.csv", index=False)
    new.to_csv("new.csv", index=False)
    run(f"fit old.csv -t claims --exposure years --max-depth 2 --no-prune --folds 0 -o m.json {where}")
    model = fit(table, max_depth=2, prune=False)
    assert sapwood.load("m.json").to_text().removeprefix("claims") == model.to_text().removeprefix("y")
    assert f"{deviance(new, model.predict(new)) / new.years.sum():.4g}" in run("validate m.json new.csv").out


def test_the_command_line_does_not_divide_a_rate_again(run):  # noqa: F811
    table = policies()
    (model := fit(table)).save("m.json")
    table.assign(y=table.claims / table.years).to_csv("t.csv", index=False)
    assert "Each row counts once" in run("rules m.json t.csv -o rules.csv").err
    rates = (table.claims / table.years).groupby(model.apply(table)).mean()
    np.testing.assert_allclose(pd.read_csv("rules.csv").sort_values("leaf")["mean"], rates)


def test_the_command_line_adds_intervals(run):  # noqa: F811
    policies().to_csv("t.csv", index=False)
    run("fit t.csv -t years --folds 0 -o m.json")
    run("predict m.json t.csv --interval 80% -o out.csv")
    out = pd.read_csv("out.csv")
    np.testing.assert_allclose(out[["low", "high"]], sapwood.load("m.json").predict_interval(out, 0.8))
    assert "such as 0.9 or 90%" in run("predict m.json t.csv --interval 90", code=1).err
    run("fit t.csv -t area --folds 0 -o classes.json")
    assert "predicts a class" in run("predict classes.json t.csv --interval 0.9", code=1).err
