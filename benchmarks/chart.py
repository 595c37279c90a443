"""Draws docs/speed.svg from the README's table of speeds, so that no figure is typed twice."""

import re
import textwrap
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]
CHART = ROOT / "docs/speed.svg"
RATIOS = re.compile(r"^\| (.+?) \| ([\d.; ]+) \| (.+?) \|$", re.MULTILINE)


def speeds():
    """(work, ratios, peer) for each row, such as "a; b | 2; 3 | peer"."""
    section = (ROOT / "README.md").read_text().replace("`", "").partition("## Speed")[2].partition("\n## ")[0]
    return [(work, list(map(float, ratios.split(";"))), peer) for work, ratios, peer in RATIOS.findall(section)]


def notes():
    return [f"{ratio:g} x {peer}" for _, ratios, peer in speeds() for ratio in ratios]


def label(work):
    """A line for each bar."""
    return ";\n".join(work.split("; ")) if ";" in work else textwrap.fill(work, 32)


def chart():
    works, groups, _ = zip(*speeds(), strict=True)
    ratios = np.concatenate(groups)
    group = np.repeat(range(len(groups)), list(map(len, groups)))
    places = np.arange(len(ratios)) + 0.6 * group
    figure = Figure((7.5, 0.7 + 0.2 * places[-1]), layout="constrained")
    ax = figure.add_subplot()
    bars = ax.barh(places, ratios - 1, 0.85, left=1, color="#0072B2")  # on a log scale, a bar starts from parity
    ax.bar_label(bars, notes(), padding=4, fontsize="small")
    ax.set(xscale="log", xlim=(1, 10 * ratios.max()), ylim=(places[-1] + 1, -1))
    ax.set_xlabel("times as fast, on one core (log scale)")
    ax.set_yticks(np.bincount(group, places) / np.bincount(group), list(map(label, works)), fontsize="small")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "probkern"}):
        chart().savefig(CHART, metadata={"Date": None, "Creator": None})
