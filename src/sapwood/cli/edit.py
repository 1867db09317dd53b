"""``sapwood edit``."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sapwood.cli.groups import Language, Problem, Reading, Seed
from sapwood.cli.learners import ALGORITHMS, Parameters, algorithm_key
from sapwood.cli.terminal import working


def edit(
    data: Annotated[
        str, Argument(metavar="DATA", help="A CSV, Excel, Parquet, ARFF, SPSS, Stata or SAS file; iris or wine.")
    ],
    problem: Problem,
    parameters: Parameters,
    reading: Reading,
    model: Annotated[str | None, Option(metavar="FILE", help="Start from this saved model.")] = None,
    test: Annotated[str | None, Option(metavar="FILE", help="Score on these rows, not on a share of DATA.")] = None,
    port: Annotated[int | None, Option(metavar="N", min=0, max=65535, help="By default, any free one.")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
    algorithm: Annotated[str, Option("--algorithm", "-a", metavar="NAME", help=f"{', '.join(ALGORITHMS)}.")] = "cart",
    seed: Seed = 0,
    lang: Language = "en",
) -> None:
    """Build or change a tree by hand, on a page in the browser."""
    for path in filter(None, (data, test)):
        if path == "-" or Path(path).is_fifo():
            raise ValueError("the editor's script must be able to read the table again, so save it as a file")
    with working(f"Reading {data}"):
        from sapwood.cli.first_screen import FileScreen
        from sapwood.data.encode import IdentifierWarning
        from sapwood.editor.browser.server import listen, serve
        from sapwood.editor.browser.workspace import Workspace

        warnings.simplefilter("ignore", IdentifierWarning)  # the first screen names them
        listener = listen(port)
        options = asdict(problem) | asdict(parameters) | asdict(reading)
        options |= {"algorithm": algorithm_key(algorithm), "model": model, "test": test, "seed": seed or None}
        screen = FileScreen(data, options)
        workspace = Workspace(screen.start() if model else None, screen)
    with listener:
        serve(workspace, listener, not no_browser, lang)
