"""Draw accuracy against speed."""

from pathlib import Path
from statistics import mean

import matplotlib
from matplotlib.figure import Figure

from benchmarks.accuracy import Result


def draw(results: list[Result], path: Path) -> None:
    """A dot is the mean over the gold sets, and its line runs from the worst set to the best."""
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for result in results:
        f1s = [100 * f1 for f1 in result.f1s]
        colour = "#c0392b" if result.name == "hmmseg" else "#555555"
        axes.vlines(result.speed, min(f1s), max(f1s), colour, alpha=0.35, linewidth=3)
        axes.plot(result.speed, mean(f1s), "o", color=colour)
        position = result.speed, mean(f1s)
        axes.annotate(result.name, position, (8, -3), textcoords="offset points", color=colour)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.margins(x=0.15)
    axes.set_xlabel("speed on one core, against rjieba (log scale)")
    axes.set_ylabel("word F1: mean and range over the gold sets")
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "hmmseg"}):
        figure.savefig(path, metadata={"Date": None})
