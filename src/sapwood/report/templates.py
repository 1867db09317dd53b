"""The page's templates. Whatever they are given is escaped, unless it is `Markup`."""

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from sapwood.explain import spelling


def _along(values: np.ndarray, ticks: np.ndarray, length: float) -> list[float] | float:
    """Where values fall on an axis of this length. Those beyond it stay at its ends, and NaN goes to its start."""
    return (length * np.clip(np.nan_to_num((values - ticks[0]) / np.ptp(ticks)), 0, 1)).round(1).tolist()


TEMPLATES = Environment(
    loader=PackageLoader(__package__, ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters.update(along=_along, count=spelling.count, rounded=spelling.rounded, percent=spelling.percent)
