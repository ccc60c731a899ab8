from collections.abc import Iterator

import numpy as np

from golden.arrays import BF16, F32, U8, Array, DType, bf16, f32, i32, real, wide
from golden.attention import lse_output, softmax_row, stored_results
from golden.case import Case, Output, Tensors, each_value, launch
from golden.draw import Draw
from golden.fp8 import FORMATS, from_codes
from golden.padding import is_padding

LATENT, ROTARY, GROUPS = 512, 64, 4
PACKED = np.dtype(
    [("codes", U8, LATENT), ("scales", "<f4", GROUPS), ("rotary", "<u2", ROTARY)],
)


def unpacked(slots: Array) -> Array:
    """The [N, 576] vectors of [N, 656] bytes."""
    fields = slots.view(PACKED)[:, 0]
    scales = np.repeat(wide(fields["scales"]), LATENT // GROUPS, axis=1)
    latent = wide(from_codes(fields["codes"], "e4m3fn")) * scales
    return np.hstack([latent, wide(fields["rotary"].view(BF16))])


def packed(codes: Array, scales: Array, rotary: Array) -> Array:
    return np.concatenate([part.view(U8) for part in (codes, scales, rotary)], axis=-1)


def sparse_mla_decode(
    q: Array,
    kv_cache: Array,
    indices: Array,
    sm_scale: float,
    out: Output,
    lse: Output | None = None,
    **conventions: str,
) -> Tensors:
    slots = kv_cache.reshape(-1, kv_cache.shape[2])
    vectors = unpacked(slots) if slots.dtype == U8 else wide(slots)
    pad_slot = conventions.get("pad_slot", "negative")
    means, log_sums = np.zeros(out.shape), np.zeros(q.shape[:2])
    for token, entries in enumerate(indices.tolist()):
        listed = vectors[[entry for entry in entries if not is_padding(entry, pad_slot)]]
        for head, query in enumerate(wide(q[token])):
            means[token, head], log_sums[token, head] = softmax_row(
                sm_scale * (listed @ query), listed[:, :LATENT]
            )
    return stored_results(means, log_sums, out, lse, conventions)


def witnesses() -> Iterator[Case]:
    cache = np.full((1, 4, PACKED.itemsize), 0xFF, U8)
    cache[0, 1] = packed(np.full(LATENT, 0x38, U8), f32([1, 2, 4, 8]), np.zeros(ROTARY, BF16))
    cache[0, 2] = packed(np.full(LATENT, 0x40, U8), f32([1, 1, 1, 1]), np.zeros(ROTARY, BF16))
    yield launch(
        sparse_mla_decode,
        "witness-holes",
        q=bf16(np.zeros((2, 2, LATENT + ROTARY))),
        kv_cache=cache,
        indices=i32([[1, -1, 2], [-1, -1, -1]]),
        sm_scale=1.0,
        out=Output(BF16, (2, 2, LATENT)),
        lse=Output(F32, (2, 2)),
    ).gives(
        1e-7,
        out=np.repeat([1.5, 2, 3, 5] * 2 + [0] * 8, LATENT // GROUPS),
        lse=[np.log(2), np.log(2), -np.inf, -np.inf],
    )


def drawn_cache(draw: Draw, dtype: DType, kv_scale_format: str) -> Array:
    """Two pages of three slots, with NaN in slot 0."""
    if dtype == U8:
        exponents = draw.random.uniform(-2, 1, (2, 3, GROUPS))
        cache = packed(
            draw.normal(FORMATS["e4m3fn"], 2, 3, LATENT),
            f32(np.exp2(np.rint(exponents) if kv_scale_format == "pow2" else exponents)),
            draw.normal(BF16, 2, 3, ROTARY),
        )
    else:
        cache = draw.normal(dtype, 2, 3, LATENT + ROTARY)
    cache.view(U8)[0, 0] = 0xFF
    return cache


def drawn(
    name: str,
    conventions: dict[str, str],
    dtype: DType = BF16,
    cache_dtype: DType = U8,
    heads: int = 1,
    with_lse: bool = True,
) -> Case:
    draw = Draw(name)
    hole = -1 if conventions.get("pad_slot") == "minus_one" else -7
    indices = i32(
        [[5, -1, 1, 5, 3], [-1, hole, -1, -1, -1], [hole, 2, 4, -1, 1], [-1, -1, -1, -1, 3]]
    )
    q = draw.normal(dtype, len(indices), heads, LATENT + ROTARY)
    q[1] = np.nan
    lse = lse_output(len(q), heads, conventions.get("lse_layout", "TH"), requests=2)
    return launch(
        sparse_mla_decode,
        name,
        q=q,
        kv_cache=drawn_cache(draw, cache_dtype, conventions.get("kv_scale_format", "arbitrary")),
        indices=indices,
        sm_scale=real(0.05),
        out=Output(dtype, (len(q), heads, LATENT)),
        lse=lse if with_lse else None,
        **conventions,
    )


def seeded() -> Iterator[Case]:
    yield drawn("packed", {}, heads=2)
    yield drawn("packed-float32", {}, F32)
    yield drawn("bfloat16-no-lse", {}, cache_dtype=BF16, with_lse=False)
    yield drawn("lse_layout-BHQ", {"lse_layout": "BHQ"}, heads=3)
    for name, conventions in each_value(
        pad_slot=("minus_one",),
        kv_scale_format=("pow2",),
        lse_base=("2",),
        lse_empty=("pos_inf", "neg_1e30"),
    ):
        yield drawn(name, conventions)
