"""FlashInfer 0.7.8's CUDA norms keep a row stride, and a row's offset, in 32 bits."""

import flashinfer
import torch

torch.set_default_device("cuda")
WIDTH, STRIDE = 128, 2**31
memory = torch.zeros(2 * STRIDE + WIDTH, dtype=torch.bfloat16)
x = memory.as_strided((3, WIDTH), (STRIDE, 1))
x[2] = 1
out = flashinfer.rmsnorm(x, x.new_ones(WIDTH), out=x.new_zeros(x.shape), backend="cuda")
assert (out[2] == 1).all(), f"row 2, at 2^32 elements, gives row 0's {out[2, 0].item()} and not 1"
