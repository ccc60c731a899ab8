"""vLLM 0.36.0's Gumbel sampler can take a padding lane of a block that holds a NaN logit."""

import torch
from vllm.v1.worker.gpu.sample.gumbel import gumbel_sample

torch.set_default_device("cuda")
logits = torch.full((1, 1), torch.nan)
request, zero = torch.zeros(1, dtype=torch.int32), torch.zeros(1, dtype=torch.int64)
token = gumbel_sample(
    logits, request, torch.ones(1), zero, zero, apply_temperature=False, is_drafting=False
)
assert token.item() == 0, f"it draws token {token.item()} from a vocabulary of 1"
