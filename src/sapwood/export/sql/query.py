"""Putting the statement together: a subquery reads the features, and one CASE gives each output."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from sapwood._collector import collector_paused
from sapwood.export.literals import plain_labels, unused_name
from sapwood.export.nesting import NestedIfs
from sapwood.export.sql.blend import Blend
from sapwood.export.sql.dialects import Dialect, dialect_named
from sapwood.export.sql.expressions import Expressions
from sapwood.tree.tree import BLEND, Tree

Answer = Callable[[int], str]  # from the node at which a row ends to an output's value


@collector_paused()
def to_sql(
    tree: Tree,
    table: str | Sequence[str],
    dialect: str,
    probabilities: bool = False,
    leaf: bool = False,
    keep: str | Sequence[str] = (),
) -> str:
    """A SELECT with a row for each row of ``table``; see ``ExportMixin.to_sql``."""
    if probabilities and tree.schema.classes is None:
        raise ValueError("a regression tree has no probabilities")
    parts = table.split(".") if isinstance(table, str) else list(table)
    keep = [keep] if isinstance(keep, str) else list(keep)
    database = dialect_named(dialect)
    text = _Query(tree, database, parts, keep).text(probabilities, leaf)
    if (size := len(text.encode())) > database.most_bytes:
        what = f"this query, which has {size:,} bytes and may have {database.most_bytes:,}"
        raise database.refusal(what, "Use a smaller tree")
    return text


class _Query:
    def __init__(self, tree: Tree, dialect: Dialect, table: list[str], keep: list[str]) -> None:
        self.tree, self.dialect, self.keep = tree, dialect, keep
        self.table = ".".join(map(dialect.name, table or [""]))
        self.taken = {name.casefold() for name in (*tree.schema.names, *table, *keep)}
        self.sql = Expressions(tree, dialect, self._name)
        self._refuse_lookalikes()
        self.template = list(self._template())
        self.blend = None
        if tree.blends and tree.equations is None:
            self.blended = (tree.missing == BLEND).tolist()
            self.blend = Blend(tree, self.sql, self._case(lambda node: str(int(self.blended[node]))), self._name)

    def _name(self, name: str) -> str:
        return unused_name(name, self.taken)

    def _refuse_lookalikes(self) -> None:
        names = self.tree.schema.names
        counts = Counter(map(self.dialect.identity, names))
        for j in self.sql.questions.used:
            if counts[identity := self.dialect.identity(names[j])] > 1:
                alike = " and ".join(repr(name) for name in names if self.dialect.identity(name) == identity)
                raise self.dialect.refusal(f"both {alike}, which are one name to it", "Rename one")

    def _template(self) -> Iterator[tuple[str, int | None, str]]:
        """The CASE that every output shares, as (text, node whose answer comes next, text) pieces."""
        lines = list(NestedIfs(self.tree, self.sql.questions, self.dialect.most_nesting).lines())
        if len(lines) == 1:
            yield "", lines[0].node, ""
            return
        yield "CASE", None, ""
        for depth, conditions, node in lines:
            new_line = "\n" + "  " * (depth + 2)
            if not conditions:
                yield f"{new_line}ELSE ", node, f"{new_line[:-2]}END"
            else:
                test = " AND ".join(map(self.sql.condition, conditions))
                yield f"{new_line}WHEN {test} THEN ", node, "CASE" if node is None else ""

    def _case(self, answer: Answer) -> str:
        return "".join([f"{a}{'' if node is None else answer(node)}{b}" for a, node, b in self.template])

    def _output(self, answer: Answer, of_blend: Callable[[Blend], str]) -> str:
        if self.blend is None:
            return self._case(answer)
        column = of_blend(self.blend)
        return self._case(lambda node: column if self.blended[node] else answer(node))

    def _value(self, k: int) -> str:
        values = self.tree.value[:, k].tolist()
        return self._output(lambda node: self.dialect.number(values[node]), lambda blend: blend.values[k])

    def _prediction(self) -> str:
        tree = self.tree
        if tree.equations is not None:
            equations = tree.equations.unpack()
            answer = self._case(lambda node: self.sql.equation(equations[node]))
            return answer if tree.bounds is None else self.dialect.clipped(answer, *map(float, tree.bounds))
        if tree.schema.classes is None:
            return self._value(0)
        labels = [self.dialect.value(label) for label in plain_labels(tree.schema.classes)]
        decision = tree.decision.tolist()
        return self._output(lambda node: labels[decision[node]], lambda blend: blend.decision(labels))

    def _probability_names(self) -> list[str]:
        """After the classes, or after their positions if the database could not take or tell those names."""
        assert self.tree.schema.classes is not None
        names = [f"probability_{label}" for label in plain_labels(self.tree.schema.classes)]
        distinct = len(set(map(self.dialect.identity, names))) == len(names)
        if distinct and all(map(self.dialect.allows_column, names)):
            return names
        return [f"probability_{k}" for k in range(len(names))]

    def text(self, probabilities: bool, leaf: bool) -> str:
        name = self.dialect.name
        outputs = [("prediction", self._prediction())]
        if probabilities:
            outputs += [(title, self._value(k)) for k, title in enumerate(self._probability_names())]
        if leaf:
            outputs.append(("leaf", self._output(str, Blend.heaviest)))
        source = self._name("t")
        features = [f"{self.sql.reading(j, source)} AS {own}" for j, own in self.sql.names.items()]
        for column in reversed(self.keep):
            if self.dialect.identity(column) in {self.dialect.identity(title) for title, _ in outputs}:
                raise ValueError(f"keep names {column!r}, but the result already has a column of that name")
            # A feature has been cleaned under its own name, so a copy travels under another.
            outputs.insert(0, (column, alias := self._name("kept")))
            features.append(f"{source}.{name(column)} AS {alias}")
        selected = [f"{expression} AS {name(title)}" for title, expression in outputs]
        stages = [] if self.blend is None else [columns for _, columns in sorted(self.blend.stages.items())]
        if (width := max(len(selected), len(features) + sum(map(len, stages)))) > self.dialect.most_columns:
            what = f"this query, which needs {width:,} columns and may have {self.dialect.most_columns:,}"
            raise self.dialect.refusal(what, "Use a smaller tree")
        if not features:
            return _select(selected, self.table)
        reading = _select(features, f"{self.table} AS {source}", "  ")
        if not stages:
            return _select(selected, f"(\n{reading}\n) AS {self._name('features')}")
        steps = [f"WITH {(last := self._name('features'))} AS (\n{reading}\n)"]
        for number, columns in enumerate(stages, 1):
            body = f"{_select(['*', *columns], last)} {self.dialect.fence}".rstrip()
            steps.append(f"{(last := self._name(f'stage_{number}'))} AS (\n{body}\n)")
        return ",\n".join(steps) + "\n" + _select(selected, last)


def _select(columns: list[str], source: str, indent: str = "") -> str:
    listed = f",\n{indent}  ".join(columns)
    return f"{indent}SELECT\n{indent}  {listed}\n{indent}FROM {source}"
