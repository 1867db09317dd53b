"""Whether a column of a new file is on the scale that a model learned it on: 80 is not 80%, nor 5 lb 5 kg."""

from typing import NamedTuple

import numpy as np

FIRST_ROWS = 1000  # these show how large a column's numbers are
FAR = 10  # times; halfway to the hundredfold that a lost % sign makes


class Scale(NamedTuple):
    unit: str  # "%" only if 12% was read as 0.12
    typical: float  # to one digit


def scale_of(numbers: np.ndarray, unit: str) -> Scale:
    sizes = np.abs(numbers[:FIRST_ROWS])
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return Scale(unit, float(f"{np.median(sizes):.1g}") if len(sizes) else 0.0)


def check_scale(name: str, found: Scale, learned: Scale) -> None:
    if _plain(found.unit) == _plain(learned.unit) or not (found.typical and learned.typical):
        return
    if found.unit and learned.unit:
        raise ValueError(
            f"column {name!r} is in {found.unit}, but the model learned it in {learned.unit}. "
            "Convert it, or if these are the same, remove the unit"
        )
    if learned.unit == "%" and found.typical > max(1, FAR * learned.typical):
        raise ValueError(
            f"column {name!r} has numbers near {found.typical:g}, but the model learned it from percentages near "
            f"{100 * learned.typical:g}%. Write 12% or 0.12, not 12"
        )
    if found.unit == "%" and learned.typical > max(1, FAR * found.typical):
        raise ValueError(
            f"column {name!r} has percentages, and 12% is 0.12, but the model learned it from numbers near "
            f"{learned.typical:g}. Remove the % signs"
        )


def _plain(unit: str) -> str:
    return unit.casefold().removesuffix("s") if len(unit) > 2 else unit.casefold()  # days and day, but not ms and m
