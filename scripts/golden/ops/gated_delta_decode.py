from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from golden.arrays import BF16, F32, Array, DType, f32, i32, rounded, wide
from golden.case import Case, Output, Tensors, each_value, launch
from golden.gated_delta import SLOTS, Batch, Steps, Variant, scalar_steps, step_variants
from golden.padding import blank, is_padding

RING = ("ring_d", "ring_k", "ring_g", "write_pos")


def replayed(matrix: Array, ring: Tensors, slot: int, group_size: int) -> Array:
    for position in range(ring["write_pos"][slot]):
        d, k, gamma = (wide(ring[name][slot, :, position]) for name in RING[:3])
        decay = np.exp(gamma).reshape(len(matrix), 1, -1)
        matrix = matrix * decay + d[:, :, None] * np.repeat(k, group_size, axis=0)[:, None, :]
    return matrix


def gated_delta_decode(
    slots: Array,
    state: Array,
    out: Output,
    force_flush: Array | None = None,
    pad_slot: str = "negative",
    pad_output: str = "zero",
    **others: Any,
) -> Tensors:
    ring = {name: others.pop(name).copy() for name in RING if name in others}
    steps = Steps(**others)
    after = {"out": blank(out, pad_output), "state": state.copy(), **ring}
    for request, slot in enumerate(slots.tolist()):
        if is_padding(slot, pad_slot):
            if pad_output == "zero_state":
                _, _, o = steps.run(steps.start(state, None), request)
                after["out"][request] = rounded(o, out.dtype)
            continue
        matrix = steps.start(state, slot)
        if ring:
            matrix = replayed(matrix, ring, slot, steps.group_size)
        matrix, d, o = steps.run(matrix, request)
        after["out"][request] = rounded(o, out.dtype)

        forced = force_flush is not None and force_flush[request] != 0
        if ring and not forced and ring["write_pos"][slot] < ring["ring_d"].shape[2] - 1:
            entries = (d, steps.keys[request, :: steps.group_size], steps.gamma[request])
            for name, entry in zip(RING[:3], entries, strict=True):
                place = ring[name][slot, :, ring["write_pos"][slot]]
                place[...] = rounded(entry, place.dtype).reshape(place.shape)
            ring["write_pos"][slot] += 1
        else:
            after["state"][slot] = rounded(steps.laid_out(matrix), state.dtype)
            if ring:
                ring["write_pos"][slot] = 0
    return after


def decode_one(name: str, slot: int, beta: float, v: float, pools: Tensors) -> Case:
    """A witness's call. The pools may be what an earlier call gave."""
    return launch(
        gated_delta_decode,
        name,
        **scalar_steps(q=1, g=0, beta=beta, v=[v]),
        slots=i32([slot]),
        **{key: pools[key] for key in ("state", *RING) if key in pools},
    )


def stale_ring(slots: int, length: int) -> Tensors:
    """Every other dimension is 1, and every entry 9."""
    return {
        "ring_d": f32(np.full((slots, 1, length, 1), 9)),
        "ring_k": f32(np.full((slots, 1, length, 1), 9)),
        "ring_g": f32(np.full((slots, 1, length), 9)),
    }


def witnesses() -> Iterator[Case]:
    plain = {"state": f32([[[[2]]]])}
    first = decode_one("witness-plain-1", 0, 0.5, 6, plain)
    yield first.gives(out=4, state=4)
    yield decode_one("witness-plain-2", 0, 0.5, 8, first.expected).gives(out=6, state=6)

    first = decode_one(
        "witness-ring-1", 0, 0.5, 6, plain | stale_ring(1, 2) | {"write_pos": i32([0])}
    )
    yield first.gives(out=4, state=2, ring_d=[2, 9], ring_k=[1, 9], ring_g=[0, 9], write_pos=1)
    yield decode_one("witness-ring-2", 0, 0.5, 8, first.expected).gives(out=6, state=6, write_pos=0)


def drawn(variant: Variant, ring_dtype: DType | None = None, length: int = 4) -> Case:
    batch = Batch(replace(variant, lengths=(1,) * 6), tail_rows=0)
    draw, dtype = batch.draw, ring_dtype or variant.dtype
    heads, value_heads, key_size, value_size = variant.sizes
    rings = {
        "ring_d": draw.normal(dtype, SLOTS, value_heads, length, value_size),
        "ring_k": draw.normal(dtype, SLOTS, heads, length, key_size, deviation=key_size**-0.5),
        "ring_g": draw.uniform(F32, -1, 0, SLOTS, value_heads, length, *batch.channels),
    }
    # The live slots, 3 to 5, have an empty, a full and a half-full ring.
    write_pos = i32(np.array([1, 3, 2, 0, 3, 2]) % length)
    for ring in rings.values():
        for slot, pending in enumerate(write_pos):
            ring[slot, :, pending:] = np.nan
    return launch(
        gated_delta_decode,
        variant.name,
        **batch.arguments(**rings, write_pos=write_pos, force_flush=i32([7, 0, 0, 1, 0, 1])),
        slots=batch.slots,
        state=batch.state(),
        out=batch.out,
        **variant.conventions,
    )


def seeded() -> Iterator[Case]:
    yield from map(drawn, step_variants())
    for variant in step_variants("ring-"):
        yield drawn(variant.adding(*RING))
    yield drawn(Variant("ring-of-float32").adding(*RING), ring_dtype=F32)
    yield drawn(Variant("ring-of-one").adding(*RING), length=1)
    yield drawn(Variant("ring-force_flush").adding(*RING, "force_flush"))
    for name, conventions in each_value(
        pad_slot=("minus_one", "null_block", "nonpositive", "none"),
        pad_output=("unwritten", "zero_state"),
        state_layout=("kv",),
        beta_rounding=("act",),
    ):
        variant = Variant(name, gate_dtype=BF16, conventions=conventions)
        yield drawn(variant)
        if "pad_slot" not in conventions:
            yield drawn(replace(variant, name=f"ring-{name}").adding(*RING))
