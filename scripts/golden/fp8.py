"""FP8 conversion: ml_dtypes rounds, and the conventions scale before it and saturate around it."""

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

from golden.arrays import Array, DType, f32, rounded, wide

FORMATS: dict[str, DType] = {
    name: np.dtype(getattr(ml_dtypes, f"float8_{name}"))
    for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")
}
OVERFLOW_RULES = ("sat_all", "sat_finite_only", "nosat", "clamp")
SCALE_RULES = ("divide", "reciprocal", "bf16_divide")

# For each other rule, a scale at which it differs from `divide` on `near_ties`.
REVEALING_SCALES: dict[str, float] = {"reciprocal": 7, "bf16_divide": 47.1}


def is_fp8(dtype: DType) -> bool:
    return dtype in FORMATS.values()


def from_codes(codes: ArrayLike, fp8_format: str) -> Array:
    return np.array(codes, np.uint8).view(FORMATS[fp8_format])


def near_ties(dtype: DType, scale: float) -> Array:
    """Inputs that scale to about halfway between two e4m3 values, where the rules differ."""
    return rounded(scale * np.arange(17, 32, 2) / 16, dtype)


def scaled(x: Array, scale: float, scale_by: str) -> Array:
    """The float32 value that is converted. Each operation rounds, as it does in a kernel."""
    if scale_by == "divide":
        return f32(wide(x) / scale)
    if scale_by == "reciprocal":
        return f32(wide(x) * wide(f32(1 / scale)))
    assert scale_by == "bf16_divide"
    quotient = f32(wide(x) / wide(rounded(scale, x.dtype)))
    return f32(rounded(quotient, x.dtype))


def saturated(y: Array, fp8_format: str, fp8_overflow: str) -> Array:
    values = wide(from_codes(np.arange(256), fp8_format))
    largest = values[np.isfinite(values)].max().item()
    if fp8_overflow == "sat_all":
        return f32(np.clip(y, -largest, largest))
    if fp8_overflow == "sat_finite_only":
        return np.where(np.isfinite(y), np.clip(y, -largest, largest), y)
    if fp8_overflow == "clamp":
        limit = 224 if fp8_format == "e4m3fnuz" else largest
        return f32(np.fmax(np.fmin(y, limit), -limit))  # fmin drops a NaN, which becomes +limit.
    assert fp8_overflow == "nosat"
    return y


def put(
    x: Array,
    scale: Array | None,
    fp8_format: str,
    scale_by: str = "divide",
    fp8_overflow: str = "sat_all",
) -> Array:
    """What a store writes for `x`: a copy, or its quantized form."""
    if fp8_format == "none" or is_fp8(x.dtype):
        return x.copy()
    y = scaled(x, 1.0 if scale is None else scale.item(), scale_by)
    stored = saturated(y, fp8_format, fp8_overflow).astype(FORMATS[fp8_format])
    stored.view(np.uint8)[np.isnan(stored)] = 0x80 if fp8_format.endswith("fnuz") else 0x7F
    return stored
