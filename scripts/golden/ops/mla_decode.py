from collections.abc import Iterator

import numpy as np

from golden.arrays import ACTIVATION_DTYPES, F16, F32, Array, f32, i32, real, wide
from golden.attention import PagedBatch, PagedVariant, softmax_row, stored_results
from golden.case import Argument, Case, Output, Tensors, each_value, launch
from golden.fp8 import FORMATS


def mla_decode(
    q: Array,
    kv_cache: Array,
    qo_indptr: Array,
    max_seqlen_q: int,
    sm_scale: float,
    out: Output,
    lse: Output | None = None,
    block_table: Array | None = None,
    seq_lens: Array | None = None,
    kv_indptr: Array | None = None,
    kv_indices: Array | None = None,
    kv_last_page_lens: Array | None = None,
    q_scale: float = 1,
    kv_scale: float = 1,
    causal: bool = True,
    **conventions: str,
) -> Tensors:
    _, page_size, size = kv_cache.shape

    def pages_and_length(request: int) -> tuple[Array, int]:
        if block_table is not None and seq_lens is not None:
            return block_table[request], seq_lens[request]
        assert kv_indptr is not None and kv_indices is not None and kv_last_page_lens is not None
        pages = kv_indices[kv_indptr[request] : kv_indptr[request + 1]]
        return pages, (len(pages) - 1) * page_size + kv_last_page_lens[request] if len(pages) else 0

    assert max_seqlen_q >= np.diff(qo_indptr).max()
    means, log_sums = np.zeros(out.shape), np.full(q.shape[:2], -np.inf)
    for request in range(len(qo_indptr) - 1):
        pages, length = pages_and_length(request)
        vectors = kv_scale * wide(kv_cache[pages]).reshape(-1, size)[:length]
        first, end = qo_indptr[request : request + 2].tolist()
        for token in range(first, end):
            later_rows = end - 1 - token
            visible = vectors[: max(0, length - later_rows)] if causal else vectors
            for head, query in enumerate(q_scale * wide(q[token])):
                means[token, head], log_sums[token, head] = softmax_row(
                    sm_scale * (visible @ query), visible[:, : out.shape[2]]
                )
    tail = int(qo_indptr[-1]) if conventions.get("pad_output") == "unwritten" else None
    return stored_results(means, log_sums, out, lse, conventions, tail)


def witness(name: str, **others: Argument) -> Case:
    return launch(
        mla_decode,
        name,
        q=f32(np.zeros((2, 1, 2))),
        kv_cache=f32([6, 1, np.nan, np.nan, 0, 1, 3, 1]).reshape(2, 2, 2),
        qo_indptr=i32([0, 2]),
        max_seqlen_q=2,
        sm_scale=1.0,
        **others,
        out=Output(F32, (2, 1, 1)),
        lse=Output(F32, (2, 1)),
    )


def witnesses() -> Iterator[Case]:
    stated = {"out": np.array([1.5, 3]), "lse": np.log([2, 3])}
    table = {"block_table": i32([[1, 0]]), "seq_lens": i32([3])}
    csr = {"kv_indptr": i32([0, 2]), "kv_indices": i32([1, 0]), "kv_last_page_lens": i32([1])}
    yield witness("witness-block_table", **table).gives(1e-7, **stated)
    yield witness("witness-csr", **csr, page_form="csr").gives(1e-7, **stated)
    yield witness("witness-no-mask", **table, causal=False).gives(out=[3, 3])


def page_arguments(batch: PagedBatch) -> Tensors:
    if batch.variant.conventions.get("page_form") != "csr":
        return {"block_table": batch.table, "seq_lens": batch.lengths}
    return {
        "kv_indptr": i32([0, *np.cumsum(batch.page_counts)]),
        "kv_indices": i32([*batch.table[batch.used], -1]),
        "kv_last_page_lens": i32((batch.lengths - 1) % batch.variant.page_size + 1),
    }


def drawn(variant: PagedVariant) -> Case:
    batch, size = PagedBatch(variant), variant.sizes[2]
    return launch(
        mla_decode,
        variant.name,
        q=batch.queries(),
        kv_cache=batch.cache(size),
        qo_indptr=batch.starts,
        max_seqlen_q=int(np.diff(batch.starts).max()),
        **page_arguments(batch),
        sm_scale=real(1.3 * size**-0.5),
        **variant.options,
        **batch.outputs(),
        **variant.conventions,
    )


def variants() -> Iterator[PagedVariant]:
    e4m3, sizes = FORMATS["e4m3fn"], (3, 1, 12, 8)
    for dtype in ACTIVATION_DTYPES:
        yield PagedVariant(str(dtype), dtype, sizes=sizes)
    yield PagedVariant("576-wide", sizes=(2, 1, 576, 512), requests=((2, 6),), tail_rows=0)
    yield PagedVariant("long", sizes=sizes, page_size=64, requests=((2, 150),))
    yield PagedVariant("no-lse-no-rotary", sizes=(2, 1, 7, 7), with_lse=False)
    yield PagedVariant("more-rows-than-keys", sizes=sizes, requests=((4, 2), (1, 3)))
    yield PagedVariant("not-causal", sizes=sizes, options={"causal": False})
    yield PagedVariant("e4m3-cache", cache_dtype=e4m3, sizes=sizes, options={"kv_scale": 0.75})
    yield PagedVariant(
        "e4m3-both", F16, e4m3, e4m3, sizes, options={"q_scale": 0.625, "kv_scale": 1.5}
    )
    yield PagedVariant(
        "csr-pages-of-one", sizes=sizes, page_size=1, conventions={"page_form": "csr"}
    )
    for name, conventions in each_value(query_padding=("uniform",), lse_layout=("BHQ",)):
        yield PagedVariant(
            name,
            sizes=sizes,
            requests=((2, 7), (2, 2), (2, 5), (2, 0)),
            tail_rows=0,
            conventions={"query_padding": "uniform", **conventions},
        )
    for name, conventions in each_value(
        page_form=("csr",),
        pad_output=("unwritten",),
        pad_slot=("null_block",),
        lse_base=("2",),
        lse_empty=("pos_inf", "neg_5e4"),
    ):
        yield PagedVariant(name, sizes=sizes, conventions=conventions)


def seeded() -> Iterator[Case]:
    return map(drawn, variants())
