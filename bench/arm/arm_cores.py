"""The modelled cores, and the files by which a program under qemu recognises each."""

from pathlib import Path
from typing import NamedTuple

CROSS_LIBRARIES = "/usr/aarch64-linux-gnu/lib"


class Core(NamedTuple):
    qemu_cpu: str
    midr: int  # the identification register
    features: str  # as /proc/cpuinfo lists them


ARMV8_0 = "fp asimd evtstrm crc32 cpuid"
ARMV8_2 = ARMV8_0 + " atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"
CORES = {
    "a53": Core("cortex-a53", 0x410FD030, ARMV8_0),
    "a55": Core("cortex-a76", 0x412FD050, ARMV8_2),  # qemu 7.2 has no A55; an A76 runs the same instructions
    "a72": Core("cortex-a72", 0x410FD080, ARMV8_0),
    "a76": Core("cortex-a76", 0x414FD0B0, ARMV8_2),
}


def write_root(root: Path, core: Core, cpus: int) -> None:
    """The files that a board with `cpus` such cores would show. qemu looks here before the host's."""
    description = (
        f"Features\t: {core.features}\n"
        f"CPU implementer\t: {core.midr >> 24:#x}\n"
        "CPU architecture: 8\n"
        f"CPU variant\t: {core.midr >> 20 & 0xF:#x}\n"
        f"CPU part\t: {core.midr >> 4 & 0xFFF:#x}\n"
        f"CPU revision\t: {core.midr & 0xF}\n"
    )
    system = "sys/devices/system/cpu"
    files = {"proc/cpuinfo": "".join(f"processor\t: {i}\n{description}\n" for i in range(cpus))}
    files[f"{system}/kernel_max"] = f"{cpus - 1}\n"
    for name in ("possible", "present", "online"):
        files[f"{system}/{name}"] = f"0-{cpus - 1}\n" if cpus > 1 else "0\n"
    for i in range(cpus):
        files[f"{system}/cpu{i}/regs/identification/midr_el1"] = f"{core.midr:#018x}\n"
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "lib").symlink_to(CROSS_LIBRARIES)
