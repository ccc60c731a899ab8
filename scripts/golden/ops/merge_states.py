from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from golden.arrays import ACTIVATION_DTYPES, BF16, F32, Array, DType, f32, wide
from golden.attention import LN_OF_BASE, LSE_OF_AN_EMPTY_ROW, softmax_row, stored_results
from golden.case import Case, Output, Tensors, each_value, launch
from golden.draw import Draw


def is_empty(lse: Array, lse_empty: str) -> Array:
    marked = lse <= -4.9e4 if lse_empty == "neg_5e4" else lse == f32(LSE_OF_AN_EMPTY_ROW[lse_empty])
    return np.asarray(marked | (lse == -np.inf))


def merge_states(
    part_out: Array,
    part_lse: Array,
    out: Output,
    lse: Output | None = None,
    lse_empty: str = "neg_inf",
    **conventions: str,
) -> Tensors:
    by_token = part_lse.swapaxes(1, 2) if conventions.get("lse_layout") == "HT" else part_lse
    kept = ~is_empty(by_token, lse_empty)
    natural = wide(by_token) * LN_OF_BASE[conventions.get("lse_base", "e")]
    means, log_sums = np.zeros(out.shape), np.zeros(out.shape[:2])
    for token, head in np.ndindex(log_sums.shape):
        parts = kept[:, token, head], token, head
        means[token, head], log_sums[token, head] = softmax_row(
            natural[parts], wide(part_out[parts])
        )
    return stored_results(means, log_sums, out, lse, conventions)


def merge(name: str, part_out: Array, part_lse: Array, with_lse: bool, **conventions: str) -> Case:
    return launch(
        merge_states,
        name,
        part_out=part_out,
        part_lse=part_lse,
        out=Output(part_out.dtype, part_out.shape[1:]),
        lse=Output(F32, part_lse.shape[1:]) if with_lse else None,
        **conventions,
    )


def witness(name: str, part_out: ArrayLike, part_lse: ArrayLike) -> Case:
    """From one number a part, or one a part and token."""
    sums = f32(part_lse).reshape(np.shape(part_lse)[0], -1, 1)
    return merge(name, f32(part_out).reshape(*sums.shape, 1), sums, with_lse=True)


def witnesses() -> Iterator[Case]:
    ln2, ln3, ln8, ln10 = np.log([2, 3, 8, 10]).tolist()
    empty, nan = -np.inf, np.nan
    yield witness("witness-two-parts", [0, 10], [ln2, ln8]).gives(1e-6, out=8, lse=ln10)
    yield witness("witness-empty-part", [0, 10, nan], [ln2, ln8, empty]).gives(
        1e-6, out=8, lse=ln10
    )
    # The second token gives the file a result that scaling would change.
    yield witness(
        "witness-all-empty", [[nan, 0.0], [7.0, 10.0]], [[empty, ln2], [empty, ln8]]
    ).gives(1e-6, out=[0, 8], lse=[empty, ln10])
    yield witness("witness-two-ranks", [4.5, 3], [ln2, 0]).gives(1e-6, out=4, lse=ln3)
    yield witness("witness-four-ranks", [0, 3, 9, nan], [0, 0, 0, empty]).gives(
        1e-6, out=4, lse=ln3
    )


def drawn(name: str, dtype: DType, parts: int, with_lse: bool, conventions: dict[str, str]) -> Case:
    draw = Draw(name)
    tokens, heads, size = 3, 2, 11
    part_out = draw.normal(dtype, parts, tokens, heads, size)
    part_lse = draw.normal(F32, parts, tokens, heads, deviation=2)
    part_lse[:, 2, 1] += 100  # Past what exp holds in float32.
    marker = LSE_OF_AN_EMPTY_ROW[conventions.get("lse_empty", "neg_inf")]
    for where, value in (
        (np.s_[0, 0, 0], marker),
        (np.s_[-1, 0, 1], -np.inf),
        (np.s_[:, 1, 0], marker),
    ):
        part_out[where], part_lse[where] = np.nan, value
    if conventions.get("lse_layout") == "HT":
        part_lse = part_lse.swapaxes(1, 2)
    return merge(name, part_out, part_lse, with_lse, **conventions)


def seeded() -> Iterator[Case]:
    for dtype, parts in zip(ACTIVATION_DTYPES, (2, 9, 4), strict=True):
        yield drawn(str(dtype), dtype, parts, True, {})
    yield drawn("one-part", BF16, 1, True, {})
    yield drawn("no-lse", BF16, 3, False, {})
    for name, conventions in each_value(
        lse_base=("2",), lse_layout=("HT",), lse_empty=("pos_inf", "neg_1e30", "neg_5e4")
    ):
        yield drawn(name, BF16, 3, True, conventions)
