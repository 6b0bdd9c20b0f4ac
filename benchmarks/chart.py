"""Draws docs/images/speed.svg from the first table of docs/speed.md."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(
    r"^\| (.+?) \| [^|]+ \| ([\d.]+)x \| ?(?:([\d.]+)x)?[^|]*\| `\w+` \|$", re.MULTILINE
)


def main():
    works, ratios, targets = zip(*ROW.findall((DOCS / "speed.md").read_text("utf-8")), strict=True)
    values = [float(ratio) for ratio in ratios]
    figure = Figure(figsize=(9, 0.28 * len(works) + 0.8), layout="constrained")
    axes = figure.subplots()
    axes.barh(
        [work.replace("`", "") for work in works],
        [value - 1 for value in values],
        left=1,
        color=["#8fa8ee" if value >= 1 else "#e39a6b" for value in values],
    )
    for place, (value, ratio, target) in enumerate(zip(values, ratios, targets, strict=True)):
        axes.text(max(value, float(target or 1), 1) * 1.1, place, f"{ratio}x", va="center")
        if target:
            axes.plot(float(target), place, "k|", markersize=11)
    axes.set(xscale="log", xlim=(0.4, 1500), ylim=(len(works) - 0.4, -0.6))
    axes.set_xticks([0.5, 1, 2, 10, 100, 1000], ["0.5x", "1x", "2x", "10x", "100x", "1000x"])
    axes.set_xlabel("Times as quick as the peer. A tick marks the target.")
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig(DOCS / "images/speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
