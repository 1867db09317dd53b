"""The chart of several models' scores on the same folds."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sapwood.draw.colours import CLASSES, INK, MUTED, RULE, TRACK
from sapwood.draw.fonts import Fonts
from sapwood.explain.language import Say

TITLE_WIDTH = 80  # narrow characters
SWARM = 0.22  # how far a model's folds spread above and below its line


def plot_comparison(
    table: pd.DataFrame, scores: pd.DataFrame, baseline: float, measure: str, verdict: str, ax: Axes | None, say: Say
) -> Axes:
    """A line for each row of a `Comparison.table`, which here also has each model's ``name`` and whether it
    ``leads``. ``scores`` has a row for each fold."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=(7.2, 1.9 + 0.5 * len(table)), layout="constrained").add_subplot()
    lines = np.arange(len(table))
    for line, (model, row) in zip(lines, table.iterrows(), strict=True):
        colour = CLASSES[0] if row["leads"] else MUTED
        swarm = line + np.linspace(-SWARM, SWARM, len(scores))
        ax.plot(scores[model], swarm, "o", ms=3, color=colour, alpha=0.3, mew=0)
        label = say("test, ± 1 standard deviation") if line == 0 else None
        ax.errorbar(row["test"], line, xerr=row["test_std"], fmt="o", color=colour, capsize=3, label=label)
    ax.plot(table["train"], lines, "D", ms=5, mfc="none", color=CLASSES[1], label=say("train"))
    ax.axvline(baseline, color=MUTED, lw=1, ls="--", zorder=1)
    ax.set_yticks(lines, [_label(*pair, say) for pair in zip(table["name"], table["leaves"], strict=True)])
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color=TRACK)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(RULE)
    title = textwrap.fill(verdict, TITLE_WIDTH if verdict.isascii() else TITLE_WIDTH * 3 // 5)
    texts = [
        ax.set_title(title, loc="left", color=INK, fontsize="medium"),
        ax.set_xlabel(measure),
        *ax.get_yticklabels(),
        *ax.legend(frameon=False, fontsize="small").get_texts(),
    ]
    fonts = Fonts()
    fonts.measure("".join(text.get_text() for text in texts).replace("\n", ""), 1, False)
    fonts.warn_if_lacking()
    for text in texts:
        text.set(fontfamily=fonts.families, parse_math=False)
    return ax


def _label(name: str, leaves: float, say: Say) -> str:
    if np.isnan(leaves):
        return name
    return f"{name}\n{say('1 leaf') if leaves == 1 else say('{:,} leaves', round(leaves))}"
