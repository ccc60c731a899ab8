"""vLLM 0.36.0 loads KDA's gates without a mask, so a head reads the next if K is no power of 2."""

import torch
from vllm.third_party.flash_linear_attention.ops import fused_sigmoid_gating_delta_rule_update

torch.set_default_device("cuda")
K = 96
gates = torch.zeros(2, 1, 1, K)  # Two requests of one token and one head.
gates[1] = torch.nan
zeros = torch.zeros_like(gates)
out, _ = fused_sigmoid_gating_delta_rule_update(
    A_log=torch.zeros(1),
    a=gates,
    b=torch.zeros(2, 1, 1),
    dt_bias=torch.zeros(128)[:K],
    q=zeros,
    k=zeros,
    v=zeros,
    initial_state=torch.zeros(3, 1, K, K),
    ssm_state_indices=torch.tensor([1, 2], dtype=torch.int32),
    is_kda=True,
)
assert out[0].isfinite().all(), "request 1's NaN gates reach request 0"
