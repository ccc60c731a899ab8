"""SGLang 1.0.1's chunked gated delta rule can drop a token that is followed by a tiny gate.

It takes a difference of two cumulative sums of gates, and makes a positive one a weight of 0. The
sums are rounded in different orders, so their difference can be positive though no gate is.
"""

import torch
from sglang.kernels.ops.attention.fla.chunk import chunk_gated_delta_rule

tokens, heads, width = 64, 256, 128
torch.manual_seed(0)
g = -torch.rand(1, tokens, heads, device="cuda")
g[:, 40:] = -1e-8  # From token 40 on, nothing is forgotten.

# Token t stores a 1 under a key of its own, and each query reads back what token 40 stored.
unit = torch.eye(width, dtype=torch.bfloat16, device="cuda")
k = unit[:tokens, None].repeat(1, 1, heads, 1)
q = unit[40].repeat(1, tokens, heads, 1)
v = torch.ones_like(k)
beta = torch.ones_like(g)
state = torch.zeros(1, heads, width, width, device="cuda")
slots, starts = (torch.tensor(x, dtype=torch.int32, device="cuda") for x in ([0], [0, tokens]))

out = chunk_gated_delta_rule(q, k, v, g, beta, 1.0, state, slots, starts)[0]
read = (out[0, 40:, :, 0] < 0.5).any(0).sum().item()
stored = (state[0, :, 0, 40:tokens] < 0.5).any(1).sum().item()
assert read == stored == 0, f"of {heads} heads, {read} read 0 for 1, and {stored} store 0 for 1"
