"""SGLang's Triton norms, activation, group quantisation and expert router."""

import torch
from torch import Tensor

import tightlane
from tightlane.engines.sglang.release import SGLANG


@SGLANG.kernel("rms_norm", device="cuda", arrays="torch", batch_invariant=True)
def rms_norm_batch_invariant(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    from sglang.srt.batch_invariant_ops.batch_invariant_ops import rms_norm

    return rms_norm(x, weight, eps)


@SGLANG.kernel(
    "rms_norm",
    device="cuda",
    arrays="torch",
    required=["residual", "weight_offset"],
    fixed={"weight_offset": 1.0},
)
def gemma_add_rms_norm(
    x: Tensor, weight: Tensor, eps: float, weight_offset: float, residual: Tensor
) -> Tensor:
    from sglang.kernels.ops.layernorm.minimax_m3_rmsnorm import gemma_fused_add_rmsnorm

    out, total = gemma_fused_add_rmsnorm(x, residual, weight, eps)
    residual.copy_(total)
    return out


@SGLANG.kernel("silu_and_mul", device="cuda", arrays="torch", contiguous=True)
def expert_silu_and_mul(x: Tensor, out: Tensor) -> None:
    from sglang.kernels.ops.moe.fused_moe_triton_kernels import act_and_mul_triton

    experts = torch.zeros(len(x), dtype=torch.int32, device=x.device)
    act_and_mul_triton(x, out, config={}, topk_ids=experts)


@SGLANG.kernel(
    "group_fp8_quantize", device="cuda", arrays="torch", contiguous=["x"], returns=["out", "scales"]
)
def group_fp8_quantize(x: Tensor, group_size: int, eps: float | None) -> tuple[Tensor, Tensor]:
    from sglang.kernels.ops.quantization.fp8_kernel import _per_token_group_quant_8bit_raw

    return _per_token_group_quant_8bit_raw(x, group_size, eps or 1e-10)


@SGLANG.kernel(
    "moe_topk",
    device="cuda",
    arrays="torch",
    conventions={"pad_slot": "none", "nan_row": "in_range", "topk_ties": "any"},
    required=["scoring_func", "renormalize"],
    contiguous=["logits"],
    alignment=16,
)
def moe_router(
    logits: Tensor,
    correction_bias: Tensor | None,
    scoring_func: str,
    renormalize: bool,
    topk_weights: Tensor,
    topk_ids: Tensor,
) -> None:
    from sglang.kernels.ops.moe.moe_fused_gate import moe_fused_gate

    if (correction_bias is not None) != (scoring_func == "sigmoid"):
        raise tightlane.Unsupported("a sigmoid needs a bias; a softmax adds its own to the logits")
    weights, ids = moe_fused_gate(
        logits, correction_bias, topk_ids.shape[1], scoring_func, renormalize=renormalize
    )
    topk_weights.copy_(weights)
    topk_ids.copy_(ids)
