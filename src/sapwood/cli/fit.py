"""``sapwood fit``."""

import functools
import inspect
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from sapwood.cli.groups import AsJson, Data, Language, Problem, Reading
from sapwood.cli.learners import ALGORITHMS, Parameters, algorithm_key, new_estimator, only_task
from sapwood.cli.outputs import PICTURES, check_outputs, print_json
from sapwood.cli.terminal import working

if TYPE_CHECKING:
    from sapwood.cli.summary import Fitted

_scoring = functools.partial(Option, rich_help_panel="Held-out rows", show_default=False)
_result = functools.partial(Option, rich_help_panel="Files to write", show_default=False, metavar="FILE")


@dataclass
class HeldOut:
    folds: Annotated[int | None, _scoring(metavar="N", help="For the score: 5 by default, 0 for none.")] = (
        None
    )
    validation: Annotated[str | None, _scoring(metavar="FILE", help="Choose the tree's size on these.")] = (
        None
    )
    test: Annotated[str | None, _scoring(metavar="FILE", help="Score on these, instead of on folds.")] = None
    seed: Annotated[int, _scoring(metavar="N", min=0, max=2**32 - 1, help="Shuffles the folds.")] = 0


def fit(
    data: Data,
    problem: Problem,
    parameters: Parameters,
    held_out: HeldOut,
    reading: Reading,
    algorithm: Annotated[
        str, Option("--algorithm", "-a", metavar="NAME", help=f"{', '.join(ALGORITHMS)}.")
    ] = "cart",
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="Row weights.", rich_help_panel="The columns")
    ] = None,
    output: Annotated[str | None, _result("--output", "-o", help="The model, as JSON.")] = None,
    picture: Annotated[str | None, _result(help="The tree, as .svg, .png or .pdf.")] = None,
    report: Annotated[str | None, _result(help="An interactive report, as .html.")] = None,
    cluster: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Fit on Dask: local, or a scheduler. DATA may be a pattern."),
    ] = None,
    lang: Language = "en",
    as_json: AsJson = False,
) -> None:
    """Learn a tree from a table, and score it on rows that it has not seen."""
    algorithm = algorithm_key(algorithm)
    if held_out.folds is not None and (held_out.folds < 0 or held_out.folds == 1):
        raise ValueError(f"--folds is at least 2, or 0 for no score, not {held_out.folds}")
    if "-" in (output, picture, report):
        raise ValueError("fit prints its summary on standard output, so name a file instead of -")
    inputs = [data, held_out.validation, held_out.test]
    check_outputs(inputs, (output, None), (picture, PICTURES), (report, (".html", ".htm")))
    with working(f"Reading {data}") as doing:
        from sapwood.cli import summary

        if cluster is None:
            fitted = _fit_here(data, problem, reading, weights, algorithm, parameters, held_out, doing)
        else:
            from sapwood.cli.cluster import fit_on_cluster

            if report or held_out.validation or held_out.test or reading != Reading():
                raise ValueError(
                    "--cluster takes no --report, --validation, --test or options for reading the file"
                )
            fitted = fit_on_cluster(cluster, data, problem, weights, algorithm, parameters, held_out, doing)
        doing("Writing")
        if output is not None:
            fitted.model.save(output)
        if picture is not None:
            fitted.model.draw(picture, lang=lang)
        if report is not None:
            fitted.model.report(report, *fitted.reported, held_out=held_out.test is not None, lang=lang)
    written = {"model": output, "picture": picture, "report": report}
    facts = summary.facts(fitted, algorithm, lang, {what: path for what, path in written.items() if path})
    if as_json:
        print_json(facts)
    else:
        print(summary.as_text(facts))


def _fit_here(
    data: str,
    problem: Problem,
    reading: Reading,
    weights: str | None,
    algorithm: str,
    parameters: Parameters,
    held_out: HeldOut,
    doing: Any,
) -> "Fitted":
    from sapwood.cli.inputs import habits, open_table, read_labelled
    from sapwood.cli.summary import Fitted
    from sapwood.cli.training import read_training, weight_column
    from sapwood.data.encode import IdentifierWarning
    from sapwood.data.examples import training_examples
    from sapwood.tree.schema import Column

    with ThreadPoolExecutor(1) as pool:  # Arrow reads without the interpreter, which imports meanwhile
        pool.submit(lambda: [import_module(name) for name in ("sklearn.base", "numba")])
        file, table = read_training(data, reading, problem, weights, only_task(algorithm))
    from sapwood.estimators import assessment

    warnings.simplefilter("ignore", IdentifierWarning)  # the summary names them
    given = {"costs": table.costs, "categorical_features": table.categorical or None, **parameters.given()}
    model = new_estimator(algorithm, table.task, held_out.seed, given)
    remembered = habits(file)
    fit_options = {}
    if held_out.validation is not None:
        if "X_val" not in inspect.signature(model.fit).parameters or parameters.prune is False:
            raise ValueError(
                "--validation is for pruning by cart, id3 or optimal. To score on it, use --test"
            )
        classify = table.task == "classification"
        schema = training_examples(
            table.X, table.y, classify=classify, categorical_features=table.categorical
        ).schema
        X_val, y_val = read_labelled(open_table(held_out.validation, reading, metadata=remembered), schema)
        fit_options = {"X_val": X_val, "y_val": y_val}
        model.set_params(prune=True)
    test_file = held_out.test and open_table(held_out.test, reading, metadata=remembered)

    doing(f"Growing the tree on {len(table.y):,} rows")
    reported = table.X, table.y, table.weight
    model.fit(*reported, **fit_options).metadata_ = remembered
    score = None
    if test_file:
        weighted = [Column(weights)] if weights and weights in test_file.names else []
        X, y = read_labelled(test_file, model.tree_.schema, weighted)
        reported = X, y, weight_column(X.pop(weights)) if weighted else None
        score = assessment.score_rows(model, *reported)
    elif held_out.folds != 0 and model.tree_.rows[0] > 1:
        score = assessment.cross_validate(
            model,
            *reported,
            held_out.folds,
            held_out.seed,
            lambda done, total: doing(f"Scoring on held-out rows: fold {done + 1} of {total}"),
            **fit_options,
        )
    notes = {name: file.column_notes(name) for name in file.names}
    return Fitted(model, table, file.label, file.names, file.notes, notes, score, held_out.test, reported)
