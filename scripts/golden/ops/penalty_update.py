from collections.abc import Iterator

import numpy as np

from golden.arrays import I32, I64, Array, i32
from golden.case import Case, Tensors, launch
from golden.draw import Draw
from golden.padding import is_padding


def penalty_update(
    accepted_tokens: Array,
    accept_lens: Array,
    slots: Array,
    token_counts: Array,
    num_generated: Array,
    pad_slot: str = "negative",
) -> Tensors:
    counts, totals = token_counts.copy(), num_generated.copy()
    for tokens, length, slot in zip(accepted_tokens, accept_lens, slots.tolist(), strict=True):
        if not is_padding(slot, pad_slot):
            counts[slot] += np.bincount(tokens[:length], minlength=counts.shape[1])
            totals[slot] += length
    return {"token_counts": counts, "num_generated": totals}


def witnesses() -> Iterator[Case]:
    yield launch(
        penalty_update,
        "witness-every-accepted-token",
        accepted_tokens=i32([[7, 7, 9, 4], [5, 5, 5, 5]]),
        accept_lens=i32([3, 4]),
        slots=i32([1, -1]),
        token_counts=np.zeros((2, 10), I32),
        num_generated=i32([0, 0]),
    ).gives(token_counts=[0] * 17 + [2, 0, 1], num_generated=[0, 3])


def seeded() -> Iterator[Case]:
    pool_size, vocab_size = 5, 7
    for name, dtype, lengths, slots, pad_slot in (
        ("int32", I32, [9, 2, 0, 4, 1], [4, -1, 2, 0, -7], None),
        ("int64", I64, [3, 16, 5], [-1, 3, 1], None),
        ("decode", I64, [1, 1, 1], [2, 0, -1], None),
        ("pad_slot-none", I32, [2, 5, 0], [0, 1, 2], "none"),
    ):
        draw = Draw(name)
        tokens = draw.random.integers(0, vocab_size, (len(slots), max(lengths))).astype(dtype)
        tokens[np.arange(max(lengths)) >= i32(lengths)[:, None]] = vocab_size  # Rejected drafts.
        counts = i32(draw.random.poisson(1, (pool_size, vocab_size)))
        yield launch(
            penalty_update,
            name,
            accepted_tokens=tokens,
            accept_lens=i32(lengths),
            slots=i32(slots),
            token_counts=counts,
            num_generated=i32(counts.sum(axis=1)),
            pad_slot=pad_slot,
        )
