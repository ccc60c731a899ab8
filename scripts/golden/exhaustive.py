"""Every 16-bit float into every FP8 format. Too large to commit."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from golden.arrays import BF16, F16
from golden.case import Case
from golden.fp8 import FORMATS
from golden.ops.fp8_quantize import every_bit_pattern, quantize


def exhaustive_cases() -> Iterator[Case]:
    for dtype, fp8_format in product((BF16, F16), FORMATS):
        x = every_bit_pattern(dtype)
        name = f"exhaustive-{dtype}-{fp8_format}"
        yield quantize(f"{name}-sat_all", x, fp8_format)

        unsaturated = quantize(f"{name}-nosat", x, fp8_format, fp8_overflow="nosat")
        plain_cast = x.astype(FORMATS[fp8_format])
        np.testing.assert_array_equal(
            plain_cast.astype(np.float32), unsaturated.expected["out"].astype(np.float32)
        )
        yield replace(unsaturated, expected={"out": plain_cast})
