"""Modelled cycles on Cortex-A cores: nnkern against LiteRT, or the marked parts of any AArch64 program.

It is a model, never a board's time: see bench/arm/README.md. Missing Debian packages are installed, and
LiteRT and all that is built go into build/arm-cycles.
"""

import argparse
import signal
import sys
from pathlib import Path

from arm_build import Failure, build_runner, install_packages
from arm_cores import CORES
from arm_models import model_files
from arm_report import compare_models, profile_marks

USAGE = """%(prog)s MODEL_FOLDER... [--core LIST] [--caches] [--csv] [--runner FILE] [--runner-args ...]
       %(prog)s --marks CORE [--caches] -- PROGRAM [ARGUMENT...]"""


def core_list(text: str) -> list[str]:
    if not set(text.split(",")) <= CORES.keys():
        raise argparse.ArgumentTypeError(f"the cores are {','.join(CORES)}")
    return list(dict.fromkeys(text.split(",")))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="compare-cycles",
        usage=USAGE,
        description=__doc__,
        epilog="A model folder holds model.tflite, input0.npy and so on. A ratio above 1 favours nnkern.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("words", nargs="+", metavar="MODEL_FOLDER or PROGRAM", help=argparse.SUPPRESS)
    add("--core", type=core_list, metavar="LIST", help=f"some of {','.join(CORES)} (all)")
    add("--caches", action="store_true", help="also count bytes into L1 and from beyond L2")
    add("--csv", action="store_true", help="print exact counts as CSV")
    add("--runner", type=Path, metavar="FILE", help="use this static AArch64 nnkern-tflite, and build none")
    add("--runner-args", nargs=argparse.REMAINDER, default=[], help="the rest goes to nnkern-tflite")
    add("--marks", choices=CORES, help="model PROGRAM between pairs of getppid() calls")
    options = parser.parse_args()
    if options.marks and (options.core or options.csv or options.runner or options.runner_args):
        parser.error("--marks goes with --caches only")
    options.program = Path(options.words[0]) if options.marks else options.runner
    if options.program and not options.program.is_file():
        parser.error(f"{options.program} is not a file")
    return options


def run(options: argparse.Namespace) -> int:
    if options.marks:
        install_packages()
        command = [str(options.program.absolute()), *options.words[1:]]
        return profile_marks(command, options.marks, options.caches)
    # The folders come first, so that a mistake in one does not cost a build.
    folders = [Path(word).resolve() for word in options.words]
    models = [(folder.name, model_files(folder)) for folder in folders]
    install_packages()
    runner = options.runner.absolute() if options.runner else build_runner()
    cores = options.core or list(CORES)
    return compare_models(runner, models, options.runner_args, cores, options.caches, options.csv)


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly under `head`
    try:
        return run(parse_arguments())
    except (Failure, OSError) as failure:
        print(f"compare-cycles: {failure}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
