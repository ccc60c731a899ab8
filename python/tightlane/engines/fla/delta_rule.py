"""FLA's gated delta rule, with a gate for each head (GDN) or for each key channel (KDA)."""

from typing import Any

from torch import Tensor

import tightlane
from tightlane.engines.fla.pool import initial_states, store_states
from tightlane.engines.fla.release import UNPADDED, gpu_kernel

_KEY_MAJOR = {**UNPADDED, "state_layout": "kv"}
_CHUNKED: dict[str, Any] = {"conventions": _KEY_MAJOR, "sizes": "K <= 256", "synchronizes": True}


def _step(
    A_log: Tensor | None, dt_bias: Tensor | None, scale: float, qk_l2norm: bool
) -> dict[str, Any]:
    return {
        "A_log": A_log,
        "dt_bias": None if dt_bias is None else dt_bias.flatten(),
        "scale": scale,
        "use_qk_l2norm_in_kernel": qk_l2norm,
        "use_gate_in_kernel": A_log is not None,
        "use_beta_sigmoid_in_kernel": A_log is not None,
        "output_final_state": True,
    }


@gpu_kernel("gated_delta_decode", conventions=_KEY_MAJOR)
def fused_recurrent_decode(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    A_log: Tensor | None,
    dt_bias: Tensor | None,
    scale: float,
    qk_l2norm: bool,
    slots: Tensor,
    state: Tensor,
) -> Tensor:
    from fla.ops.gated_delta_rule import fused_recurrent_gated_delta_rule
    from fla.ops.kda import fused_recurrent_kda

    rule = fused_recurrent_kda if g.ndim == 3 else fused_recurrent_gated_delta_rule
    out, states = rule(
        q[:, None],
        k[:, None],
        v[:, None],
        g=g[:, None],
        beta=beta[:, None],
        initial_state=state[slots],
        **_step(A_log, dt_bias, scale, qk_l2norm),
    )
    state[slots] = states.to(state.dtype)
    return out[:, 0]


@gpu_kernel("gated_delta_verify", conventions=UNPADDED)
def fused_recurrent_verify(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    A_log: Tensor | None,
    dt_bias: Tensor | None,
    lower_bound: float | None,
    scale: float,
    qk_l2norm: bool,
    slots: Tensor,
    query_start_loc: Tensor,
    state: Tensor,
) -> Tensor:
    from fla.ops.gated_delta_rule import fused_recurrent_gated_delta_rule
    from fla.ops.kda import fused_recurrent_kda

    rule, step = fused_recurrent_gated_delta_rule, _step(A_log, dt_bias, scale, qk_l2norm)
    if g.ndim == 3:
        rule, step = fused_recurrent_kda, {**step, "lower_bound": lower_bound}
    elif lower_bound is not None:
        raise tightlane.Unsupported("only KDA has a lower bound")
    out, _ = rule(
        q[None],
        k[None],
        v[None],
        g=g[None],
        beta=beta[None],
        initial_state=state[slots],
        state_v_first=True,
        cu_seqlens=query_start_loc,
        **step,
    )
    return out[0]


@gpu_kernel("gated_delta_prefill", **_CHUNKED)
def chunk_gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    A_log: Tensor | None,
    dt_bias: Tensor | None,
    scale: float,
    qk_l2norm: bool,
    slots: Tensor,
    query_start_loc: Tensor,
    has_initial_state: Tensor | None,
    state: Tensor,
) -> Tensor:
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    if g.ndim == 3:
        raise tightlane.Unsupported("it takes one gate a head")
    out, states = chunk_gated_delta_rule(
        q[None],
        k[None],
        v[None],
        g[None],
        beta[None],
        initial_state=initial_states(state, slots, has_initial_state),
        cu_seqlens=query_start_loc,
        **_step(A_log, dt_bias, scale, qk_l2norm),
    )
    store_states(state, slots, query_start_loc, states)
    return out[0]


@gpu_kernel("gated_delta_prefill", types={"state": ["float32"]}, **_CHUNKED)
def chunk_kda(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    A_log: Tensor | None,
    dt_bias: Tensor | None,
    lower_bound: float | None,
    scale: float,
    qk_l2norm: bool,
    slots: Tensor,
    query_start_loc: Tensor,
    has_initial_state: Tensor | None,
    state: Tensor,
) -> Tensor:
    from fla.ops.kda import chunk_kda

    if g.ndim == 2:
        raise tightlane.Unsupported("it takes one gate a key channel")
    out, states = chunk_kda(
        q[None],
        k[None],
        v[None],
        g[None],
        beta[None],
        initial_state=initial_states(state, slots, has_initial_state),
        cu_seqlens=query_start_loc,
        lower_bound=lower_bound,
        safe_gate=lower_bound is not None and lower_bound >= -5,
        **_step(A_log, dt_bias, scale, qk_l2norm),
    )
    store_states(state, slots, query_start_loc, states)
    return out[0]
