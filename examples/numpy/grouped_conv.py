"""A NumPy kernel. Check it with: tightlane check examples/numpy/grouped_conv.py"""

import numpy as np

import tightlane


@tightlane.kernel("grouped_conv", device="cpu", arrays="numpy", dtypes=["float32"])
@np.errstate(all="ignore")  # Some cases hold NaN and infinities.
def grouped_conv(x, base, delta, block_size, out):
    weights = base + np.repeat(delta, x.shape[1] // delta.shape[2], axis=2)
    position = np.arange(len(x)) % block_size
    out[...] = 0
    for tap in range(len(base)):
        # A mask of zeros would let one request's NaN into the next.
        (rows,) = np.nonzero(position >= tap)
        out[rows] += weights[rows, tap] * x[rows - tap]
