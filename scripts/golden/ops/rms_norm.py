from collections.abc import Iterator

import numpy as np

from golden.arrays import ACTIVATION_DTYPES, BF16, Array, DType, f32, real, rounded, wide
from golden.case import Argument, Case, Output, Tensors, launch
from golden.draw import Draw


def rms_norm(
    x: Array,
    weight: Array,
    eps: float,
    out: Output,
    weight_offset: float = 0,
    residual: Array | None = None,
    residual_sum: str = "unrounded",
) -> Tensors:
    after, total = {}, wide(x)
    if residual is not None:
        total = total + wide(residual)
        after["residual"] = rounded(f32(total), residual.dtype)
        if residual_sum == "rounded":
            total = wide(after["residual"])
    rms = np.sqrt(np.mean(total * total, axis=1, keepdims=True) + eps)
    return after | {"out": out.holding(total / rms * (weight_offset + wide(weight)))}


def normalize(name: str, x: Array, **others: Argument | None) -> Case:
    return launch(rms_norm, name, x=x, **others, out=Output(x.dtype, x.shape))


def witnesses() -> Iterator[Case]:
    for name, weight_offset, out in (
        ("witness-residual", None, [0.75, -1.5]),
        ("witness-offset", 1.0, [1.5, -2.25]),
    ):
        yield normalize(
            name,
            f32([[1, -1]]),
            weight=f32([1, 2]),
            eps=7.0,
            weight_offset=weight_offset,
            residual=f32([[2, -2]]),
        ).gives(residual=[3, -3], out=out)


def drawn(name: str, dtype: DType, size: int, with_residual: bool, **others: Argument) -> Case:
    draw = Draw(name)
    # Rows that are ordinary, small enough for eps to count, past float16 when squared, and zero.
    scales = np.array([[1], [2e-3], [300], [0]])
    x, residual = (rounded(draw.random.normal(size=(4, size)) * scales, dtype) for _ in range(2))
    return normalize(
        name,
        x,
        weight=draw.normal(dtype, size),
        eps=real(1e-5),
        residual=residual if with_residual else None,
        **others,
    )


def seeded() -> Iterator[Case]:
    for dtype in ACTIVATION_DTYPES:
        yield drawn(str(dtype), dtype, 37, False)
        yield drawn(f"{dtype}-residual", dtype, 24, True)
    yield drawn("weight_offset", BF16, 128, False, weight_offset=1.0)
    yield drawn("residual_sum-rounded", BF16, 64, True, residual_sum="rounded")
