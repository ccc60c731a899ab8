"""What the attention ops share: the softmax row, the forms of `lse`, and paged batches."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from golden.arrays import BF16, F32, Array, DType, f32, i32, rounded, wide
from golden.case import Output, Tensors
from golden.draw import Draw
from golden.padding import SENTINELS

LSE_OF_AN_EMPTY_ROW = {"neg_inf": -np.inf, "pos_inf": np.inf, "neg_1e30": -1e30, "neg_5e4": -5e4}
LN_OF_BASE = {"e": 1.0, "2": float(np.log(2))}


def softmax_row(scores: Array, values: Array, sink: float = -np.inf) -> tuple[Array, float]:
    """The weighted mean of the [J, Dv] values, and ln Z."""
    log_sum = float(np.logaddexp.reduce(scores, initial=sink))
    return wide(np.exp(scores - log_sum) @ values), log_sum


def lse_output(tokens: int, heads: int, lse_layout: str, requests: int = 1) -> Output:
    shapes = {
        "TH": (tokens, heads),
        "HT": (heads, tokens),
        "BHQ": (requests, heads, tokens // requests),
    }
    return Output(F32, shapes[lse_layout])


def stored_results(
    means: Array,
    log_sums: Array,
    out: Output,
    lse: Output | None,
    conventions: dict[str, str],
    first_unwritten: int | None = None,
) -> Tensors:
    """`out` and `lse` as a kernel stores them, from [T, H, Dv] means and [T, H] natural logs."""
    marker = LSE_OF_AN_EMPTY_ROW[conventions.get("lse_empty", "neg_inf")]
    in_base = log_sums / LN_OF_BASE[conventions.get("lse_base", "e")]
    rows, sums = out.holding(means), f32(np.where(log_sums == -np.inf, marker, in_base))
    if first_unwritten is not None:
        for tensor in (rows, sums):
            tensor[first_unwritten:] = Output(tensor.dtype, tensor.shape[1:]).unwritten()
    if lse is None:
        return {"out": rows}
    if conventions.get("lse_layout") == "HT":
        sums = sums.T
    if conventions.get("lse_layout") == "BHQ":
        sums = sums.reshape(lse.shape[0], lse.shape[2], -1).swapaxes(1, 2)
    return {"out": rows, "lse": sums}


@dataclass(frozen=True)
class PagedVariant:
    name: str
    dtype: DType = BF16
    q_dtype: DType | None = None  # As `dtype`, like the next.
    cache_dtype: DType | None = None
    sizes: tuple[int, int, int, int] = (4, 2, 8, 8)  # H, Hkv, D, Dv
    page_size: int = 4
    # Each request's (Q, L). The last has a row, but no key.
    requests: Sequence[tuple[int, int]] = ((1, 9), (3, 8), (0, 2), (2, 2), (1, 0))
    tail_rows: int = 2
    with_lse: bool = True
    shares_first_page: bool = False
    options: dict[str, Array | bool | int | float] = field(default_factory=dict)
    conventions: dict[str, str] = field(default_factory=dict)


class PagedBatch:
    """Shuffled pages, of which page 0 is never used, with NaN in every dead element."""

    def __init__(self, variant: PagedVariant) -> None:
        self.variant, self.draw = variant, Draw(variant.name)
        self.starts = i32([0, *np.cumsum([rows for rows, _ in variant.requests])])
        self.lengths = i32([length for _, length in variant.requests])
        self.tokens = int(self.starts[-1]) + variant.tail_rows
        self.page_counts = -(-self.lengths // variant.page_size)
        self.used = np.arange(self.page_counts.max() + 1) < self.page_counts[:, None]
        unused = SENTINELS[variant.conventions.get("pad_slot", "negative")]
        self.table = i32(np.full(self.used.shape, unused))
        self.table[self.used] = 1 + self.draw.random.permutation(self.page_counts.sum())

    def queries(self) -> Array:
        heads, _, size, _ = self.variant.sizes
        q = self.draw.normal(self.variant.q_dtype or self.variant.dtype, self.tokens, heads, size)
        q[self.starts[-1] :] = np.nan
        return q

    def cache(self, *entry_shape: int) -> Array:
        page_size = self.variant.page_size
        cache = np.full((self.page_counts.sum() + 1, page_size, *entry_shape), np.nan)
        for pages, length in zip(self.table, self.lengths, strict=True):
            page, offset = np.divmod(np.arange(length), page_size)
            cache[pages[page], offset] = self.draw.random.normal(size=(length, *entry_shape))
        return rounded(cache, self.variant.cache_dtype or self.variant.dtype)

    def outputs(self) -> dict[str, Output | None]:
        heads, _, _, value_size = self.variant.sizes
        layout = self.variant.conventions.get("lse_layout", "TH")
        lse = lse_output(self.tokens, heads, layout, len(self.lengths))
        return {
            "out": Output(self.variant.dtype, (self.tokens, heads, value_size)),
            "lse": lse if self.variant.with_lse else None,
        }
