"""vLLM 0.36.0 puts requests times value heads on the grid's z axis, which ends at 65,535."""

import torch
from vllm.third_party.flash_linear_attention.ops import fused_sigmoid_gating_delta_rule_update

torch.set_default_device("cuda")
REQUESTS, HEADS, WIDTH = 1024, 64, 16
qkv = torch.zeros(1, REQUESTS, HEADS, WIDTH)
gates = torch.zeros(REQUESTS, HEADS)
# This raises "Triton Error [CUDA]: invalid argument".
fused_sigmoid_gating_delta_rule_update(
    A_log=torch.zeros(HEADS),
    a=gates,
    b=gates,
    dt_bias=torch.zeros(HEADS),
    q=qkv,
    k=qkv,
    v=qkv,
    initial_state=torch.zeros(REQUESTS + 1, HEADS, WIDTH, WIDTH),
    cu_seqlens=torch.arange(REQUESTS + 1, dtype=torch.int32),
    ssm_state_indices=torch.arange(1, REQUESTS + 1, dtype=torch.int32),
)
