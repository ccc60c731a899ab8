from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from golden.arrays import F32, Array, f32, i32, rounded
from golden.case import Case, Output, Tensors, each_value, launch
from golden.gated_delta import Batch, Steps, Variant, scalar_steps, step_variants
from golden.padding import blank, is_padding


def gated_delta_prefill(
    slots: Array,
    query_start_loc: Array,
    state: Array,
    out: Output,
    has_initial_state: Array | None = None,
    pad_slot: str = "negative",
    pad_output: str = "zero",
    **others: Any,
) -> Tensors:
    steps = Steps(**others)
    after = {"out": blank(out, pad_output), "state": state.copy()}
    for request, slot in enumerate(slots.tolist()):
        tokens = range(*query_start_loc[request : request + 2])
        if is_padding(slot, pad_slot) or not tokens:
            continue
        resumes = has_initial_state is not None and has_initial_state[request]
        matrix = steps.start(state, slot if resumes else None)
        for n in tokens:
            matrix, _, o = steps.run(matrix, n)
            after["out"][n] = rounded(o, out.dtype)
        after["state"][slot] = rounded(steps.laid_out(matrix), state.dtype)
    return after


def witnesses() -> Iterator[Case]:
    for name, state, resumes, out in (
        ("witness-resumed", 2.0, True, [4.0, 6.0]),
        ("witness-fresh", np.nan, False, [3.0, 5.5]),
    ):
        yield launch(
            gated_delta_prefill,
            name,
            **scalar_steps(q=1, g=0, beta=0.5, v=[6, 8]),
            slots=i32([0]),
            query_start_loc=i32([0, 2]),
            has_initial_state=np.array([resumes]),
            state=f32([[[[state]]]]),
        ).gives(out=out, state=out[-1])


def drawn(variant: Variant) -> Case:
    batch = Batch(variant)
    state = batch.state()
    state[batch.slots[2]] = np.nan  # This request never has an initial state.
    return launch(
        gated_delta_prefill,
        variant.name,
        **batch.arguments(has_initial_state=np.array([True, False, False, True, False, True])),
        slots=batch.slots,
        query_start_loc=batch.starts,
        state=state,
        out=batch.out,
        **variant.conventions,
    )


def variants() -> Iterator[Variant]:
    yield from step_variants()
    several_chunks = (131, 64, 5, 0, 0, 0)
    yield Variant("gdn-several-chunks", lengths=several_chunks)
    yield Variant("kda-several-chunks", F32, kda=True, sizes=(1, 1, 4, 3), lengths=several_chunks)
    padded = Variant("padded-requests-with-rows", lengths=(3, 0, 2, 2, 1, 2))
    yield padded
    for name, conventions in each_value(
        pad_slot=("minus_one", "null_block", "nonpositive", "none"),
        pad_output=("unwritten",),
        state_layout=("kv",),
    ):
        yield replace(padded, name=name, conventions=conventions)


def seeded() -> Iterator[Case]:
    yield drawn(Variant("no-initial-states"))
    for variant in variants():
        yield drawn(variant.adding("has_initial_state"))
