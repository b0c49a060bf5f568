"""The measurements as Markdown and as CSV. A speed is the fastest right peer's time over nnkern's."""

import csv
import math
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean

from peer_race import Outcome, Row

CAP = 3  # no row counts for more in a mean


@dataclass(frozen=True)
class Unit:
    """What a table's rows are, and how it gives their times."""

    subject: str
    variant: str
    symbol: str
    per_second: float


LAYERS, MODELS = Unit("layer", "type", "us", 1e6), Unit("model", "threads", "ms", 1e3)


def rounded(value: float, figures: int) -> str:
    value = float(f"{value:.{figures}g}")
    return f"{value:.{max(figures - 1 - math.floor(math.log10(value)), 0)}f}"


def time_text(seconds: float | None, unit: Unit, figures: int) -> str:
    return rounded(seconds * unit.per_second, figures) if seconds else ""


def speed_text(speed: float | None, figures: int) -> str:
    return rounded(speed, figures) + "x" if speed else ""


def plain(text: str) -> str:
    """Keeps a name from being read as Markdown."""
    return re.sub(r"([\\`*<>\[\]|&~$]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def faults(rows: Iterable[Row]) -> str:
    found = (f"{o.library} {o.fault()}" for row in rows for o in (row.ours, *row.peers) if o.fault())
    return ", ".join(dict.fromkeys(found))


def progress(row: Row, unit: Unit, forms: bool) -> str:
    def result(outcome: Outcome) -> str:
        return f"{outcome.library} {outcome.fault() or time_text(outcome.seconds(), unit, 3) or '-'}"

    outcomes = row.ours, *row.peers
    lines = [f"{row.name}, {row.variant}: {speed_text(row.speed(), 3) or '-'}"]
    lines[0] += f" (in {unit.symbol}: {', '.join(map(result, outcomes))})"
    for outcome in outcomes:
        if outcome.error and (forms or outcome is row.ours):
            lines.append(f"{'fails':>12} {outcome.library}: {outcome.error}")
        for timing in outcome.timings if forms else []:
            text = f"{outcome.library} {timing.form}".strip() + ("" if timing.right else ", wrong")
            lines.append(f"{time_text(timing.seconds, unit, 3):>12} {text}")
    return "\n".join(lines)


def table(rows: list[Row], unit: Unit, figures: int) -> str:
    """A line for each layer or model, with its types or thread counts side by side."""
    variants = list(dict.fromkeys(row.variant for row in rows))
    named: dict[str, dict[str, Row]] = {}
    for row in rows:
        named.setdefault(row.name, {})[row.variant] = row

    def cells(row: Row | None) -> list[str]:
        if row is None:
            return [""] * 3
        rival = row.rival()
        theirs = f"{rival.library} {time_text(rival.seconds(), unit, figures)}" if rival else ""
        return [time_text(row.ours.seconds(), unit, figures), theirs, speed_text(row.speed(), figures)]

    titles = [title for v in variants for title in (f"{v}, {unit.symbol}", "fastest peer", "speed")]
    lines = [[unit.subject, *titles, "not counted"]]
    for name, own in named.items():
        lines.append([plain(name), *(c for v in variants for c in cells(own.get(v))), faults(own.values())])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:-1]), "---"])

    def padded(line: list[str]) -> str:
        middle = (cell.rjust(width) for cell, width in zip(line[1:-1], widths[1:-1], strict=True))
        return f"| {' | '.join([line[0].ljust(widths[0]), *middle, line[-1]])} |"

    return "\n".join(map(padded, lines))


def mean_speed(rows: Iterable[Row]) -> float | None:
    speeds = [min(speed, CAP) for row in rows if (speed := row.speed())]
    return geometric_mean(speeds) if speeds else None


def means(groups: dict[str, list[Row]], figures: int) -> str:
    """A list with the mean and the lowest row of each group, in each variant."""
    lines = []
    for title, rows in groups.items():
        for variant in dict.fromkeys(row.variant for row in rows):
            own = [row for row in rows if row.variant == variant]
            if timed := [row for row in own if row.speed()]:
                lowest = min(timed, key=lambda row: row.speed() or 0)
                count = f"{len(timed)}" if len(timed) == len(own) else f"{len(timed)} of {len(own)}"
                lines.append(
                    f"- {title}, {variant}: **{mean_speed(timed):.2f}x** over {count};"
                    f" the lowest is {plain(lowest.name)}, {speed_text(lowest.speed(), figures)}"
                )
    return "\n".join(lines)


def print_csv(rows: list[Row], unit: Unit) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    times = f"nnkern_{unit.symbol}", "peer", f"peer_{unit.symbol}"
    writer.writerow([unit.subject, unit.variant, "speed", *times, "not_counted"])
    for row in rows:
        rival, speed = row.rival() or Outcome(""), row.speed()
        name = "'" * row.name.startswith(tuple("=+-@\t\r")) + row.name  # or a spreadsheet would run it
        ours, theirs = (time_text(outcome.seconds(), unit, 4) for outcome in (row.ours, rival))
        variant = row.variant.split()[0]
        writer.writerow(
            [name, variant, f"{speed:.3f}" if speed else "", ours, rival.library, theirs, faults([row])]
        )
