"""Text whose columns are separated by spaces, or lined up with them."""

import re
from itertools import groupby

import numpy as np

_CELL = re.compile(r'"((?:[^"]|"")*)"|(\S+)')

Span = tuple[int, int | None]  # the characters of a line that one column takes


def split_line(line: str, spans: list[Span] | None) -> list[str]:
    """The cells of a line: by position if ``spans`` are given, and otherwise between runs of spaces."""
    if spans is not None:
        return [line[start:stop].strip() for start, stop in spans]
    if '"' not in line:
        return line.split()
    return [bare or quoted.replace('""', '"') for quoted, bare in _CELL.findall(line)]


def find_spans(lines: list[str]) -> list[Span] | None:
    """Where the columns stand, if they are lined up and some cells are empty or hold spaces."""
    paragraphs = [list(group) for filled, group in groupby(lines, lambda line: bool(line.strip())) if filled]
    table = max(paragraphs, key=len, default=[])
    if len({len(split_line(line, None)) for line in table}) < 2:
        return None
    used = np.zeros(max(map(len, table)), bool)
    for line in table:
        used[: len(line)] |= np.array([not character.isspace() for character in line])
    starts: list[int] = []
    outline = "".join(np.where(used, "x", " "))
    for found in re.finditer("x+", outline):
        start, stop = found.span()
        # After a single space, cells that some lines lack are the second words of the column before.
        if not starts or outline[start - 2] == " " or all(line[start:stop].strip() for line in table):
            starts.append(start)
    if len(starts) < 2:
        return None
    cuts = [len(outline[:start].rstrip()) + 1 for start in starts[1:]]
    return list(zip([0, *cuts], [*cuts, None], strict=True))


def fits(line: str, spans: list[Span]) -> bool:
    """Whether the line has a space before each column, so that no cell is cut in two."""
    return all(not line[start - 1 : start].strip() for start, _ in spans[1:])
