"""FlashInfer 0.7.8's merges multiply an empty part by 0, which does not remove its NaN."""

import flashinfer
import flashinfer.triton
import torch

torch.set_default_device("cuda")
real, real_lse = torch.ones(1, 1, 64, dtype=torch.bfloat16), torch.zeros(1, 1)
empty, empty_lse = torch.full_like(real, torch.nan), torch.full((1, 1), -torch.inf)
parts, lses = torch.stack([real, empty], 1), torch.stack([real_lse, empty_lse], 1)
merged = {
    "merge_state": flashinfer.merge_state(real, real_lse, empty, empty_lse),
    "merge_states": flashinfer.merge_states(parts, lses),
    "triton merge_states": flashinfer.triton.cascade.merge_states(parts, lses),
}
wrong = [name for name, (out, _) in merged.items() if not torch.equal(out, real)]
assert not wrong, f"the empty part's NaN reaches the result of {wrong}"
