"""Whether a column of a new file is in the unit that a model learned it in: 80 is not 80%, nor 5 lb 5 kg."""

from typing import NamedTuple

import numpy as np

FIRST_ROWS = 1000  # these show how large a column's numbers are
FAR = 10  # times; halfway to the hundredfold that a lost % sign makes


class Unit(NamedTuple):
    symbol: str  # empty for bare numbers; "%" only if 12% was read as 0.12
    typical: float  # the median size of the numbers, to one digit


def unit_of(numbers: np.ndarray, symbol: str) -> Unit:
    sizes = np.sort(np.abs(numbers[:FIRST_ROWS]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return Unit(symbol, float(f"{sizes[len(sizes) // 2]:.1g}") if len(sizes) else 0.0)


def check_unit(name: str, found: Unit, learned: Unit) -> None:
    if _singular(found.symbol) == _singular(learned.symbol) or not (found.typical and learned.typical):
        return
    if found.symbol and learned.symbol:
        raise ValueError(
            f"column {name!r} is in {found.symbol}, but the model learned it in {learned.symbol}. "
            "Convert it, or if these are the same, remove the unit"
        )
    if learned.symbol == "%" and found.typical > max(1, FAR * learned.typical):
        raise ValueError(
            f"column {name!r} has numbers near {found.typical:g}, but the model learned it from percentages near "
            f"{100 * learned.typical:g}%. Write 12% or 0.12, not 12"
        )
    if found.symbol == "%" and learned.typical > max(1, FAR * found.typical):
        raise ValueError(
            f"column {name!r} has percentages, and 12% is 0.12, but the model learned it from numbers near "
            f"{learned.typical:g}. Remove the % signs"
        )


def _singular(symbol: str) -> str:
    return symbol.casefold().removesuffix("s") if len(symbol) > 2 else symbol.casefold()  # days and day, not ms and m
