"""What kv_store and mla_kv_store share: the scatter into pages, and their seeded variants."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from golden.arrays import ACTIVATION_DTYPES, BF16, F32, I32, I64, Array, DType, f32
from golden.draw import Draw
from golden.fp8 import FORMATS, REVEALING_SCALES, is_fp8, near_ties
from golden.padding import PADDED_SLOTS, is_padding

PAGES_AND_PAGE_SIZE = (3, 4)
TOKENS = 6


def scattered(cache: Array, slots: Array, entries: Array, pad_slot: str) -> Array:
    after = cache.copy()
    for slot, entry in zip(slots.tolist(), entries, strict=True):
        if not is_padding(slot, pad_slot):
            after[divmod(slot, cache.shape[1])] = entry
    return after


@dataclass
class Variant:
    name: str
    source_dtype: DType = BF16
    fp8_format: str = "e4m3fn"
    slot_dtype: DType = I64
    scaled: bool = True
    conventions: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.draw = Draw(self.name)
        self.cache_dtype = FORMATS.get(self.fp8_format, self.source_dtype)
        self.fixed_scale = REVEALING_SCALES.get(self.conventions.get("scale_by", "divide"))

    def source(self, *entry_shape: int) -> Array:
        if is_fp8(self.source_dtype):
            return self.draw.bit_patterns(self.source_dtype, TOKENS, *entry_shape)
        values = self.draw.across_fp8_range(self.source_dtype, TOKENS, *entry_shape)
        if self.fixed_scale:
            values[0] = np.resize(near_ties(self.source_dtype, self.fixed_scale), entry_shape)
        return values

    def slots(self) -> Array:
        padded = PADDED_SLOTS[self.conventions.get("pad_slot", "negative")]
        return np.array([11, padded[0], 4, 3, padded[1], padded[2]], self.slot_dtype)

    def scale(self) -> Array | None:
        if self.fixed_scale:
            return f32([self.fixed_scale])
        return self.draw.uniform(F32, 0.1, 8, 1) if self.scaled else None

    def cache(self, *entry_shape: int) -> Array:
        return self.draw.bit_patterns(self.cache_dtype, *PAGES_AND_PAGE_SIZE, *entry_shape)


def variants() -> Iterator[Variant]:
    for dtype in ACTIVATION_DTYPES:
        yield Variant(f"{dtype}-copy", dtype, "none", I32, scaled=dtype == F32)
    for dtype, fp8_format in zip((*ACTIVATION_DTYPES, BF16), FORMATS, strict=True):
        yield Variant(f"{dtype}-{fp8_format}", dtype, fp8_format)
    yield Variant("unscaled", slot_dtype=I32, scaled=False)
    yield Variant("e5m2-copy", FORMATS["e5m2"], "e5m2")
    for convention, values in {
        "pad_slot": ("minus_one", "null_block", "nonpositive", "none", "sink"),
        # Not nosat: a cache store that turns a finite value into NaN does not conform.
        "fp8_overflow": ("sat_finite_only", "clamp"),
        "scale_by": ("reciprocal", "bf16_divide"),
    }.items():
        for value in values:
            yield Variant(f"{convention}-{value}", conventions={convention: value})
