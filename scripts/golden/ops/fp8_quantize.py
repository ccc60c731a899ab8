from collections.abc import Iterator
from itertools import product

import numpy as np

from golden.arrays import ACTIVATION_DTYPES, BF16, Array, DType, bf16, f32, wide
from golden.case import Case, Output, Tensors, launch
from golden.draw import Draw
from golden.fp8 import (
    FORMATS,
    OVERFLOW_RULES,
    REVEALING_SCALES,
    SCALE_RULES,
    from_codes,
    near_ties,
    put,
)

# For each format: a value, and its code under each of OVERFLOW_RULES.
CONVERSIONS: dict[str, list[tuple[float, tuple[int, ...]]]] = {
    "e4m3fn": [
        (17, (0x58, 0x58, 0x58, 0x58)),
        (19, (0x5A, 0x5A, 0x5A, 0x5A)),
        (-(2**-10), (0x80, 0x80, 0x80, 0x80)),
        (464, (0x7E, 0x7E, 0x7E, 0x7E)),
        (466, (0x7E, 0x7E, 0x7F, 0x7E)),
        (-np.inf, (0xFE, 0x7F, 0x7F, 0xFE)),
        (np.nan, (0x7F, 0x7F, 0x7F, 0x7E)),
    ],
    "e4m3fnuz": [
        (-(2**-11), (0x00, 0x00, 0x00, 0x00)),
        (247, (0x7F, 0x7F, 0x7F, 0x7E)),
        (248, (0x7F, 0x7F, 0x80, 0x7E)),
    ],
    "e5m2": [(61440, (0x7B, 0x7B, 0x7C, 0x7B)), (-np.inf, (0xFB, 0xFC, 0xFC, 0xFB))],
    "e5m2fnuz": [(61440, (0x7F, 0x7F, 0x80, 0x7F))],
}

# A value, a scale, and the e4m3fn code under each of SCALE_RULES.
SCALINGS = [(43.75, 7, (0x4C, 0x4D, 0x4C)), (6.25, 47, (0x21, 0x21, 0x20))]


def fp8_quantize(
    x: Array, fp8_format: str, out: Output, scale: Array | None = None, **conventions: str
) -> Tensors:
    return {"out": put(x, scale, fp8_format, **conventions)}


def quantize(
    name: str, x: Array, fp8_format: str, scale: float | None = None, **conventions: str
) -> Case:
    return launch(
        fp8_quantize,
        name,
        x=x,
        scale=None if scale is None else f32([scale]),
        fp8_format=fp8_format,
        out=Output(FORMATS[fp8_format], x.shape),
        **conventions,
    )


def every_bit_pattern(dtype: DType) -> Array:
    return np.arange(2**16, dtype=np.uint16).view(dtype).reshape(256, 256)


def assert_nosat_losses() -> None:
    x = every_bit_pattern(BF16)
    lost = np.isfinite(x) & np.isnan(put(x, None, "e4m3fn", fp8_overflow="nosat"))
    assert (np.isfinite(x).sum(), lost.sum(), np.abs(wide(x[lost])).min()) == (65280, 30510, 466)


def witnesses() -> Iterator[Case]:
    assert_nosat_losses()
    for (fp8_format, table), (column, rule) in product(
        CONVERSIONS.items(), enumerate(OVERFLOW_RULES)
    ):
        x = bf16([[value for value, _ in table]])
        case = quantize(f"witness-{fp8_format}-{rule}", x, fp8_format, 1, fp8_overflow=rule)
        yield case.gives(out=[codes[column] for _, codes in table])
    for value, scale, codes in SCALINGS:
        for rule, code in zip(SCALE_RULES, codes, strict=True):
            name = f"witness-scale-{scale}-{rule}"
            yield quantize(name, bf16([[value]]), "e4m3fn", scale, scale_by=rule).gives(out=code)

    x = bf16([[2, -3, 932, -np.inf, np.nan]])
    yield quantize("witness-scaled", x, "e4m3fn", 2).gives(out=[0x38, 0xBC, 0x7E, 0xFE, 0x7F])
    x = from_codes([[0x38, 0xFF, 0x80]], "e4m3fn")
    yield quantize("witness-copy", x, "e4m3fn", 2).gives(out=[0x38, 0xFF, 0x80])


def drawn(
    name: str, dtype: DType, fp8_format: str, scale: float | None, **conventions: str
) -> Case:
    x = Draw(name).across_fp8_range(dtype, 3, 43)
    return quantize(name, x, fp8_format, scale, **conventions)


def seeded() -> Iterator[Case]:
    for dtype, fp8_format in product(ACTIVATION_DTYPES, FORMATS):
        yield drawn(f"{dtype}-{fp8_format}", dtype, fp8_format, 0.37)
    for fp8_format, rule in product(FORMATS, OVERFLOW_RULES[1:]):
        yield drawn(f"{fp8_format}-{rule}", BF16, fp8_format, None, fp8_overflow=rule)
    for dtype, (rule, scale) in product(ACTIVATION_DTYPES, REVEALING_SCALES.items()):
        x = near_ties(dtype, scale)[None]
        yield quantize(f"{dtype}-{rule}", x, "e4m3fn", scale, scale_by=rule)
    for fp8_format in FORMATS:
        every_code = from_codes(np.arange(256).reshape(2, 128), fp8_format)
        yield quantize(f"{fp8_format}-copy", every_code, fp8_format)
