"""FlashInfer 0.7.8 launches a grid of no blocks for a batch of no tokens, and raises."""

import flashinfer
import torch

torch.set_default_device("cuda")
x, weight = torch.zeros(0, 128, dtype=torch.bfloat16), torch.ones(128, dtype=torch.bfloat16)
parts, lses = x.view(0, 2, 1, 64), torch.zeros(0, 2, 1)
calls = {
    "rmsnorm": lambda: flashinfer.rmsnorm(x, weight, backend="cuda"),
    "silu_and_mul": lambda: flashinfer.silu_and_mul(x),
    "merge_states": lambda: flashinfer.merge_states(parts, lses),
    "min_p": lambda: flashinfer.min_p_sampling_from_probs(torch.zeros(0, 8), 0.1),
}
failed = []
for name, call in calls.items():
    try:
        call()
    except RuntimeError:
        failed.append(name)
assert not failed, f"an empty batch makes these raise: {failed}"
