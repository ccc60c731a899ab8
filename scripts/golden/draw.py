"""Seeded values."""

import zlib

import numpy as np

from golden.arrays import Array, DType, rounded


class Draw:
    """Seeded by a case's name, so that adding a case changes no other."""

    def __init__(self, name: str) -> None:
        self.random = np.random.default_rng(zlib.crc32(name.encode()))

    def normal(self, dtype: DType, *shape: int, deviation: float = 1) -> Array:
        return rounded(self.random.normal(0, deviation, shape), dtype)

    def uniform(self, dtype: DType, low: float, high: float, *shape: int) -> Array:
        return rounded(self.random.uniform(low, high, shape), dtype)

    def bit_patterns(self, dtype: DType, *shape: int) -> Array:
        size = int(np.prod(shape)) * dtype.itemsize
        return np.frombuffer(self.random.bytes(size), dtype).reshape(shape).copy()

    def across_fp8_range(self, dtype: DType, *shape: int) -> Array:
        """From underflow to overflow of every FP8 format, with each special value once."""
        signs = self.random.choice([-1, 1], shape)
        values = signs * np.exp2(self.random.uniform(-19, 18, shape))
        specials = [np.nan, np.inf, -np.inf, 0.0, -0.0, 3e38]
        values.flat[self.random.choice(values.size, len(specials), replace=False)] = specials
        return rounded(values, dtype)
