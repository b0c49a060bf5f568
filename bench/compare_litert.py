"""Times whole models in nnkern-tflite and in LiteRT with XNNPACK, turn by turn on the same cores.

Every turn is a fresh process, for both: it loads the model once, then runs it for about --seconds. Loading
runs from the file's path to a model that is ready to run. Each figure is the best over all turns. LiteRT's
times include its Python call, which takes well under a microsecond.
"""

import argparse
import csv
import math
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ai_edge_litert.interpreter import Interpreter


class Turn(NamedTuple):
    load_ms: float
    best_ms: float


def litert_turn(folder: Path, threads: int, runs: int) -> Turn:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # it announces its delegate
    start = time.perf_counter()
    interpreter = Interpreter(model_path=str(folder / "model.tflite"), num_threads=threads)
    interpreter.allocate_tensors()
    load = time.perf_counter() - start
    for number, detail in enumerate(interpreter.get_input_details()):
        interpreter.set_tensor(detail["index"], np.load(folder / f"input{number}.npy"))
    interpreter.invoke()
    invoke = interpreter._interpreter.Invoke  # without the Python wrapper's checks
    best = math.inf
    for _ in range(runs):
        start = time.perf_counter()
        invoke(0)
        best = min(best, time.perf_counter() - start)
    return Turn(load * 1e3, best * 1e3)


def nnkern_turn(program: str, folder: Path, threads: int, runs: int) -> Turn:
    files = [str(path) for path in (folder / "model.tflite", *sorted(folder.glob("input*.npy")))]
    done = subprocess.run(
        [program, *files, f"--threads={threads}", f"--repeat={runs}"], capture_output=True, text=True
    )
    if done.returncode != 0:
        sys.exit(done.stderr.strip())
    return Turn(*(float(line.split()[1]) for line in done.stdout.splitlines()[-2:]))


def compare(options: argparse.Namespace, folder: Path, threads: int) -> tuple[Turn, Turn]:
    def litert(runs: int) -> Turn:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            return process.submit(litert_turn, folder, threads, runs).result()

    def nnkern(runs: int) -> Turn:
        return nnkern_turn(options.tflite, folder, threads, runs)

    turns = {nnkern: [nnkern(2)], litert: [litert(2)]}
    for _ in range(options.turns):
        for runtime, own in turns.items():
            own.append(runtime(min(max(round(options.seconds * 1e3 / own[-1].best_ms), 2), 100_000)))
    ours, theirs = (Turn(*map(min, zip(*own, strict=True))) for own in turns.values())
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path, help="a folder of folders with model.tflite and input0.npy")
    parser.add_argument("--tflite", required=True, metavar="PROGRAM", help="the path of nnkern-tflite")
    parser.add_argument("--filter", default="*", metavar="GLOB", help="only folders with such a name")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--turns", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=0.06, help="of running in each turn")
    parser.add_argument("--csv", action="store_true")
    options = parser.parse_args()
    folders = sorted(path.parent for path in options.models.glob(f"{options.filter}/model.tflite"))
    if not folders:
        parser.error(f"there is no {options.filter}/model.tflite in {options.models}")

    columns = "model", "threads", "nnkern_ms", "litert_ms", "speedup", "nnkern_load_ms", "litert_load_ms"
    rows = csv.writer(sys.stdout, lineterminator="\n")

    def show(cells: Sequence[object]) -> None:
        if options.csv:
            rows.writerow(cells)
        else:
            print(
                f"{cells[0]:<22}",
                *(f"{c:>{len(name)}}" for c, name in zip(cells[1:], columns[1:], strict=True)),
                sep="  ",
            )
        sys.stdout.flush()

    show(columns)
    cores = sorted(os.sched_getaffinity(0))
    for threads in options.threads:
        os.sched_setaffinity(0, cores[-threads:])
        for folder in folders:
            ours, theirs = compare(options, folder, threads)
            times = f"{ours.best_ms:.4f}", f"{theirs.best_ms:.4f}", f"{theirs.best_ms / ours.best_ms:.2f}"
            show((folder.name, threads, *times, f"{ours.load_ms:.2f}", f"{theirs.load_ms:.2f}"))


if __name__ == "__main__":
    main()
