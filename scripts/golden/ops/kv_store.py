from collections.abc import Iterator

import numpy as np

from golden.arrays import Array, bf16, f32, i32
from golden.case import Case, Tensors, launch
from golden.fp8 import from_codes, put
from golden.paged_cache import scattered, variants


def kv_store(
    k: Array,
    v: Array,
    slots: Array,
    fp8_format: str,
    k_cache: Array,
    v_cache: Array,
    k_scale: Array | None = None,
    v_scale: Array | None = None,
    pad_slot: str = "negative",
    **conversion: str,
) -> Tensors:
    return {
        "k_cache": scattered(k_cache, slots, put(k, k_scale, fp8_format, **conversion), pad_slot),
        "v_cache": scattered(v_cache, slots, put(v, v_scale, fp8_format, **conversion), pad_slot),
    }


def witnesses() -> Iterator[Case]:
    cache = from_codes(np.full((2, 2, 1, 1), 0x55), "e4m3fn")
    yield launch(
        kv_store,
        "witness-saturates-and-skips-padding",
        k=bf16([2, np.nan, 1000]).reshape(3, 1, 1),
        v=bf16([1, np.nan, -1000]).reshape(3, 1, 1),
        slots=i32([3, -1, 0]),
        k_scale=f32([2]),
        v_scale=f32([0.5]),
        fp8_format="e4m3fn",
        k_cache=cache,
        v_cache=cache,
    ).gives(k_cache=[0x7E, 0x55, 0x55, 0x38], v_cache=[0xFE, 0x55, 0x55, 0x40])


def seeded() -> Iterator[Case]:
    heads, key_size, value_size = 2, 16, 5
    for variant in variants():
        yield launch(
            kv_store,
            variant.name,
            k=variant.source(heads, key_size),
            v=variant.source(heads, value_size),
            slots=variant.slots(),
            k_scale=variant.scale(),
            v_scale=variant.scale(),
            fp8_format=variant.fp8_format,
            k_cache=variant.cache(heads, key_size),
            v_cache=variant.cache(heads, value_size),
            **variant.conventions,
        )
