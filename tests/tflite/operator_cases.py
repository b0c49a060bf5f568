"""Single-operator models. Each is described once, in floats, and quantised for the types that it lists.

`operator_cases.py FOLDER` writes them, and a few .npy files, as seeds for the fuzzer.
"""

import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_writer import Operator, Tensor, model_file, model_inputs

random = np.random.default_rng(5)
FLOAT = ("float32",)
SIGNED = (*FLOAT, "int8")
BYTES = (*SIGNED, "uint8")
WIDE = (*SIGNED, "int16")
ALL = (*BYTES, "int16")
SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6 = 1, 2, 3


def x(*shape, low=-2.0, high=3.0, constant=False):
    return Tensor(random.uniform(low, high, shape).astype(np.float32), constant)


def weights(*shape, axis=0):
    return Tensor(x(*shape, low=-1, high=1).data, True, axis=axis, name="weights")


def bias(channels):
    return Tensor(x(channels).data, True, name="bias")


def ints(values, dtype=np.int32):
    return Tensor(np.array(values, dtype), True)


def quantized(real, dtype, bounds):
    low, high = min(bounds.min(), 0), max(bounds.max(), 0)
    limits = np.iinfo(dtype)
    scale = float(max(-low, high) / 32767 if dtype == "int16" else (high - low) / 255)
    zero_point = 0 if dtype == "int16" else round(limits.min - low / scale)
    stored = np.clip(np.rint(real.data / scale) + zero_point, limits.min, limits.max)
    return Tensor(np.asarray(stored, dtype), real.constant, [scale], zero_point)


def per_channel(real):
    others = tuple(axis for axis in range(real.data.ndim) if axis != real.axis)
    scales = np.abs(real.data).max(others, keepdims=True) / 127
    return Tensor(np.rint(real.data / scales).astype(np.int8), True, scales.ravel().tolist(), axis=real.axis)


def litert_outputs(operators):
    """From LiteRT's own optimised kernels: some of its reference ones have faults."""
    interpreter = Interpreter(
        model_content=model_file(operators),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    interpreter.allocate_tensors()
    for detail, tensor in zip(interpreter.get_input_details(), model_inputs(operators), strict=True):
        interpreter.set_tensor(detail["index"], tensor.data)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


@dataclass
class Case:
    code: str
    inputs: list
    types: tuple = ALL
    table: str = ""
    options: dict = field(default_factory=dict)
    outputs: int = 1
    result: str = ""  # the output's type, if not the input's
    shared: bool = False  # all tensors have one quantisation
    exact: bool = False
    int8_output: tuple = ()  # the scale and zero point, where the format fixes them

    def operators(self, dtype):
        """The declared outputs are scalars: both runtimes infer the shapes."""
        outputs = [Tensor(np.zeros((), self.result or "float32")) for _ in range(self.outputs)]
        floats = [Operator(self.code, self.inputs, outputs, self.table, self.options)]
        if dtype == "float32":
            return floats
        if not self.result:
            outputs = [self.quantized_output(real, dtype) for real in litert_outputs(floats)]
        return [Operator(self.code, self.quantized_inputs(dtype), outputs, self.table, self.options)]

    def bounds(self, own):
        reals = [t.data.ravel() for t in self.inputs if t and t.data.dtype.kind == "f"]
        return np.concatenate(reals) if self.shared else own

    def quantized_output(self, real, dtype):
        output = quantized(Tensor(np.zeros(())), dtype, self.bounds(real))
        if self.int8_output:
            output.scale = [self.int8_output[0]]
            output.zero_point = self.int8_output[1] + (128 if dtype == "uint8" else 0)
        return output

    def quantized_inputs(self, dtype):
        inputs, product = [], np.ones(1)
        for real in self.inputs:
            if real is None or real.data.dtype.kind != "f":
                inputs.append(real)
            elif real.name == "bias":
                stored = np.rint(real.data / product).astype(np.int64 if dtype == "int16" else np.int32)
                inputs.append(Tensor(stored, True, product.tolist()))
            else:
                symmetric = real.name == "weights" and dtype != "uint8"
                inputs.append(
                    per_channel(real) if symmetric else quantized(real, dtype, self.bounds(real.data))
                )
                product = product * inputs[-1].scale
        return inputs


def moving(code, inputs, table="", types=ALL, outputs=1, **options):
    return Case(code, inputs, types, table, options, outputs, shared=True, exact=True)


def elementwise_cases():
    for code in "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH":
        yield Case(code, [x(3, 37, high=8)], BYTES)
    for code, types in ("ELU", SIGNED), ("ABS", WIDE), ("SQUARE", FLOAT), ("NEG", FLOAT), ("EXP", SIGNED):
        yield Case(code, [x(3, 37)], types)
    for code, types in ("SQRT", FLOAT), ("RSQRT", FLOAT), ("LOG", FLOAT):
        yield Case(code, [x(3, 37, low=0.5)], types)
    yield Case("LOGISTIC", [x(3, 37)], BYTES, int8_output=(1 / 256, -128))
    yield Case("TANH", [x(3, 37)], BYTES, int8_output=(1 / 128, 0))
    yield Case("LEAKY_RELU", [x(3, 37)], BYTES, "LeakyRelu", {"alpha": 0.3})
    for approximate in False, True:
        yield Case("GELU", [x(3, 37)], BYTES, "Gelu", {"approximate": approximate})
    for table in "Add", "Sub", "Mul", "Div":
        types = FLOAT if table == "Div" else BYTES
        yield Case(table.upper(), [x(2, 5, 7), x(2, 5, 7, low=0.5)], types)
        for fused in RELU, RELU_N1_TO_1, RELU6:
            inputs = [x(2, 1, 7, high=7), x(5, 1, low=0.5, constant=fused == RELU)]
            yield Case(table.upper(), inputs, types, table, {"fusedActivationFunction": fused})
    yield Case("ADD_N", [x(4, 5), x(4, 5), x(4, 5)], FLOAT)
    yield Case("SQUARED_DIFFERENCE", [x(2, 5, 7), x(7)], SIGNED)
    for code in "MAXIMUM", "MINIMUM":
        yield moving(code, [x(2, 5, 7), x(5, 1)])
    for code in "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL":
        inputs = [Tensor(np.rint(x(*shape).data)) for shape in ((6, 9), (9,))]
        yield Case(code, inputs, BYTES, result="bool", shared=True, exact=True)
    yield Case("PRELU", [x(1, 4, 5, 6), x(1, 1, 6, low=-1, high=1, constant=True)], BYTES)
    yield Case("DEQUANTIZE", [x(3, 37)], ("int8", "uint8", "int16"), result="float32")
    yield Case("DEQUANTIZE", [Tensor(x(3, 37).data.astype(np.float16))], FLOAT, exact=True)
    yield Case("CAST", [Tensor(np.arange(200, dtype=np.uint8))], FLOAT, exact=True)
    yield Case("CAST", [x(3, 37)], FLOAT, result="float16", exact=True)


def weighted_cases():
    for padding, fused in (SAME, RELU6), (VALID, 0):
        options = {"padding": padding, "strideH": 2, "strideW": 1, "fusedActivationFunction": fused}
        dilated = {**options, "dilationHFactor": 1, "dilationWFactor": 2}
        yield Case("CONV_2D", [x(2, 8, 9, 3), weights(5, 3, 2, 3), bias(5)], ALL, "Conv2D", dilated)
        yield Case("CONV_2D", [x(1, 7, 6, 4), weights(6, 3, 3, 2), bias(6)], FLOAT, "Conv2D", options)
        inputs = [x(2, 8, 9, 3), weights(1, 3, 2, 6, axis=3), bias(6)]
        yield Case("DEPTHWISE_CONV_2D", inputs, ALL, "DepthwiseConv2D", {**dilated, "depthMultiplier": 2})
        for size in ((8, 5), (7, 5)) if padding == SAME else ((9, 6), (10, 6)):
            inputs = [ints([1, *size, 6]), weights(6, 3, 2, 3), x(1, 4, 5, 3), bias(6)]
            yield Case("TRANSPOSE_CONV", inputs, ALL, "TransposeConv", options)
    inputs = [ints([1, 6, 6, 2]), weights(2, 1, 4, 3), x(1, 3, 3, 3)]
    yield Case("TRANSPOSE_CONV", inputs, SIGNED, "TransposeConv", {"strideH": 2, "strideW": 2})
    for keep in False, True:
        options = {"keepNumDims": keep, "fusedActivationFunction": RELU}
        yield Case("FULLY_CONNECTED", [x(2, 3, 20), weights(7, 20), bias(7)], ALL, "FullyConnected", options)
        yield Case("FULLY_CONNECTED", [x(2, 3, 20), x(7, 20), bias(7)], FLOAT, "FullyConnected", options)
    yield Case("FULLY_CONNECTED", [x(1, 2, 2, 5), weights(7, 20), None], SIGNED, "FullyConnected")
    yield Case("FULLY_CONNECTED", [x(3, 20), x(7, 20), None], FLOAT, "FullyConnected", options)
    for left in False, True:
        for right in False, True:
            a, b = (2, 1, 6, 4) if left else (2, 1, 4, 6), (5, 6) if right else (6, 5)
            options = {"adjX": left, "adjY": right}
            yield Case("BATCH_MATMUL", [x(*a), x(3, *b)], SIGNED, "BatchMatMul", options)
            yield Case("BATCH_MATMUL", [x(*a), x(*b, constant=True)], SIGNED, "BatchMatMul", options)


def statistics_cases():
    yield Case("SOFTMAX", [x(2, 3, 9)], BYTES, "Softmax", {"beta": 0.7}, int8_output=(1 / 256, -128))
    yield Case("LOG_SOFTMAX", [x(4, 9)], BYTES, int8_output=(1 / 16, 127))
    yield Case("L2_NORMALIZATION", [x(2, 3, 9)], BYTES, "L2Norm", int8_output=(1 / 128, 0))
    options = {"radius": 2, "bias": 1.5, "alpha": 0.2, "beta": 0.6}
    yield Case("LOCAL_RESPONSE_NORMALIZATION", [x(1, 3, 4, 9)], FLOAT, "LocalResponseNormalization", options)
    for code, types in ("MAX_POOL_2D", ALL), ("AVERAGE_POOL_2D", ALL), ("L2_POOL_2D", FLOAT):
        for padding, fused in (SAME, 0), (VALID, RELU_N1_TO_1):
            options = {"strideH": 2, "strideW": 3, "filterHeight": 3, "filterWidth": 2, "padding": padding}
            options["fusedActivationFunction"] = fused
            yield Case(code, [x(2, 8, 7, 5)], types, "Pool2D", options, shared=True)
    for options in {}, {"alignCorners": True}, {"halfPixelCenters": True}:
        for size in [11, 9], [3, 2]:
            inputs = [x(1, 4, 5, 3), ints(size)]
            yield Case("RESIZE_BILINEAR", inputs, BYTES, "ResizeBilinear", options, shared=True)
            yield moving("RESIZE_NEAREST_NEIGHBOR", inputs, "ResizeNearestNeighbor", **options)
    for axes, keep in ([1, 2], True), ([-1, 0, 3], False), (1, False):
        inputs = [x(2, 3, 4, 5), ints(axes)]
        for code in "MEAN", "SUM":
            yield Case(code, inputs, SIGNED, "Reducer", {"keepDims": keep})
        for code in "REDUCE_MAX", "REDUCE_MIN":
            yield moving(code, inputs, "Reducer", keepDims=keep)
    yield Case("SUM", [x(2, 3), ints([])], FLOAT, "Reducer")
    for axis, result, code in (-1, "int32", 2), (1, "int64", 4):
        yield Case(
            "ARG_MAX", [x(2, 7, 9), ints(axis)], BYTES, "ArgMax", {"outputType": code}, 1, result, exact=True
        )


def movement_cases():
    yield moving("RESHAPE", [x(2, 3, 4), ints([4, -1])])
    yield moving("RESHAPE", [x(2, 3, 4)], "Reshape", newShape=[-1, 2, 2])
    yield Case(
        "RESHAPE", [Tensor(np.arange(6, dtype=np.int64)), ints([2, 3])], FLOAT, result="int64", exact=True
    )
    yield moving("SQUEEZE", [x(1, 3, 1, 4)], "Squeeze")
    yield moving("SQUEEZE", [x(1, 3, 1, 4)], "Squeeze", squeezeDims=[-2])
    yield moving("EXPAND_DIMS", [x(3, 4), ints(-1)])
    yield moving("TRANSPOSE", [x(2, 3, 4, 5), ints([2, 0, 3, 1])])
    yield moving("SPLIT", [ints(-2), x(2, 6, 4)], "Split", outputs=3, numSplits=3)
    yield moving("SPLIT_V", [x(2, 6, 4), ints([1, -1, 2]), ints(1)], "SplitV", outputs=3, numSplits=3)
    yield moving("UNPACK", [x(2, 3, 4)], "Unpack", outputs=3, num=3, axis=-2)
    yield moving("PACK", [x(2, 3), x(2, 3, constant=True)], "Pack", valuesCount=2, axis=-1)
    yield moving("CONCATENATION", [x(2, 3, 4), x(2, 1, 4), x(2, 2, 4)], "Concatenation", axis=-2)
    yield Case("CONCATENATION", [x(2, 3), x(2, 1, high=9)], ("uint8",), "Concatenation", {"axis": 1})
    yield moving("SLICE", [x(4, 5, 6), ints([1, 0, 2]), ints([2, -1, 3])])
    yield moving("REVERSE_V2", [x(4, 5, 6), ints([1])], types=FLOAT)
    for begin, end, stride, masks in (
        ([1, -1, 0], [3, 0, 9], [1, -2, 2], {}),
        ([1, 2, 3], [2, 3, 1], [1, 1, -1], {"beginMask": 1, "endMask": 4, "shrinkAxisMask": 2}),
        ([1, 2, 3], [2, 3, 4], [1, 1, 1], {"beginMask": 2, "shrinkAxisMask": 2}),
        ([1], [3], [1], {}),
        ([0, 1], [0, 4], [1, 2], {"ellipsisMask": 1}),
        ([1, 0, 1], [2, 0, 4], [1, 1, 1], {"shrinkAxisMask": 1, "newAxisMask": 2}),
        ([1, 2, 1], [2, 2, 3], [1, 1, 1], {"offset": True}),
    ):
        yield moving(
            "STRIDED_SLICE", [x(4, 5, 6), ints(begin), ints(end), ints(stride)], "StridedSlice", **masks
        )
    sides = [[0, 1], [2, 0], [1, 3]]
    yield moving("PAD", [x(2, 3, 4), ints(sides)])
    yield moving("PAD", [x(2, 3, 4), ints(sides, np.int64)], types=FLOAT)
    yield moving("PADV2", [x(2, 3, 4), ints(sides), x(1, constant=True)])
    for mode in 0, 1:
        yield moving("MIRROR_PAD", [x(2, 3, 4), ints(sides)], "MirrorPad", mode=mode)
    yield moving("BATCH_TO_SPACE_ND", [x(12, 2, 3, 4), ints([2, 3]), ints([[0, 1], [2, 0]])])
    yield moving("BATCH_TO_SPACE_ND", [x(4, 3, 5), ints([2]), ints([[0, 1]])], types=FLOAT)
    yield moving("SPACE_TO_BATCH_ND", [x(2, 3, 4, 5), ints([2, 3]), ints([[0, 1], [2, 0]])])
    yield moving("SPACE_TO_BATCH_ND", [x(2, 3, 5), ints([2]), ints([[1, 0]])], types=FLOAT)
    yield moving("DEPTH_TO_SPACE", [x(1, 2, 3, 8)], "DepthToSpace", BYTES, blockSize=2)
    yield moving("SPACE_TO_DEPTH", [x(1, 4, 6, 3)], "SpaceToDepth", BYTES, blockSize=2)


def other_models():
    """Those that do not fit the pattern of a `Case`."""
    real = x(3, 37)
    for dtype in "int8", "uint8", "int16":
        stored = quantized(real, dtype, real.data)
        yield f"QUANTIZE to {dtype}", [Operator("QUANTIZE", [real], [stored])]
        yield (
            f"QUANTIZE from {dtype}",
            [Operator("QUANTIZE", [stored], [quantized(real, "int8", real.data + 1)])],
        )
    image, result = x(2, 3, 4), Tensor(np.zeros((), np.float32))
    shape, batch, target = (Tensor(np.zeros(size, np.int32)) for size in (3, (), 2))
    first = [shape, ints([0]), ints([1]), ints([1])]
    computed_shape = [
        Operator("SHAPE", [image], [shape], "Shape", {"outType": 2}),
        Operator("STRIDED_SLICE", first, [batch], "StridedSlice", {"shrinkAxisMask": 1}),
        Operator("PACK", [batch, ints(-1)], [target], "Pack", {"valuesCount": 2}),
        Operator("RESHAPE", [image, target], [result]),
    ]
    yield "a computed shape", computed_shape
    small = x(1, 3, 4, 2)
    extents, size, doubled, wider, final = (Tensor(np.zeros(n, np.int32)) for n in (4, 2, 2, 2, 2))
    computed_size = [
        Operator("SHAPE", [small], [extents], "Shape", {"outType": 2}),
        Operator("SLICE", [extents, ints([1]), ints([2])], [size]),
        Operator("MUL", [ints(2), size], [doubled]),
        Operator("ADD", [doubled, ints([1, 5])], [wider]),
        Operator("SUB", [wider, ints([2])], [final]),
        Operator("RESIZE_NEAREST_NEIGHBOR", [small, final], [result], "ResizeNearestNeighbor"),
    ]
    yield "a computed size", computed_size
    for stored in per_channel(weights(5, 12)), Tensor(weights(5, 12).data.astype(np.float16), True):
        widened = Tensor(np.zeros((5, 12), np.float32))
        product = Operator("FULLY_CONNECTED", [image, widened, bias(5)], [result], "FullyConnected")
        yield f"{stored.data.dtype} weights", [Operator("DEQUANTIZE", [stored], [widened]), product]


def joined_model():
    """Work for the passes: a folded pad and clamp, a fused sum, an idle resize, a split and a concat."""
    image = x(1, 4, 4, 6)
    padded, convolved, clamped, total, resized, left, right, bent, joined = (x() for _ in range(9))
    unit_strides = {"padding": VALID, "strideH": 1, "strideW": 1}
    return [
        Operator("PAD", [image, ints([[0, 0], [1, 1], [2, 0], [0, 0]])], [padded]),
        Operator("CONV_2D", [padded, weights(6, 3, 3, 6), bias(6)], [convolved], "Conv2D", unit_strides),
        Operator("RELU6", [convolved], [clamped]),
        Operator("ADD", [clamped, image], [total]),
        Operator("RESIZE_BILINEAR", [total, ints([4, 4])], [resized], "ResizeBilinear"),
        Operator("SPLIT", [ints(3), resized], [left, right], "Split", {"numSplits": 2}),
        Operator("TANH", [right], [bent]),
        Operator("CONCATENATION", [bent, left], [joined], "Concatenation", {"axis": 3}),
    ]


def all_models():
    """Yields a name, the operators, and whether the result is exact."""
    cases = [*elementwise_cases(), *weighted_cases(), *statistics_cases(), *movement_cases()]
    for case in cases:
        for dtype in case.types:
            yield f"{case.code} {dtype} {case.options}", case.operators(dtype), case.exact
    for name, operators in other_models():
        yield name, operators, False
    yield "joined layers", joined_model(), False


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, (_, operators, _) in enumerate(all_models()):
        (folder / f"{number}.tflite").write_bytes(model_file(operators))
    for number, code in enumerate(["<f4", ">f2", "u1", "i1", ">i2", "<i4", ">i8", "?"]):
        np.save(folder / f"{number}.npy", np.ones((2, 3, 4), code, "F" if number % 2 else "C"))
