"""The report's tables and charts, as HTML. All text passes through `_tag`, which escapes it."""

from collections.abc import Iterable
from html import escape

import numpy as np
import pandas as pd

from sapwood.data.examples import Examples
from sapwood.explain import spelling
from sapwood.explain.assessment import confusion, residuals
from sapwood.explain.language import COLUMN_TITLES
from sapwood.explain.notes import notes
from sapwood.explain.rules import rules as rules_table
from sapwood.explain.wording import Wording

MOST_RULES = 300
MOST_FEATURES = 30
MOST_CLASSES = 20
FEWEST_FOR_SPLITS = 10  # the best splits of fewer rows, feature by feature, would nearly spell those rows out


class Html(str):
    """Text that is markup already."""


def _tag(name: str, *content: str, **attributes: object) -> Html:
    written = "".join(
        f' {key.strip("_").replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items()
    )
    inside = "".join(part if isinstance(part, Html) else escape(part) for part in content)
    return Html(f"<{name}{written}>{inside}</{name}>")


def _table(head: Iterable[Html], rows: Iterable[Html], kind: str) -> Html:
    return _tag("div", _tag("table", _tag("thead", *head), _tag("tbody", *rows), class_=kind), class_="scroll")


def _cells(name: str, texts: Iterable[str], figures: Iterable[str] = ()) -> list[Html]:
    return [_tag(name, text) for text in texts] + [_tag(name, text, class_="figure") for text in figures]


def _aside(text: str) -> Html:
    return _tag("p", text, class_="aside")


def _figure(column: str, value: float) -> str:
    if np.isnan(value):
        return "–"
    if column in ("share", "rate", "known"):
        return spelling.percent(value)
    if column == "lift":
        return f"{value:.2f}"
    return spelling.count(value) if column == "rows" else spelling.rounded(value)


def rules(wording: Wording, nodes: np.ndarray, examples: Examples, source: str, lang: str) -> str:
    """The rules of a subtree, whose nodes are ``nodes`` of the model's tree."""
    tree, say = wording.tree, wording.say
    table = rules_table(tree, examples.X, examples.y, examples.weight, lang, most=MOST_RULES)
    titles = {"rows": say("rows"), "share": say("share"), "rate": say("rate"), "lift": say("lift")}
    if not wording.classes:
        titles = {"rows": say("rows"), "share": say("share"), "mean": say("mean"), "rmse": say("RMSE")}
        table.loc[table["rows"] < 2, ["mean", "rmse"]] = np.nan  # the mean of one row is that row's target
    lines = [
        _tag(
            "tr",
            *_cells("td", [str(nodes[rule["leaf"]]), rule["rule"], wording.answer(rule["leaf"])]),
            *_cells("td", [wording.support(rule["leaf"])], [_figure(column, rule[column]) for column in titles]),
            data_node=nodes[rule["leaf"]],
            tabindex=0,
        )
        for rule in table.to_dict("records")
    ]
    groups = _tag("tr", _tag("th", colspan=4), _tag("th", source, colspan=len(titles), class_="span"))
    names = [say("leaf"), say("rule"), say("prediction"), say("when fitted")]
    html = _table([groups, _tag("tr", *_cells("th", names, titles.values()))], lines, "rules")
    footnotes = notes(wording, tree.n_children > 0)
    if tree.n_leaves > MOST_RULES:
        footnotes.insert(0, say("These are the {:,} rules with the most rows.", MOST_RULES))
    return html + _aside(" ".join(footnotes))


def importances(wording: Wording) -> str:
    shares = wording.tree.importances()
    used = [feature for feature in np.argsort(-shares, kind="stable")[:MOST_FEATURES] if shares[feature] > 0]
    bars = [
        _tag(
            "tr",
            _tag("th", wording.names[feature]),
            _tag("td", _tag("div", style=f"width:{shares[feature] / shares.max():.1%}"), class_="bar"),
            *_cells("td", [], [spelling.percent(shares[feature])]),
        )
        for feature in used
    ]
    if not bars:
        return _aside(wording.say("No split removes any impurity."))
    return _aside(wording.say("Each feature's share of the impurity that the splits remove.")) + _table(
        [], bars, "bars"
    )


def fit(wording: Wording, examples: Examples) -> str:
    return _confusion(wording, examples) if wording.classes else _residuals(wording, examples)


def _scores(scores: dict[str, str]) -> Html:
    return _tag("dl", *(_tag("div", _tag("dt", name), _tag("dd", score)) for name, score in scores.items()))


def _rate(share: float) -> str:
    return f"{share:.1%}" if share < 0.99 else spelling.percent(share)


def _confusion(wording: Wording, examples: Examples) -> str:
    say, found = wording.say, confusion(wording.tree, examples, MOST_CLASSES)
    names = [wording.classes[k] for k in found.classes] + [say("other classes")]
    n_actual, n_predicted = (len(names) - (not last.any()) for last in (found.counts[-1], found.counts[:, -1]))
    lines = []
    for actual, counts in enumerate(found.counts[:n_actual]):
        cells = [
            _tag(
                "td",
                spelling.count(count),
                class_="right" if actual == predicted < len(found.classes) else "wrong",
                style=f"--share:{count / (counts.sum() or 1):.2f}",
            )
            for predicted, count in enumerate(counts[:n_predicted])
        ]
        lines.append(_tag("tr", _tag("th", names[actual]), *cells))
    head = [
        _tag("tr", _tag("th"), _tag("th", say("predicted"), colspan=n_predicted, class_="span")),
        _tag("tr", *_cells("th", [say("actual"), *names[:n_predicted]])),
    ]
    scores = {say("accuracy"): _rate(found.accuracy)}
    if found.cost is None:
        scores[say("with no split")] = _rate(found.baseline)
    else:
        scores[say("cost per row")] = spelling.rounded(found.cost, 3)
        scores[say("with no split")] = spelling.rounded(found.baseline, 3)
    return _scores(scores) + _table(head, lines, "confusion")


def _residuals(wording: Wording, examples: Examples) -> str:
    say, found = wording.say, residuals(wording.tree, examples)
    scores = {say("RMSE"): found.rmse, say("mean absolute error"): found.mae, "R²": found.r2}
    tallest = found.counts.max() or 1
    bars = [_tag("div", style=f"height:{count / tallest:.1%}", title=spelling.count(count)) for count in found.counts]
    reach = spelling.rounded(found.reach)
    ticks = [_tag("span", text) for text in (f"≤ −{reach}", say("actual − predicted"), f"≥ {reach}")]
    chart = _tag("div", *bars, class_="histogram") + _tag("div", *ticks, class_="ticks")
    return _scores({name: _figure(name, score) for name, score in scores.items()}) + chart


def panel(wording: Wording, node: int, rule: str, sheet: pd.DataFrame | None, n_used: int, n_rows: int) -> str:
    """What a click on a node shows. Its worksheet used ``n_used`` of the ``n_rows`` that reach it."""
    say = wording.say
    parts = [
        _tag("h3", say("node {}", node)),
        _tag("p", rule, class_="rule"),
        _tag("p", "→ ", _tag("b", wording.answer(node)), f" ({wording.support(node)})"),
        _tag("h3", say("Worksheet")),
    ]
    if sheet is None:
        why = (
            say("Too few of the rows reach this node.") if n_rows < 2 else say("Only the largest nodes have one here.")
        )
        return "".join([*parts, _aside(why)])
    on = wording.rows(n_rows) if n_used == n_rows else say("a sample of {}", wording.rows(n_used))
    about = say("Each feature's best split of {} given here. Score: {}.", on, say(sheet.attrs["score"]))
    return "".join([*parts, _aside(about), _worksheet(wording, sheet, n_rows >= FEWEST_FOR_SPLITS)])


def _worksheet(wording: Wording, sheet: pd.DataFrame, with_splits: bool) -> Html:
    say = wording.say
    titles = {column: say(title) for column, title in COLUMN_TITLES.items() if column in sheet}
    columns = {column: sheet[column].to_numpy() for column in sheet}
    lines = []
    for j in np.lexsort((-columns["score"], ~columns["chosen"]))[:MOST_FEATURES]:
        figures = [columns[column][j] for column in titles]
        written = [f"{x:.3f}" if wording.classes and not np.isnan(x) else _figure("", x) for x in figures]
        chosen = "chosen" * bool(columns["chosen"][j])
        split = columns["split"][j] if with_splits and j not in wording.tree.private_features else ""
        details = _tag("td", _tag("i", columns["note"][j]), split, colspan=len(titles) + 1)
        lines.append(_tag("tr", *_cells("td", [wording.names[j]], written), class_=chosen))
        lines.append(_tag("tr", details, class_=f"details {chosen}"))
    return _table([_tag("tr", *_cells("th", [say("feature")], titles.values()))], lines, "worksheet")
