"""FlashInfer's norms, activation and rotary embedding."""

from torch import Tensor

import tightlane
from tightlane.engines.flashinfer.release import HALF, VECTORISED, gpu_kernel

_IN_FLOAT32 = {"intermediate": "float32"}


@gpu_kernel("rms_norm", precision=_IN_FLOAT32, **VECTORISED)
def rmsnorm(
    x: Tensor, weight: Tensor, eps: float, weight_offset: float | None, out: Tensor
) -> None:
    from flashinfer.norm import gemma_rmsnorm, rmsnorm

    (gemma_rmsnorm if weight_offset else rmsnorm)(x, weight, eps, out=out)


@gpu_kernel(
    "rms_norm", precision=_IN_FLOAT32, required=["residual"], aliased={"out": "x"}, **VECTORISED
)
def fused_add_rmsnorm(
    x: Tensor,
    weight: Tensor,
    eps: float,
    weight_offset: float | None,
    residual: Tensor,
    out: Tensor,
) -> None:
    from flashinfer.norm import fused_add_rmsnorm, gemma_fused_add_rmsnorm

    (gemma_fused_add_rmsnorm if weight_offset else fused_add_rmsnorm)(x, residual, weight, eps)


@gpu_kernel("rms_norm", conventions={"residual_sum": "rounded"})
def triton_rms_norm(
    x: Tensor, weight: Tensor, eps: float, residual: Tensor | None, out: Tensor
) -> None:
    from flashinfer.triton.norm import rms_norm, rms_norm_add_residual

    if residual is None:
        rms_norm(x, weight, out, eps)
    elif residual.stride(0) == x.stride(0):
        rms_norm_add_residual(x, residual, weight, eps, x_out=out)
    else:
        raise tightlane.Unsupported("x and residual have one stride")


@gpu_kernel("silu_and_mul", precision=_IN_FLOAT32, **VECTORISED)
def silu_and_mul(x: Tensor, out: Tensor) -> None:
    from flashinfer.activation import silu_and_mul

    silu_and_mul(x, out)


@gpu_kernel(
    "rope",
    conventions={"unrotated": "rewritten"},
    dtypes=HALF,
    precision=_IN_FLOAT32,
    required=["k"],
    packed=["q", "k"],
    types={"cos_sin_cache": ["float32"]},
    contiguous=["positions", "cos_sin_cache"],
)
def rope(
    positions: Tensor, q: Tensor, k: Tensor, cos_sin_cache: Tensor, is_neox: bool | None
) -> None:
    from flashinfer.rope import apply_rope_with_cos_sin_cache_inplace

    apply_rope_with_cos_sin_cache_inplace(
        positions, q.flatten(1), k.flatten(1), q.shape[2], cos_sin_cache, is_neox is not False
    )
