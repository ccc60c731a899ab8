"""Dtypes, rounding and literals."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
DType = np.dtype[Any]

BF16: DType = np.dtype(ml_dtypes.bfloat16)
F16: DType = np.dtype(np.float16)
F32: DType = np.dtype(np.float32)
F64: DType = np.dtype(np.float64)
I32: DType = np.dtype(np.int32)
I64: DType = np.dtype(np.int64)
U8: DType = np.dtype(np.uint8)
ACTIVATION_DTYPES = (BF16, F16, F32)


def wide(values: ArrayLike) -> Array:
    return np.asarray(values).astype(F64)


def rounded(values: ArrayLike, dtype: DType) -> Array:
    """Rounds once, to nearest even. A cast to bfloat16 may pass through float32 and round twice."""
    if dtype != BF16:
        return np.asarray(values).astype(dtype)
    significant_bits, least_normal_exponent = 8, -125
    exact = wide(values)
    exponent = np.maximum(np.frexp(exact)[1], least_normal_exponent)
    spacing = np.ldexp(1.0, exponent - significant_bits)
    return np.asarray(np.rint(exact / spacing) * spacing).astype(dtype)


def bf16(values: ArrayLike) -> Array:
    return rounded(values, BF16)


def f32(values: ArrayLike) -> Array:
    return rounded(values, F32)


def i32(values: ArrayLike) -> Array:
    return rounded(values, I32)


def i64(values: ArrayLike) -> Array:
    return rounded(values, I64)


def real(value: float) -> float:
    """A scalar argument, which a kernel takes as float32."""
    return float(np.float32(value))


def softmax(logits: Array, temperature: float) -> Array:
    weights = np.exp((logits - logits.max()) / temperature)
    return wide(weights / weights.sum())


def one_hot(index: int, size: int) -> Array:
    return wide(np.arange(size) == index)
