"""A validation's charts in matplotlib."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from sapwood.draw.colours import MUTED, RULE, TRACK
from sapwood.draw.diagonal_chart import DiagonalChart, Series
from sapwood.draw.fonts import Fonts

INCHES = 4.4  # of each chart


def plot_charts(charts: Sequence[DiagonalChart], figure: Figure) -> list[Axes]:
    """The charts side by side, in a figure that is sized for them."""
    figure.set_size_inches(INCHES * len(charts), INCHES + 0.5)
    figure.set_layout_engine("constrained")
    return [plot_chart(chart, figure.add_subplot(1, len(charts), k)) for k, chart in enumerate(charts, 1)]


def plot_chart(chart: DiagonalChart, ax: Axes) -> Axes:
    for series in chart.series:
        _plot_series(series, ax)
    ticks = chart.ticks()
    ends, margin = ticks[[0, -1]], (ticks[-1] - ticks[0]) / 40
    ax.plot(ends, ends, color=MUTED, lw=1, ls="--", zorder=1, label=chart.diagonal)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(ticks, list(map(chart.tick_text, ticks)), fontsize=9)
    limits = ends[0] - margin, ends[1] + margin
    ax.set(xlim=limits, ylim=limits, title=chart.title, xlabel=chart.x_title, ylabel=chart.y_title, box_aspect=1)
    ax.grid(color=TRACK)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(RULE)
    legend = ax.legend(frameon=False, fontsize=9, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3)
    _set_fonts([ax.title, ax.xaxis.label, ax.yaxis.label, *legend.get_texts()])
    return ax


def _plot_series(series: Series, ax: Axes) -> None:
    ax.plot(series.x, series.y, "-" if series.joined else "o", color=series.colour, lw=2, ms=5, label=series.name)
    if series.low is not None and series.high is not None:
        ax.vlines(series.x, series.low, series.high, color=series.colour, lw=1, alpha=0.5)
    for label, x, y in zip(series.labels, series.x, series.y, strict=False):
        ax.annotate(label, (x, y), (4, 3), textcoords="offset points", fontsize=8, color=MUTED)


def _set_fonts(texts: list[Text]) -> None:
    fonts = Fonts()
    fonts.measure("".join(text.get_text() for text in texts), 1, False)
    fonts.warn_if_lacking()
    for text in texts:
        text.set(fontfamily=fonts.families, parse_math=False, usetex=False)
