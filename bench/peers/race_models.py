"""Whole models: nnkern's runners against each peer that reads the file.

A model's folder is as tests/tflite/check_models.py describes it, and that script's judge decides for every
library whether its result is right.
"""

import json
import math
import re
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from peer_case import Array
from peer_race import BadInput, Entry, Form, Outcome, Row, best_call, race
from peer_runtimes import RUNTIMES, Runtime

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/tflite"))
import check_models  # noqa: E402

TURN = 40e-3  # seconds
TURNS_PER_LOAD = 4  # where a model's memory happens to lie can sway its time, so it is loaded more than once
FLOAT, EIGHT_BIT, SIXTEEN_BIT = "float", "8-bit", "16x8"


def tflite_kind(content: bytes) -> str:
    """The type of the activations that most of the weighted layers read."""
    model, ops = schema.Model.GetRootAs(content), schema.BuiltinOperator
    weighted = ops.CONV_2D, ops.DEPTHWISE_CONV_2D, ops.FULLY_CONNECTED, ops.UNIDIRECTIONAL_SEQUENCE_LSTM
    graph, types = model.Subgraphs(0), Counter[int]()
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        code = model.OperatorCodes(operator.OpcodeIndex())
        if max(code.BuiltinCode(), code.DeprecatedBuiltinCode()) in weighted:
            types[graph.Tensors(operator.Inputs(0)).Type()] += 1
    usual = max(types, key=types.__getitem__, default=None)
    if usual == schema.TensorType.INT16:
        return SIXTEEN_BIT
    return EIGHT_BIT if usual in (schema.TensorType.INT8, schema.TensorType.UINT8) else FLOAT


def onnx_kind(content: bytes) -> str:
    graph = onnx.load_from_string(content).graph
    points = {name for node in graph.node if node.op_type == "QuantizeLinear" for name in node.input[2:]}
    types = {constant.data_type for constant in graph.initializer if constant.name in points}
    if types & {onnx.TensorProto.INT16, onnx.TensorProto.UINT16}:
        return SIXTEEN_BIT
    return (
        EIGHT_BIT if any(node.op_type.startswith(("Quantize", "QLinear")) for node in graph.node) else FLOAT
    )


def fixed_onnx(path: Path, inputs: list[Array]) -> tuple[bytes, list[int]]:
    """Tells the peers all that nnkern knows when it compiles, so that they can fold as much.

    Open extents take the inputs' sizes. Weights that are listed as inputs become constants, and so do integer
    scalars, on which branches and shapes may depend. Returns the file, and the numbers of the inputs left.
    """
    model = onnx.load(path)
    graph, constants = model.graph, {constant.name for constant in model.graph.initializer}
    ports, kept = [port for port in graph.input if port.name not in constants], []
    for number, (port, data) in enumerate(zip(ports, inputs, strict=True)):
        if data.ndim == 0 and data.dtype.kind in "iub":
            graph.initializer.append(onnx.numpy_helper.from_array(data, port.name))
        else:
            kept.append(number)
    fixed = [
        onnx.helper.make_tensor_value_info(
            ports[i].name, ports[i].type.tensor_type.elem_type, inputs[i].shape
        )
        for i in kept
    ]
    del graph.input[:]
    graph.input.extend(fixed)
    model.ir_version = max(model.ir_version, 4)  # the first in which a constant need not be an input
    return model.SerializeToString(), kept


class Folder:
    def __init__(self, file: Path) -> None:
        self.file, self.path, self.name = file, file.parent, file.parent.name

    def arrays(self, stem: str) -> list[Array]:
        return [np.load(path) for path in check_models.numbered(self.path, stem)]

    def kind(self) -> str:
        """Dynamic-range models are among the float ones, as their activations are floats."""
        try:
            return (tflite_kind if self.file.suffix == ".tflite" else onnx_kind)(self.file.read_bytes())
        except Exception as error:  # a damaged file can raise anything
            raise BadInput(f"cannot read {self.file}: {error}") from None

    def has_bound(self) -> bool:
        return (self.path / "case.json").exists()

    def is_right(self, outputs: list[Array], run_stream: Callable[[], list[Array]]) -> bool:
        if not self.has_bound():
            return True
        case = json.loads((self.path / "case.json").read_text())
        try:
            check_models.judge(outputs, self.arrays("expected"), case)
            if expected := self.arrays("stream_expected"):
                check_models.judge(run_stream(), expected, case | {"top1": None})
        except check_models.Failure as failure:
            print(f"{self.name}: {failure}", file=sys.stderr, flush=True)
            return False
        return True


def find_folders(parents: list[Path]) -> list[Folder]:
    folders: dict[str, Folder] = {}
    for parent in parents:
        files = sorted([*parent.glob("*/model.tflite"), *parent.glob("*/model.onnx")])
        if not files:
            raise BadInput(f"--models: no folder in {parent} holds a model.tflite or a model.onnx")
        for folder in map(Folder, files):
            if folders.setdefault(folder.name, folder) is not folder:
                raise BadInput(f"--models: two models are named {folder.name}")
    return sorted(folders.values(), key=lambda folder: folder.name)


def nnkern_entry(build: Path, folder: Folder, threads: int) -> Entry:
    """Each turn is one run of the runner, which reads the clock itself."""
    command = [str(build / "bin/nnkern-tflite"), f"--threads={threads}"]
    best = math.inf

    def repeat(runs: int) -> tuple[list[Array], str]:
        nonlocal best
        outputs, text = check_models.run_with_text([*command, f"--repeat={runs}"], folder.path)
        best = min(best, float(text.split()[-1]) / 1e3)
        return outputs, text

    def turn(seconds: float) -> float:
        repeat(math.ceil(seconds / max(best, 1e-6)))
        return best

    right = folder.is_right(repeat(1)[0], partial(check_models.run, [*command, "--stream"], folder.path))
    return Entry([Form("", right, turn)])


def peer_entry(peer: type[Runtime], folder: Folder, kind: str, threads: int) -> Entry:
    inputs = folder.arrays("input")
    model: bytes | Path = folder.file
    kept = list(range(len(inputs)))
    if folder.file.suffix == ".onnx":
        model, kept = fixed_onnx(folder.file, inputs)
    inputs = [inputs[i] for i in kept]

    def run_stream(load: Callable[[], Runtime]) -> list[Array]:
        runtime, frames = load(), zip(*folder.arrays("stream_input"), strict=True)
        runs = [runtime.infer([frame[i] for i in kept]) for frame in frames]
        return [np.stack(output) for output in zip(*runs, strict=True)]

    forms = []
    for name, settings in [("", {}), *(peer.quantized_settings.items() if kind == EIGHT_BIT else [])]:
        load = partial(peer, model, inputs, threads, settings)
        runtime = load()
        right = folder.is_right(runtime.infer(inputs), partial(run_stream, load))
        forms.append(Form(name, right, partial(best_call, runtime.time_call)))
    return Entry(forms, runtime.python_call)


def race_model(build: Path, folder: Folder, cpus: list[int], turns: int, log: Path) -> Row:
    """On as many threads as there are `cpus`."""
    kind, threads = folder.kind(), len(cpus)
    entries = [("nnkern", partial(nnkern_entry, build, folder, threads))]
    entries += [
        (peer.name, partial(peer_entry, peer, folder, kind, threads))
        for peer in RUNTIMES
        if folder.file.suffix in peer.formats
    ]
    lengths = [min(left, TURNS_PER_LOAD) for left in range(turns, 0, -TURNS_PER_LOAD)]
    races = [race(entries, cpus, length, TURN, log) for length in lengths]
    ours, *peers = (reduce(Outcome.merged, outcomes) for outcomes in zip(*races, strict=True))
    name = folder.name + ("" if folder.has_bound() else " (unchecked)")
    return Row(name, kind, f"{threads} thread{'s' * (threads > 1)}", ours, peers)


def instruction_set(build: Path, folders: list[Folder]) -> str:
    """The one that nnkern chooses, as a runner's profile names it."""
    for folder in folders:
        try:
            command = [str(build / "bin/nnkern-tflite"), "--profile", "--repeat=1"]
            return re.findall(r" steps on (.*?);", check_models.run_with_text(command, folder.path)[1])[-1]
        except check_models.Failure:
            continue
    return "no model"
