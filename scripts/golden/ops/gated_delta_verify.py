from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from golden.activations import sigmoid
from golden.arrays import BF16, F16, F32, Array, f32, i32, real, rounded, wide
from golden.case import Argument, Case, Output, Tensors, each_value, launch
from golden.gated_delta import SLOTS, Batch, Steps, Variant, step_variants
from golden.padding import blank, is_padding

RINGS = ("ring_k", "ring_v", "ring_g", "ring_beta")
NORM = ("norm_gate", "norm_weight", "norm_eps")


def gated_delta_verify(
    slots: Array,
    query_start_loc: Array,
    state: Array,
    out: Output,
    snapshots: Array | None = None,
    rows: Array | None = None,
    norm_gate: Array | None = None,
    norm_weight: Array | None = None,
    norm_eps: float = 0,
    pad_slot: str = "negative",
    pad_output: str = "zero",
    **others: Any,
) -> Tensors:
    rings = {name: others.pop(name).copy() for name in RINGS if name in others}
    steps = Steps(**others)
    entries = (steps.raw_keys, steps.values, steps.gamma, steps.strength)

    after = {"out": blank(out, pad_output), **rings}
    if snapshots is not None:
        after["snapshots"] = snapshots.copy()
    for request, slot in enumerate(slots.tolist()):
        live = not is_padding(slot, pad_slot)
        if not live and pad_output != "zero_state":
            continue
        matrix = steps.start(state, slot if live else None)
        for position, n in enumerate(range(*query_start_loc[request : request + 2])):
            matrix, _, o = steps.run(matrix, n)
            if norm_gate is not None and norm_weight is not None:
                rms = np.sqrt(np.mean(o * o, axis=-1, keepdims=True) + norm_eps)
                o = o / rms * wide(norm_weight) * sigmoid(wide(norm_gate[n]))
            after["out"][n] = rounded(o, out.dtype)
            if live and snapshots is not None:
                row = request if rows is None else rows[request]
                after["snapshots"][row, position] = rounded(steps.laid_out(matrix), state.dtype)
            if live and rings:
                for ring, entry in zip(rings.values(), entries, strict=True):
                    place = ring[slot, :, position]
                    place[...] = rounded(entry[n], ring.dtype).reshape(place.shape)
    return after


def witness(name: str, tokens: int, tensors: Tensors, **scalars: Argument) -> Case:
    return launch(
        gated_delta_verify,
        name,
        **tensors,
        **scalars,
        scale=1.0,
        qk_l2norm=False,
        activation="none",
        state=f32([np.nan, np.nan, 2, 4]).reshape(2, 1, 1, 2),
        out=Output(F32, (tokens, 1, 1)),
    )


def witnesses() -> Iterator[Case]:
    def then_nan(first: ArrayLike, second: ArrayLike) -> Array:
        """Two rows of one head, and four pad rows."""
        rows = np.full((6, 1, *np.shape(first)), np.nan, F32)
        rows[0], rows[1] = first, second
        return rows

    padded = {
        "q": then_nan([1, 1], [1, 2]),
        "k": then_nan([1, 0], [0, 1]),
        "v": then_nan([6], [3]),
        "g": then_nan([0, 0], [-200, 0]),
        "beta": then_nan(0.5, 1),
        "slots": i32([1, -1, -1]),
        "query_start_loc": i32([0, 2, 2, 2]),
    }
    out = [8, 6, 0, 0, 0, 0]
    yield witness("witness-two-padded-requests", 6, padded).gives(out=out)
    shapes = ((2, 1, 2, 2), (2, 1, 2, 1), (2, 1, 2, 2), (2, 1, 2))
    rings = {name: f32(np.full(shape, 9)) for name, shape in zip(RINGS, shapes, strict=True)}
    yield witness("witness-ring", 6, padded | rings).gives(
        out=out,
        ring_k=[9, 9, 9, 9, 1, 0, 0, 1],
        ring_v=[9, 9, 6, 3],
        ring_g=[9, 9, 9, 9, 0, 0, -200, 0],
        ring_beta=[9, 9, 0.5, 1],
    )
    padded["snapshots"] = f32(np.full((3, 2, 1, 1, 2), 9))
    yield witness("witness-snapshots", 6, padded).gives(out=out, snapshots=[4, 4, 0, 3] + [9] * 8)

    gated = {
        "q": f32([[[1, 0]]]),
        "k": f32([[[1, 0]]]),
        "v": f32([[[5]]]),
        "g": f32([[0]]),
        "beta": f32([[0]]),
        "A_log": f32([0]),
        "slots": i32([1]),
        "query_start_loc": i32([0, 1]),
        "snapshots": f32(np.full((1, 1, 1, 1, 2), 9)),
    }
    yield witness("witness-gates", 1, gated).gives(1e-6, out=3, snapshots=[3, 2])
    gated |= {"norm_gate": f32([[[0]]]), "norm_weight": f32([4])}
    yield witness("witness-norm", 1, gated, norm_eps=7.0).gives(1e-6, out=1.5, snapshots=[3, 2])


def drawn(variant: Variant) -> Case:
    batch = Batch(variant)
    draw, longest = batch.draw, max(variant.lengths)
    heads, value_heads, key_size, value_size = variant.sizes
    snapshots = draw.normal(variant.state_dtype, len(batch.slots), longest, *batch.matrices)
    state = batch.state()
    return launch(
        gated_delta_verify,
        variant.name,
        **batch.arguments(
            snapshots=snapshots,
            rows=i32([4, 0, 2, -1, -1, -1]),
            ring_k=draw.normal(variant.dtype, SLOTS, heads, longest + 1, key_size),
            ring_v=draw.normal(variant.dtype, SLOTS, value_heads, longest + 1, value_size),
            ring_g=draw.normal(F32, SLOTS, value_heads, longest + 1, *batch.channels),
            ring_beta=draw.normal(F32, SLOTS, value_heads, longest + 1),
            norm_gate=draw.normal(variant.dtype, *batch.out.shape),
            norm_weight=draw.normal(F32, value_size),
            norm_eps=real(0.01),
        ),
        activation=variant.activation,
        slots=batch.slots,
        query_start_loc=batch.starts,
        state=state,
        out=batch.out,
        **variant.conventions,
    )


def variants() -> Iterator[Variant]:
    padded_rows = (3, 0, 2, 2, 1, 2)
    basic = {variant.name: variant for variant in step_variants()}
    yield basic["gdn-bfloat16"].adding("snapshots")
    yield basic["gdn-float16"]
    yield basic["gdn-float32-plain-gates"].adding("snapshots")
    yield Variant("gdn-128-keys", sizes=(1, 1, 128, 4))
    yield replace(basic["kda-bfloat16"], activation="silu").adding("snapshots", "rows")
    yield basic["kda-float16-plain-gates"]
    yield replace(basic["kda-float32"], activation="silu").adding("snapshots")
    yield replace(basic["bfloat16-state"], lengths=(8, 1, 2, 0, 0, 0)).adding("snapshots")
    yield Variant("padded-requests-with-rows", lengths=padded_rows).adding("snapshots")
    padded = Variant("", gate_dtype=BF16, lengths=padded_rows)
    for name, conventions in each_value(
        pad_slot=("minus_one", "null_block", "nonpositive", "none"),
        pad_output=("unwritten", "zero_state"),
        state_layout=("kv",),
        beta_rounding=("act",),
    ):
        yield replace(padded, name=name, conventions=conventions).adding("snapshots")

    for variant in step_variants("ring-"):
        yield variant.adding(*RINGS)
    yield Variant("ring-norm-silu", kda=True, activation="silu").adding(*RINGS, *NORM)
    for name, conventions in each_value(
        pad_slot=("null_block",), pad_output=("zero_state",), beta_rounding=("act",)
    ):
        yield replace(padded, name=f"ring-norm-{name}", conventions=conventions).adding(
            *RINGS, *NORM
        )
    yield Variant("norm-float16", F16).adding(*NORM)
    yield Variant("norm-float32-snapshots", F32, sizes=(2, 4, 5, 9)).adding("snapshots", *NORM)


def seeded() -> Iterator[Case]:
    return map(drawn, variants())
