from collections.abc import Iterator

import numpy as np

from golden.arrays import F32, Array, f32, i32
from golden.case import Case, Output, Tensors, launch
from golden.causal_conv import CHANNELS, Variant, convolved, variants
from golden.padding import blank, is_padding


def causal_conv1d_update(
    x: Array,
    weight: Array,
    slots: Array,
    activation: str,
    conv_state: Array,
    out: Output,
    bias: Array | None = None,
    rows: Array | None = None,
    windows: Array | None = None,
    pad_slot: str = "negative",
    pad_output: str = "zero",
) -> Tensors:
    results = x.copy() if pad_output == "passthrough" else blank(out, pad_output)
    after = {"out": results, "conv_state": conv_state.copy()}
    if windows is not None:
        after["windows"] = windows.copy()
    for request, slot in enumerate(slots.tolist()):
        if is_padding(slot, pad_slot):
            continue
        results[request], histories = convolved(
            conv_state[slot], x[request], weight, bias, activation
        )
        after["conv_state"][slot] = histories[-1]
        if windows is not None:
            row = request if rows is None else rows[request]
            after["windows"][row, : len(histories)] = histories
    return after


def witnesses() -> Iterator[Case]:
    yield launch(
        causal_conv1d_update,
        "witness-windows",
        x=f32([1, 2, np.nan, np.nan]).reshape(2, 2, 1),
        weight=f32([[1, 10, 100]]),
        slots=i32([0, -1]),
        activation="none",
        conv_state=f32([[[4, 5]]]),
        windows=f32(np.full((2, 2, 1, 2), 9)),
        out=Output(F32, (2, 2, 1)),
    ).gives(out=[154, 215, 0, 0], conv_state=[1, 2], windows=[5, 1, 1, 2, 9, 9, 9, 9])


def drawn(variant: Variant, tokens: int, with_rows: bool) -> Case:
    x = variant.draw.normal(variant.dtype, 7, tokens, CHANNELS)
    windows = variant.draw.normal(variant.dtype, 8, tokens + 1, CHANNELS, variant.width - 1)
    return launch(
        causal_conv1d_update,
        variant.name,
        x=x,
        **variant.arguments(),
        rows=i32([2, 6, 7, 0, 1, 4, 3]) if with_rows else None,
        windows=windows if variant.with_options else None,
        out=Output(x.dtype, x.shape),
    )


def seeded() -> Iterator[Case]:
    for variant in variants():
        yield drawn(variant, tokens=2, with_rows=variant.with_options)
    yield drawn(Variant("decode", with_options=False), tokens=1, with_rows=False)
    yield drawn(Variant("windows-without-rows"), tokens=5, with_rows=False)
