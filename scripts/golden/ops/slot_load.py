from collections.abc import Iterator

from golden.arrays import BF16, F16, F32, Array, DType, f32, i32
from golden.case import Case, Rejected, Tensors, launch
from golden.draw import Draw
from golden.ops.gated_delta_decode import decode_one, stale_ring
from golden.padding import is_padding


def slot_load(
    host_state: Array,
    rows: Array,
    slots: Array,
    state: Array,
    host_conv_state: Array | None = None,
    conv_state: Array | None = None,
    write_pos: Array | None = None,
    pad_slot: str = "negative",
    load_wait: str = "before_replay",  # It orders the copies, and changes no value.
) -> Tensors:
    live = [not is_padding(slot, pad_slot) for slot in slots.tolist()]
    targets, sources = slots[live].tolist(), rows[live].tolist()
    if (
        not set(targets) <= set(range(state.shape[1]))
        or not set(sources) <= set(range(host_state.shape[1]))
        or len(set(targets)) < len(targets)
        or (host_conv_state is None) != (conv_state is None)
    ):
        raise Rejected
    after = {"state": state.copy()}
    after["state"][:, targets] = host_state[:, sources]
    if conv_state is not None and host_conv_state is not None:
        after["conv_state"] = conv_state.copy()
        after["conv_state"][:, targets] = host_conv_state[:, sources]
    if write_pos is not None:
        after["write_pos"] = write_pos.copy()
        after["write_pos"][targets] = 0
    return after


def witnesses() -> Iterator[Case]:
    load = launch(
        slot_load,
        "witness-cursor-reset",
        host_state=f32(2).reshape(1, 1, 1, 1, 1),
        rows=i32([0]),
        slots=i32([1]),
        state=f32([3, 5]).reshape(1, 2, 1, 1, 1),
        write_pos=i32([2, 1]),
    )
    yield load.gives(state=[3, 2], write_pos=[2, 0])

    # The decode that follows, whose file is among those of its own op.
    pools = stale_ring(slots=2, length=4)
    for ring, entry in zip(pools.values(), (7, 1, 0), strict=True):
        ring[1, 0, 0] = entry
    pools |= {"state": load.expected["state"][0], "write_pos": load.expected["write_pos"]}
    yield decode_one("witness-after-slot_load", 1, 0, 0, pools).gives(out=2)
    pools["write_pos"] = i32([2, 1])
    yield decode_one("witness-cursor-kept", 1, 0, 0, pools).gives(out=9)


def drawn(
    name: str,
    dtype: DType = F32,
    conv_dtype: DType | None = BF16,
    slots: tuple[int, ...] = (3, -1, 0, 1),
    rows: tuple[int, ...] = (2, 9, 0, 2),
    with_cursors: bool = True,
    **conventions: str,
) -> Case:
    """Two layers, three rows and five slots."""
    draw = Draw(name)
    return launch(
        slot_load,
        name,
        host_state=draw.normal(dtype, 2, 3, 2, 3, 4),
        host_conv_state=None if conv_dtype is None else draw.normal(conv_dtype, 2, 3, 5, 3),
        rows=i32(rows),
        slots=i32(slots),
        state=draw.normal(dtype, 2, 5, 2, 3, 4),
        conv_state=None if conv_dtype is None else draw.normal(conv_dtype, 2, 5, 5, 3),
        write_pos=i32([3, 1, 2, 5, 4]) if with_cursors else None,
        **conventions,
    )


def seeded() -> Iterator[Case]:
    yield drawn("float32-bfloat16")
    yield drawn("bfloat16-float16", BF16, F16)
    yield drawn("float32-no-cursors", F32, F32, with_cursors=False)
    yield drawn("bfloat16-no-windows", BF16, None)
    yield drawn("pad_slot-none", slots=(4, 0), rows=(1, 0), pad_slot="none")
    yield drawn("load_wait-per_layer", load_wait="per_layer")
    yield drawn("slot-past-the-pool", slots=(5,), rows=(0,)).is_rejected()
    yield drawn("row-past-the-pool", slots=(0,), rows=(3,)).is_rejected()
    yield drawn("repeated-slot", slots=(1, 1), rows=(0, 1)).is_rejected()
