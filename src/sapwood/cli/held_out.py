"""The options of ``sapwood fit`` that say which rows are held out."""

import functools
from dataclasses import dataclass
from typing import Annotated

from typer import Option

from sapwood.cli.groups import Seed

_held_out = functools.partial(Option, rich_help_panel="Held-out rows", show_default=False)


@dataclass
class HeldOut:
    folds: Annotated[int | None, _held_out(metavar="N", help="For the score: 5, or 0 for none.")] = None
    validation: Annotated[str | None, _held_out(metavar="FILE", help="Choose the size on these.")] = None
    test: Annotated[str | None, _held_out(metavar="FILE", help="Score on these, not on folds.")] = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.folds is not None and (self.folds < 0 or self.folds == 1):
            raise ValueError(f"--folds is at least 2, or 0 for no score, not {self.folds}")
