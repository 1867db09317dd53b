"""A reader who knows only the printed words, and follows them for one row."""

import datetime as dt
import operator
import re

import pandas as pd

SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def _value(text):
    return dt.date.fromisoformat(text) if re.fullmatch(r"\d+-\d+-\d+", text) else float(text)


def meets(clause, row):
    """Whether the row meets one condition; None if its value is missing and the words do not say."""
    clause = clause.removeprefix("(").removesuffix(")")
    said = clause.endswith(" or missing")
    words = clause.removesuffix(" or missing").split(" ")
    if len(words) == 5 and words[1] in SIGNS:
        low, first, name, second, high = words
        x = row[name]
        return (said or None) if pd.isna(x) else SIGNS[first](_value(low), x) and SIGNS[second](x, _value(high))
    x, sign, rest = row[words[0]], words[1], " ".join(words[2:])
    if sign == "is":
        return {"missing": pd.isna(x), "not missing": not pd.isna(x), "anything": True, "impossible": False}[rest]
    if pd.isna(x):
        return said or None
    if sign == "=":
        return x == (rest if isinstance(x, str) else _value(rest))
    if sign in ("in", "not"):
        return (x in rest.removeprefix("in ").strip("{}").split(", ")) == (sign == "in")
    return SIGNS[sign](x, _value(rest))


def follow(text, row):
    """The answer that the printed tree gives, by its branches and its note on missing values."""
    pattern = r"^(.*)[├└]─ \[\d+\] (.*?)(?: → (\S+))? \((?:\S+ of )?(no|[\d,]+) rows?\)$"
    lines = [(len(m[1]) // 3, m[2], m[3], m[4]) for m in re.finditer(pattern, text, re.MULTILINE)]
    depth, start = 0, 0
    while True:
        stop = next((k for k in range(start, len(lines)) if lines[k][0] < depth), len(lines))
        options = [k for k in range(start, stop) if lines[k][0] == depth]
        met = [k for k in options if meets(lines[k][1], row)]
        assert len(met) <= 1
        if not met:
            assert "takes the branch with most rows" in text
            met = [max(options, key=lambda k: int(lines[k][3].replace("no", "0")))]
        if lines[met[0]][2]:
            return lines[met[0]][2]
        depth, start = depth + 1, met[0] + 1
