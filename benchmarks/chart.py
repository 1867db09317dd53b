"""Draws docs/images/performance.svg from the tables of docs/performance.md: python -m benchmarks.chart"""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
COLOURS = {"fit": "#0072B2", "predict": "#E69F00"}


def leads():
    """(lead, case, "fit" or "predict") for each row of the tables that set sapwood against scikit-learn."""
    kind = None
    for line in (DOCS / "performance.md").read_text("utf-8").splitlines():
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        if cells[1:4] == ["sapwood", "scikit-learn", "lead"]:
            kind = re.match(r"\w+", cells[0])[0]
        elif not line.startswith("|"):
            kind = None
        elif kind in COLOURS and cells[0] != "---":
            yield float(cells[3].removesuffix("x")), cells[0], kind


def main():
    found = sorted(leads())
    figure = Figure((8.5, 0.19 * len(found) + 1), layout="constrained")
    ax = figure.subplots()
    for kind, colour in COLOURS.items():
        places = [i for i, (_, _, own) in enumerate(found) if own == kind]
        bars = ax.barh(places, [found[i][0] - 1 for i in places], left=1, color=colour, label=kind)
        ax.bar_label(bars, [f"{found[i][0]:g}x" for i in places], padding=3, fontsize=7.5)
    ax.set_yticks(range(len(found)), [case for _, case, _ in found], fontsize=7.5)
    ax.set(xscale="log", xlim=(0.6, 100), ylim=(-0.7, len(found) - 0.3), xlabel="times as fast as scikit-learn")
    ax.set_xticks([1, 2, 5, 10, 20, 50], ["1", "2", "5", "10", "20", "50"])
    ax.tick_params(which="both", length=0)
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    ax.legend(loc="lower right", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "sapwood"}):
        figure.savefig(DOCS / "images" / "performance.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
