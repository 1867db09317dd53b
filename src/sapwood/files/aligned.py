"""Text whose columns are separated by spaces, or lined up with them."""

import re
from itertools import groupby, pairwise

import numpy as np

from sapwood.files.cells import is_word

_CELL = re.compile(r'"((?:[^"]|"")*)"|(\S+)')

Span = tuple[int, int | None]  # the characters of a line that one column takes


def split_line(line: str, spans: list[Span] | None) -> list[str]:
    """The cells of a line: by position if the ``spans`` cut no word of it, and otherwise between runs of spaces."""
    if line.startswith("# "):
        return [line.strip()]
    if spans is not None and not any(line[start - 1 : start].strip() for start, _ in spans[1:]):
        return [line[start:stop].strip() for start, stop in spans]
    if '"' not in line:
        return line.split()
    return [bare or quoted.replace('""', '"') for quoted, bare in _CELL.findall(line)]


def find_spans(lines: list[str]) -> list[Span] | None:
    """Where the columns stand, if they are lined up and some cells are empty or hold spaces."""
    paragraphs = [list(group) for filled, group in groupby(lines, _is_in_table) if filled]
    table = max(paragraphs, key=len, default=[])
    text = "".join(table)
    if "  " not in text or "\t" in text or ' "' in text or len({len(line.split()) for line in table}) < 2:
        return None
    used = np.zeros(max(map(len, table)), bool)
    for line in table:
        used[: len(line)] |= np.array([not character.isspace() for character in line])
    runs = [found.span() for found in re.finditer("x+", "".join(np.where(used, "x", " ")))]
    cells = [[line[start:stop].strip() for line in table] for start, stop in runs]
    close = [right[0] - left[1] == 1 for left, right in pairwise(runs)] + [False]

    def is_one_column(k: int) -> bool:
        """Whether runs ``k`` and ``k + 1`` hold the words of one name, or of one column's cells."""
        (left_name, *left), (right_name, *right) = cells[k : k + 2]
        if not any(left) or not any(right):
            return not any(left) or not close[k + 1]
        return not (left_name and right_name) and any(map(is_word, left)) and any(map(is_word, right))

    cuts = [runs[k][1] + 1 for k in range(len(runs) - 1) if not (close[k] and is_one_column(k))]
    return list(zip([0, *cuts], [*cuts, None], strict=True)) if cuts else None


def _is_in_table(line: str) -> bool:
    return bool(line.strip()) and not line.startswith("# ")
