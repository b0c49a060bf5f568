"""One layer in one type: the tensors that nnkern ran on, and the judge of another library's result."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
WEIGHTED = ("conv2d", "depthwise_conv2d", "fully_connected")
STORED = {"qasymm8": "uint8", "qasymms8": "int8", "qsymm8": "int8", "qsymm16": "int16"}


@dataclass(frozen=True)
class Layer:
    name: str
    op: str
    n: int = 1
    h: int = 0
    w: int = 0
    c_in: int = 1
    c_out: int = 1
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    pad: int = 0
    groups: int = 1


@dataclass(frozen=True)
class Tensor:
    data: Array
    scales: tuple[float, ...] = ()  # none unless quantised
    zero_point: int = 0

    @staticmethod
    def borrow(described: dict[str, Any]) -> "Tensor":
        """A view of the bridge's memory."""
        dtype = np.dtype(STORED.get(described["type"], described["type"]))
        size = int(np.prod(described["shape"])) * dtype.itemsize
        memory = (ctypes.c_byte * size).from_address(described["address"])
        data = np.frombuffer(memoryview(memory), dtype).reshape(described["shape"])
        scales = tuple(described["scales"]) if described["type"] in STORED else ()
        return Tensor(data, scales, described["zero_point"])

    def stored_as(self, dtype: str) -> "Tensor":
        """An 8-bit tensor's real values as uint8 or int8. Any other tensor stays as it is."""
        if self.data.itemsize != 1 or dtype not in ("uint8", "int8") or self.data.dtype == dtype:
            return self
        flipped = (self.data.view(np.uint8) ^ np.uint8(0x80)).view(dtype)
        return Tensor(flipped, self.scales, self.zero_point + (128 if dtype == "uint8" else -128))

    def holding(self, data: Array) -> "Tensor":
        return replace(self, data=data)


@dataclass(frozen=True)
class Case:
    layer: Layer
    inputs: list[Tensor]  # in NHWC
    output: Tensor
    indices: Array  # of the sampled outputs, row-major
    exact: Array
    lrn_alpha: float = 0

    def bias_scales(self) -> tuple[float, ...]:
        return tuple(self.inputs[0].scales[0] * scale for scale in self.inputs[1].scales)

    def is_right(self, result: Tensor, wanted: Array | None = None) -> bool:
        """Looser than nnkern's own check: other rounding passes, but not sums that saturate or drop bits."""
        chosen = slice(None) if wanted is None else wanted.ravel()[self.indices]
        found, exact = result.data.ravel()[self.indices[chosen]].astype(float), self.exact[chosen]
        if result.scales:
            bounds = np.iinfo(result.data.dtype)
            exact = np.clip(exact / result.scales[0] + result.zero_point, bounds.min, bounds.max)
            allowed = 64.0 if bounds.bits == 16 else 0.6 if self.layer.op in WEIGHTED else 2.0
        else:
            allowed = (1e-4 if result.data.itemsize == 4 else 4e-3) * np.abs(exact).max()
        return bool(np.all(np.abs(found - exact) <= allowed))


def aligned(data: Array) -> Array:
    """A copy that starts on a cache line, as nnkern's tensors do."""
    memory = np.empty(data.nbytes + 64, np.uint8)
    copy = memory[-memory.ctypes.data % 64 :][: data.nbytes].view(data.dtype).reshape(data.shape)
    copy[...] = data
    return copy


@dataclass(frozen=True)
class LayerFile:
    """A case as a model file of one layer."""

    name: str
    content: bytes
    inputs: list[Array]
    is_right: Callable[[Array], bool]
