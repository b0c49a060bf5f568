"""A folder with a TFLite model and its inputs."""

import itertools
import struct
from pathlib import Path

from arm_build import Failure


def model_files(folder: Path) -> list[Path]:
    """The model, and then its inputs in order."""
    if not (folder / "model.tflite").is_file():
        raise Failure(f"{folder} has no model.tflite")
    inputs = itertools.takewhile(Path.is_file, (folder / f"input{i}.npy" for i in itertools.count()))
    return [folder / "model.tflite", *inputs]


def model_kind(path: Path) -> str:
    """Float or quantised, by most of its tensors: either kind of model may have a few of the other type."""
    data = path.read_bytes()
    subgraphs_field, tensors_field, type_field = 2, 0, 1
    floats, integers = (0, 1), (3, 7, 9)  # FLOAT32, FLOAT16; UINT8, INT16, INT8

    def read(code: str, at: int) -> int:
        return int(struct.unpack_from("<" + code, data, at)[0])

    def follow(at: int) -> int:
        return at + read("I", at)

    def field(table: int, index: int) -> int:
        """Where a flatbuffer table keeps a field, or 0 if it has the default."""
        vtable, entry = table - read("i", table), 4 + 2 * index
        offset = read("H", vtable + entry) if entry < read("H", vtable) else 0
        return table + offset if offset else 0

    def tables(table: int, index: int) -> list[int]:
        vector = follow(field(table, index))
        return [follow(vector + 4 + 4 * i) for i in range(read("I", vector))]

    tensors = tables(tables(follow(0), subgraphs_field)[0], tensors_field)
    types = [data[at] if (at := field(tensor, type_field)) else 0 for tensor in tensors]
    return "quantised" if sum(t in integers for t in types) > sum(t in floats for t in types) else "float"
