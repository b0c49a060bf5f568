"""Writes small TFLite models with LiteRT's own schema, and runs the program under test on them."""

import subprocess
import sys
import tempfile
import unittest
from dataclasses import dataclass, field
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


@dataclass(eq=False)
class Tensor:
    """`data` gives the type and shape, and the elements of a constant or an input."""

    data: np.ndarray
    constant: bool = False
    scale: list[float] = field(default_factory=list)
    zero_point: int = 0
    axis: int = 0
    name: str = ""


@dataclass
class Operator:
    code: str
    inputs: list
    outputs: list
    table: str = ""
    options: dict = field(default_factory=dict)


def stored_tensor(tensor, model):
    stored = schema.TensorT()
    stored.name = tensor.name
    stored.shape = list(tensor.data.shape)
    stored.type = getattr(schema.TensorType, tensor.data.dtype.name.upper())
    if tensor.scale:
        stored.quantization = schema.QuantizationParametersT()
        stored.quantization.scale = tensor.scale
        stored.quantization.zeroPoint = [tensor.zero_point] * len(tensor.scale)
        stored.quantization.quantizedDimension = tensor.axis
    if tensor.constant:
        stored.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = np.frombuffer(tensor.data.tobytes(), np.uint8)
    return stored


def stored_operator(operator, numbers, model):
    code = schema.OperatorCodeT()
    if hasattr(schema.BuiltinOperator, operator.code):
        code.builtinCode = getattr(schema.BuiltinOperator, operator.code)
    else:
        code.builtinCode, code.customCode = schema.BuiltinOperator.CUSTOM, operator.code
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    code.version = 2 if operator.code in ("FULLY_CONNECTED", "QUANTIZE", "DEQUANTIZE") else 1
    stored = schema.OperatorT()
    stored.opcodeIndex = len(model.operatorCodes)
    model.operatorCodes.append(code)
    stored.inputs = [numbers.get(tensor, -1) for tensor in operator.inputs]
    stored.outputs = [numbers[tensor] for tensor in operator.outputs]
    if operator.table:
        stored.builtinOptionsType = getattr(schema.BuiltinOptions, operator.table + "Options")
        stored.builtinOptions = getattr(schema, operator.table + "OptionsT")()
        for key, value in operator.options.items():
            assert hasattr(stored.builtinOptions, key), key
            setattr(stored.builtinOptions, key, value)
    return stored


def model_inputs(operators):
    made = {tensor for operator in operators for tensor in operator.outputs}
    read = dict.fromkeys(tensor for operator in operators for tensor in operator.inputs)
    return [tensor for tensor in read if tensor and not tensor.constant and tensor not in made]


def model_file(operators, edit=lambda model: None):
    """The last operator's outputs are the model's. `edit` may change the model before it is packed."""
    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.subgraphs, model.buffers, model.operatorCodes = 3, [graph], [schema.BufferT()], []
    tensors = dict.fromkeys(t for operator in operators for t in operator.inputs + operator.outputs if t)
    numbers = {tensor: number for number, tensor in enumerate(tensors)}
    graph.tensors = [stored_tensor(tensor, model) for tensor in tensors]
    graph.operators = [stored_operator(operator, numbers, model) for operator in operators]
    graph.inputs = [numbers[tensor] for tensor in model_inputs(operators)]
    graph.outputs = [numbers[tensor] for tensor in operators[-1].outputs]
    edit(model)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class ProgramTest(unittest.TestCase):
    """Runs the command that follows `--` on the test's command line, in a folder of its own."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, content):
        path = self.folder / name
        np.save(path, content) if isinstance(content, np.ndarray) else path.write_bytes(content)
        return path

    def start(self, *arguments, **options):
        command = sys.argv[sys.argv.index("--") + 1 :] + [str(argument) for argument in arguments]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", **options)

    def outputs(self, *arguments):
        with tempfile.TemporaryDirectory() as out:
            done = self.start(*arguments, "--out", out)
            self.assertEqual((done.returncode, done.stderr), (0, ""))
            return [np.load(path) for path in sorted(Path(out).iterdir())]


def run_tests():
    if "--" not in sys.argv:
        sys.exit(f"usage: {sys.argv[0]} [TEST...] -- [EMULATOR...] PROGRAM")
    unittest.main(argv=sys.argv[: sys.argv.index("--")])
