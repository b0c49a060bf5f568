"""Builds and downloads what the cycle model needs, once, into the build folder."""

import functools
import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("NNKERN_BUILD_DIR") or HERE.parents[1] / "build").resolve() / "arm-cycles"

QEMU = "qemu-aarch64"
CROSS_COMPILER = "aarch64-linux-gnu-g++"
LLVM_LIBRARY = "libLLVM.so.19.1"
LITERT = "ai-edge-litert==2.4.1"
LITERT_SHA256 = "7f6ee881bf23762b383303c43c87e3beafa3614be827a637b1c8e1b43c06974a"
CXXFLAGS = ["-std=c++20", "-O2", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]


class Failure(Exception):
    """Something to tell the user, without a traceback."""


def call(command: Sequence[str | Path], quiet: bool = True) -> str:
    """Runs a command. A quiet one's output is returned, or shown only if it fails."""
    done = subprocess.run(command, capture_output=quiet, text=True, errors="replace")
    if done.returncode != 0:
        tail = "".join(f"\n  {line}" for line in (done.stderr or "").splitlines()[-8:])
        raise Failure(f"{Path(command[0]).name} ended with status {done.returncode}{tail}")
    return done.stdout or ""


def install_packages() -> None:
    call([HERE / "prepare", "packages"], quiet=False)


def build_runner() -> Path:
    """The static AArch64 nnkern-tflite, brought up to date with the sources."""
    call([HERE / "prepare", "runner", CACHE / "runner"], quiet=False)
    return CACHE / "runner" / "bin" / "nnkern-tflite"


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:20]


@functools.cache
def workspace() -> Path:
    """A folder named after the model's sources and qemu's version, so that no stale figure is used."""
    sources = sorted([*HERE.glob("*.py"), *HERE.glob("*.?pp")])
    return CACHE / digest(call([QEMU, "--version"]).encode(), *(path.read_bytes() for path in sources))


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """Makes a file or folder once. It appears whole, so interrupted and simultaneous runs do no harm."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch) / path.name
            make(draft)
            try:
                draft.rename(path)
            except OSError:
                if not path.exists():
                    raise
    return path


def plugin() -> Path:
    """The library with which qemu counts cycles."""
    command = ["g++", *CXXFLAGS, "-shared", "-fPIC", str(HERE / "plugin.cpp"), f"-l:{LLVM_LIBRARY}"]
    return cached(workspace() / "plugin.so", lambda out: call([*command, "-o", out]))


def download_litert(out: Path) -> None:
    print("compare-cycles: downloading", LITERT, file=sys.stderr)
    wanted = ["--only-binary=:all:", "--platform=manylinux_2_27_aarch64", "--python-version=3.11", LITERT]
    call([sys.executable, "-m", "pip", "download", "--no-deps", "--dest", out.parent, *wanted])
    (wheel,) = out.parent.glob("*.whl")
    if hashlib.sha256(wheel.read_bytes()).hexdigest() != LITERT_SHA256:
        raise Failure(f"{wheel.name} does not have the expected checksum")
    with zipfile.ZipFile(wheel) as archive:
        out.write_bytes(archive.read(f"ai_edge_litert/{out.name}"))


def litert_driver() -> Path:
    """An AArch64 program that runs a model on LiteRT."""
    folder = cached(CACHE / f"litert-{LITERT_SHA256[:20]}" / "libLiteRt.so", download_litert).parent
    link = [f"-L{folder}", "-lLiteRt", f"-Wl,-rpath,$ORIGIN/../{folder.name}"]
    command = [CROSS_COMPILER, *CXXFLAGS, str(HERE / "litert_driver.cpp"), *link]
    return cached(workspace() / "litert_driver", lambda out: call([*command, "-o", out]))
