"""SGLang 1.0.1's Triton merge of two attention results gives NaN where a part has no keys."""

import torch
from sglang.kernels.ops.attention.merge_state import merge_state_triton

# Token 0 has no key in either part. Token 1 has none in the first, whose output is 0 / 0.
first = torch.tensor([0.0, torch.nan], device="cuda").view(2, 1, 1)
first_lse = torch.tensor([[-torch.inf], [-torch.inf]], device="cuda")
second = torch.tensor([0.0, 3.0], device="cuda").view(2, 1, 1)
second_lse = torch.tensor([[-torch.inf], [0.0]], device="cuda")

out, lse = merge_state_triton(first, first_lse, second, second_lse)
assert out.flatten().tolist() == [0, 3], f"out is {out.flatten().tolist()}, not [0, 3]; lse {lse}"
