"""Finds the tiles' inner loops in assembly files, fails if one spills, and models the AArch64 ones.

Called by scripts/inner-loops, whose comment explains the table.
"""

import argparse
import re
import subprocess
import sys
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

MULTIPLY = re.compile(r"(fmla|smlal2?|smull2?|sdot|smmla|vfmadd\d+ps|vpmaddwd|vpdp\w+|v(ml|fm)\w+\.\w+)\s")
# The modelled cores, and the multiplies that each has.
CORES = {
    "cortex-a72": ("fmla", "smlal", "smull"),
    "neoverse-n1": ("fmla", "fmla.8h", "smlal", "sdot"),
    "neoverse-n2": ("fmla", "fmla.8h", "smlal", "sdot", "smmla"),
}
# The tallest dot tiles must reach this share of the limit.
JUDGED_CORES = ("cortex-a72", "neoverse-n1")
LEAST_SHARE = 0.9

CONDITIONS = "eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le"
BRANCH = re.compile(rf"(j\w+|b|b\.?({CONDITIONS})|[ct]bn?z)\s.*?(?P<target>\.L\w+)$")
NO_WAY_ON = re.compile(r"(jmpq?|b|br|bx|retq?)(\s|$)|pop\s.*pc")
VECTOR_REGISTER = re.compile(r"%[xyz]mm|\b[qdsv]\d+\b")


@dataclass
class Block:
    label: str = ""
    code: list[str] = field(default_factory=list)


@dataclass
class Loop:
    kernel: str
    code: list[str]
    spills: list[str]

    @property
    def multiplies(self) -> list[str]:
        return [line for line in self.code if MULTIPLY.match(line)]

    @property
    def instruction(self) -> str:
        name = self.multiplies[0].split()[0].removesuffix("2")
        return "fmla.8h" if name == "fmla" and ".8h" in self.multiplies[0] else name

    @property
    def splits_loads(self) -> bool:
        """Such a tile is for a core that runs in order, of which llvm-mca has no usable model."""
        return re.search(r",pipeline[12]>$", self.kernel) is not None


def read_functions(path: Path) -> dict[str, list[Block]]:
    """The basic blocks of each function, by its demangled name."""
    text = subprocess.run(["c++filt"], input=path.read_text(), capture_output=True, text=True, check=True)
    functions: dict[str, list[Block]] = {}
    blocks = [Block()]
    for raw in text.stdout.splitlines():
        line = " ".join(re.sub(r"(//|# |@ |#(NO_)?APP).*", "", raw).split())
        if line.endswith(":") and not line.startswith("."):
            blocks = functions.setdefault(line[:-1], [Block()])
        elif line.endswith(":"):
            blocks.append(Block(line[:-1]))
        elif line and not line.startswith("."):
            blocks[-1].code.append(line)
            if BRANCH.match(line) or NO_WAY_ON.match(line):
                blocks.append(Block())
    return functions


def shortest_cycle(start: int, successors: list[list[int]]) -> list[int]:
    paths = deque([[start]])
    seen = set()
    while paths:
        path = paths.popleft()
        for block in successors[path[-1]]:
            if block == start:
                return path
            if block not in seen:
                seen.add(block)
                paths.append([*path, block])
    return []


def inner_loops(kernel: str, blocks: list[Block]) -> list[Loop]:
    """The cycles that multiply, and that pass through no shorter cycle."""
    labels = {block.label: i for i, block in enumerate(blocks)}
    successors: list[list[int]] = []
    for i, block in enumerate(blocks):
        last = block.code[-1] if block.code else ""
        branch = BRANCH.match(last)
        successors.append([i + 1] if i + 1 < len(blocks) and not NO_WAY_ON.match(last) else [])
        if branch and branch["target"] in labels:
            successors[-1].append(labels[branch["target"]])
    cycles = [shortest_cycle(i, successors) for i in range(len(blocks))]
    framed = any(re.match(r"movq %rsp, %rbp|(mov|add) x29, sp", line) for b in blocks for line in b.code)
    stack = re.compile(r"\(%rsp|\[sp" + (r"|\(%rbp|\[x29" if framed else ""))
    loops: dict[frozenset[int], Loop] = {}
    for cycle in cycles:
        code = [line for i in cycle for line in blocks[i].code]
        if all(len(cycles[i]) == len(cycle) for i in cycle) and any(map(MULTIPLY.match, code)):
            spills = [line for line in code if stack.search(line) and VECTOR_REGISTER.search(line)]
            loops.setdefault(frozenset(cycle), Loop(kernel, code, spills))
    return list(loops.values())


def short_name(function: str) -> str:
    function = function.replace("(nnkern::detail::Pipeline)", "pipeline")
    return re.sub(r"^void |\(.*| |nnkern::detail::\w+::", "", function)


def modelled_cycles(code: list[str], core: str, mca: str) -> float:
    """For one pass, once the loop runs steadily."""
    passes = 200
    command = [mca, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={passes}", "-all-views=false"]
    source = re.sub(r"\.L\w+", ".", "\n".join(code))
    run = subprocess.run([*command, "-summary-view"], input=source, capture_output=True, text=True)
    total = re.search(r"Total Cycles: +(\d+)", run.stdout)
    if total is None:
        sys.exit(f"{mca} failed: {run.stderr}")
    return int(total[1]) / passes


def share_of_limit(loop: Loop, core: str, mca: str) -> tuple[float, float]:
    """The loop's cycles, and the share of them that its multiplies would take if none waited for another."""
    alone = [re.sub(r"v\d+", "v0", loop.multiplies[0]).replace("v0", f"v{i}", 1) for i in range(1, 25)]
    limit = modelled_cycles(alone, core, mca) / len(alone) * len(loop.multiplies)
    cycles = modelled_cycles(loop.code, core, mca)
    return cycles, limit / cycles


def busiest(loops: list[Loop]) -> list[Loop]:
    """For each family of kernels and each multiply instruction, the loop with the most multiplies."""
    chosen = {}
    for loop in sorted(loops, key=lambda loop: len(loop.multiplies)):
        if not loop.splits_loads:
            chosen[loop.kernel.split("<")[0], loop.instruction] = loop
    return [chosen[key] for key in sorted(chosen)]


def check(path: Path, arguments: argparse.Namespace) -> list[str]:
    """Prints one file's table, and returns its faults."""
    faults = []
    loops = []
    for function, blocks in read_functions(path).items():
        if re.search(arguments.kernels, name := short_name(function)):
            found = inner_loops(name, blocks)
            loops += found
            if not found and not function.endswith(".cold]"):
                faults.append(f"{name} has no loop that multiplies")
    if not loops:
        faults.append("no kernel was found")
    spilling = [loop for loop in loops if loop.spills]
    faults += {f"{x.kernel} spills {len(x.spills)} times: {x.spills[0]}": None for x in spilling}
    print(f"\n{path.stem}: {len(loops)} inner loops, of which {len(spilling)} spill")
    cores = CORES if any(loop.instruction == "fmla" for loop in loops) else {}
    print(f"  {'kernel':44}{'multiplies':>20}{'others':>7}" + "".join(f"{core:>13}" for core in cores))
    for loop in loops if arguments.all else busiest(loops):
        count = len(loop.multiplies)
        row = f"  {loop.kernel:44}{f'{count} {loop.instruction}':>20}{len(loop.code) - count:7}"
        for core, instructions in cores.items():
            if loop.instruction not in instructions:
                row += f"{'-':>13}"
                continue
            cycles, share = share_of_limit(loop, core, arguments.mca)
            row += f"{cycles:8.0f}{share:5.0%}"
            judged = core in JUDGED_CORES and re.search(arguments.judged, loop.kernel)
            if judged and share < LEAST_SHARE and loop in busiest(loops):
                faults.append(f"{loop.kernel} reaches {share:.0%} of the limit on {core}")
        print(row)
    return [f"{path.stem}: {fault}" for fault in faults]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assembly", type=Path, nargs="+")
    parser.add_argument("--kernels", default=r"^\w+_tile<", help="the functions to look at")
    parser.add_argument("--judged", default=r"^dot_tile<", help="those that must be near the limit")
    parser.add_argument("--all", action="store_true", help="list every loop")
    parser.add_argument("--mca", default="llvm-mca-19")
    arguments = parser.parse_args()
    faults = [fault for path in arguments.assembly for fault in check(path, arguments)]
    print("", *faults or ["No fault."], sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
