"""``sapwood compare``."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import sapwood
from sapwood.cli.groups import AsJson, Data, Language, Problem, Reading, Seed
from sapwood.cli.learners import ALGORITHMS, Parameters, algorithm_key, new_estimator, option_for, table_parameters
from sapwood.cli.outputs import print_json, records
from sapwood.cli.terminal import note, visible, working

if TYPE_CHECKING:
    from sapwood.cli.training import Training


def compare(
    data: Data,
    problem: Problem,
    parameters: Parameters,
    reading: Reading,
    algorithms: Annotated[
        list[str] | None,
        Option("--algorithm", "-a", metavar="NAMES", help="Such as id3,c45. By default, all that suit."),
    ] = None,
    folds: Annotated[int, Option(metavar="N", min=2, help="Folds.")] = 5,
    repeats: Annotated[int | None, Option(metavar="N", min=1, help="Draws of the folds: up to 5.")] = None,
    scoring: Annotated[str | None, Option(metavar="NAME", help="Such as roc_auc or f1_macro.")] = None,
    seed: Seed = 0,
    lang: Language = "en",
    as_json: AsJson = False,
) -> None:
    """Score the algorithms on the same folds, and say whether one is clearly the best."""
    chosen = [algorithm_key(name) for entry in algorithms or () for name in entry.split(",")]
    with working(f"Reading {data}") as doing:
        from sapwood.cli.inputs import tell_notes
        from sapwood.cli.summary import TASK_WORDS
        from sapwood.cli.training import read_training
        from sapwood.explain.language import speaker

        file, table = read_training(data, reading, problem)
        tell_notes(file)
        for name, why in table.set_aside.items():
            note(f"column {name!r} is set aside: {why}")
        if table.n_without_target:
            note(f"rows with no {table.y.name} are left out ({table.n_without_target:,})")
        result = sapwood.compare(
            table.X,
            table.y,
            _estimators(chosen, parameters.given(table), table, seed),
            scoring=scoring or ("poisson_deviance" if table.exposure else None),
            cv=folds,
            repeats=repeats,
            costs=table.costs,
            sample_weight=table.weight,
            groups=table.groups,
            weights_are=table_parameters(table).get("weights_are", parameters.weights_are or "auto"),
            task=table.task,
            random_state=seed,
            progress=lambda done, total: doing(f"Fitted {done} of {total} trees"),
        )
    if as_json:
        verdict = {name: getattr(result, name) for name in ("scoring", "winner", "verdict")}
        models = records(result.table.reset_index())
        print_json({"target": table.y.name, "task": table.task, **verdict, "models": models})
    else:
        say = speaker(lang)
        print(visible(say(TASK_WORDS[table.task], table.y.name, say("{} rows", f"{len(table.y):,}"))))
        print(result.to_text(lang=lang))


def _estimators(chosen: list[str], given: dict[str, Any], table: "Training", seed: int) -> dict[str, Any] | None:
    """None leaves the choice to the library. Each estimator takes those of the parameters that it has."""
    from sapwood.estimators.comparison import OPTIMAL_SECONDS

    given.pop("weights_are", None)  # which `compare` passes on
    if table.exposure:
        if set(chosen) - {"cart"}:
            raise ValueError("--exposure needs --algorithm cart, whose Poisson criterion suits rates")
        chosen = ["cart"]
    if not (chosen or given or table.categorical):
        return None
    chosen = chosen or [key for key, (_, tasks) in ALGORITHMS.items() if table.task in tasks]
    parameters = {"time_limit": OPTIMAL_SECONDS, **table_parameters(table), **given}
    own = dict.fromkeys(chosen, parameters)
    if {"cart", "model"} <= own.keys():  # each has criteria of its own
        other = "cart" if given.get("criterion") in ("m5", "linear") else "model"
        own[other] = {name: value for name, value in parameters.items() if name != "criterion"}
    models = {ALGORITHMS[key][0]: new_estimator(key, table.task, seed, own[key], False) for key in own}
    for name in given:
        lacking = [
            title
            for (title, model), offered in zip(models.items(), own.values(), strict=True)
            if name not in model.get_params() or name not in offered
        ]
        if len(lacking) == len(models):
            raise ValueError(f"none of these algorithms has {option_for(name)}")
        if lacking:
            note(f"{option_for(name)} does not apply to {' or '.join(lacking)}")
    return models
