"""SGLang's convolutions: DFlash2's grouped one, and the short one before linear attention."""

import torch
from torch import Tensor

from tightlane.engines.sglang.release import SGLANG

_PADDING = {"pad_slot": "minus_one", "pad_output": "unspecified"}


@SGLANG.kernel("grouped_conv", device="any", arrays="torch", contiguous=["base"], jit=True)
def grouped_conv_compiled(x: Tensor, base: Tensor, delta: Tensor, block_size: int) -> Tensor:
    from sglang.srt.models.dflash import _grouped_conv

    taps, groups = delta.shape[1:]
    for tensor, axis in ((x, 1), (delta, 1), (delta, 2)):
        torch._dynamo.mark_static(tensor, axis)
    return _grouped_conv(x, delta, base, block_size, groups, x.shape[1] // groups, taps)


@SGLANG.kernel("grouped_conv", device="cuda", arrays="torch")
def grouped_conv_triton(x: Tensor, base: Tensor, delta: Tensor, block_size: int) -> Tensor:
    from sglang.kernels.ops.speculative.dflash import dflash_grouped_conv

    taps, groups = delta.shape[1:]
    return dflash_grouped_conv(x, delta, base, block_size, x.shape[1] // groups, taps)


@SGLANG.kernel("causal_conv1d_prefill", device="cuda", arrays="torch", conventions=_PADDING)
def causal_conv1d_prefill(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    slots: Tensor,
    query_start_loc: Tensor,
    query_start_loc_host: Tensor,
    has_initial_state: Tensor | None,
    activation: str,
    conv_state: Tensor,
) -> Tensor:
    from sglang.kernels.ops.mamba.causal_conv1d_triton import causal_conv1d_fn

    if len(slots) == 0:  # The engine runs no empty batch.
        return x
    if has_initial_state is None:
        has_initial_state = torch.zeros_like(slots, dtype=torch.bool)
    return causal_conv1d_fn(
        x.T,
        weight,
        bias,
        conv_state,
        query_start_loc,
        seq_lens_cpu=query_start_loc_host.diff().tolist(),
        cache_indices=slots,
        has_initial_state=has_initial_state,
        activation=None if activation == "none" else activation,
    ).T


@SGLANG.kernel("causal_conv1d_update", device="cuda", arrays="torch", conventions=_PADDING)
def causal_conv1d_update(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    slots: Tensor,
    activation: str,
    conv_state: Tensor,
    rows: Tensor | None,
    windows: Tensor | None,
) -> Tensor:
    from sglang.kernels.ops.mamba.causal_conv1d_triton import causal_conv1d_update

    if rows is None:
        rows = torch.arange(len(slots), dtype=torch.int32, device=x.device)
    return causal_conv1d_update(
        x.transpose(1, 2),
        conv_state,
        weight,
        bias,
        activation=None if activation == "none" else activation,
        conv_state_indices=slots,
        intermediate_conv_window=windows,
        intermediate_state_indices=rows,
    ).transpose(1, 2)
