"""vLLM's Triton norm, rotary embedding and quantisation."""

from torch import Tensor

from tightlane.engines.vllm.release import gpu_kernel


@gpu_kernel("rms_norm", precision={"intermediate": "float32"}, batch_invariant=True)
def rms_norm_batch_invariant(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    from vllm.model_executor.determinism.batch_invariant import rms_norm_batch_invariant

    return rms_norm_batch_invariant(x, weight, eps)


@gpu_kernel(
    "rope", required=["k", "mrope_section"], packed=["q", "k"], types={"cos_sin_cache": ["act"]}
)
def mrope(
    positions: Tensor,
    q: Tensor,
    k: Tensor,
    cos_sin_cache: Tensor,
    is_neox: bool | None,
    mrope_interleaved: bool | None,
    mrope_section_host: Tensor,
) -> None:
    from vllm.model_executor.layers.rotary_embedding.mrope import triton_mrope

    cos, sin = cos_sin_cache[positions].chunk(2, dim=-1)
    triton_mrope(
        q.flatten(1),
        k.flatten(1),
        cos,
        sin,
        mrope_section_host.tolist(),
        head_size=q.shape[2],
        rotary_dim=cos_sin_cache.shape[1],
        mrope_interleaved=bool(mrope_interleaved),
        is_neox_style=is_neox is not False,
    )


@gpu_kernel("group_fp8_quantize", conventions={"ue8m0_floor": "none"}, contiguous=["out", "scales"])
def per_token_group_quant_fp8(
    x: Tensor,
    group_size: int,
    eps: float | None,
    scale_ue8m0: bool | None,
    out: Tensor,
    scales: Tensor,
) -> None:
    """Launched directly, since its wrapper hands contiguous input to compiled code."""
    from vllm.model_executor.layers.quantization.utils.fp8_utils import _per_token_group_quant_fp8
    from vllm.triton_utils import triton

    _per_token_group_quant_fp8[(scales.numel(),)](
        x,
        out,
        scales,
        group_size,
        x.shape[1],
        x.stride(0),
        eps or 1e-10,
        fp8_min=-448.0,
        fp8_max=448.0,
        use_ue8m0=bool(scale_ue8m0),
        BLOCK=triton.next_power_of_2(group_size),
    )
