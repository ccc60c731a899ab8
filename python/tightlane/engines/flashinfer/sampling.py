"""FlashInfer's sampling without a sort."""

from typing import Any

from torch import Tensor

from tightlane.engines.flashinfer.release import gpu_kernel

_SAMPLER: dict[str, Any] = {"contiguous": ["probs"], "alignment": {"probs": 16}}


def _top_k_within(top_k: Tensor, vocabulary: int) -> Tensor:
    return top_k.masked_fill(top_k < 0, vocabulary).clamp(max=vocabulary)


@gpu_kernel(
    "sample", conventions={"rng": "internal"}, required=["top_k", "top_p", "rng_state"], **_SAMPLER
)
def joint_sampling(probs: Tensor, top_k: Tensor, top_p: Tensor, rng_state: Tensor) -> Tensor:
    from flashinfer.sampling import top_k_top_p_sampling_from_probs

    top_k, (seed, offset) = _top_k_within(top_k, probs.shape[1]), rng_state.chunk(2)
    return top_k_top_p_sampling_from_probs(
        probs, top_k, top_p, filter_apply_order="joint", seed=seed, offset=offset
    )


@gpu_kernel(
    "sample",
    conventions={"rng": "internal", "filter_order": "top_k_first"},
    required=["min_p", "rng_state"],
    **_SAMPLER,
)
def renorm_then_min_p(
    probs: Tensor, top_k: Tensor | None, top_p: Tensor | None, min_p: Tensor, rng_state: Tensor
) -> Tensor:
    from flashinfer.sampling import (
        min_p_sampling_from_probs,
        top_k_renorm_probs,
        top_p_renorm_probs,
    )

    if top_k is not None:
        probs = top_k_renorm_probs(probs, _top_k_within(top_k, probs.shape[1]))
    if top_p is not None:
        probs = top_p_renorm_probs(probs, top_p)
    seed, offset = rng_state.chunk(2)
    return min_p_sampling_from_probs(probs, min_p, seed=seed, offset=offset)
