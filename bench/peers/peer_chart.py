"""The chart of the README: nnkern's speed over the best peer's, by kind of layer."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from peer_tables import Row, Rule, is_narrow, is_winograd, mean_speed, op_in

# A layer belongs to the first kind that takes it.
KINDS: dict[str, Rule] = {
    "3x3 convolution": is_winograd,
    "narrow groups, RGB output": is_narrow,
    "other convolutions": op_in("conv2d"),
    "depthwise": op_in("depthwise_conv2d"),
    "fully connected": op_in("fully_connected"),
    "pooling, resize": op_in("max_pool", "average_pool", "resize_bilinear"),
    "norms, softmax": op_in("batch_norm", "instance_norm", "l2_norm", "lrn", "softmax"),
    "element-wise, copies": lambda _: True,
}
SERIES = {"float32": "#0072b2", "qasymms8": "#e69f00"}


def draw_chart(rows: list[Row], machine: dict[str, Any], limited: bool, path: Path) -> None:
    def kind_of(row: Row) -> str:
        return next(kind for kind, rule in KINDS.items() if rule(row.layer))

    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for shift, (name, colour) in zip((-0.2, 0.2), SERIES.items(), strict=True):
        speeds = [
            mean_speed([r for r in rows if r.type == name and kind_of(r) == kind]) or 0 for kind in KINDS
        ]
        bars = axes.barh([i + shift for i in range(len(KINDS))], speeds, 0.38, color=colour, label=name)
        axes.bar_label(bars, [f"{speed:.2f}x" if speed else "" for speed in speeds], padding=3, fontsize=8)
    axes.axvline(1, color="#444444", linewidth=0.8, linestyle="--", zorder=0)
    axes.set_yticks(range(len(KINDS)), list(KINDS))
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    limit = ", all limited to AVX2" if limited else ""
    axes.set_xlabel(f"geometric mean on one core of {machine['cpu'].split(' x ')[-1]}{limit}")
    figure.suptitle(
        "nnkern's speed over the fastest exact one of oneDNN, ONNX Runtime and LiteRT", fontsize=11
    )
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "nnkern"}):
        figure.savefig(path, metadata={"Date": None})
