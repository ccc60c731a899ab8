"""vLLM's Triton attention, the merge of its parts, and the store into its cache."""

from typing import Any

import torch
from torch import Tensor

import tightlane
from tightlane.engines.vllm.release import gpu_kernel

_PAGES = {"pad_slot": "null_block", "pad_output": "unwritten"}
_UNIFIED: dict[str, Any] = {
    "conventions": {**_PAGES, "window_pages": "freed", "short_requests": "never"},
    # Without the causal mask its window also has a right edge, which the op's has not.
    "sizes": "D >= 32 and Dv == D and S % 16 == 0 and (causal or window_left < 0)",
}
_DECODE: dict[str, Any] = {
    "conventions": {**_PAGES, "query_padding": "uniform"},
    "dtypes": ["bfloat16", "float16"],
    "types": {"q": ["act"]},
    "precision": {"products": "exact"},
    "required": ["lse"],
}
_KV_SPLITS = 4
_SEGMENTS = 16


def _on_device(scale: float | None) -> Tensor:
    return torch.full((1,), 1.0 if scale is None else scale, device="cuda")


def _quantisation(q: Tensor, k_cache: Tensor, *scales: float | None) -> dict[str, Any]:
    from vllm.v1.kv_cache_interface import KVQuantMode

    is_fp8 = k_cache.element_size() == 1
    if q.element_size() == 1 and not is_fp8:
        raise tightlane.Unsupported("an FP8 query needs an FP8 cache")
    names = ("q_descale", "k_descale", "v_descale")
    mode = KVQuantMode.FP8_PER_TENSOR if is_fp8 else KVQuantMode.NONE
    return dict(zip(names, map(_on_device, scales), strict=True), kv_quant_mode=mode)


@gpu_kernel("paged_attention", **_UNIFIED)
def unified_attention(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    block_table: Tensor,
    seq_lens: Tensor,
    query_start_loc: Tensor,
    sm_scale: float,
    logit_cap: float | None,
    q_scale: float | None,
    k_scale: float | None,
    v_scale: float | None,
    causal: bool | None,
    window_left: int | None,
    sinks: Tensor | None,
    out: Tensor,
) -> None:
    from vllm.v1.attention.ops.triton_unified_attention import unified_attention

    unified_attention(
        q,
        k_cache,
        v_cache,
        out,
        cu_seqlens_q=query_start_loc,
        max_seqlen_q=len(q),
        seqused_k=seq_lens,
        max_seqlen_k=block_table.shape[1] * k_cache.shape[1],
        softmax_scale=sm_scale,
        causal=causal is not False,
        window_size=(-1 if window_left is None else window_left, 0),
        block_table=block_table,
        softcap=logit_cap or 0.0,
        sinks=sinks,
        **_quantisation(q, k_cache, q_scale, k_scale, v_scale),
    )


@gpu_kernel("paged_attention", **_UNIFIED)
def unified_attention_split(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    block_table: Tensor,
    seq_lens: Tensor,
    query_start_loc: Tensor,
    query_start_loc_host: Tensor,
    sm_scale: float,
    q_scale: float | None,
    k_scale: float | None,
    v_scale: float | None,
    causal: bool | None,
    window_left: int | None,
    sinks: Tensor | None,
    out: Tensor,
) -> None:
    """With the scratch memory that lets it split the keys of short queries."""
    from vllm.triton_utils import triton
    from vllm.v1.attention.ops.triton_unified_attention import unified_attention

    tokens, heads, width = q.shape
    segments = (tokens, heads, _SEGMENTS)
    unified_attention(
        q,
        k_cache,
        v_cache,
        out,
        cu_seqlens_q=query_start_loc,
        max_seqlen_q=max(query_start_loc_host.diff().tolist(), default=0),
        seqused_k=seq_lens,
        max_seqlen_k=block_table.shape[1] * k_cache.shape[1],
        softmax_scale=sm_scale,
        causal=causal is not False,
        window_size=(-1 if window_left is None else window_left, 0),
        block_table=block_table,
        softcap=0.0,
        sinks=sinks,
        seq_threshold_3D=128 // k_cache.shape[2],
        num_par_softmax_segments=_SEGMENTS,
        softmax_segm_output=torch.empty(*segments, triton.next_power_of_2(width), device=q.device),
        softmax_segm_max=torch.empty(segments, device=q.device),
        softmax_segm_expsum=torch.empty(segments, device=q.device),
        **_quantisation(q, k_cache, q_scale, k_scale, v_scale),
    )


@gpu_kernel("paged_attention", sizes="T == B and D >= 16 and Dv >= 16 and S % 16 == 0", **_DECODE)
def decode_attention(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    block_table: Tensor,
    seq_lens: Tensor,
    query_start_loc: Tensor,
    sm_scale: float,
    logit_cap: float | None,
    k_scale: float | None,
    v_scale: float | None,
    window_left: int | None,
    out: Tensor,
    lse: Tensor,
) -> None:
    from vllm.v1.attention.ops.triton_decode_attention import decode_attention_fwd

    parts = torch.empty(*q.shape[:2], _KV_SPLITS, out.shape[2] + 1, device=q.device)
    decode_attention_fwd(
        q,
        k_cache,
        v_cache,
        out,
        lse,
        block_table,
        seq_lens,
        parts,
        _KV_SPLITS,
        sm_scale,
        page_size=k_cache.shape[1],
        logit_cap=logit_cap or 0.0,
        k_scale=_on_device(k_scale),
        v_scale=_on_device(v_scale),
        sliding_window=None if window_left is None else window_left + 1,
    )


@gpu_kernel(
    "mla_decode",
    sizes="T == B and D in (288, 576) and Dv in (256, 512) and 9 * Dv == 8 * D and S % 16 == 0",
    **_DECODE,
)
def mla_decode(
    q: Tensor,
    kv_cache: Tensor,
    qo_indptr: Tensor,
    max_seqlen_q: int,
    block_table: Tensor,
    seq_lens: Tensor,
    sm_scale: float,
    kv_scale: float | None,
    out: Tensor,
    lse: Tensor,
) -> None:
    from vllm.v1.attention.ops.triton_decode_attention import decode_attention_fwd

    keys, latent = kv_cache.unsqueeze(2), out.shape[2]
    parts = torch.empty(*q.shape[:2], _KV_SPLITS, latent + 1, device=q.device)
    decode_attention_fwd(
        q,
        keys,
        keys[..., :latent],
        out,
        lse,
        block_table,
        seq_lens,
        parts,
        _KV_SPLITS,
        sm_scale,
        page_size=kv_cache.shape[1],
        k_scale=_on_device(kv_scale),
        v_scale=_on_device(kv_scale),
        is_mla=True,
    )


@gpu_kernel(
    "merge_states",
    conventions={"lse_layout": "HT", "lse_empty": "pos_inf"},
    sizes="N == 2",
    contiguous=["part_out", "out"],
)
def merge_attn_states(part_out: Tensor, part_lse: Tensor, out: Tensor, lse: Tensor | None) -> None:
    from vllm.v1.attention.ops.triton_merge_attn_states import merge_attn_states

    merge_attn_states(out, part_out[0], part_lse[0], part_out[1], part_lse[1], lse)


@gpu_kernel(
    "kv_store",
    conventions={"scale_by": "approximate"},
    sizes="DK == DV",
    packed=["k", "v"],
    types={"k": ["act", "e4m3fn"], "k_cache": ["act", "e4m3fn"]},
)
def reshape_and_cache(
    k: Tensor,
    v: Tensor,
    slots: Tensor,
    k_scale: Tensor | None,
    v_scale: Tensor | None,
    fp8_format: str,
    k_cache: Tensor,
    v_cache: Tensor,
) -> None:
    from vllm.v1.attention.ops.triton_reshape_and_cache_flash import triton_reshape_and_cache_flash

    if k_cache.stride() != v_cache.stride():
        raise tightlane.Unsupported("the caches are two halves of one tensor, with its strides")
    scales = (_on_device(1.0) if scale is None else scale for scale in (k_scale, v_scale))
    dtype = "auto" if fp8_format == "none" else "fp8"
    triton_reshape_and_cache_flash(k, v, k_cache, v_cache, slots, dtype, *scales)
