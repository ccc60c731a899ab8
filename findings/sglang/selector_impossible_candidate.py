"""SGLang 1.0.1's selector can draw its last candidate though that has probability 0."""

import torch
from sglang.kernels.ops.speculative.dflash import selector_walk_triton

requests, candidates = 1000, 16
torch.manual_seed(0)
scores = torch.randn(requests, 1, candidates, candidates, device="cuda")
scores[..., -1] = -torch.inf
tokens, probs = selector_walk_triton(
    candidate_ids=torch.arange(candidates, device="cuda").repeat(requests, 1, 1),
    scores=scores,
    uniforms=torch.full((requests, 1), 1 - 2**-24, device="cuda"),  # The largest float32 below 1.
    temperatures=torch.ones(requests, device="cuda"),
    greedy_mask=torch.zeros(requests, dtype=torch.bool, device="cuda"),
)
impossible = (probs.gather(2, tokens[..., None]) == 0).sum().item()
assert impossible == 0, f"{impossible} of {requests} requests drew a candidate of probability 0"
