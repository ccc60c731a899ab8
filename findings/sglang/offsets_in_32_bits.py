"""SGLang 1.0.1's Triton FP8 cast computes row offsets in 32 bits. It needs 13 GiB on the GPU."""

import torch
from sglang.kernels.ops.quantization.fp8_quantize import fp8_quantize

# A wrapped offset is negative. The first half of each buffer is there so that it does not fault.
rows, width = 2**24 + 1, 128
x = torch.zeros(2 * rows, width, dtype=torch.bfloat16, device="cuda")[rows:].fill_(1)
out = torch.zeros(2 * rows, width, dtype=torch.float8_e4m3fn, device="cuda")[rows:]
fp8_quantize(x, out=out)
last = out[-1, 0].float().item()
assert last == 1, f"the row at element 2^31 is {last}, not 1"
