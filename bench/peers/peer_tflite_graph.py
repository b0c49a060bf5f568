"""A case as a TFLite model."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from peer_case import WEIGHTED, Array, Case, LayerFile, Tensor

UNARY = {"sigmoid": "LOGISTIC", "tanh": "TANH", "hard_swish": "HARD_SWISH", "l2_norm": "L2_NORMALIZATION"}


def filled(kind: str, **fields: Any) -> Any:
    table = getattr(schema, kind + "T")()
    for name, value in fields.items():
        getattr(table, name)  # a misspelt field must not pass
        setattr(table, name, value)
    return table


class Model:
    """With `alternative`, global average pooling is a MEAN."""

    def __init__(self, case: Case, dtype: str, alternative: bool) -> None:
        self.case, self.layer, self.alternative = case, case.layer, alternative
        self.inputs = [tensor.stored_as(dtype) for tensor in case.inputs]
        self.output = case.output.stored_as(dtype)
        self.graph = filled("SubGraph", tensors=[], inputs=[], operators=[])
        self.model = filled(
            "Model", version=3, subgraphs=[self.graph], operatorCodes=[], buffers=[filled("Buffer")]
        )
        self.feeds: list[Array] = []
        self.comparable: Array | None = None
        self.graph.outputs = [self.operator()]

    def tensor(self, tensor: Tensor, buffer: int = 0, axis: int = 0) -> int:
        kind = getattr(schema.TensorType, tensor.data.dtype.name.upper())
        entry = filled("Tensor", shape=list(tensor.data.shape), type=kind, buffer=buffer)
        if tensor.scales:
            points = [tensor.zero_point] * len(tensor.scales)
            entry.quantization = filled(
                "QuantizationParameters", scale=list(tensor.scales), zeroPoint=points, quantizedDimension=axis
            )
        self.graph.tensors.append(entry)
        return len(self.graph.tensors) - 1

    def constant(self, tensor: Tensor, axis: int = 0) -> int:
        self.model.buffers.append(filled("Buffer", data=tensor.data.ravel().view(np.uint8)))
        return self.tensor(tensor, len(self.model.buffers) - 1, axis)

    def integers(self, values: Any) -> int:
        return self.constant(Tensor(np.array(values, np.int32)))

    def feed(self, tensor: Tensor) -> int:
        self.feeds.append(tensor.data)
        self.graph.inputs.append(self.tensor(tensor))
        return self.graph.inputs[-1]

    def node(self, kind: str, inputs: list[int], options: str = "", **fields: Any) -> int:
        code = getattr(schema.BuiltinOperator, kind)
        operator = filled(
            "Operator",
            opcodeIndex=len(self.model.operatorCodes),
            inputs=inputs,
            outputs=[self.tensor(self.output)],
        )
        self.model.operatorCodes.append(
            filled("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        )
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options + "Options")
            operator.builtinOptions = filled(options + "Options", **fields)
        self.graph.operators.append(operator)
        return operator.outputs[0]

    def windowed(self, outside: float) -> tuple[int, dict[str, Any]]:
        """The input and the options of a window.

        SAME may pad less at the top and left than the layer does. The input is then moved down and right
        instead: the work is the same, and so is the result, but for the last rows and columns.
        """
        layer, x = self.layer, self.inputs[0]
        options = {"strideH": layer.stride, "strideW": layer.stride, "padding": schema.Padding.VALID}
        if layer.pad == 0:
            return self.feed(x), options
        reach = (layer.kernel - 1) * layer.dilation + 1
        data, self.comparable = x.data, np.ones(self.output.data.shape, bool)
        for axis in 1, 2:
            size, count = data.shape[axis], self.output.data.shape[axis]
            shift = layer.pad - max((count - 1) * layer.stride + reach - size, 0) // 2
            if count != -(-size // layer.stride) or shift < 0:
                raise NotImplementedError("the padding is neither SAME nor VALID")
            if shift:
                data = np.roll(data, shift, axis)
                data.swapaxes(0, axis)[:shift] = outside
                ends = np.arange(count) * layer.stride - layer.pad + reach
                self.comparable.swapaxes(0, axis)[ends > size - shift] = False
        return self.feed(x.holding(data)), options | {"padding": schema.Padding.SAME}

    def weighted(self) -> int:
        layer, (x, weights, bias) = self.layer, self.inputs
        if len(weights.scales) > 1 and weights.data.dtype == np.uint8:
            raise NotImplementedError("uint8 weights have one scale")
        if weights.scales:
            # XNNPACK takes int8 weights only with a scale for each channel.
            repeat = 1 if weights.data.dtype == np.uint8 else layer.c_out // len(weights.scales)
            weights = replace(weights, scales=weights.scales * repeat)
            bias = Tensor(bias.data, self.case.bias_scales() * repeat)
        constants = [self.constant(weights, 3 if layer.op == "depthwise_conv2d" else 0), self.constant(bias)]
        if layer.op == "fully_connected":
            return self.node("FULLY_CONNECTED", [self.feed(x), *constants], "FullyConnected")
        image, options = self.windowed(x.zero_point)
        options |= {"dilationHFactor": layer.dilation, "dilationWFactor": layer.dilation}
        if layer.op == "conv2d":
            return self.node("CONV_2D", [image, *constants], "Conv2D", **options)
        return self.node(
            "DEPTHWISE_CONV_2D",
            [image, *constants],
            "DepthwiseConv2D",
            depthMultiplier=layer.c_out // layer.c_in,
            **options,
        )

    def pooling(self) -> int:
        if self.alternative:
            return self.node(
                "MEAN", [self.feed(self.inputs[0]), self.integers([1, 2])], "Reducer", keepDims=True
            )
        image, options = self.windowed(self.inputs[0].data.min())
        size = self.layer.kernel
        return self.node(
            self.layer.op.upper() + "_2D", [image], "Pool2D", filterHeight=size, filterWidth=size, **options
        )

    def batch_norm(self, x: int) -> int:
        """As the converter writes it."""
        mean, variance, gamma, beta = (tensor.data for tensor in self.inputs[1:])
        factor = gamma / np.sqrt(variance + 1e-5)
        a, b = (
            self.constant(Tensor(c.astype(self.output.data.dtype))) for c in (factor, beta - mean * factor)
        )
        return self.node("ADD", [self.node("MUL", [x, a], "Mul"), b], "Add")

    def operator(self) -> int:
        layer = self.layer
        if layer.op in WEIGHTED:
            return self.weighted()
        if layer.op in ("max_pool", "average_pool"):
            return self.pooling()
        x = self.feed(self.inputs[0])
        match layer.op:
            case op if op in UNARY:
                return self.node(UNARY[op], [x], "L2Norm" if op == "l2_norm" else "")
            case "softmax":
                return self.node("SOFTMAX", [x], "Softmax", beta=1.0)
            case "add":
                return self.node("ADD", [x, self.feed(self.inputs[1])], "Add", potScaleInt16=False)
            case "mul_broadcast":
                return self.node("MUL", [x, self.feed(self.inputs[1])], "Mul")
            case "prelu":
                return self.node("PRELU", [x, self.constant(self.inputs[1].holding(self.inputs[1].data[0]))])
            case "batch_norm" if not self.output.scales:
                return self.batch_norm(x)
            case "lrn":
                fields = {
                    "radius": layer.kernel // 2,
                    "bias": 1.0,
                    "alpha": self.case.lrn_alpha,
                    "beta": 0.75,
                }
                return self.node("LOCAL_RESPONSE_NORMALIZATION", [x], "LocalResponseNormalization", **fields)
            case "resize_bilinear":
                size = self.integers(self.output.data.shape[1:3])
                return self.node("RESIZE_BILINEAR", [x, size], "ResizeBilinear", halfPixelCenters=True)
            case "batch_to_space":
                crops = self.integers([[layer.pad] * 2] * 2)
                return self.node("BATCH_TO_SPACE_ND", [x, self.integers([layer.stride] * 2), crops])
            case "permute":
                return self.node("TRANSPOSE", [x, self.integers([0, 3, 1, 2] if layer.h else [1, 0])])
            case "concat":
                return self.node("CONCATENATION", [x, self.feed(self.inputs[1])], "Concatenation", axis=-1)
            case "convert":
                return self.node("QUANTIZE" if self.output.scales else "CAST", [x])
        raise NotImplementedError(layer.op)

    def content(self) -> bytes:
        builder = flatbuffers.Builder(sum(t.data.nbytes for t in self.inputs[1:]) + 2**16)
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def is_right(self, result: Array) -> bool:
        return self.case.is_right(self.output.holding(result), self.comparable)


def layer_files(case: Case) -> Iterator[LayerFile]:
    """The case in each type and spelling that might be LiteRT's fastest."""
    layer = case.layer
    is_global = layer.op == "average_pool" and layer.kernel == layer.h == layer.w and layer.pad == 0
    for dtype in ["int8", "uint8"] if case.output.data.itemsize == 1 else [case.output.data.dtype.name]:
        for alternative in [False] + [True] * is_global:
            try:
                model = Model(case, dtype, alternative)
            except NotImplementedError:
                continue
            yield LayerFile(dtype + " MEAN" * alternative, model.content(), model.feeds, model.is_right)
