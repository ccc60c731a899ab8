"""vLLM 0.36.0 steps through KDA's gates by HV a token, though a token has HV * K of them."""

import torch
from vllm.third_party.flash_linear_attention.ops import fused_sigmoid_gating_delta_rule_update

torch.set_default_device("cuda")
K = 4
gates = torch.tensor([[0.0, 9, 9, 9], [0, 0, 0, 0]]).view(1, 2, 1, K)
q = torch.tensor([[0.0, 0, 0, 0], [1, 0, 0, 0]]).view(1, 2, 1, K)
out, _ = fused_sigmoid_gating_delta_rule_update(
    A_log=torch.zeros(1),
    a=gates,
    b=torch.zeros(1, 2, 1),
    dt_bias=torch.zeros(1, K),
    q=q,
    k=torch.zeros_like(q),
    v=torch.zeros(1, 2, 1, 1),
    scale=1.0,
    initial_state=torch.ones(1, 1, 1, K),
    inplace_final_state=False,
    is_kda=True,
)
# Channel 0 has the gate 0 in both tokens, and each halves it.
got = out[0, 1].item()
assert abs(got - 0.25) < 1e-4, f"the second token gives {got}, not 0.25"
