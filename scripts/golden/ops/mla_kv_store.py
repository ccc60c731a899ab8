from collections.abc import Iterator
from itertools import cycle

import numpy as np

from golden.arrays import Array, bf16, i32
from golden.case import Case, Output, Tensors, launch
from golden.fp8 import FORMATS, from_codes, put
from golden.paged_cache import TOKENS, scattered, variants


def joined(nope: Array, rope: Array | None) -> Array:
    return nope if rope is None else np.concatenate([nope, rope], axis=-1)


def mla_kv_store(
    k_nope: Array,
    slots: Array,
    fp8_format: str,
    kv_cache: Array,
    k_rope: Array | None = None,
    k_scale: Array | None = None,
    q_nope: Array | None = None,
    q_rope: Array | None = None,
    q_out: Output | None = None,
    pad_slot: str = "negative",
    **conversion: str,
) -> Tensors:
    entries = put(joined(k_nope, k_rope), k_scale, fp8_format, **conversion)
    after = {"kv_cache": scattered(kv_cache, slots, entries, pad_slot)}
    if q_nope is not None:
        after["q_out"] = put(joined(q_nope, q_rope), None, fp8_format, **conversion)
    return after


def witnesses() -> Iterator[Case]:
    yield launch(
        mla_kv_store,
        "witness-saturates",
        k_nope=bf16([[1, 466]]),
        k_rope=bf16([[-2]]),
        slots=i32([1]),
        fp8_format="e4m3fn",
        kv_cache=from_codes(np.full((1, 2, 3), 0x55), "e4m3fn"),
        q_nope=bf16([[[0.5, 0]]]),
        q_rope=bf16([[[-1000]]]),
        q_out=Output(FORMATS["e4m3fn"], (1, 1, 3)),
    ).gives(kv_cache=[[0x55, 0x55, 0x55], [0x38, 0x7E, 0xC0]], q_out=[0x30, 0x00, 0xFE])
    yield launch(
        mla_kv_store,
        "witness-no-rope",
        k_nope=bf16([[1, 2], [3, 4]]),
        slots=i32([-1, 0]),
        fp8_format="none",
        kv_cache=bf16(np.full((1, 2, 2), 9)),
    ).gives(kv_cache=[[3, 4], [9, 9]])


def seeded() -> Iterator[Case]:
    latent_size = 16
    # A size of 0 leaves out the rope, or the query.
    rope_sizes_and_heads = cycle([(8, 2), (3, 1), (8, 0), (0, 2), (0, 0)])
    for variant, (rope_size, heads) in zip(variants(), rope_sizes_and_heads, strict=False):
        width = latent_size + rope_size
        yield launch(
            mla_kv_store,
            variant.name,
            k_nope=variant.source(latent_size),
            k_rope=variant.source(rope_size) if rope_size else None,
            slots=variant.slots(),
            k_scale=variant.scale(),
            fp8_format=variant.fp8_format,
            kv_cache=variant.cache(width),
            q_nope=variant.source(heads, latent_size) if heads else None,
            q_rope=variant.source(heads, rope_size) if heads and rope_size else None,
            q_out=Output(variant.cache_dtype, (TOKENS, heads, width)) if heads else None,
            **variant.conventions,
        )
