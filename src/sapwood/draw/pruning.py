"""The chart of how a tree's size was chosen."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from sapwood.draw.colours import CLASSES, INK, MUTED, RULE, TRACK
from sapwood.draw.fonts import Fonts
from sapwood.explain.language import speaker
from sapwood.tree.pruning_table import PruningTable

MOST_BARS = 60  # more error bars merge into a band
LONGEST_LINEAR = 30  # beyond this many leaves, the axis is logarithmic


def plot_pruning(table: PruningTable, ax: Axes | None, lang: str) -> Axes:
    """Held-out loss against leaves, with one standard error each way and the chosen size marked."""
    if np.isnan(table.loss).all():
        raise ValueError(
            "no rows were held out, so there is no loss to plot: fit with prune=True and no ccp_alpha, "
            "on enough rows to cross-validate or with X_val"
        )
    say = speaker(lang)
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=(6.4, 4), layout="constrained").add_subplot()
    leaves, loss, error = table.leaves, table.loss, table.loss_se
    label = say("held-out rows, ± 1 standard error")
    if len(leaves) <= MOST_BARS:
        ax.errorbar(leaves, loss, error, fmt="o-", color=CLASSES[0], ms=4, elinewidth=1, capsize=2, label=label)
    else:
        ax.plot(leaves, loss, color=CLASSES[0], label=label)
        ax.fill_between(leaves, loss - error, loss + error, color=CLASSES[0], alpha=0.2, lw=0)
    if (chosen := table.chosen) is not None:
        size = say("1 leaf") if leaves[chosen] == 1 else say("{:,} leaves", leaves[chosen])
        ax.axvline(leaves[chosen], color=MUTED, lw=1, ls="--", zorder=1)
        ax.plot(
            leaves[chosen], loss[chosen], "o", ms=10, color=CLASSES[1], mec=INK, zorder=5, label=say("chosen: {}", size)
        )
    if leaves.max() > LONGEST_LINEAR:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if leaves.max() < 2000 else (1,)))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.grid(axis="y", color=TRACK)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(RULE)
    texts = [ax.set_xlabel(say("leaves")), ax.set_ylabel(say(table.loss_name)), *ax.legend(frameon=False).get_texts()]
    fonts = Fonts()
    fonts.measure("".join(text.get_text() for text in texts), 1, False)
    fonts.warn_if_lacking()
    for text in texts:
        text.set_fontfamily(fonts.families)
    return ax
