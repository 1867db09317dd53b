"""Text whose columns are separated by spaces, or lined up with them."""

import re
from itertools import compress, groupby, pairwise

import numpy as np

from sapwood.files.cells import is_word

CELL = re.compile(r'"((?:\\"|""|[^"])*)"(?!\S)|(\S+)')  # R writes a quote in a text as \"

Span = tuple[int, int | None]  # the characters of a line that one column takes


def split_line(line: str, spans: list[Span] | None) -> list[str]:
    """The cells of a line: by position if the ``spans`` cut no word of it, and otherwise between runs of spaces."""
    if line.startswith("# "):
        return [line.strip()]
    if spans is not None and not any(line[start - 1 : start].strip() for start, _ in spans[1:]):
        return [line[start:stop].strip() for start, stop in spans]
    if '"' not in line:
        return line.split()
    return [bare or re.sub(r'["\\]"', '"', quoted) for quoted, bare in CELL.findall(line)]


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

    worded = [any(map(is_word, column[1:])) for column in cells]
    padded = [line[start:stop] for start, stop in compress(runs, worded) for line in table if line[start:stop].strip()]
    right_aligned = sum(cell[0] == " " for cell in padded) > sum(cell[-1].isspace() for cell in padded)
    joins = set()  # each k for which the runs k and k + 1 are one column
    for k, (name, *column) in enumerate(cells):
        if not any(column):  # a word of a long name
            sides = [side for side in (k, k - 1) if close[side]]
        elif not name:  # a word of long cells
            sides = [side for side in (k, k - 1) if close[side] and worded[side] and worded[side + 1]]
            sides = sides if right_aligned else sides[::-1]
        else:
            continue
        joins.update(sides[:1])
    cuts = [runs[k][1] + 1 for k in range(len(runs) - 1) if k not in joins]
    return list(zip([0, *cuts], [*cuts, None], strict=True)) if cuts else None


def _is_in_table(line: str) -> bool:
    return bool(line.strip()) and not line.startswith("# ")
