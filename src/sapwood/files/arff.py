"""Weka's ARFF: a list of attributes, then comma-separated rows. SciPy's reader takes no text beyond ASCII."""

import csv
import re
from pathlib import Path

from sapwood.files.delimited import detect_encoding, open_text
from sapwood.files.grid import Grid, check_width, text_table
from sapwood.files.options import Options

_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+(?:'((?:\\.|[^'])*)'|"([^"]*)"|([^\s{]+))\s*(\{|\w+)""")


def open_arff(path: Path, options: Options) -> Grid:
    with open_text(path, options.encoding or detect_encoding(path)) as text:
        numbered = ((number, line.strip("\ufeff \t\r\n")) for number, line in enumerate(text, 1))
        lines = [(number, line) for number, line in numbered if line and not line.startswith("%")]
    start = next((i + 1 for i, (_, line) in enumerate(lines) if line.lower().startswith("@data")), 0)
    attributes = [found for _, line in lines[:start] if (found := _ATTRIBUTE.match(line))]
    if not attributes:
        raise ValueError("the file is not ARFF: it lacks @attribute lines followed by @data")
    check_width(len(attributes))
    rows = [_cells(number, line, len(attributes)) for number, line in lines[start:]]
    table = text_table(rows, len(attributes))
    return Grid(
        [found[1] or found[2] or found[3] or "" for found in attributes],
        lambda stream: iter([table]),
        lambda row: f"line {lines[start + row][0]}",
        typed=True,
        case="keep",
        nominal=frozenset(j for j, found in enumerate(attributes) if found[4].lower() in ("{", "string")),
    )


def _cells(number: int, line: str, width: int) -> list[str]:
    if line.startswith("{"):
        raise ValueError(f"line {number} is sparse ARFF, which is not supported. Apply Weka's SparseToNonSparse")
    quote = found[0] if (found := re.search("['\"]", line)) else "'"
    separator = "\t" if "," not in line else ","
    cells = next(csv.reader([line], delimiter=separator, quotechar=quote, escapechar="\\", skipinitialspace=True))
    if len(cells) != width:
        raise ValueError(f"line {number} has {len(cells)} cells, but the file declares {width} attributes")
    return cells
