from collections.abc import Iterator

import numpy as np

from golden.activations import activated
from golden.arrays import ACTIVATION_DTYPES, Array, f32, wide
from golden.case import Case, Output, Tensors, launch
from golden.draw import Draw


def silu_and_mul(x: Array, out: Output) -> Tensors:
    gate, up = np.hsplit(x, 2)
    return {"out": out.holding(activated(gate, "silu") * wide(up))}


def activate(name: str, x: Array) -> Case:
    return launch(silu_and_mul, name, x=x, out=Output(x.dtype, (len(x), x.shape[1] // 2)))


def witnesses() -> Iterator[Case]:
    x = f32([[0, np.log(3), -200, 5, 4, 1]])
    yield activate("witness-three-gates", x).gives(1e-6, out=[0, 3.295837, 0])


def seeded() -> Iterator[Case]:
    for dtype, size in zip(ACTIVATION_DTYPES, (32, 19, 7), strict=True):
        x = Draw(str(dtype)).normal(dtype, 3, 2 * size, deviation=3)
        x[0, :3] = 200, -200, np.nan
        x[1, -1] = np.nan
        yield activate(str(dtype), x)
