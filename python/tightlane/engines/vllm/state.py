"""vLLM's short convolutions and gated delta rule."""

from typing import Any

import torch
from torch import Tensor

import tightlane
from tightlane.engines.vllm.release import gpu_kernel

_SIGMOID_GATING: dict[str, Any] = {
    "conventions": {"pad_slot": "nonpositive", "pad_output": "unspecified"},
    "required": ["A_log", "dt_bias"],
    "contiguous": ["dt_bias"],
    "packed": ["state"],
}


@gpu_kernel(
    "causal_conv1d_prefill",
    conventions={"pad_slot": "null_block", "pad_output": "unspecified"},
    required=["has_initial_state"],
    synchronizes=True,
)
def causal_conv1d_fn(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    slots: Tensor,
    query_start_loc: Tensor,
    has_initial_state: Tensor,
    activation: str,
    conv_state: Tensor,
) -> Tensor:
    from vllm.model_executor.layers.mamba.ops.causal_conv1d import causal_conv1d_fn

    silu = "silu" if activation == "silu" else None
    return causal_conv1d_fn(
        x.T, weight, bias, conv_state, query_start_loc, slots, has_initial_state, silu
    ).T


@gpu_kernel(
    "causal_conv1d_update", conventions={"pad_slot": "null_block", "pad_output": "unwritten"}
)
def causal_conv1d_update(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    slots: Tensor,
    activation: str,
    conv_state: Tensor,
    out: Tensor,
) -> None:
    from vllm.model_executor.layers.mamba.ops.causal_conv1d import causal_conv1d_update

    causal_conv1d_update(x.mT, conv_state, weight, bias, activation == "silu", slots, out=out.mT)


@gpu_kernel("grouped_conv")
def grouped_conv(x: Tensor, base: Tensor, delta: Tensor, block_size: int) -> Tensor:
    from vllm.model_executor.models.qwen3_dflash2 import dflash2_grouped_conv_impl

    return dflash2_grouped_conv_impl(x, delta, base, block_size, x.shape[1] // delta.shape[2])


@gpu_kernel(
    "gated_delta_decode",
    conventions={"pad_slot": "nonpositive"},
    required=["A_log", "dt_bias"],
    contiguous=["out"],
    packed=["state"],
)
def packed_decode(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    A_log: Tensor,
    dt_bias: Tensor,
    scale: float,
    qk_l2norm: bool,
    slots: Tensor,
    state: Tensor,
    out: Tensor,
) -> None:
    from vllm.third_party.flash_linear_attention.ops import (
        fused_recurrent_gated_delta_rule_packed_decode,
    )

    if g.ndim == 3:
        raise tightlane.Unsupported("it takes one gate a head")
    qkv = torch.cat([q.flatten(1), k.flatten(1), v.flatten(1)], dim=1)
    fused_recurrent_gated_delta_rule_packed_decode(
        qkv, g, beta, A_log, dt_bias, scale, state, out[:, None], slots, qk_l2norm
    )


@gpu_kernel("gated_delta_decode", **_SIGMOID_GATING)
def sigmoid_gating_decode(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    A_log: Tensor,
    dt_bias: Tensor,
    scale: float,
    qk_l2norm: bool,
    slots: Tensor,
    state: Tensor,
) -> Tensor:
    from vllm.third_party.flash_linear_attention.ops import fused_sigmoid_gating_delta_rule_update

    out, _ = fused_sigmoid_gating_delta_rule_update(
        A_log,
        g,
        beta,
        dt_bias,
        q[:, None],
        k[:, None],
        v[:, None],
        scale=scale,
        initial_state=state,
        ssm_state_indices=slots,
        use_qk_l2norm_in_kernel=qk_l2norm,
        is_kda=g.ndim == 3,
    )
    return out[:, 0]


@gpu_kernel("gated_delta_verify", **_SIGMOID_GATING)
def sigmoid_gating_verify(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    A_log: Tensor,
    dt_bias: Tensor,
    scale: float,
    qk_l2norm: bool,
    slots: Tensor,
    query_start_loc: Tensor,
    state: Tensor,
) -> Tensor:
    from vllm.third_party.flash_linear_attention.ops import fused_sigmoid_gating_delta_rule_update

    out, _ = fused_sigmoid_gating_delta_rule_update(
        A_log,
        g,
        beta,
        dt_bias,
        q[None],
        k[None],
        v[None],
        scale=scale,
        initial_state=state,
        inplace_final_state=False,
        cu_seqlens=query_start_loc,
        ssm_state_indices=slots,
        use_qk_l2norm_in_kernel=qk_l2norm,
        is_kda=g.ndim == 3,
    )
    return out[0]
