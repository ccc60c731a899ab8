from collections.abc import Iterator

import numpy as np

from golden.activations import sigmoid
from golden.arrays import ACTIVATION_DTYPES, F32, I32, Array, DType, f32, rounded, softmax, wide
from golden.case import Argument, Case, Output, Tensors, each_value, launch
from golden.draw import Draw
from golden.padding import SENTINELS


def moe_topk(
    logits: Array,
    topk_weights: Output,
    topk_ids: Output,
    correction_bias: Array | None = None,
    scoring_func: str = "softmax",
    renormalize: bool = False,
    num_token_non_padded: int | None = None,
    **conventions: str,
) -> Tensors:
    rows = [softmax(z, 1) if scoring_func == "softmax" else sigmoid(z) for z in wide(logits)]
    scores = np.nan_to_num(rows, nan=0)
    keys = scores + (0 if correction_bias is None else wide(correction_bias))
    ids = np.argsort(-keys, axis=1, kind="stable")[:, : topk_ids.shape[1]]
    weights = np.take_along_axis(scores, ids, axis=1)
    if renormalize:
        sums = weights.sum(axis=1, keepdims=True)
        weights /= np.where(sums > 0, sums, 1)
    if num_token_non_padded is not None:
        ids[num_token_non_padded:] = SENTINELS[conventions.get("pad_slot", "minus_one")]
        if conventions.get("pad_output", "zero") == "zero":
            weights[num_token_non_padded:] = 0
    return {"topk_weights": topk_weights.holding(weights), "topk_ids": topk_ids.holding(ids)}


def route(name: str, logits: Array, chosen: int, /, **others: Argument) -> Case:
    shape = (len(logits), chosen)
    return launch(
        moe_topk,
        name,
        logits=logits,
        **others,
        topk_weights=Output(F32, shape),
        topk_ids=Output(I32, shape),
    )


def witnesses() -> Iterator[Case]:
    logits = np.full((3, 4), np.nan, F32)
    logits[0] = np.log([1, 4, 2, 2])
    yield route(
        "witness-nan-and-padding", logits, 2, renormalize=True, num_token_non_padded=2
    ).gives(1e-7, topk_ids=[1, 2, 0, 1, -1, -1], topk_weights=[2 / 3, 1 / 3, 0, 0, 0, 0])
    yield route(
        "witness-bias",
        f32(np.log([[1, 3, 1, 1]])),
        2,
        correction_bias=f32([0, 0, 0, 1]),
        scoring_func="sigmoid",
    ).gives(1e-7, topk_ids=[3, 1], topk_weights=[0.5, 0.75])


def drawn(name: str, dtype: DType, experts: int, chosen: int, /, **others: Argument) -> Case:
    """Evenly spaced logits in any order. One row has a tie for first place, and one a NaN."""
    spaced = np.tile(np.linspace(-3, 3, experts), (6, 1))
    logits = rounded(Draw(name).random.permuted(spaced, axis=1), dtype)
    logits[1, [1, -1]] = 4
    logits[2, 0] = np.nan
    logits[3, 2] = -np.inf
    return route(name, logits, chosen, **others)


def seeded() -> Iterator[Case]:
    for dtype, experts, chosen in zip(ACTIVATION_DTYPES, (8, 70, 5), (2, 8, 5), strict=True):
        yield drawn(f"{dtype}-softmax", dtype, experts, chosen)
        yield drawn(
            f"{dtype}-sigmoid-bias",
            dtype,
            experts,
            chosen,
            correction_bias=Draw(str(dtype)).normal(F32, experts, deviation=0.3),
            scoring_func="sigmoid",
            renormalize=True,
        )
    bias = Draw("bias").normal(F32, 9, deviation=0.1)
    yield drawn(
        "softmax-bias", F32, 9, 3, correction_bias=bias, scoring_func="softmax", renormalize=True
    )
    yield drawn("sigmoid-padded", F32, 9, 3, scoring_func="sigmoid", num_token_non_padded=4)
    yield drawn("pad_slot-none", F32, 9, 3, pad_slot="none")
    for name, conventions in each_value(
        pad_slot=("null_block",),
        pad_output=("unspecified",),
        nan_row=("in_range",),
        topk_ties=("any",),
    ):
        yield drawn(name, F32, 9, 3, num_token_non_padded=5, **conventions)
