"""SGLang's Triton decode attention, the merge of two results, and M-RoPE."""

import torch
from torch import Tensor

import tightlane
from tightlane.engines.sglang.release import SGLANG


@SGLANG.kernel(
    "paged_attention",
    device="cuda",
    arrays="torch",
    conventions={"pad_output": "unwritten", "short_requests": "never"},
    dtypes=["bfloat16", "float16"],
    types={"q": ["act"], "k_cache": ["act"]},
    sizes="D > 8 and Dv > 8",  # Triton's `dot` needs tiles of 16.
    contiguous=["k_cache", "v_cache"],
    synchronizes=True,
)
def decode_attention(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    block_table: Tensor,
    seq_lens: Tensor,
    query_start_loc: Tensor,
    sm_scale: float,
    logit_cap: float | None,
    sinks: Tensor | None,
    out: Tensor,
) -> None:
    from sglang.kernels.ops.attention.decode_attention import decode_attention_fwd

    if (query_start_loc.diff() != 1).any() or len(seq_lens) == 0:
        raise tightlane.Unsupported("a decode has requests, and each has one row")
    requests, page_size, splits = len(seq_lens), k_cache.shape[1], 8
    positions = torch.arange(block_table.shape[1] * page_size, device=q.device)
    slots = block_table[:, positions // page_size].long() * page_size + positions % page_size
    parts = torch.empty(requests, q.shape[1], splits, out.shape[2], device=q.device)
    decode_attention_fwd(
        q[:requests],
        k_cache.flatten(0, 1),
        v_cache.flatten(0, 1),
        out[:requests],
        kv_indptr=torch.nn.functional.pad(seq_lens.cumsum(0), (1, 0)).int(),
        kv_indices=slots[positions < seq_lens[:, None]],
        attn_logits=parts,
        attn_lse=torch.empty(parts.shape[:3], device=q.device),
        num_kv_splits=torch.full_like(seq_lens, splits),
        max_kv_splits=splits,
        sm_scale=sm_scale,
        k_scale=1.0,
        v_scale=1.0,
        logit_cap=logit_cap or 0.0,
        sinks=sinks,
    )


@SGLANG.kernel(
    "merge_states",
    device="cuda",
    arrays="torch",
    sizes="N == 2",
    packed=["part_out", "part_lse"],
    contiguous=["out", "lse"],
)
def merge_states(part_out: Tensor, part_lse: Tensor, out: Tensor, lse: Tensor | None) -> None:
    from sglang.kernels.ops.attention.merge_state import merge_state_triton

    merge_state_triton(part_out[0], part_lse[0], part_out[1], part_lse[1], out, lse)


@SGLANG.kernel(
    "rope",
    device="cuda",
    arrays="torch",
    types={"cos_sin_cache": ["act"]},
    required=["k", "mrope_section", "is_neox", "mrope_interleaved"],
    sizes="H > 0 and Hkv > 0",
    packed=["q", "k"],
    contiguous=["cos_sin_cache"],
)
def mrope(
    positions: Tensor,
    q: Tensor,
    k: Tensor,
    cos_sin_cache: Tensor,
    is_neox: bool,
    mrope_interleaved: bool,
    mrope_section_host: Tensor,
) -> None:
    from sglang.kernels.ops.attention.rotary_triton import triton_mrope_fused

    triton_mrope_fused(
        q.flatten(1),
        k.flatten(1),
        cos_sin_cache,
        positions,
        mrope_section_host.tolist(),
        head_size=q.shape[2],
        rotary_dim=cos_sin_cache.shape[1],
        mrope_interleaved=mrope_interleaved,
        mrope_interleaved_glm=False,
        is_neox_style=is_neox,
        axis_map=None,
    )
