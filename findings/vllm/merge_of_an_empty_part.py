"""vLLM 0.36.0's Triton merge multiplies an empty part by 0, which does not remove its NaN."""

import torch
from vllm.v1.attention.ops.triton_merge_attn_states import merge_attn_states

torch.set_default_device("cuda")
empty, empty_lse = torch.full((1, 1, 64), torch.nan), torch.full((1, 1), -torch.inf)
real, real_lse = torch.ones(1, 1, 64), torch.zeros(1, 1)
out = torch.zeros_like(real)
merge_attn_states(out, empty, empty_lse, real, real_lse)
assert (out == 1).all(), f"the merge gives {out[0, 0, 0].item()}, not the only part's 1"
