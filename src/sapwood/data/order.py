"""The natural order of levels."""

import re

import numpy as np

LEADING_NUMBER = re.compile(r"(?:(?P<below>[<≤])|(?P<above>[>≥]))?[\s=(\[$€£¥]*(?P<number>-?\d+(?:,\d{3})*\.?\d*)")


def natural_key(level: object) -> tuple[float, int, list[str | int]]:
    """Sorts levels as a person would: by the number that they start with, and 2 before 10 inside a text."""
    text = str(level)
    pieces = [int(piece) if k % 2 else piece for k, piece in enumerate(re.split(r"(\d{1,18})", text.casefold()))]
    if (found := LEADING_NUMBER.match(text)) is None:
        return np.inf, 0, pieces
    return float(found["number"].replace(",", "")), bool(found["above"]) - bool(found["below"]), pieces
