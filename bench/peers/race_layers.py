"""Single layers: nnkern and oneDNN through the bridge, and the other peers on model files of one layer."""

import ctypes
import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peer_onnx_graph
import peer_tflite_graph
from peer_case import Case, Layer, LayerFile, Tensor
from peer_race import BadInput, Entry, Form, Row, best_call, race
from peer_runtimes import RUNTIMES, Runtime

TURN = 4e-3  # seconds


class Bridge:
    """bridge.cpp, with its list of layers. Its tensors are seeded, so each process can make its own."""

    def __init__(self, build: Path, layers_file: str) -> None:
        self.serve = ctypes.CDLL(str(build / "lib/libnnkern-bridge.so")).nnkern_bridge
        self.serve.restype = ctypes.c_char_p
        found = self.call("list", layers_file)
        self.layers = [Layer(**fields) for fields in found["layers"]]
        self.build_name, self.onednn_version = found["build"], found["onednn"]

    def call(self, *request: Any) -> Any:
        reply = json.loads(self.serve(json.dumps(request).encode()))
        if "error" in reply:
            raise (BadInput if reply["status"] == 2 else RuntimeError)(reply["error"])
        return reply["value"]

    def open(self, layer: Layer, type_name: str) -> Case:
        found = self.call("open", self.layers.index(layer), type_name)
        indices, exact = np.array(found["samples"]).T
        inputs, output = [Tensor.borrow(t) for t in found["inputs"]], Tensor.borrow(found["output"])
        return Case(layer, inputs, output, indices.astype(int), exact, found["lrn_alpha"])


def family(layer: Layer) -> str:
    """The layer's bar in the chart."""
    match layer.op:
        case "conv2d" if (layer.kernel, layer.stride, layer.dilation, layer.groups) == (3, 1, 1, 1):
            return "3x3 convolution"
        case "conv2d" if layer.c_out <= 3 or (layer.groups > 1 and layer.c_in <= 8 * layer.groups):
            return "narrow groups, RGB output"
        case "conv2d":
            return "other convolutions"
        case "depthwise_conv2d":
            return "depthwise"
        case "fully_connected":
            return "fully connected"
        case "max_pool" | "average_pool" | "resize_bilinear":
            return "pooling, resize"
        case "batch_norm" | "instance_norm" | "l2_norm" | "lrn" | "softmax":
            return "norms, softmax"
    return "element-wise, copies"


def native_entry(bridge: Bridge, library: str, open_case: Callable[[], Case]) -> Entry:
    """The bridge fails unless nnkern's result passes nnkern's own check, which is the stricter one."""
    case, forms = open_case(), []
    for index, name in enumerate(bridge.call("forms", library)):
        bridge.call("run", index)
        right = library == "nnkern" or case.is_right(case.output)
        forms.append(Form(name, right, partial(bridge.call, "time", index)))
    return Entry(forms)


def layer_files(peer: type[Runtime], case: Case) -> Iterator[LayerFile]:
    return (peer_onnx_graph if ".onnx" in peer.formats else peer_tflite_graph).layer_files(case)


def peer_entry(peer: type[Runtime], open_case: Callable[[], Case]) -> Entry:
    case, forms = open_case(), []
    for file in layer_files(peer, case):
        try:
            runtime = peer(file.content, file.inputs, 1, {})
            right = file.is_right(runtime.infer(file.inputs)[0])
        except Exception as error:  # the libraries' errors share no narrower base
            print(f"{peer.name} cannot run {case.layer.name} as {file.name}: {error}", file=sys.stderr)
            continue
        forms.append(Form(file.name, right, partial(best_call, runtime.time_call)))

    # A model of one element shows what the call costs, in Python and in the runtime. A layer within a
    # network would not pay that.
    one = Tensor(np.zeros((1, 1), np.float32))
    file = next(layer_files(peer, Case(Layer("empty", "tanh"), [one], one, np.zeros(1, int), np.zeros(1))))
    empty = peer(file.content, file.inputs, 1, {})
    empty.infer(file.inputs)
    return Entry(forms, empty.time_call)


def race_layer(bridge: Bridge, layer: Layer, type_name: str, cpu: int, turns: int, log: Path) -> Row:
    open_case = partial(bridge.open, layer, type_name)
    entries = [(name, partial(native_entry, bridge, name, open_case)) for name in ("nnkern", "oneDNN")]
    entries += [(peer.name, partial(peer_entry, peer, open_case)) for peer in RUNTIMES]
    try:
        ours, *peers = race(entries, [cpu], turns, TURN, log)
    except BadInput as error:
        raise BadInput(f"{layer.name} {type_name}: {error}") from None
    return Row(layer.name, family(layer), type_name, ours, peers)
