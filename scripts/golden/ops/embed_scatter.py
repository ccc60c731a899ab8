from collections.abc import Iterator

import numpy as np

from golden.arrays import BF16, F16, F32, Array, f32
from golden.case import Case, Rejected, Tensors, launch
from golden.draw import Draw


def embed_scatter(
    mm_embeds: Array, is_multimodal: Array, inputs_embeds: Array, length_mismatch: str = "strict"
) -> Tensors:
    rows = mm_embeds.reshape(-1, mm_embeds.shape[-1])
    surplus = len(rows) - np.count_nonzero(is_multimodal)
    if surplus < 0 or (surplus > 0 and length_mismatch == "strict"):
        raise Rejected
    after = inputs_embeds.copy()
    after[is_multimodal] = rows[surplus:]
    return {"inputs_embeds": after}


def witness(name: str, mm_embeds: Array, length_mismatch: str = "strict") -> Case:
    return launch(
        embed_scatter,
        name,
        mm_embeds=mm_embeds,
        is_multimodal=np.array([False, True, False, True]),
        inputs_embeds=f32([[1], [2], [3], [4]]),
        length_mismatch=length_mismatch,
    )


def witnesses() -> Iterator[Case]:
    stated, surplus = [1, 7, 3, 8], f32([[[5], [6]], [[7], [8]]])
    yield witness("witness-rank-2", f32([[7], [8]])).gives(inputs_embeds=stated)
    yield witness("witness-rank-3", f32([[[7], [8]]])).gives(inputs_embeds=stated)
    yield witness("witness-surplus-strict", surplus).is_rejected()
    yield witness("witness-surplus-crop", surplus, "crop").gives(inputs_embeds=stated)
    for rule in ("strict", "crop"):
        yield witness(f"witness-shortage-{rule}", f32([[7]]), rule).is_rejected()


def seeded() -> Iterator[Case]:
    tokens = 15
    for name, dtype, shape, placeholders, length_mismatch in (
        ("bfloat16", BF16, (6, 16), 6, None),
        ("float16-rank-3", F16, (2, 3, 9), 6, None),
        ("float32-rank-4", F32, (2, 3, 2, 5), 12, None),
        ("length_mismatch-crop", BF16, (3, 3, 8), 5, "crop"),
        ("length_mismatch-crop-no-placeholder", BF16, (2, 8), 0, "crop"),
    ):
        draw = Draw(name)
        yield launch(
            embed_scatter,
            name,
            mm_embeds=draw.normal(dtype, *shape),
            is_multimodal=draw.random.permutation(tokens) < placeholders,
            inputs_embeds=draw.normal(dtype, tokens, shape[-1]),
            length_mismatch=length_mismatch,
        )
