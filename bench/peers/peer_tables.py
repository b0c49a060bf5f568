"""The measurements as Markdown tables. A speed is the other library's time over nnkern's."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from peer_case import WEIGHTED, Layer

PEERS = ("oneDNN", "ONNX Runtime", "LiteRT")
TYPES = ("float32", "float16", "qasymm8", "qasymms8", "qsymm16")
SHORTEST_JUDGED = 2.0  # microseconds


@dataclass(frozen=True)
class Timing:
    library: str
    form: str
    right: bool
    us: float


def fastest(timings: Iterable[Timing], right: bool = True) -> Timing | None:
    return min((t for t in timings if t.right == right), key=lambda t: t.us, default=None)


@dataclass(frozen=True)
class Race:
    """The libraries' times under one limit on instruction sets."""

    ours: Timing
    peers: list[Timing]

    def speed(self) -> float | None:
        """Against the fastest peer whose result is right."""
        bar = fastest(self.peers)
        return bar.us / self.ours.us if bar else None

    def describe(self, forms: bool) -> str:
        lines = [f"{self.ours.us:.1f} us, speed {ratio(self.speed())} {self.ours.form}"]
        lines += [f"{t.us:12.1f} {t.library}, {t.form}{'' if t.right else ', wrong'}" for t in self.peers]
        return "\n".join(lines) if forms else lines[0]


@dataclass(frozen=True)
class Row(Race):
    layer: Layer
    type: str
    unlimited: Race | None

    def unlimited_speed(self) -> float | None:
        return self.unlimited.speed() if self.unlimited else None

    def judged(self) -> bool:
        bar = fastest(self.peers)
        return bar is not None and bar.us >= SHORTEST_JUDGED


@dataclass(frozen=True)
class ModelRow:
    name: str
    threads: int
    ours: float  # milliseconds
    litert: float
    unlimited: float | None = None  # the speed


Rule = Callable[[Layer], bool]


def is_winograd(layer: Layer) -> bool:
    return layer.op == "conv2d" and (layer.kernel, layer.stride, layer.dilation, layer.groups) == (3, 1, 1, 1)


def is_narrow(layer: Layer) -> bool:
    return layer.op == "conv2d" and (
        layer.c_out <= 3 or (layer.groups > 1 and layer.c_in <= 8 * layer.groups)
    )


def op_in(*names: str) -> Rule:
    return lambda layer: layer.op in names


MAIN = ("float32", "qasymm8", "qasymms8")
ALL = "all, none counted above 3x"
GROUPS: list[tuple[str, Rule, tuple[str, ...]]] = [
    (ALL, lambda _: True, MAIN),
    ("all", lambda _: True, ("float16",)),
    ("with 8-bit weights", op_in(*WEIGHTED), ("qsymm16",)),
]


def ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}x"


def microseconds(timing: Timing | None) -> str:
    return "-" if timing is None else f"{timing.us:.{1 if timing.us < 100 else 0}f}"


def plain(text: str) -> str:
    """Keeps a name from being read as Markdown."""
    return re.sub(r"([\\`*<>\[\]|&~$]|\b_|_\b)", r"\\\1", text)


def table(header: list[str], lines: list[list[str]], text_columns: int) -> str:
    """Columns without a figure are left out."""
    columns = [column for column in zip(header, *lines, strict=True) if set(column[1:]) != {"-"}]
    header, *lines = map(list, zip(*columns, strict=True))
    widths = [max(3, *map(len, column)) for column in columns]
    rule = ["-" * (width - 1) + ("-" if i < text_columns else ":") for i, width in enumerate(widths)]

    def line(cells: list[str]) -> str:
        padded = (
            cell.ljust(widths[i]) if i < text_columns else cell.rjust(widths[i])
            for i, cell in enumerate(cells)
        )
        return "| " + " | ".join(padded) + " |"

    return "\n".join(map(line, [header, rule, *lines]))


def mean_speed(rows: list[Row], cap: float = float("inf"), unlimited: bool = False) -> float | None:
    found = (row.unlimited_speed() if unlimited else row.speed() for row in rows if row.judged())
    speeds = [min(speed, cap) for speed in found if speed]
    return geometric_mean(speeds) if speeds else None


def summary(title: str, type_name: str, count: int, found: float, unlimited: float | None) -> list[str]:
    return [plain(title), type_name, str(count), ratio(found), ratio(unlimited)]


def layer_summaries(rows: list[Row]) -> Iterator[list[str]]:
    for title, rule, types in GROUPS:
        cap = 3 if title == ALL else float("inf")
        for name in types:
            chosen = [row for row in rows if row.type == name and rule(row.layer) and row.judged()]
            if not (found := mean_speed(chosen, cap)):
                continue
            yield summary(title, name, len(chosen), found, mean_speed(chosen, cap, unlimited=True))


def model_summaries(models: list[ModelRow]) -> Iterator[list[str]]:
    for threads in sorted({model.threads for model in models}):
        if usual := [model for model in models if model.threads == threads and "16x8" not in model.name]:
            found = geometric_mean(model.litert / model.ours for model in usual)
            unlimited = [model.unlimited for model in usual if model.unlimited]
            title = f"whole models but 16x8, on {threads} thread{'s' * (threads > 1)}"
            yield summary(title, "", len(usual), found, geometric_mean(unlimited) if unlimited else None)


def mean_table(rows: list[Row], models: list[ModelRow]) -> str:
    header = ["layers", "type", "rows", "speed", "unlimited"]
    return "### Means\n\n" + table(header, [*layer_summaries(rows), *model_summaries(models)], 2)


def layer_tables(rows: list[Row]) -> Iterator[str]:
    header = ["layer", "nnkern", *PEERS, "speed", "inexact", "unlimited: nnkern", "peer", "speed"]
    for name in TYPES:
        lines = [
            [
                plain(row.layer.name),
                microseconds(row.ours),
                *(microseconds(fastest(t for t in row.peers if t.library == peer)) for peer in PEERS),
                ratio(row.speed()) if row.judged() or not row.speed() else f"({ratio(row.speed())})",
                microseconds(fastest(row.peers, right=False)),
                microseconds(row.unlimited.ours if row.unlimited else None),
                microseconds(fastest(row.unlimited.peers if row.unlimited else [])),
                ratio(row.unlimited_speed()),
            ]
            for row in rows
            if row.type == name
        ]
        if lines:
            yield f"### {name}, in microseconds\n\n" + table(header, lines, 1)


def model_table(models: list[ModelRow]) -> str:
    lines = [
        [
            plain(m.name),
            str(m.threads),
            f"{m.ours:.3f}",
            f"{m.litert:.3f}",
            ratio(m.litert / m.ours),
            ratio(m.unlimited),
        ]
        for m in models
    ]
    header = ["model", "threads", "nnkern", "LiteRT", "speed", "unlimited: speed"]
    return "### Whole models, in milliseconds\n\n" + table(header, lines, 1) if lines else ""


def heading(machines: list[dict[str, Any]], limited: list[str]) -> str:
    versions = ", ".join(f"{peer} {machines[0]['versions'][peer]}" for peer in PEERS)
    lines = [f"CPU: {machines[0]['cpu']}", f"Peers: {versions}"]
    builds = [f"{machine['build']}, `nnkern::compiled`" for machine in machines]
    if limited:
        lines.append(f"Limited to AVX2: {', '.join(['nnkern', *limited])}")
    lines += [
        f"{label}: {build}" for label, build in zip(("nnkern", "nnkern, unlimited"), builds, strict=False)
    ]
    return "\n".join(f"- {line}" for line in lines)
