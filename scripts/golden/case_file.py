"""The file format of docs/case-files.md."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy

from golden.arrays import Array
from golden.case import Case, Output, Tensors
from golden.fp8 import is_fp8


def stored(tensor: Array) -> Array:
    return np.ascontiguousarray(tensor.view(np.uint8) if is_fp8(tensor.dtype) else tensor)


def save(case: Case, directory: Path) -> Path:
    tensors: Tensors = {}
    arguments: dict[str, object] = {}
    for name, value in case.arguments.items():
        if not isinstance(value, np.ndarray | Output):
            arguments[name] = value
            continue
        fields = {"dtype": value.dtype.name.removeprefix("float8_"), "shape": value.shape}
        if isinstance(value, np.ndarray):
            fields["data"] = name
            tensors[name] = stored(value)
        if name in case.expected:
            after = case.expected[name]
            assert (after.dtype, after.shape) == (value.dtype, value.shape), (case.name, name)
            fields["expected"] = f"expected.{name}"
            tensors[f"expected.{name}"] = stored(after)
        arguments[name] = fields

    metadata = {
        "format": 1,
        "op": case.op,
        "conventions": case.conventions,
        "steps": [{"action": "launch", "arguments": arguments}],
    }
    text = json.dumps(metadata, separators=(",", ":"), allow_nan=False)
    path = directory / case.op / f"{case.name}.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(safetensors.numpy.save(tensors, {"tightlane": text}))
    return path
