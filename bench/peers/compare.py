"""Times nnkern against LiteRT, ONNX Runtime, OpenVINO and oneDNN, on single layers and on whole models.

The exit code is 1 if nnkern fails or gives a wrong result, and 2 on bad input.
"""

import os

# The libraries read these as they are imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ORT_DISABLE_TELEMETRY="1")

import argparse
import platform
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from peer_case import WEIGHTED
from peer_race import BadInput, Row
from peer_runtimes import versions
from peer_tables import LAYERS, MODELS, Unit, means, print_csv, progress, table
from race_layers import Bridge, race_layer
from race_models import EIGHT_BIT, FLOAT, SIXTEEN_BIT, find_folders, instruction_set, race_model

ROOT = Path(__file__).resolve().parents[2]
TYPES = ("float32", "float16", "qasymm8", "qasymms8", "qsymm16")
USUAL_TYPES, USUAL_THREADS = ["float32", "qasymms8"], [1, 2]


@dataclass(frozen=True)
class Section:
    """The layers or the models, and how to time each row."""

    unit: Unit
    libraries: list[str]
    races: Sequence[Callable[[], Row]]


def cpu_name() -> str:
    """A virtual machine's name for its CPU seldom tells the generation, but the numbers do."""
    facts = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if not facts.keys() >= {"model name", "cpu family", "model"}:
        return platform.machine()
    return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"


def layer_section(options: argparse.Namespace) -> Section:
    bridge = Bridge(options.build, options.layers)
    races = [
        partial(race_layer, bridge, layer, name, options.cpu, options.rounds, options.log)
        for layer in bridge.layers
        for name in dict.fromkeys(options.type or USUAL_TYPES)
        if options.filter.search(layer.name) and (name != "qsymm16" or layer.op in WEIGHTED)
    ]
    libraries = [f"nnkern ({bridge.build_name})", *versions(), f"oneDNN {bridge.onednn_version}"]
    return Section(LAYERS, libraries, races)


def model_section(options: argparse.Namespace) -> Section:
    folders = [folder for folder in find_folders(options.models) if options.filter.search(folder.name)]
    cpus = [options.cpu, *sorted(os.sched_getaffinity(0) - {options.cpu}, reverse=True)]
    races = [
        partial(race_model, options.build, folder, cpus[:threads], options.rounds, options.log)
        for folder in folders
        for threads in dict.fromkeys(options.threads or USUAL_THREADS[: len(cpus)])
    ]
    return Section(MODELS, [f"nnkern ({instruction_set(options.build, folders)})", *versions()], races)


def report(section: Section, rows: list[Row], figures: int) -> str:
    groups = {"Layers": rows}
    if section.unit == MODELS:
        groups = {
            f"All models but the {SIXTEEN_BIT} ones": [row for row in rows if row.kind != SIXTEEN_BIT],
            "Float models": [row for row in rows if row.kind == FLOAT],
            "8-bit models": [row for row in rows if row.kind == EIGHT_BIT],
        }
    heading = f"{cpu_name()}; {', '.join(section.libraries)}."
    return "\n\n".join(filter(None, [heading, means(groups, figures), table(rows, section.unit, figures)]))


def write_docs(section: Section, rows: list[Row]) -> None:
    """Times vary by several percent from run to run, so the page gives two figures."""
    page = ROOT / "docs/performance.md"
    marker = f"<!-- bench/compare-peers --write-docs: {section.unit.subject}s -->"
    before, _, after = page.read_text().split(marker)
    page.write_text(f"{before}{marker}\n\n{report(section, rows, 2)}\n\n{marker}{after}")
    if section.unit == LAYERS:
        from peer_chart import draw_chart  # late, as matplotlib would make each fork slower

        draw_chart(rows, cpu_name(), page.with_suffix(".svg"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench/compare-peers", description=__doc__, allow_abbrev=False)
    add, cpus = parser.add_argument, os.sched_getaffinity(0)
    add("--build", type=Path, default=ROOT / "build", help=argparse.SUPPRESS)
    add("--layers", default="", metavar="FILE", help="layers in the format of nnkern-bench --list")
    add("--type", action="append", choices=TYPES, help="of the layers; may be repeated (float32, qasymms8)")
    add("--models", type=Path, nargs="+", action="extend", metavar="DIR", help="also time the models in DIR")
    add("--threads", type=int, nargs="+", metavar="N", help="for the models (1 2)")
    add("--no-layers", action="store_true", help="time the models alone")
    add("--filter", default="", metavar="REGEX", help="only layers and models whose name matches")
    add("--rounds", type=int, default=8, metavar="N", help="turns that each library gets (8)")
    add("--quick", action="store_const", const=2, dest="rounds", help="two rounds")
    add("--cpu", type=int, default=max(cpus), metavar="N", help="the core to time one thread on")
    add(
        "--forms", action="store_true", help="show the time of every form of every library, and why any fails"
    )
    add("--csv", action="store_true", help="print only the layers, as CSV; with --no-layers, the models")
    add("--write-docs", action="store_true", help="put what was timed into docs/performance.md")
    options = parser.parse_args()
    if options.rounds < 1 or options.cpu not in cpus:
        parser.error("--rounds must be at least 1, and --cpu one that is available")
    if not all(1 <= threads <= len(cpus) for threads in options.threads or []):
        parser.error(f"--threads must be from 1 to {len(cpus)}, the number of cores")
    if (options.no_layers or options.threads) and not options.models:
        parser.error("--no-layers and --threads need --models")
    if options.no_layers and (options.layers or options.type):
        parser.error("--layers and --type do not go with --no-layers")
    if options.write_docs and (options.layers or options.filter or options.type or options.threads):
        parser.error("--write-docs needs whole tables: leave out --layers, --filter, --type and --threads")
    try:
        options.filter = re.compile(options.filter)
    except re.error as error:
        parser.error(f"--filter: {error}")
    options.build = options.build.resolve()
    options.log = options.build / "peers.log"
    return options


def main() -> int:
    options = parse_arguments()
    sections = [] if options.no_layers else [layer_section(options)]
    sections += [model_section(options)] if options.models else []
    if not any(section.races for section in sections):
        raise BadInput("nothing matches; qsymm16 is timed on layers with weights only")
    options.log.write_text("")
    print(f"What the libraries print goes to {options.log}", file=sys.stderr)

    failed = False
    for section in sections:
        rows: list[Row] = []
        for run_race in section.races:
            rows.append(run_race())
            count = f"[{len(rows)}/{len(section.races)}]"
            print(count, progress(rows[-1], section.unit, options.forms), file=sys.stderr)
        if options.csv and section is sections[0]:
            print_csv(rows, section.unit)
        elif rows:
            print(report(section, rows, 3), end="\n\n", file=sys.stderr if options.csv else sys.stdout)
        sys.stdout.flush()
        if options.write_docs:
            write_docs(section, rows)
        failed |= any(row.ours.fault() for row in rows)
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BadInput, OSError) as error:
        print(f"bench/compare-peers: {error}", file=sys.stderr)
        sys.exit(2)
