"""The chart of the README: nnkern's speed over the best peer's, by family of layer."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from peer_race import Row
from peer_tables import CAP, mean_speed

SERIES = {"float32": "#0072b2", "qasymms8": "#e69f00"}


def draw_chart(rows: list[Row], cpu: str, path: Path) -> None:
    families = list(dict.fromkeys(row.kind for row in rows))
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for shift, (name, colour) in zip((-0.2, 0.2), SERIES.items(), strict=True):
        speeds = [mean_speed(r for r in rows if (r.variant, r.kind) == (name, f)) or 0 for f in families]
        bars = axes.barh([i + shift for i in range(len(families))], speeds, 0.38, color=colour, label=name)
        axes.bar_label(bars, [f"{speed:.1f}x" if speed else "" for speed in speeds], padding=3, fontsize=8)
    axes.axvline(1, color="#444444", linewidth=0.8, linestyle="--", zorder=0)
    axes.set_yticks(range(len(families)), families)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(f"geometric mean, no layer counted above {CAP}x\none core of {cpu}")
    figure.suptitle(
        "nnkern's speed over the fastest right one of LiteRT, ONNX Runtime, OpenVINO and oneDNN", fontsize=10
    )
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "nnkern"}):
        figure.savefig(path, metadata={"Date": None})
