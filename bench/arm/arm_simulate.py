"""Runs AArch64 programs under qemu with plugin.cpp, and reads the modelled cycles from its log."""

import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from arm_build import QEMU, Failure, cached, call, digest, litert_driver, plugin, workspace
from arm_cores import CORES, write_root

CLOCK_GETTIME, GETPPID = 113, 173  # AArch64 system calls
RUNS_AGREE_WITHIN = 0.01


class Span(NamedTuple):
    """The totals between one pair of marks."""

    cycles: int
    instructions: int
    l1_bytes: int  # fetched into L1
    l2_bytes: int  # fetched from beyond L2


class Block(NamedTuple):
    """A piece of straight-line code, and its totals over all spans."""

    address: int
    cycles: int
    runs: int
    instructions: int
    symbol: str


def host_cpus() -> int:
    """sched_getcpu() answers with the host's numbers, so each of them needs a description."""
    return max(os.cpu_count() or 1, max(os.sched_getaffinity(0)) + 1)


def simulate(
    program: Sequence[str | Path], core: str, mark: int, caches: bool, cpus: int, quiet: bool = True
) -> tuple[list[Span], list[Block]]:
    """Models what `program` does between pairs of the system call `mark`, on a board with `cpus` cores."""
    root = cached(workspace() / f"root-{core}-{cpus}", lambda out: write_root(out, CORES[core], cpus))
    cpu = f"{CORES[core].qemu_cpu},midr={CORES[core].midr:#x}"
    options = f"{str(plugin()).replace(',', ',,')},core={core},mark={mark},caches={'on' if caches else 'off'}"
    with tempfile.NamedTemporaryFile("r") as log:
        logging = ["-d", "plugin", "-D", log.name]
        call([QEMU, "-cpu", cpu, "-L", root, "-plugin", options, *logging, *program], quiet)
        lines = [line.split() for line in log if line.strip()]
    spans, blocks = [], []
    for tag, *fields in lines:
        if tag == "error":
            raise Failure(" ".join(fields))
        if tag == "span":
            spans.append(Span(*map(int, fields)))
        if tag == "block":
            address, cycles, runs, instructions = map(int, fields[:4])
            blocks.append(Block(address, cycles, runs, instructions, fields[4]))
    return spans, blocks


def steady(spans: list[Span]) -> Span:
    """The last two spans should each be one inference: one warms the caches, and vouches for the other."""
    if len(spans) < 2 or abs(spans[-2].instructions / spans[-1].instructions - 1) > RUNS_AGREE_WITHIN:
        counts = [span.instructions for span in spans[-4:]]
        raise Failure(f"the last two timed spans should be equal runs, but the instructions are {counts}")
    return spans[-1]


def measure_nnkern(runner: Path, files: list[Path], extra: list[str], core: str, caches: bool) -> Span:
    """The runner reads the clock before and after each repeat, and that serves as the mark."""
    program: list[str | Path] = [runner, *files, *extra, "--repeat", "2"]
    return steady(simulate(program, core, CLOCK_GETTIME, caches, host_cpus())[0])


def measure_litert(files: list[Path], core: str, caches: bool) -> Span:
    """LiteRT does not change, so its figures are kept for each model and core."""

    def measure(out: Path) -> None:  # on one CPU, so that the host's count cannot matter
        out.write_text(json.dumps(steady(simulate([litert_driver(), *files], core, GETPPID, caches, 1)[0])))

    stem = workspace() / "litert" / f"{digest(*(path.read_bytes() for path in files))}-{core}"
    with_caches = stem.with_suffix(".caches.json")
    path = with_caches if caches or with_caches.exists() else stem.with_suffix(".json")
    return Span(*json.loads(cached(path, measure).read_text()))
