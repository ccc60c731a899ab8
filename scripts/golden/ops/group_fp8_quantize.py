from collections.abc import Iterator

import numpy as np

from golden.arrays import ACTIVATION_DTYPES, BF16, F32, Array, DType, f32, real, rounded, wide
from golden.case import Argument, Case, Output, Tensors, each_value, launch
from golden.draw import Draw
from golden.fp8 import FORMATS

LARGEST = 448
DEFAULT_EPS = real(1e-10)


def group_fp8_quantize(
    x: Array,
    group_size: int,
    out: Output,
    scales: Output,
    eps: float = DEFAULT_EPS,
    scale_ue8m0: bool = False,
    ue8m0_floor: str = "1e-10",
    fp8_overflow: str = "sat_all",  # Every rule gives the same codes for finite input.
) -> Tensors:
    groups = wide(x).reshape(-1, group_size)
    scale = np.maximum(np.abs(groups).max(axis=1, keepdims=True), eps) / LARGEST
    if scale_ue8m0:
        floor = 0 if ue8m0_floor == "none" else float(ue8m0_floor)
        scale = np.exp2(np.ceil(np.log2(np.maximum(scale, floor))))
    quotients = np.clip(f32(groups / wide(f32(scale))), -LARGEST, LARGEST)
    return {"out": out.holding(quotients), "scales": scales.holding(scale)}


def quantize(name: str, x: Array, group_size: int, /, **others: Argument) -> Case:
    return launch(
        group_fp8_quantize,
        name,
        x=x,
        group_size=group_size,
        **others,
        out=Output(FORMATS["e4m3fn"], x.shape),
        scales=Output(F32, (len(x), x.shape[1] // group_size)),
    )


def witnesses() -> Iterator[Case]:
    def codes(*values: float) -> Array:
        return rounded(values, FORMATS["e4m3fn"]).view(np.uint8)

    yield quantize("witness-ties", f32([[896, -2, 34, 38]]), 4).gives(
        scales=2, out=[0x7E, 0xB8, 0x58, 0x5A]
    )
    x = f32([[672, 3, 0, 0]])
    yield quantize("witness-scale", x, 4).gives(scales=1.5, out=codes(448, 2, 0, 0))
    yield quantize("witness-ue8m0", x, 4, scale_ue8m0=True).gives(
        scales=2, out=codes(320, 1.5, 0, 0)
    )
    x = f32([[0, 0, 0, 0]])
    yield quantize("witness-zeros", x, 4).gives(1e-19, scales=2.232143e-13, out=x)
    for floor, scale in (("1e-10", 2**-33), ("none", 2**-42)):
        yield quantize(
            f"witness-zeros-ue8m0-{floor}", x, 4, scale_ue8m0=True, ue8m0_floor=floor
        ).gives(scales=scale, out=x)


def drawn(name: str, dtype: DType, group_size: int, /, **others: Argument) -> Case:
    """Three groups a row, each of its own size. Those of the last row are tiny or zero."""
    sizes = np.repeat([[1, 40, 0.01], [3000, 0.3, 7], [1e-9, 1e-12, 0]], group_size, axis=1)
    x = rounded(Draw(name).random.normal(size=sizes.shape) * sizes, dtype)
    return quantize(name, x, group_size, **others)


def seeded() -> Iterator[Case]:
    for dtype, group_size in zip(ACTIVATION_DTYPES, (128, 16, 7), strict=True):
        yield drawn(str(dtype), dtype, group_size)
        yield drawn(f"{dtype}-ue8m0", dtype, 8, scale_ue8m0=True)
    yield drawn("groups-of-one", F32, 1)
    yield drawn("eps", BF16, 8, eps=real(0.3))
    yield drawn("ue8m0_floor-none", BF16, 8, scale_ue8m0=True, ue8m0_floor="none")
    for name, conventions in each_value(fp8_overflow=("sat_finite_only", "nosat", "clamp")):
        yield drawn(name, BF16, 8, **conventions)
