"""``sapwood fit``."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from sapwood.cli.groups import AsJson, Data, Language, Problem, Reading
from sapwood.cli.held_out import HeldOut
from sapwood.cli.learners import ALGORITHMS, Parameters, algorithm_key, new_estimator, only_task, table_parameters
from sapwood.cli.outputs import PICTURES, check_outputs, print_json
from sapwood.cli.terminal import working

if TYPE_CHECKING:
    from sapwood.cli.training import Training

NOT_A_MODEL = {
    **dict.fromkeys(PICTURES, "--picture"),
    **dict.fromkeys((".html", ".htm"), "--report"),
    **dict.fromkeys((".sql", ".py", ".onnx", ".dot"), "sapwood export on the saved model"),
}

_result = functools.partial(Option, rich_help_panel="Files to write", show_default=False, metavar="FILE")


def fit(
    data: Data,
    problem: Problem,
    parameters: Parameters,
    held_out: HeldOut,
    reading: Reading,
    algorithm: Annotated[str, Option("--algorithm", "-a", metavar="NAME", help=f"{', '.join(ALGORITHMS)}.")] = "cart",
    output: Annotated[str | None, _result("--output", "-o", help="The model, as JSON.")] = None,
    picture: Annotated[str | None, _result(help="The tree, as .svg, .png or .pdf.")] = None,
    report: Annotated[str | None, _result(help="An interactive report, as .html.")] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Fit on Dask: local, or a scheduler. DATA may be a pattern.")
    ] = None,
    lang: Language = "en",
    as_json: AsJson = False,
) -> None:
    """Learn a tree from a table, and score it on rows that it has not seen."""
    algorithm = algorithm_key(algorithm)
    if problem.exposure and algorithm != "cart":
        raise ValueError("--exposure needs --algorithm cart, whose Poisson criterion suits rates")
    if "-" in (output, picture, report):
        raise ValueError("fit prints its summary on standard output, so name a file instead of -")
    if output is not None and (cure := NOT_A_MODEL.get(Path(output).suffix.lower())):
        raise ValueError(f"-o writes the model, as JSON. For {output}, use {cure}")
    inputs = [data, held_out.validation, held_out.test]
    check_outputs(inputs, (output, None), (picture, PICTURES), (report, (".html", ".htm")))
    if held_out.test is not None and held_out.test in (data, held_out.validation):
        raise ValueError(f"the tree learns from {held_out.test}, so a score on it is not held out. Drop --test")
    if cluster is None and "*" in data and not Path(data).exists():
        raise ValueError(f"{data} is a pattern. To learn from several files, pass --cluster local")
    if cluster and (report or held_out.validation or held_out.test):
        raise ValueError("--cluster takes no --report, --validation or --test")

    def new_model(table: "Training") -> Any:
        return new_estimator(algorithm, table.task, held_out.seed, table_parameters(table) | parameters.given(table))

    with working(f"Reading {data}") as doing:
        from sapwood.cli import summary
        from sapwood.explain.language import speaker

        task, say = only_task(algorithm), speaker(lang)
        if cluster is None:
            from sapwood.cli.local import fit_locally

            fitted = fit_locally(data, reading, problem, new_model, task, held_out, doing, say)
        else:
            from sapwood.cli.cluster import fit_on_cluster

            fitted = fit_on_cluster(cluster, data, problem, new_model, task, held_out, doing, say, reading)
        doing("Writing")
        if output is not None:
            fitted.model.save(output)
        if picture is not None:
            fitted.model.draw(picture, lang=lang)
        if report is not None:
            tested, table = held_out.test is not None, fitted.table
            training = (table.X, table.y, table.weight) if tested else None
            fitted.model.report(report, *fitted.reported, held_out=tested, training=training, lang=lang)
    written = {"model": output, "picture": picture, "report": report}
    facts = summary.facts(fitted, algorithm, lang, {what: path for what, path in written.items() if path})
    if as_json:
        print_json(facts)
    else:
        print(summary.as_text(facts, say))
