"""FlashInfer 0.7.8's joint sampler returns token 0 for a top_p below 2^-126."""

import flashinfer
import torch

torch.set_default_device("cuda")
probs = torch.tensor([[0.0, 0.25, 0.75]])
top_k, top_p = torch.tensor([2], dtype=torch.int32), torch.tensor([1e-39])
token = flashinfer.top_k_top_p_sampling_from_probs(probs, top_k, top_p, filter_apply_order="joint")
assert token.item() == 2, f"it draws token {token.item()}, of probability {probs[0, token].item()}"
