"""In SGLang 1.0.1, one request's row of NaN ends the PyTorch sampler's whole batch."""

import torch
from sglang.srt.layers.sampler import top_k_top_p_min_p_sampling_from_probs_torch

probs = torch.tensor([[0.5, 0.5], [torch.nan, torch.nan]])
top_k, top_p = torch.tensor([2, 2]), torch.ones(2)
# This raises, so request 0 gets no token either.
top_k_top_p_min_p_sampling_from_probs_torch(probs, top_k, top_p, None, False, None, None)
