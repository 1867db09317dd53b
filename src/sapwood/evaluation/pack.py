"""The validation pack: an Excel workbook that can be printed or sent on as it is."""

import io
from functools import cache
from math import ceil, floor, log10
from typing import Any, BinaryIO

import numpy as np
from xlsxwriter import Workbook
from xlsxwriter.image import Image
from xlsxwriter.utility import xl_range_abs
from xlsxwriter.worksheet import Worksheet

from sapwood.draw import figure
from sapwood.draw.colours import INK, MUTED, RULE, TRACK
from sapwood.draw.diagonal_chart import DiagonalChart, Series
from sapwood.draw.picture import Options, compose
from sapwood.evaluation.presentation import SCORES, Presentation
from sapwood.files.xlsx import LONGEST_TEXT, MOST_ROWS, new_workbook, text_width, write_cell

MOST_LEAVES = 40  # in the picture; more would be too small on a page
LARGEST_PICTURE = 2600  # pixels, on its longer side
CHART_PIXELS = 430
RULE_WIDTHS = (40, 85)  # characters: the least and the most
LINE_HEIGHT, TALLEST_ROW = 13, 409  # points
A4 = 9
WIDEST_COLUMN = 1700  # pixels

_FONT = "Arial"
_PLAIN = {"font_name": _FONT, "font_size": 10, "font_color": INK, "align": "left", "valign": "vcenter"}
_TITLE = {"bold": True, "font_size": 16}
_SECTION = {"bold": True, "font_size": 12, "bottom": 1, "bottom_color": RULE}
_HEAD = {"bold": True, "bg_color": INK, "font_color": "white", "text_wrap": True}
_CELL = {"bottom": 1, "bottom_color": TRACK}
_PROSE = {"text_wrap": True}
_ASIDE = {"font_color": MUTED}
_CHANGED = {"font_color": "#b34700", "bold": True}


def write_pack(shown: Presentation, stream: BinaryIO) -> None:
    if len(shown.table) + 10 > MOST_ROWS:
        raise ValueError(f"the tree has {len(shown.table):,} segments, which is more than an Excel sheet holds")
    with new_workbook(stream) as book:
        pack = _Pack(book, shown)
        pack.summary()
        pack.segments()
        pack.picture()
        pack.charts()


class _Pack:
    def __init__(self, book: Workbook, shown: Presentation) -> None:
        self.book, self.shown, self.say = book, shown, shown.say
        self.style = cache(lambda **style: book.add_format(_PLAIN | style))

    def sheet(self, name: str, title: str, pages_down: int = 1) -> Worksheet:
        sheet = self.book.add_worksheet(name)
        sheet.hide_gridlines(2)
        sheet.set_landscape()
        sheet.set_paper(A4)
        sheet.set_margins(0.5, 0.5, 0.6, 0.7)
        sheet.fit_to_pages(1, pages_down)
        sheet.set_footer("&L&A&R&P / &N")
        sheet.set_row(0, 28)
        write_cell(sheet, 0, 0, title, self.style(**_TITLE))
        return sheet

    def paragraph(self, sheet: Worksheet, row: int, widths: list[int], text: str, **style: Any) -> None:
        """Text across columns of these widths. Excel does not fit the height of merged cells by itself."""
        merged = self.style(**_PROSE | style)
        sheet.merge_range(row, 0, row, len(widths) - 1, "", merged)
        write_cell(sheet, row, 0, _shortened(text), merged)
        sheet.set_row(row, _height(text, sum(widths)))

    def header(self, sheet: Worksheet, row: int, titles: list[str], figures: range) -> None:
        for place, title in enumerate(titles):
            alignment = {"align": "right"} if place in figures else {"indent": int(place > 0)}
            write_cell(sheet, row, place, title, self.style(**_HEAD | alignment))

    def figure(self, sheet: Worksheet, row: int, column: int, value: Any, number_format: str, **style: Any) -> None:
        value = value.item() if isinstance(value, np.generic) else value  # a NumPy integer would be written as text
        write_cell(sheet, row, column, value, self.style(**_CELL | style, num_format=number_format, align="right"))

    def summary(self) -> None:
        shown, say, scores = self.shown, self.say, self.shown.scores()
        sheet = self.sheet(say("Summary"), say("Validation of the tree for {}", shown.wording.target), pages_down=0)
        titles = list(dict.fromkeys([say("validation"), say("training"), *scores.columns]))
        widths = [26, *[14] * len(titles), 78]
        for place, width in enumerate(widths):
            sheet.set_column(place, place, width)
        lines = [
            (column.title, figures, _number_format(column.kind, figures), "") for column, *figures in shown.overall()
        ]
        for name, figures in scores.reindex(columns=titles).iterrows():
            number_format = _number_format("score" if name in ("rmse", "mae", "brier") else "index", figures)
            lines.append((say(SCORES[name][0]), figures.tolist(), number_format, say(SCORES[name][1])))
        self.header(sheet, 2, ["", *titles, ""], range(1, len(titles) + 1))
        sheet.set_row(2, _height("", 1))
        for row, (title, figures, number_format, meaning) in enumerate(lines, 3):
            sheet.set_row(row, _height(title, widths[0]))
            write_cell(sheet, row, 0, title, self.style(**_CELL | _PROSE))
            for place, value in enumerate([*figures, None][: len(titles)], 1):
                self.figure(sheet, row, place, value, number_format, bold=place == 1)
            write_cell(sheet, row, len(widths) - 1, meaning or None, self.style(**_CELL | _ASIDE, indent=2))
        row = 3 + len(lines)
        remarks = shown.notes() + shown.model_notes() + [self._method()]
        for heading, texts, style in ((say("Findings"), shown.findings(), {}), (say("Notes"), remarks, _ASIDE)):
            self.paragraph(sheet, row + 1, widths, heading, **_SECTION)
            for place, text in enumerate(texts, row + 2):
                self.paragraph(sheet, place, widths, text, **style)
            row += 2 + len(texts)

    def _method(self) -> str:
        return self.say(
            "Segments are in the model's own order, not in that of these rows. A change is named if it is at least a "
            "tenth of the training figure and significant at 5%, allowing for the number of segments; a change of "
            "rank, if two segments' intervals are in the wrong order and do not overlap."
        )

    def segments(self) -> None:
        shown, say, columns = self.shown, self.say, self.shown.columns()
        sheet, top = self.sheet(say("Segments"), say("Segments"), pages_down=0), 2
        flags, last = shown.flags(), len(columns) + 2
        titles = [say("leaf"), say("rule"), *(column.title for column in columns), say("change")]
        self.header(sheet, top, titles, range(2, last))
        sheet.set_row(top, max(_height(title, 8) for title in titles))
        sheet.set_column(0, 0, 7)
        rule_width = int(np.clip(np.median(list(map(text_width, shown.rules))) / 2, *RULE_WIDTHS))
        sheet.set_column(1, 1, rule_width)
        sheet.set_column(last, last, 22 if any(flags) else 9)
        leaves = shown.leaves.tolist()
        for row, (leaf, rule, flag) in enumerate(zip(leaves, shown.rules, flags, strict=True), top + 1):
            sheet.set_row(row, max(_height(rule, rule_width - 2), _height(flag, 20)))
            write_cell(sheet, row, 0, leaf, self.style(**_CELL, align="left", bold=True))
            write_cell(sheet, row, 1, _shortened(rule), self.style(**_CELL | _PROSE, indent=1))
            write_cell(sheet, row, last, flag or None, self.style(**_CELL | _PROSE | _CHANGED, indent=1))
        for place, column in enumerate(columns, 2):
            values, leads = shown.values(column), column.name == shown.measure
            alike = shown.table[f"train_{shown.measure}"] if column.kind == shown.outcome_kind else values
            number_format = _number_format(column.kind, alike)
            longest = max(text_width(shown.spell(column.kind, value)) for value in values)
            sheet.set_column(place, place, min(max(longest + 3, 9), RULE_WIDTHS[0]))
            style = {"bold": True} if leads else _ASIDE if column.name.endswith(("_low", "_high")) else {}
            for row, value in enumerate(values, top + 1):
                self.figure(sheet, row, place, value, number_format, **style)
            if leads:
                bar = {"type": "data_bar", "bar_color": "#a9cfe8", "min_type": "num", "min_value": 0}
                sheet.conditional_format(top + 1, place, top + len(values), place, bar)
        sheet.freeze_panes(top + 1, 1)
        sheet.repeat_rows(top)

    def picture(self) -> None:
        sheet, png = self.sheet(self.say("Tree"), self.say("The tree, with its training figures")), io.BytesIO()
        options = Options(max_leaves=MOST_LEAVES, lang=self.shown.lang)
        if max(compose(self.shown.tree, options)[:2]) > LARGEST_PICTURE:
            options = Options(shape=(3, 2), lang=self.shown.lang)  # which is folded until it can be read
        figure.save(self.shown.tree, options, png, "png")
        image, title = Image(png), self.say("Decision tree for {}", self.shown.wording.target)
        if image.height > image.width:
            sheet.set_portrait()
        width = image.width * 96 / image.x_dpi  # as Excel shows it
        scale = min(WIDEST_COLUMN / width, 1)
        _hold(sheet, scale * width)
        sheet.insert_image(2, 0, image, {"x_scale": scale, "y_scale": scale, "description": title})

    def charts(self) -> None:
        """Excel's own charts, which a reader can restyle and copy. Their points are on a hidden sheet."""
        sheet, charts = self.sheet(self.say("Charts"), self.say("Charts")), self.shown.charts().values()
        points = self.book.add_worksheet(self.say("Chart data"))
        points.hide()
        _hold(sheet, len(charts) * (CHART_PIXELS + 10))
        for place, chart in enumerate(charts):
            sheet.insert_chart(2, 0, self._chart(chart, points), {"x_offset": place * (CHART_PIXELS + 10)})

    def _chart(self, chart: DiagonalChart, points: Worksheet) -> Any:
        drawn, ticks = self.book.add_chart({"type": "scatter"}), chart.ticks()
        for series in chart.series:
            drawn.add_series(_series(series, points))
        diagonal = _series(Series(chart.diagonal, ticks[[0, -1]], ticks[[0, -1]], MUTED), points)
        drawn.add_series(diagonal | {"line": {"color": MUTED, "width": 0.75, "dash_type": "dash"}})
        decimals = max(len(chart.tick_text(tick).rstrip("%").partition(".")[2]) for tick in ticks)
        axis = {
            "min": ticks[0],
            "max": ticks[-1],
            "major_unit": ticks[1] - ticks[0],
            "num_format": _with_decimals(decimals) + "%" * chart.percent,
            "label_position": "low",
            "major_gridlines": {"visible": True, "line": {"color": TRACK}},
            "line": {"color": RULE},
            "name_font": {"bold": False},
        }
        drawn.set_x_axis(axis | {"name": _cells(points, [chart.x_title])})
        drawn.set_y_axis(axis | {"name": _cells(points, [chart.y_title])})
        drawn.set_title({"name": chart.title, "name_font": {"size": 13}})
        drawn.set_legend({"position": "bottom"})
        drawn.set_chartarea({"border": {"color": RULE}})
        drawn.set_size({"width": CHART_PIXELS, "height": CHART_PIXELS + 40})
        return drawn


def _hold(sheet: Worksheet, pixels: float) -> None:
    """Widen the first column to hold a drawing. One that spans columns is stretched where the fonts differ."""
    sheet.set_column_pixels(0, 0, round(pixels) + 20)
    sheet.set_column(1, 1, 1)
    sheet.write_string(0, 1, " ")  # LibreOffice does not shrink a lone column to fit the page


def _series(series: Series, points: Worksheet) -> dict[str, Any]:
    options: dict[str, Any] = {"name": series.name, "categories": _cells(points, series.x.tolist())}
    options["values"] = _cells(points, series.y.tolist())
    if series.joined:
        return options | {"line": {"color": series.colour, "width": 2}, "marker": {"type": "none"}}
    colour = {"color": series.colour}
    options["marker"] = {"type": "circle", "size": 6, "fill": colour, "border": colour}
    if series.labels:
        labels = [{"value": label} if label else {"delete": True} for label in series.labels]
        options["data_labels"] = {"value": True, "custom": labels, "position": "right", "font": {"size": 8}}
    if series.low is not None and series.high is not None:
        reach = {"plus": series.high - series.y, "minus": series.y - series.low}
        options["y_error_bars"] = {"type": "custom", "end_style": 0, "line": colour | {"width": 0.5}}
        for side, lengths in reach.items():
            name, top, column, bottom, _ = _cells(points, np.nan_to_num(lengths).tolist())
            options["y_error_bars"][f"{side}_values"] = f"='{name}'!{xl_range_abs(top, column, bottom, column)}"
    return options


def _cells(sheet: Worksheet, values: list[Any]) -> list[Any]:
    """Write values down the next free column, and give their range. A user's text in a cell is never a formula."""
    column = 0 if sheet.dim_colmax is None else sheet.dim_colmax + 1
    for row, value in enumerate(values):
        write_cell(sheet, row, column, value)
    return [sheet.name, 0, column, max(len(values) - 1, 0), column]


def _number_format(kind: str, values: Any) -> str:
    """One format for a column, with enough decimals for its typical value."""
    if kind in ("text", "lift", "index"):
        return {"text": "@", "lift": "0.00", "index": "0.000"}[kind]
    sizes = np.abs(np.asarray(values, float))
    sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
    if kind == "count":
        return _with_decimals(int(not np.allclose(sizes, sizes.round(), 1e-9)))
    magnitude = floor(log10(np.median(sizes))) if len(sizes) else 0
    if kind in ("share", "rate"):
        return _with_decimals(max(-1 - magnitude, 1)) + "%"
    return _with_decimals(max(2 - magnitude, 0)) if -9 < magnitude < 15 else "0.00E+00"


def _with_decimals(decimals: int) -> str:
    return "#,##0" + f".{'0' * decimals}" * (decimals > 0)


def _height(text: str, width: int) -> float:
    lines = sum(ceil(text_width(line) / width) or 1 for line in text.split("\n"))
    return min(lines * LINE_HEIGHT + 7, TALLEST_ROW)


def _shortened(text: str) -> str:
    """A rule that lists thousands of levels can be longer than a cell, in which a character may count twice."""
    return text if len(text) <= LONGEST_TEXT // 2 else text[: LONGEST_TEXT // 2 - 1] + "…"
