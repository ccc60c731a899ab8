from collections.abc import Iterator

from golden.arrays import BF16, F16, F32, Array, DType, f32, i32
from golden.case import Case, Tensors, launch
from golden.draw import Draw
from golden.padding import is_padding


def state_commit(
    src: Array,
    slots: Array,
    accepted: Array,
    dst: Array,
    rows: Array | None = None,
    pad_slot: str = "negative",
) -> Tensors:
    after = dst.copy()
    for request, (slot, count) in enumerate(zip(slots.tolist(), accepted.tolist(), strict=True)):
        row = request if rows is None else rows[request]
        in_range = slot < dst.shape[1] and 0 <= row < src.shape[1] and 1 <= count <= src.shape[2]
        if in_range and not is_padding(slot, pad_slot):
            after[:, slot] = src[:, row, count - 1]
    return {"dst": after}


def witnesses() -> Iterator[Case]:
    yield launch(
        state_commit,
        "witness-last-accepted",
        src=f32([10, 11, 12, 20, 21, 22, 30, 31, 32]).reshape(1, 3, 3, 1, 1),
        slots=i32([2, 0, -1]),
        accepted=i32([2, 0, 3]),
        dst=f32([1, 2, 3]).reshape(1, 3, 1, 1),
    ).gives(dst=[1, 2, 11])


def drawn(name: str, dtype: DType, entry: tuple[int, ...], **others: Array | str) -> Case:
    """Two layers, four rows of three steps, and five slots."""
    draw = Draw(name)
    src, dst = draw.normal(dtype, 2, 4, 3, *entry), draw.normal(dtype, 2, 5, *entry)
    return launch(state_commit, name, src=src, **others, dst=dst)


def seeded() -> Iterator[Case]:
    padded = {"slots": i32([4, -1, 0, 2]), "accepted": i32([3, 2, 1, 2])}
    yield drawn("float32-snapshots", F32, (2, 3, 4), **padded)
    yield drawn("bfloat16-windows", BF16, (11, 3), **padded)
    yield drawn("float16-rows", F16, (8, 2), **padded, rows=i32([1, 0, 3, 2]))
    yield drawn(
        "out-of-range",
        BF16,
        (1, 2, 4),
        slots=i32([5, -7, 0, 1, 2, 3, 3, 4]),
        accepted=i32([1, 1, 4, -1, 2, 2, 3, 0]),
        rows=i32([0, 0, 1, 1, 4, -1, 2, 3]),
    )
    yield drawn(
        "more-requests-than-rows", F32, (3, 1), slots=i32([4, 3, 2, 1, 0]), accepted=i32([2] * 5)
    )
    yield drawn(
        "pad_slot-none", F32, (3, 2), slots=i32([1, 0, 3]), accepted=i32([0, 3, 1]), pad_slot="none"
    )
