"""vLLM 0.36.0 multiplies a row by its stride in 32 bits; here in the Triton decode's `out`."""

import torch
from vllm.v1.attention.ops.triton_decode_attention import decode_attention_fwd

torch.set_default_device("cuda")
ROWS, HEADS, WIDTH, STRIDE = 3, 2, 16, 2**30
# The memory before `out` is ours too, so that the wrapped offset hits it and does not fault.
memory = torch.zeros(4 * STRIDE + HEADS * WIDTH, dtype=torch.bfloat16)
out = memory.as_strided((ROWS, HEADS, WIDTH), (STRIDE, WIDTH, 1), 2 * STRIDE)
q, cache = out.new_zeros(out.shape), out.new_ones(1, 16, 1, WIDTH)
table, lengths = torch.zeros(ROWS, 1, dtype=torch.int32), torch.ones(ROWS, dtype=torch.int32)
lse, parts = torch.zeros(ROWS, HEADS), torch.zeros(ROWS, HEADS, 1, WIDTH + 1)
decode_attention_fwd(q, cache, cache, out, lse, table, lengths, parts, 1, 1.0, 16)
assert (out == 1).all(), f"row 2 is {out[2, 0, 0]}, and 2^32 elements before it is {memory[0]}"
