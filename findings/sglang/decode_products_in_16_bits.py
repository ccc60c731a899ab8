"""SGLang 1.0.1's Triton decode multiplies q by k in float16 where a KV head has one query head."""

import torch
from sglang.kernels.ops.attention.decode_attention import decode_attention_fwd

torch.set_default_device("cuda")


def attend_to_one_position(heads):
    q = torch.zeros(1, heads, 64, dtype=torch.float16)
    k = torch.zeros(1, 1, 64, dtype=torch.float16)
    q[..., 0] = k[..., 0] = 256  # Their product is just past float16.
    v, out = torch.ones_like(k), torch.empty_like(q)
    indptr, indices, splits = torch.tensor([0, 1]), torch.tensor([0]), torch.tensor([1])
    parts, lse = torch.empty(1, heads, 1, 64), torch.empty(1, heads, 1)
    decode_attention_fwd(q, k, v, out, indptr, indices, parts, lse, splits, 1, 0.125, 1.0, 1.0)
    return out[0, 0, 0].item()


alone, in_a_group = attend_to_one_position(1), attend_to_one_position(2)
assert alone == 1, f"a head gives {alone} for 1, and {in_a_group} in a group of two"
