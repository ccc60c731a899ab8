"""FLA's short convolution and norm."""

import torch
from torch import Tensor

from tightlane.engines.fla.pool import initial_states, store_states
from tightlane.engines.fla.release import UNPADDED, gpu_kernel


def _whole_windows(history: Tensor | None) -> Tensor | None:
    """FLA also keeps the column that has just left the filter."""
    return None if history is None else torch.nn.functional.pad(history, (1, 0))


@gpu_kernel("causal_conv1d_prefill", conventions=UNPADDED, synchronizes=True)
def causal_conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    slots: Tensor,
    query_start_loc: Tensor,
    has_initial_state: Tensor | None,
    activation: str,
    conv_state: Tensor,
) -> Tensor:
    from fla.modules.causal_conv1d import causal_conv1d

    out, windows = causal_conv1d(
        x[None],
        weight,
        bias,
        initial_state=_whole_windows(initial_states(conv_state, slots, has_initial_state)),
        output_final_state=True,
        activation="silu" if activation == "silu" else None,
        cu_seqlens=query_start_loc,
    )
    store_states(conv_state, slots, query_start_loc, windows[..., 1:])
    return out[0]


@gpu_kernel("causal_conv1d_update", conventions=UNPADDED, sizes="T == 1")
def causal_conv1d_update(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    slots: Tensor,
    activation: str,
    conv_state: Tensor,
) -> Tensor:
    from fla.modules.causal_conv1d import causal_conv1d_update

    silu = "silu" if activation == "silu" else None
    out, windows = causal_conv1d_update(
        x, _whole_windows(conv_state[slots]), weight=weight, bias=bias, activation=silu
    )
    conv_state[slots] = windows[..., 1:]
    return out


@gpu_kernel("rms_norm", precision={"intermediate": "float32"})
def rms_norm(x: Tensor, weight: Tensor, eps: float, residual: Tensor | None) -> Tensor:
    from fla.modules.norm.layernorm import rms_norm

    if residual is None:
        return rms_norm(x, weight, None, eps=eps)
    out, summed = rms_norm(x, weight, None, residual, eps, prenorm=True)
    residual.copy_(summed)
    return out
