"""Times nnkern against oneDNN, ONNX Runtime and LiteRT, in turns on one core."""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from peer_case import WEIGHTED, Layer
from peer_chart import draw_chart
from peer_tables import (
    PEERS,
    TYPES,
    ModelRow,
    Race,
    Row,
    Timing,
    heading,
    layer_tables,
    mean_table,
    model_table,
)

HERE = Path(__file__).resolve().parent
DOCS = HERE.parents[1] / "docs"
MARKER = "<!-- bench/compare-peers --write-docs -->"


class Failure(Exception):
    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(message)
        self.status = status


class Worker:
    """A peer_worker.py process. Limits on instruction sets hold for a whole process."""

    def __init__(self, build: Path, cpu: int, limited: bool) -> None:
        self.environment = os.environ | {
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "ORT_DISABLE_TELEMETRY": "1",
        }
        if limited:
            self.environment |= {
                "NNKERN_MAX_ISA": "avx2",
                "ONEDNN_MAX_CPU_ISA": "AVX2",
                "LD_PRELOAD": "libnnkern-avx2-only.so",
            }
        self.log = build / ("peers-avx2.log" if limited else "peers.log")
        self.build = build
        self.libraries = ["nnkern", *PEERS]
        command = [
            sys.executable,
            str(HERE / "peer_worker.py"),
            str(build / "lib/libnnkern-bridge.so"),
            str(cpu),
        ]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=self.environment,
                text=True,
            )

    def send(self, *request: Any) -> "Worker":
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return self

    def receive(self) -> Any:
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            raise Failure(f"a worker ended with status {self.process.wait()}; see {self.log}", 1)
        reply = json.loads(line)
        if "error" in reply:
            raise Failure(reply["error"], reply["status"])
        return reply["value"]


def take_turns(workers: list[Worker], rounds: int) -> list[Race]:
    for _ in range(rounds):
        replies = [worker.send("turn").receive() for worker in workers]
    return [Race(Timing(**ours), [Timing(**peer) for peer in peers]) for ours, *peers in replies]


def measure(workers: list[Worker], index: int, layer: Layer, type_name: str, rounds: int) -> Row:
    try:
        for worker in workers:
            worker.send("open", index, type_name, worker.libraries)
        for worker in workers:
            worker.receive()
        judged, *unlimited = take_turns(workers, rounds)
    except Failure as failure:
        raise Failure(f"{layer.name} {type_name}: {failure}", failure.status) from None
    return Row(judged.ours, judged.peers, layer, type_name, unlimited[0] if unlimited else None)


def time_models(options: argparse.Namespace, worker: Worker) -> list[ModelRow]:
    command: list[str | Path] = [sys.executable, HERE.parent / "compare_litert.py", options.models, "--csv"]
    command += ["--tflite", worker.build / "bin/nnkern-tflite"]
    with worker.log.open("a") as log:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=log, env=worker.environment, text=True)
    if done.returncode != 0:
        raise Failure(f"timing the models failed; see {worker.log}", done.returncode)
    return [
        ModelRow(row["model"], int(row["threads"]), float(row["nnkern_ms"]), float(row["litert_ms"]))
        for row in csv.DictReader(done.stdout.splitlines())
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench/compare-peers", description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, help=argparse.SUPPRESS)
    add("--wide", action="store_true", help=argparse.SUPPRESS)  # given on a CPU with AVX-512 or VNNI
    add("--layers", default="", metavar="FILE", help="layers in the format of nnkern-bench --list")
    add("--filter", default="", metavar="REGEX", help="only layers whose name matches")
    add("--type", action="append", choices=TYPES, help="only this type; may be repeated")
    add("--rounds", type=int, default=4, help="turns that each library gets (4)")
    add("--quick", action="store_true", help="two rounds, float32 and qasymms8, and no unlimited figures")
    add("--cpu", type=int, default=max(os.sched_getaffinity(0)), help="the core to time on")
    add(
        "--models",
        type=Path,
        metavar="DIR",
        help="also time whole models, from folders that hold a model.tflite",
    )
    add("--forms", action="store_true", help="print the time of every form of every library")
    add("--write-docs", action="store_true", help="put the tables and the chart into docs/")
    options = parser.parse_args()
    if options.rounds < 1 or options.cpu not in os.sched_getaffinity(0):
        parser.error("--rounds must be at least 1, and --cpu one that is available")
    if options.write_docs and (options.layers or options.filter or options.type or options.quick):
        parser.error("--write-docs needs a whole run")
    if options.models and not options.models.is_dir():
        parser.error(f"--models: {options.models} is not a folder")
    try:
        options.filter = re.compile(options.filter)
    except re.error as error:
        parser.error(f"--filter: {error}")
    if options.quick:
        options.rounds, options.type = 2, options.type or ["float32", "qasymms8"]
    return options


def main() -> None:
    options = parse_arguments()
    wide = options.wide
    workers = [Worker(options.build, options.cpu, limited=wide)]
    if wide and not options.quick:
        workers.append(Worker(options.build, options.cpu, limited=False))
    machines = [worker.send("start", options.layers).receive() for worker in workers]
    machine = machines[0]
    judged = list(PEERS) if machine["masked"] or not wide else ["oneDNN"]
    workers[0].libraries = ["nnkern", *judged]

    cases = [
        (index, Layer(**fields), name)
        for index, fields in enumerate(machine["layers"])
        for name in options.type or TYPES
        if options.filter.search(fields["name"]) and (name != "qsymm16" or fields["op"] in WEIGHTED)
    ]
    if not cases:
        raise Failure("no layer matches; qsymm16 is timed on layers with weights only")
    rows = []
    for index, layer, name in cases:
        rows.append(measure(workers, index, layer, name, options.rounds))
        progress = f"[{len(rows)}/{len(cases)}] {layer.name} {name}:"
        print(progress, rows[-1].describe(options.forms), file=sys.stderr)
        if options.forms and (race := rows[-1].unlimited):
            print(f"unlimited: {race.describe(True)}", file=sys.stderr)
    models = time_models(options, workers[0]) if options.models else []
    if models and len(workers) > 1:
        pairs = zip(models, time_models(options, workers[1]), strict=True)
        models = [replace(model, unlimited=other.litert / other.ours) for model, other in pairs]

    parts = [
        heading(machines, judged if wide else []),
        mean_table(rows, models),
        *layer_tables(rows),
        model_table(models),
    ]
    text = "\n\n".join(part for part in parts if part)
    print(text)
    (options.build / "peers.md").write_text(text + "\n")
    draw_chart(
        rows, machine, wide, DOCS / "performance.svg" if options.write_docs else options.build / "peers.svg"
    )
    if options.write_docs:
        before, _, after = (DOCS / "performance.md").read_text().split(MARKER)
        (DOCS / "performance.md").write_text(f"{before}{MARKER}\n\n{text}\n\n{MARKER}{after}")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        print(f"bench/compare-peers: {failure}", file=sys.stderr)
        sys.exit(failure.status)
