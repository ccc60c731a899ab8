"""vLLM 0.36.0's Triton decode divides 0 by 0 for a request of length 0."""

import torch
from vllm.v1.attention.ops.triton_decode_attention import decode_attention_fwd

torch.set_default_device("cuda")
HEADS = 16
q = torch.zeros(1, HEADS, 576, dtype=torch.bfloat16)
cache = q.new_zeros(1, 16, 1, 576)
out, lse = q.new_zeros(1, HEADS, 512), torch.zeros(1, HEADS)
table, lengths = torch.zeros(1, 1, dtype=torch.int32), torch.zeros(1, dtype=torch.int32)
parts = torch.zeros(1, HEADS, 1, 513)
decode_attention_fwd(
    q, cache, cache[..., :512], out, lse, table, lengths, parts, 1, 0.1, 16, is_mla=True
)
assert (out == 0).all(), f"a padded request's output is {out[0, 0, 0].item()}, not 0"
