"""The peers that run model files, each with its best settings for the time of a single call."""

import os
from abc import ABC, abstractmethod
from functools import partial
from importlib.metadata import version
from pathlib import Path

import onnxruntime
import openvino
from ai_edge_litert.interpreter import Interpreter
from peer_case import Array, aligned
from peer_race import Stopwatch, stopwatch

Settings = dict[str, str]


class Runtime(ABC):
    """A model that is loaded for inputs of the given shapes."""

    name: str
    package: str
    formats: tuple[str, ...]
    quantized_settings: dict[str, Settings] = {}  # by name; on 8-bit models, tried beside the defaults

    python_call: Stopwatch | None = None  # as much of `time_call` as a C++ caller would not pay

    @abstractmethod
    def __init__(self, model: bytes | Path, inputs: list[Array], threads: int, settings: Settings) -> None:
        """`model` is the content of a file, or the path of a TFLite file."""

    @abstractmethod
    def infer(self, inputs: list[Array]) -> list[Array]: ...

    @abstractmethod
    def time_call(self) -> float:
        """Repeats the last `infer` on the tensors that are in place, and returns the seconds that it took."""


class LiteRt(Runtime):
    """With XNNPACK, which is its default."""

    name, package, formats = "LiteRT", "ai-edge-litert", (".tflite",)

    def __init__(self, model: bytes | Path, inputs: list[Array], threads: int, settings: Settings) -> None:
        content = model if isinstance(model, bytes) else model.read_bytes()
        self.interpreter = Interpreter(model_content=content, num_threads=threads)
        self.ports = self.interpreter.get_input_details()
        for port, data in zip(self.ports, inputs, strict=True):
            if tuple(port["shape"]) != data.shape:
                self.interpreter.resize_tensor_input(port["index"], data.shape)
        self.interpreter.allocate_tensors()
        binding = self.interpreter._interpreter  # without the Python wrapper's checks
        self.invoke = stopwatch(partial(binding.Invoke, 0))
        self.python_call = stopwatch(partial(binding.NumTensors, 0))

    def time_call(self) -> float:
        return self.invoke()

    def infer(self, inputs: list[Array]) -> list[Array]:
        for port, data in zip(self.ports, inputs, strict=True):
            self.interpreter.set_tensor(port["index"], data)
        self.invoke()
        return [self.interpreter.get_tensor(port["index"]) for port in self.interpreter.get_output_details()]


class OnnxRuntime(Runtime):
    name, package, formats = "ONNX Runtime", "onnxruntime", (".onnx",)
    quantized_settings = {
        "int8 kernels": {"session.qdqisint8allowed": "1"},
        "no saturation": {"session.x64quantprecision": "1"},
    }

    def __init__(self, model: bytes | Path, inputs: list[Array], threads: int, settings: Settings) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        options.log_severity_level = 4
        for key, value in settings.items():
            options.add_session_config_entry(key, value)
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.binding = self.session.io_binding()
        run = self.session._sess.run_with_iobinding  # without the Python wrapper
        self.invoke = stopwatch(partial(run, self.binding._iobinding, None))
        self.python_call = stopwatch(self.session.io_binding()._iobinding.clear_binding_inputs)

    def time_call(self) -> float:
        return self.invoke()

    def infer(self, inputs: list[Array]) -> list[Array]:
        self.inputs = [onnxruntime.OrtValue.ortvalue_from_numpy(aligned(data)) for data in inputs]
        for port, value in zip(self.session.get_inputs(), self.inputs, strict=True):
            self.binding.bind_ortvalue_input(port.name, value)
        for port in self.session.get_outputs():
            self.binding.bind_output(port.name)  # the first run allocates it, and later ones use it again
        self.time_call()
        return self.binding.copy_outputs_to_cpu()


class OpenVino(Runtime):
    name, package, formats = "OpenVINO", "openvino", (".tflite", ".onnx")
    core: openvino.Core | None = None

    def __init__(self, model: bytes | Path, inputs: list[Array], threads: int, settings: Settings) -> None:
        core = OpenVino.core = OpenVino.core or openvino.Core()
        graph = core.read_model(model if isinstance(model, bytes) else os.fspath(model))
        shapes = {i: openvino.PartialShape(list(data.shape)) for i, data in enumerate(inputs)}
        if any(graph.input(i).partial_shape != shape for i, shape in shapes.items()):
            graph.reshape(shapes)
        options = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",  # some CPUs' default is bfloat16, which fails the bounds
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_HYPER_THREADING": True,  # or it may take fewer threads than it is given
        }
        self.request = core.compile_model(graph, "CPU", options | settings).create_infer_request()

    def time_call(self) -> float:
        """The request reads the clock in C++, around the inference alone."""
        self.request.infer(share_outputs=True)
        return self.request.latency / 1e3

    def infer(self, inputs: list[Array]) -> list[Array]:
        self.inputs = [aligned(data) for data in inputs]
        for i, data in enumerate(self.inputs):
            self.request.set_input_tensor(i, openvino.Tensor(data, shared_memory=True))
        self.time_call()
        return [tensor.data.copy() for tensor in self.request.output_tensors]


RUNTIMES: tuple[type[Runtime], ...] = LiteRt, OnnxRuntime, OpenVino


def versions() -> list[str]:
    return [f"{runtime.name} {version(runtime.package)}" for runtime in RUNTIMES]
