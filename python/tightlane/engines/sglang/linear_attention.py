"""SGLang's gated delta rule, and the commit of its states after a verification."""

import torch
from torch import Tensor

import tightlane
from tightlane.engines.sglang.release import SGLANG

_GATED = {"device": "cuda", "arrays": "torch", "required": ["A_log", "dt_bias"]}
# The packed kernels check their own shapes, and so refuse each other's form of gate.
_PACKED = {
    **_GATED,
    "packed": ["g", "beta", "state"],
    "contiguous": ["dt_bias", "out"],
    "refuses": (ValueError,),
}
# A pool always has a slot, the one for padding.
_SCATTER = {"device": "cuda", "arrays": "torch", "sizes": "S > 0", "refuses": (ValueError,)}


@SGLANG.kernel("gated_delta_decode", **_PACKED, conventions={"beta_rounding": "act"})
def gdn_packed_decode(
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
    from sglang.kernels.ops.attention.fla.fused_recurrent import (
        fused_recurrent_gated_delta_rule_packed_decode,
    )

    qkv = torch.cat([q.flatten(1), k.flatten(1), v.flatten(1)], dim=1)
    fused_recurrent_gated_delta_rule_packed_decode(
        qkv, g, beta, A_log, dt_bias, scale, state, out[:, None], slots, qk_l2norm
    )


@SGLANG.kernel("gated_delta_decode", **_PACKED)
def kda_packed_decode(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    A_log: Tensor,
    dt_bias: Tensor,
    lower_bound: float | None,
    scale: float,
    qk_l2norm: bool,
    slots: Tensor,
    state: Tensor,
    out: Tensor,
) -> None:
    from sglang.kernels.ops.attention.fla.fused_recurrent import fused_recurrent_kda_packed_decode

    qkv = torch.cat([q.flatten(1), k.flatten(1), v.flatten(1)], dim=1)
    gates = (g.flatten(1), beta, A_log, dt_bias.flatten())
    fused_recurrent_kda_packed_decode(
        qkv, *gates, scale, state, out[:, None], slots, qk_l2norm, lower_bound
    )


@SGLANG.kernel(
    "gated_delta_verify",
    **_GATED,
    conventions={"pad_output": "unspecified"},
    packed=True,
    contiguous=["dt_bias", "snapshots"],
)
def gated_delta_verify(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    A_log: Tensor,
    dt_bias: Tensor,
    lower_bound: float | None,
    scale: float,
    qk_l2norm: bool,
    slots: Tensor,
    query_start_loc: Tensor,
    state: Tensor,
    rows: Tensor | None,
    snapshots: Tensor | None,
    ring_k: Tensor | None,
    ring_v: Tensor | None,
    ring_g: Tensor | None,
    ring_beta: Tensor | None,
) -> Tensor:
    try:
        from sglang.kernels.ops.attention.linear.fused_sigmoid_gating_recurrent import (
            fused_sigmoid_gating_delta_rule_update,
        )
    except ImportError:
        from sglang.kernels.ops.attention.fla.fused_sigmoid_gating_recurrent import (
            fused_sigmoid_gating_delta_rule_update,
        )

    if rows is None:
        rows = torch.arange(len(slots), dtype=torch.int32, device=q.device)
    return fused_sigmoid_gating_delta_rule_update(
        A_log=A_log,
        a=g[None],
        dt_bias=dt_bias,
        softplus_beta=1.0,
        softplus_threshold=20.0,
        q=q[None],
        k=k[None],
        v=v[None],
        b=beta[None],
        initial_state_source=state,
        initial_state_indices=slots,
        scale=scale,
        use_qk_l2norm_in_kernel=qk_l2norm,
        cu_seqlens=query_start_loc,
        is_kda=g.ndim == 3,
        lower_bound=lower_bound,
        disable_state_update=True,
        intermediate_states_buffer=snapshots,
        intermediate_state_indices=torch.where(slots < 0, -1, rows),
        cache_ring=ring_k is not None,
        replayssm_rawv=ring_v,
        replayssm_rawk=ring_k,
        replayssm_g=ring_g,
        replayssm_beta=ring_beta,
    )[0]


@SGLANG.kernel(
    "gated_delta_prefill",
    device="cuda",
    arrays="torch",
    conventions={"pad_output": "unspecified", "positive_gate": "unspecified"},
    dtypes=["bfloat16", "float16"],
    contiguous=["state"],
    sizes="K <= 256",
    synchronizes=True,
)
def gdn_chunked_prefill(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    scale: float,
    qk_l2norm: bool,
    slots: Tensor,
    query_start_loc: Tensor,
    has_initial_state: Tensor | None,
    state: Tensor,
) -> Tensor:
    from sglang.kernels.ops.attention.fla.chunk import chunk_gated_delta_rule

    if g.ndim == 3:
        raise tightlane.Unsupported("it takes one gate a head")
    if len(slots) == 0 or (query_start_loc.diff() == 0).any():
        raise tightlane.Unsupported("a prefill has requests, and each has tokens")
    # The kernel always resumes: the engine clears a slot when a request takes it.
    fresh = slots >= 0 if has_initial_state is None else (slots >= 0) & ~has_initial_state
    state[slots[fresh]] = 0
    inputs = (tensor[None] for tensor in (q, k, v, g, beta))
    return chunk_gated_delta_rule(
        *inputs, scale, state, slots, query_start_loc, use_qk_l2norm_in_kernel=qk_l2norm
    )[0][0]


@SGLANG.kernel("state_commit", **_SCATTER)
def state_scatter(src: Tensor, slots: Tensor, accepted: Tensor, dst: Tensor) -> None:
    from sglang.kernels.ops.mamba.mamba_state_scatter_triton import (
        fused_mamba_state_scatter_with_mask,
    )

    fused_mamba_state_scatter_with_mask(dst, src, slots, accepted - 1)


@SGLANG.kernel("state_commit", **_SCATTER)
def window_scatter(src: Tensor, slots: Tensor, accepted: Tensor, dst: Tensor) -> None:
    from sglang.kernels.ops.mamba.mamba_state_scatter_triton import (
        fused_conv_window_scatter_with_mask,
    )

    fused_conv_window_scatter_with_mask(dst, src, slots, accepted - 1)
