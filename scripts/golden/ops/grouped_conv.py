from collections.abc import Iterator

import numpy as np

from golden.arrays import BF16, F16, F32, Array, bf16, wide
from golden.case import Case, Output, Tensors, launch
from golden.draw import Draw


def grouped_conv(x: Array, base: Array, delta: Array, block_size: int, out: Output) -> Tensors:
    group_size = x.shape[1] // delta.shape[2]
    weights = wide(base) + np.repeat(wide(delta), group_size, axis=2)
    sums = np.zeros(x.shape)
    for row in range(len(x)):
        for tap in range(min(len(base) - 1, row % block_size) + 1):
            sums[row] += weights[row, tap] * wide(x[row - tap])
    return {"out": out.holding(sums)}


def convolve(name: str, x: Array, base: Array, delta: Array, block_size: int) -> Case:
    out = Output(x.dtype, x.shape)
    return launch(grouped_conv, name, x=x, base=base, delta=delta, block_size=block_size, out=out)


def witnesses() -> Iterator[Case]:
    yield convolve(
        "witness-nan-stays-in-its-block",
        x=bf16([0, np.nan, 1, 1])[:, None],
        base=bf16([[1], [1]]),
        delta=bf16(np.zeros((4, 2, 1))),
        block_size=2,
    ).gives(out=[0, np.nan, 1, 2])
    yield convolve(
        "witness-two-channels",
        x=bf16([[1, 2], [3, 4]]),
        base=bf16([[1, 1], [10, 20]]),
        delta=bf16([[[1], [100]], [[0], [1]]]),
        block_size=2,
    ).gives(out=[[2, 4], [14, 46]])


def seeded() -> Iterator[Case]:
    for name, dtype, requests, block_size, taps, groups, group_size in (
        ("bfloat16", BF16, 2, 8, 2, 4, 16),
        ("float16", F16, 3, 5, 3, 3, 7),
        ("float32", F32, 2, 3, 4, 9, 1),
        ("one-row-blocks", BF16, 4, 1, 2, 1, 8),
    ):
        draw = Draw(name)
        rows, channels = requests * block_size, groups * group_size
        x = draw.normal(dtype, rows, channels)
        x[block_size - 1, :2] = np.nan, np.inf  # At the edge that the next request's taps reach.
        base = draw.normal(dtype, taps, channels)
        yield convolve(name, x, base, draw.normal(dtype, rows, taps, groups), block_size)
