from collections.abc import Iterator

import numpy as np

from golden.arrays import ACTIVATION_DTYPES, F16, F32, Array, f32, i32, real, wide
from golden.attention import PagedBatch, PagedVariant, softmax_row, stored_results
from golden.case import Argument, Case, Output, Tensors, each_value, launch
from golden.fp8 import FORMATS


def paged_attention(
    q: Array,
    k_cache: Array,
    v_cache: Array,
    block_table: Array,
    seq_lens: Array,
    query_start_loc: Array,
    sm_scale: float,
    out: Output,
    lse: Output | None = None,
    logit_cap: float = 0,
    q_scale: float = 1,
    k_scale: float = 1,
    v_scale: float = 1,
    causal: bool = True,
    window_left: int = -1,
    sinks: Array | None = None,
    **conventions: str,
) -> Tensors:
    queries, keys, values = q_scale * wide(q), k_scale * wide(k_cache), v_scale * wide(v_cache)
    heads, (_, page_size, kv_heads, _) = q.shape[1], k_cache.shape
    means, log_sums = np.zeros(out.shape), np.full(q.shape[:2], -np.inf)
    for request, length in enumerate(seq_lens.tolist()):
        first, end = query_start_loc[request : request + 2].tolist()
        for token in range(first, end):
            position = length - (end - token)
            oldest = max(0, position - window_left) if window_left >= 0 else 0
            page, offset = np.divmod(
                np.arange(oldest, position + 1 if causal else length), page_size
            )
            for head in range(heads):
                visible = block_table[request, page], offset, head // (heads // kv_heads)
                scores = sm_scale * (keys[visible] @ queries[token, head])
                if logit_cap > 0:
                    scores = logit_cap * np.tanh(scores / logit_cap)
                sink = -np.inf if sinks is None else float(sinks[head])
                means[token, head], log_sums[token, head] = softmax_row(
                    scores, values[visible], sink
                )
    tail = int(query_start_loc[-1]) if conventions.get("pad_output") == "unwritten" else None
    return stored_results(means, log_sums, out, lse, conventions, tail)


def witness(
    name: str, tokens: int, lengths: list[int], starts: list[int], **others: Argument
) -> Case:
    """Every real request reads the values (0, 3, 6), or the first of them, with equal scores."""
    q = np.full((tokens, 1, 1), np.nan, F32)
    q[: starts[np.count_nonzero(lengths)]] = 0
    return launch(
        paged_attention,
        name,
        q=q,
        k_cache=f32([1, np.nan, 1, 1]).reshape(2, 2, 1, 1),
        v_cache=f32([6, np.nan, 0, 3]).reshape(2, 2, 1, 1),
        block_table=i32([[1, 0] if length else [-1, -1] for length in lengths]),
        seq_lens=i32(lengths),
        query_start_loc=i32(starts),
        sm_scale=1.0,
        **others,
        out=Output(F32, (tokens, 1, 1)),
        lse=Output(F32, (tokens, 1)),
    )


def witnesses() -> Iterator[Case]:
    ln2, ln3, ln4, empty = np.log(2), np.log(3), np.log(4), -np.inf
    yield witness("witness-causal", 3, [3], [0, 2]).gives(
        1e-7, out=[1.5, 3, 0], lse=[ln2, ln3, empty]
    )
    yield witness("witness-window", 3, [3], [0, 2], window_left=1).gives(out=[1.5, 4.5, 0])
    yield witness("witness-sink", 3, [3], [0, 2], sinks=f32([0])).gives(
        1e-7, out=[1, 2.25, 0], lse=[ln3, ln4, empty]
    )
    for form, starts in (("collapsed", [0, 1, 2, 2, 2]), ("uniform", [0, 1, 2, 3, 4])):
        yield witness(f"witness-decode-{form}", 4, [3, 2, 0, 0], starts, query_padding=form).gives(
            1e-7, out=[3, 1.5, 0, 0], lse=[ln3, ln2, empty, empty]
        )
    for form, starts in (("collapsed", [0, 3, 3]), ("dummy_request", [0, 3, 4])):
        yield witness(f"witness-prefill-{form}", 4, [3, 0], starts, query_padding=form).gives(
            1e-7, out=[0, 1.5, 3, 0], lse=[0, ln2, ln3, empty]
        )


def drawn(variant: PagedVariant) -> Case:
    batch = PagedBatch(variant)
    _, kv_heads, size, value_size = variant.sizes
    k_cache, v_cache = batch.cache(kv_heads, size), batch.cache(kv_heads, value_size)
    if variant.conventions.get("window_pages") == "freed":
        for pages, (rows, length) in zip(batch.table, variant.requests, strict=True):
            freed = max(0, length - rows - int(variant.options["window_left"])) // variant.page_size
            k_cache[pages[:freed]] = v_cache[pages[:freed]] = np.nan
            pages[:freed] = -1
    if variant.shares_first_page:
        batch.table[batch.lengths > 0, 0] = batch.table[0, 0]
    return launch(
        paged_attention,
        variant.name,
        q=batch.queries(),
        k_cache=k_cache,
        v_cache=v_cache,
        block_table=batch.table,
        seq_lens=batch.lengths,
        query_start_loc=batch.starts,
        sm_scale=real(size**-0.5),
        **variant.options,
        **batch.outputs(),
        **variant.conventions,
    )


def variants() -> Iterator[PagedVariant]:
    e4m3, sinks = FORMATS["e4m3fn"], f32([0.5, -np.inf, 2, -1])
    for dtype in ACTIVATION_DTYPES:
        yield PagedVariant(str(dtype), dtype, sizes=(6, 2, 12, 5), page_size=3)
    yield PagedVariant("no-lse", with_lse=False, page_size=1)
    yield PagedVariant("long", sizes=(2, 1, 16, 16), page_size=16, requests=((2, 150),))
    yield PagedVariant("128-wide", sizes=(4, 1, 128, 128), requests=((2, 7),), tail_rows=0)
    yield PagedVariant("shared-prefix", shares_first_page=True)
    yield PagedVariant("more-rows-than-keys", requests=((4, 2), (1, 3)))
    yield PagedVariant("e4m3-cache", cache_dtype=e4m3, options={"k_scale": 0.75, "v_scale": 3.0})
    yield PagedVariant("e4m3-query", q_dtype=e4m3, options={"q_scale": 1.25})
    yield PagedVariant(
        "e4m3-both", F16, e4m3, e4m3, options={"q_scale": 1.5, "k_scale": 0.5, "v_scale": 0.375}
    )
    yield PagedVariant("logit_cap", options={"logit_cap": 0.75})
    yield PagedVariant("sinks", options={"sinks": sinks})
    yield PagedVariant("window", options={"window_left": 2})
    yield PagedVariant("window-of-one", options={"window_left": 0})
    yield PagedVariant("not-causal", options={"causal": False})
    yield PagedVariant(
        "not-causal-window-cap-sinks",
        options={"causal": False, "window_left": 3, "logit_cap": 1.5, "sinks": sinks},
    )
    yield PagedVariant("lse_base-2", options={"sinks": sinks}, conventions={"lse_base": "2"})
    yield PagedVariant(
        "window_pages-freed", options={"window_left": 1}, conventions={"window_pages": "freed"}
    )
    for form, requests in (
        ("uniform", ((2, 7), (2, 2), (2, 0))),
        ("dummy_request", ((3, 7), (1, 5), (2, 0))),
    ):
        yield PagedVariant(
            f"query_padding-{form}",
            requests=requests,
            tail_rows=0,
            conventions={"query_padding": form},
        )
    for name, conventions in each_value(
        pad_output=("unwritten",),
        pad_slot=("null_block",),
        lse_layout=("HT",),
        lse_empty=("pos_inf", "neg_5e4"),
    ):
        yield PagedVariant(name, conventions=conventions)


def seeded() -> Iterator[Case]:
    return map(drawn, variants())
