from collections.abc import Iterator

import numpy as np

from golden.arrays import F32, Array, f32, i32
from golden.case import Case, Output, Tensors, launch
from golden.causal_conv import CHANNELS, convolved, variants
from golden.padding import blank, is_padding


def causal_conv1d_prefill(
    x: Array,
    weight: Array,
    query_start_loc: Array,
    slots: Array,
    activation: str,
    conv_state: Array,
    out: Output,
    bias: Array | None = None,
    has_initial_state: Array | None = None,
    pad_slot: str = "negative",
    pad_output: str = "zero",
) -> Tensors:
    results = x.copy() if pad_output == "passthrough" else blank(out, pad_output)
    states = conv_state.copy()
    for request, slot in enumerate(slots.tolist()):
        first, end = query_start_loc[request : request + 2]
        if is_padding(slot, pad_slot) or first == end:
            continue
        resumes = has_initial_state is not None and has_initial_state[request]
        history = conv_state[slot] if resumes else np.zeros_like(conv_state[slot])
        results[first:end], histories = convolved(history, x[first:end], weight, bias, activation)
        states[slot] = histories[-1]
    return {"out": results, "conv_state": states}


def witnesses() -> Iterator[Case]:
    yield launch(
        causal_conv1d_prefill,
        "witness-fresh-and-resumed",
        x=f32([[1], [2], [3]]),
        weight=f32([[1, 10, 100]]),
        query_start_loc=i32([0, 2, 3]),
        slots=i32([1, 0]),
        has_initial_state=np.array([False, True]),
        activation="none",
        conv_state=f32([4, 5, np.nan, np.nan]).reshape(2, 1, 2),
        out=Output(F32, (3, 1)),
    ).gives(out=[100, 210, 354], conv_state=[5, 3, 1, 2])


def seeded() -> Iterator[Case]:
    # Live requests that are long, shorter than the history with and without one, and empty.
    starts = i32([0, *np.cumsum([9, 2, 1, 2, 0, 0, 1])])
    resumes = np.array([True, True, True, False, False, True, False])
    for variant in variants():
        x = variant.draw.normal(variant.dtype, starts[-1] + 2, CHANNELS)
        yield launch(
            causal_conv1d_prefill,
            variant.name,
            x=x,
            query_start_loc=starts,
            has_initial_state=resumes if variant.with_options else None,
            **variant.arguments(),
            out=Output(x.dtype, x.shape),
        )
