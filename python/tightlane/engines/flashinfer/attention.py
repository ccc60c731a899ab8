"""FlashInfer's paged decode, and its merges of attention states."""

from typing import Any

import torch
from torch import Tensor

import tightlane
from tightlane.engines.flashinfer.release import VECTORISED, gpu_kernel

_WORKSPACE_BYTES = 128 << 20
_MERGE: dict[str, Any] = {"required": ["lse"], "returns": ["out", "lse"]}


def _decode_wrapper(block_table: Tensor) -> Any:
    from flashinfer import BatchDecodeWithPagedKVCacheWrapper

    return BatchDecodeWithPagedKVCacheWrapper(
        torch.zeros(_WORKSPACE_BYTES, dtype=torch.uint8, device=block_table.device),
        use_cuda_graph=True,
        paged_kv_indptr_buffer=block_table.new_empty(len(block_table) + 1),
        paged_kv_indices_buffer=block_table.new_empty(block_table.numel()),
        paged_kv_last_page_len_buffer=block_table.new_empty(len(block_table)),
    )


def _plan_decode(
    state: Any,
    q: Tensor,
    k_cache: Tensor,
    block_table_host: Tensor,
    seq_lens_host: Tensor,
    sm_scale: float,
    window_left: int | None,
) -> None:
    _, page_size, kv_heads, width = k_cache.shape
    pages = (seq_lens_host + page_size - 1) // page_size
    state.plan(
        indptr=torch.nn.functional.pad(pages.cumsum(0), (1, 0)).int(),
        indices=block_table_host[torch.arange(block_table_host.shape[1]) < pages[:, None]],
        last_page_len=(seq_lens_host - 1) % page_size + 1,
        num_qo_heads=q.shape[1],
        num_kv_heads=kv_heads,
        head_dim=width,
        page_size=page_size,
        window_left=-1 if window_left is None else window_left,
        q_data_type=q.dtype,
        sm_scale=sm_scale,
    )


@gpu_kernel(
    "paged_attention",
    setup=_decode_wrapper,
    plan=_plan_decode,
    conventions={"query_padding": "uniform", "pad_output": "unwritten", "lse_base": "2"},
    precision={"products": "exact"},
    types={"q": ["act"], "k_cache": ["act"]},
    sizes="T == B and D in (64, 128, 256) and Dv == D and H // Hkv in (1, 2, 3, 4, 6, 8, 16)",
    contiguous=["out", "lse"],
    **VECTORISED,
)
def batch_decode(
    state: Any,
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    query_start_loc: Tensor,
    out: Tensor,
    lse: Tensor | None,
) -> None:
    if k_cache.stride() != v_cache.stride():
        raise tightlane.Unsupported("the caches have the same strides")
    state.run(q, (k_cache, v_cache), out=out, lse=lse, return_lse=lse is not None)


@gpu_kernel(
    "merge_states",
    conventions={"lse_base": "2"},
    sizes="N == 2 and D in (64, 128, 256, 512)",
    contiguous=True,
    **_MERGE,
    **VECTORISED,
)
def merge_state(part_out: Tensor, part_lse: Tensor) -> tuple[Tensor, Tensor]:
    from flashinfer.cascade import merge_state

    return merge_state(part_out[0], part_lse[0], part_out[1], part_lse[1])


@gpu_kernel(
    "merge_states",
    conventions={"lse_base": "2"},
    sizes="D in (64, 128, 256, 512)",
    **_MERGE,
    **VECTORISED,
)
def merge_states(part_out: Tensor, part_lse: Tensor) -> tuple[Tensor, Tensor]:
    from flashinfer.cascade import merge_states

    return merge_states(*(parts.transpose(0, 1).contiguous() for parts in (part_out, part_lse)))


@gpu_kernel("merge_states", conventions={"lse_base": "2", "lse_empty": "neg_5e4"}, **_MERGE)
def triton_merge_states(part_out: Tensor, part_lse: Tensor) -> tuple[Tensor, Tensor]:
    from flashinfer.triton.cascade import merge_states

    return merge_states(*(parts.transpose(0, 1).contiguous() for parts in (part_out, part_lse)))
