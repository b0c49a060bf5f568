"""The two reports: whole models against LiteRT, and the marked parts of one program."""

import csv
import itertools
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from arm_build import Failure, call, litert_driver, plugin
from arm_models import model_kind
from arm_simulate import GETPPID, Span, host_cpus, measure_litert, measure_nnkern, simulate

CAVEAT = "Cycles and cache traffic come from a model, not from a board."
HOT_BLOCKS = 10


def compare_models(
    runner: Path,
    models: list[tuple[str, list[Path]]],
    extra: list[str],
    cores: list[str],
    caches: bool,
    as_csv: bool,
) -> int:
    """Prints a row for each model, given as its name and files, on each core. Returns the exit code."""
    quantities = Span._fields if caches else Span._fields[:2]
    name_width = max(len("model"), *(len(name) for name, _ in models))

    def show(name: str, kind: str, core: str, cells: Sequence[object], ratio: str) -> None:
        if as_csv:
            csv.writer(sys.stdout, lineterminator="\n").writerow([name, kind, core, *cells, ratio])
        else:
            figures = "".join(f"{cell:>11}" for cell in cells)
            print(f"{name:<{name_width}}  {kind:<9}  {core:<4}{figures}{ratio:>8}".rstrip())
        sys.stdout.flush()

    plugin(), litert_driver()  # a failure to build is no model's fault
    if as_csv:
        print(CAVEAT, file=sys.stderr)
        show("model", "kind", "core", [f"{s}_{q}" for q in quantities for s in ("nnkern", "litert")], "ratio")
    else:
        print(CAVEAT)
        titles = ["M cycles", "M instructions", "MB into L1", "MB from beyond L2"][: len(quantities)]
        show("", "", "", [f"{title:>22}" for title in titles], "")
        show("model", "kind", "core", ["nnkern", "LiteRT"] * len(quantities), "ratio")

    ratios: dict[str, dict[str, list[float]]] = {core: {"float": [], "quantised": []} for core in cores}
    status = 0
    for (name, files), core in itertools.product(models, cores):
        try:
            ours = measure_nnkern(runner, files, extra, core, caches)
            theirs = measure_litert(files, core, caches)
        except Failure as failure:
            print(f"compare-cycles: {name} on {core} is left out: {failure}", file=sys.stderr)
            status = 1
            continue
        kind, ratio = model_kind(files[0]), theirs.cycles / ours.cycles
        ratios[core][kind].append(ratio)
        counts = [getattr(span, quantity) for quantity in quantities for span in (ours, theirs)]
        show(name, kind, core, counts if as_csv else [f"{n / 1e6:.3f}" for n in counts], f"{ratio:.3f}")

    means = {
        core: {kind: f"{statistics.geometric_mean(values):.3f}" for kind, values in kinds.items() if values}
        for core, kinds in ratios.items()
    }
    if as_csv:
        for core, kinds in means.items():
            for kind, mean in kinds.items():
                show("geometric mean", kind, core, [""] * 2 * len(quantities), mean)
    else:
        pairs = (f"{core} {m.get('float', '-')} / {m.get('quantised', '-')}" for core, m in means.items())
        print("geometric mean of LiteRT's cycles over nnkern's, float / quantised:", ", ".join(pairs))
    return status


def profile_marks(program: list[str], core: str, caches: bool) -> int:
    """Prints the cycles between each pair of getppid() calls, and the blocks that took most of them."""
    spans, blocks = simulate(program, core, GETPPID, caches, host_cpus(), quiet=False)
    if not spans:
        raise Failure("the program made no pair of getppid() calls")
    print(CAVEAT)
    for i, span in enumerate(spans):
        traffic = f", {span.l1_bytes} bytes into L1, {span.l2_bytes} from beyond L2" if caches else ""
        print(f"span {i}: {span.cycles} cycles, {span.instructions} instructions{traffic}")
    total = sum(span.cycles for span in spans)
    hottest = sorted(blocks, key=lambda block: -block.cycles)[:HOT_BLOCKS]
    symbols = call(["c++filt", "--no-params", *(block.symbol for block in hottest)]).splitlines()
    print(f"{'share':>6} {'cycles':>11} {'runs':>9} {'cycles/run':>10} {'length':>6} {'address':>12}  symbol")
    for block, symbol in zip(hottest, symbols, strict=True):
        print(
            f"{block.cycles / total:6.1%} {block.cycles:11} {block.runs:9} {block.cycles / block.runs:10.1f}"
            f" {block.instructions:6} {block.address:12x}  {symbol}"
        )
    return 0
