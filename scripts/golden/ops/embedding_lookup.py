from collections.abc import Iterator

import numpy as np

from golden.arrays import BF16, F16, F32, Array, f32, i32, i64
from golden.case import Argument, Case, Output, Rejected, Tensors, launch
from golden.draw import Draw


def embedding_lookup(
    input_ids: Array,
    weight: Array,
    vocab_size: int,
    out: Output,
    vocab_start: int = 0,
    markers: Array | None = None,
    bad_id: str = "reject",
    oov_row: str = "zero",
) -> Tensors:
    rows = np.zeros(out.shape, out.dtype)
    for position, token in enumerate(input_ids.tolist()):
        if not 0 <= token < vocab_size:
            if bad_id == "reject" and (markers is None or token not in markers.tolist()):
                raise Rejected
            if oov_row == "zero":
                continue
            token = vocab_size - 1 if oov_row == "clamp" and token > 0 else 0
        if 0 <= token - vocab_start < len(weight):
            rows[position] = weight[token - vocab_start]
    return {"out": rows}


def look_up(name: str, input_ids: Array, weight: Array, **others: Argument) -> Case:
    out = Output(weight.dtype, (len(input_ids), weight.shape[1]))
    return launch(embedding_lookup, name, input_ids=input_ids, weight=weight, **others, out=out)


def witnesses() -> Iterator[Case]:
    ids, weight, markers = i64([2, -200, 0]), f32([10, 11, 12, np.nan])[:, None], i64([-200])
    yield look_up("witness-marker", ids, weight, vocab_size=3, markers=markers).gives(
        out=[12, 0, 10]
    )
    yield look_up(
        "witness-shard", ids, weight[2:], vocab_size=3, vocab_start=2, markers=markers
    ).gives(out=[12, 0, 0])
    for name, token in (
        ("padded-row", 3),
        ("minus-one", -1),
        ("marker-not-supplied", -200),
        ("past-32-bits", 2**32 + 1),
    ):
        yield look_up(f"witness-{name}", i64([token]), weight, vocab_size=3).is_rejected()


def seeded() -> Iterator[Case]:
    # Ten tokens in a table of twelve rows. One marker is an ordinary id.
    markers = i64([-200, 11, 4, 2**40 + 5])
    plain, marked = [9, 0, 4, 4, 7, 3], [9, -200, 4, 11, 0, 2**40 + 5, 7, 3]
    invalid = i64([*marked, -1, 10, 2**32 + 1])

    def table(name: str, first: int = 0, end: int = 12) -> Array:
        return Draw(name).normal(BF16, end - first, 9)

    yield look_up("float16-int32", i32(plain), Draw("float16").normal(F16, 12, 16), vocab_size=10)
    yield look_up(
        "float32-markers",
        i64(marked),
        Draw("float32").normal(F32, 12, 5),
        vocab_size=10,
        markers=markers,
    )
    yield look_up("middle-shard", i32(plain), table("middle", 4, 7), vocab_size=10, vocab_start=4)
    for oov_row in ("zero", "clamp", "first"):
        for first, end in ((0, 6), (6, 12)):
            name = f"oov_row-{oov_row}-from-{first}"
            yield look_up(
                name,
                i64(marked),
                table(name, first, end),
                vocab_size=10,
                vocab_start=first,
                markers=markers,
                oov_row=oov_row,
            )
        name = f"bad_id-unchecked-{oov_row}"
        yield look_up(
            name, invalid, table(name), vocab_size=10, bad_id="unchecked", oov_row=oov_row
        )
