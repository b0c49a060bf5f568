"""A case as an ONNX model. Quantised ones are in QDQ form, which the runtimes fuse into integer kernels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import ModelProto, helper, numpy_helper
from peer_case import WEIGHTED, Array, Case, LayerFile, Tensor

PLAIN = {
    "add": "Add",
    "batch_matmul": "MatMul",
    "mul_broadcast": "Mul",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "hard_swish": "HardSwish",
}
NEEDS_NCHW = ("conv2d", "depthwise_conv2d", "max_pool", "average_pool", "batch_norm", "instance_norm", "lrn")
EITHER_LAYOUT = (*NEEDS_NCHW, "resize_bilinear", "prelu", "mul_broadcast", "concat")
ON_STORED_VALUES = ("max_pool", "resize_bilinear", "permute", "concat")
TO_NCHW, TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]


class Model:
    """`nchw` is the caller's layout. With NHWC, operators that lack it stand between two transposes."""

    def __init__(self, case: Case, data_type: str, weights_type: str, nchw: bool) -> None:
        self.case, self.nchw, self.weights_type = case, nchw, weights_type
        self.transposed = not nchw and case.layer.op in NEEDS_NCHW
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.feeds: dict[str, Array] = {}
        self.inputs = [tensor.stored_as(data_type) for tensor in case.inputs[:2]]
        output = case.output.stored_as(data_type)
        self.output = output.holding(np.empty_like(self.laid_out(output.data), order="C"))
        self.result = self.operator()
        if output.scales and case.layer.op not in ON_STORED_VALUES:
            self.result = self.node("QuantizeLinear", self.result, *self.quantization(output))
        if self.transposed:
            self.result = self.node("Transpose", self.result, perm=TO_NHWC)

    def laid_out(self, data: Array) -> Array:
        return np.ascontiguousarray(data.transpose(TO_NCHW) if self.nchw else data)

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, data: Array) -> str:
        self.constants.append(numpy_helper.from_array(data, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def quantization(self, tensor: Tensor) -> tuple[str, str]:
        scales = np.array(tensor.scales, np.float32).squeeze()
        return self.constant(scales), self.constant(
            np.full_like(scales, tensor.zero_point, tensor.data.dtype)
        )

    def real(self, name: str, tensor: Tensor) -> str:
        if not tensor.scales or self.case.layer.op in ON_STORED_VALUES:
            return name
        return self.node("DequantizeLinear", name, *self.quantization(tensor), axis=0)

    def feed(self, index: int) -> str:
        name = f"input{index}"
        self.feeds[name] = self.laid_out(self.inputs[index].data)
        return self.node("Transpose", name, perm=TO_NCHW) if self.transposed else name

    def weighted(self, x: str) -> str:
        layer, weights, bias = self.case.layer, self.case.inputs[1], self.case.inputs[2]
        weights = weights.stored_as(self.weights_type)
        if weights.scales:
            bias = Tensor(bias.data, self.case.bias_scales())
        order = {"conv2d": TO_NCHW, "depthwise_conv2d": [3, 0, 1, 2], "fully_connected": [0, 1]}[layer.op]
        operands = x, self.real(self.constant(weights.data.transpose(order)), weights)
        offsets = self.real(self.constant(bias.data), bias)
        if layer.op == "fully_connected":
            return self.node("Gemm", *operands, offsets, transB=1)
        window = {"strides": [layer.stride] * 2, "dilations": [layer.dilation] * 2, "pads": [layer.pad] * 4}
        return self.node(
            "Conv", *operands, offsets, group=layer.groups if layer.op == "conv2d" else layer.c_in, **window
        )

    def coefficients(self, *indices: int) -> list[str]:
        dtype = np.float32 if self.output.scales else self.output.data.dtype
        return [self.constant(self.case.inputs[i].data.astype(dtype)) for i in indices]

    def operator(self) -> str:
        layer = self.case.layer
        x = self.real(self.feed(0), self.inputs[0])
        match layer.op:
            case op if op in WEIGHTED:
                return self.weighted(x)
            case op if op in PLAIN:
                others = [self.real(self.feed(1), second) for second in self.inputs[1:]]
                return self.node(PLAIN[op], x, *others)
            case "average_pool" if layer.kernel == layer.h == layer.w and layer.pad == 0:
                return self.node("GlobalAveragePool", x)
            case "max_pool" | "average_pool":
                kind = "MaxPool" if layer.op == "max_pool" else "AveragePool"
                return self.node(
                    kind, x, kernel_shape=[layer.kernel] * 2, strides=[layer.stride] * 2, pads=[layer.pad] * 4
                )
            case "permute":
                return self.node("Transpose", x, perm=TO_NCHW if layer.h else [1, 0])
            case "softmax":
                return self.node("Softmax", x, axis=-1)
            case "prelu":
                return self.node(
                    "PRelu", x, self.real(self.constant(self.laid_out(self.inputs[1].data)), self.inputs[1])
                )
            case "batch_norm":
                return self.node("BatchNormalization", x, *self.coefficients(3, 4, 1, 2))
            case "instance_norm":
                return self.node("InstanceNormalization", x, *self.coefficients(1, 2))
            case "l2_norm":
                return self.node("LpNormalization", x, axis=-1)
            case "lrn":
                return self.node("LRN", x, size=layer.kernel, alpha=self.case.lrn_alpha * layer.kernel)
            case "resize_bilinear":
                factors = (
                    [1, 1, layer.stride, layer.stride] if self.nchw else [1, layer.stride, layer.stride, 1]
                )
                return self.node("Resize", x, "", self.constant(np.array(factors, np.float32)), mode="linear")
            case "concat":
                return self.node(
                    "Concat", x, self.real(self.feed(1), self.inputs[1]), axis=1 if self.nchw else -1
                )
            case "convert" if self.output.scales:
                return x
            case "convert":
                return self.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(self.output.data.dtype))
        raise NotImplementedError(layer.op)

    def proto(self) -> ModelProto:
        def described(name: str, data: Array) -> Any:
            return helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(data.dtype), data.shape
            )

        inputs = [described(name, data) for name, data in self.feeds.items()]
        outputs = [described(self.result, self.output.data)]
        graph = helper.make_graph(self.nodes, "layer", inputs, outputs, self.constants)
        return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])

    def is_right(self, result: Array) -> bool:
        return self.case.is_right(self.output.holding(result.transpose(TO_NHWC) if self.nchw else result))


def layer_files(case: Case) -> Iterator[LayerFile]:
    """The case in each type and layout that might be a runtime's fastest."""
    own = case.output.data.dtype.name
    if own == "int16":
        return  # neither runtime has 16-bit integer kernels
    types = [(own, own)]
    if case.output.scales:
        types = [("uint8", "uint8"), ("int8", "int8")] + [("uint8", "int8")] * (case.layer.op in WEIGHTED)
    for data_type, weights_type in types:
        for nchw in [False] + [True] * (case.layer.op in EITHER_LAYOUT and case.layer.h > 0):
            try:
                model = Model(case, data_type, weights_type, nchw)
            except NotImplementedError:
                continue
            name = f"{data_type} x {weights_type} {'NCHW' if nchw else 'NHWC'}"
            content = model.proto().SerializeToString()
            yield LayerFile(name, content, list(model.feeds.values()), model.is_right)
