"""Runs run_both.cpp under qemu with the plugin counter.cpp, and prints the table.

Called by count-instructions, whose comment explains it.
"""

import argparse
import csv
import re
import subprocess
import sys
from bisect import bisect
from collections import Counter, defaultdict
from dataclasses import astuple, dataclass, fields, replace
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).parent
TYPES = ("float32", "qasymm8", "qasymms8")
MOST_MULTIPLIES = 12_000_000

# What Linux says of each core. XNNPACK picks kernels by it, and qemu would show it the host's.
BASELINE = "fp asimd evtstrm crc32 cpuid"
CORES = {
    "cortex-a53": ("0xd03", BASELINE),
    "cortex-a76": ("0xd0b", f"{BASELINE} atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"),
}


@dataclass(frozen=True)
class Layer:
    depthwise: int
    n: int
    h: int
    w: int
    c_in: int
    c_out: int
    kernel: int
    stride: int
    dilation: int
    pad: int
    groups: int

    def scaled_down(self) -> "Layer":
        """Halves the image down to outputs of about 14 x 14, and then the channels, until it is small."""
        outputs = self.n * self.h * self.w * self.c_out // self.stride**2
        if outputs * self.kernel**2 * self.c_in // self.groups <= MOST_MULTIPLIES:
            return self
        if min(self.h, self.w) >= 27 * self.stride:
            return replace(self, h=(self.h + 1) // 2, w=(self.w + 1) // 2).scaled_down()
        if self.c_in % (8 * self.groups) or self.c_out % (8 * self.groups):
            return self
        return replace(self, c_in=self.c_in // 2, c_out=self.c_out // 2).scaled_down()


def read_layers(pattern: str) -> dict[str, Layer]:
    text = (HERE.parent / "builtin_layers.cpp").read_text().split('R"(')[1].split(')"')[0]
    return {
        row["name"]: Layer(
            int(row["op"] != "conv2d"), *(int(row[field.name]) for field in fields(Layer)[1:])
        ).scaled_down()
        for row in csv.DictReader(text.splitlines())
        if row["op"] in ("conv2d", "depthwise_conv2d") and re.search(pattern, row["name"])
    }


def make_root(folder: Path, core: str) -> Path:
    """The files that the guest sees in place of the host's."""
    root = folder / core
    part, features = CORES[core]
    files = {
        "proc/cpuinfo": f"processor\t: 0\nFeatures\t: {features}\nCPU implementer\t: 0x41\n"
        f"CPU architecture: 8\nCPU variant\t: 0x1\nCPU part\t: {part}\nCPU revision\t: 0\n\n",
        **{f"sys/devices/system/cpu/{name}": "0\n" for name in ("possible", "present", "kernel_max")},
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    if not (root / "lib").is_symlink():
        (root / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
    return root


class Functions:
    """Names the function that an address lies in."""

    def __init__(self, starts: dict[int, str]) -> None:
        self.starts = sorted(starts)
        self.names = starts

    def profile(self, blocks: str, base: int = 0) -> Counter[str]:
        counts: Counter[str] = Counter()
        for address, count in re.findall(r"(\w+):(\d+)", blocks):
            offset = int(address, 16) - base
            counts[self.names[self.starts[bisect(self.starts, offset) - 1]] or f"at {offset:x}"] += int(count)
        return counts


def own_functions(program: Path) -> Functions:
    listing = subprocess.check_output(["aarch64-linux-gnu-nm", "-C", program], text=True)
    starts = {0: "other"}
    for address, kind, name in re.findall(r"^(\w+) (\w) (.*)", listing, re.MULTILINE):
        short = re.sub(r"nnkern::(detail::)?(isa_neon::)?|\(\w+::Storage\)|^void | ", "", name)
        short = short.replace("(Storage)", "").split("(")[0]
        starts[int(address, 16)] = short if kind in "tTwW" else "other"
    return Functions(starts)


def peer_functions(folder: Path) -> Functions:
    """Debian's library is stripped, so xnnpack_kernels.txt names the kernels of one build of it."""
    library = folder / "root/usr/lib/aarch64-linux-gnu/libXNNPACK.so.0"
    notes = subprocess.check_output(["aarch64-linux-gnu-readelf", "-n", library], text=True)
    text = (HERE / "xnnpack_kernels.txt").read_text()
    build, *rows = [line.split() for line in text.splitlines() if not line.startswith("#")]
    starts = {0: ""}
    if build[0] in notes:
        starts |= {int(end, 16): "" for _, end, _ in rows}
        starts |= {int(start, 16): name for start, _, name in rows}
    return Functions(starts)


def compare(core: str, layers: dict[str, Layer], arguments: argparse.Namespace) -> float:
    """Prints one core's table, and returns the geometric mean of our count over XNNPACK's."""
    folder = arguments.folder
    rows = [(kind, name) for kind in arguments.type or TYPES for name in layers]
    qemu: list[str | Path] = ["qemu-aarch64", "-cpu", core, "-L", make_root(folder, core)]
    qemu += ["-plugin", folder / "counter.so"]
    qemu += ["-E", "LD_BIND_NOW=1"]  # or XNNPACK's first count would include the dynamic linker
    requests = "\n".join(" ".join(map(str, (kind, *astuple(layers[name])))) for kind, name in rows)
    run = subprocess.run([*qemu, folder / "run-both"], input=requests, capture_output=True, text=True)
    if run.returncode != 0:
        sys.exit(f"as {core}, after {run.stdout.count('blocks')} counts: {run.stderr.strip()}")
    library, *counts = run.stdout.splitlines()
    own, peer = own_functions(folder / "run-both"), peer_functions(folder)
    print(f"\n{core:26}{'input':>12}{'out':>5}{'nnkern':>10}{'XNNPACK':>10}{'ratio':>6}  its kernel")
    ratios = defaultdict(list)
    for (kind, name), our_blocks, their_blocks in zip(rows, counts[::2], counts[1::2], strict=True):
        ours, theirs = own.profile(our_blocks), peer.profile(their_blocks, int(library.split()[1], 16))
        layer, ratio = layers[name], ours.total() / theirs.total()
        ratios[kind, "depthwise" if layer.depthwise else "convolution"].append(ratio)
        print(
            f"{name:17}{kind:9}{f'{layer.h}x{layer.w}x{layer.c_in}':>12}{layer.c_out:5}"
            f"{ours.total():10}{theirs.total():10}{ratio:6.2f}  {theirs.most_common(1)[0][0]}"
        )
        for function, count in ours.most_common(6 if arguments.profile else 0):
            if count > ours.total() / 50:
                print(f"{count:53}  {function}")
    for (kind, family), values in ratios.items():
        print(f"Geometric mean, {kind} {family}: {geometric_mean(values):.2f}")
    mean = geometric_mean(ratio for values in ratios.values() for ratio in values)
    print(f"Geometric mean as {core}: {mean:.2f}")
    return mean


def main() -> int:
    parser = argparse.ArgumentParser(prog="count-instructions", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--filter", type=re.compile, default="")
    parser.add_argument("--type", choices=TYPES, action="append")
    parser.add_argument("--core", choices=CORES, action="append")
    parser.add_argument("--profile", action="store_true")
    arguments = parser.parse_args()
    layers = read_layers(arguments.filter)
    if not layers:
        parser.error("--filter matches no layer")
    means = [compare(core, layers, arguments) for core in arguments.core or CORES]
    return 0 if max(means) <= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
