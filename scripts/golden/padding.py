"""The pad_slot and pad_output conventions."""

import numpy as np

from golden.arrays import Array
from golden.case import Output

# A slot that each rule reads as padding. `none` has no such slot.
SENTINELS = {"negative": -1, "minus_one": -1, "null_block": 0, "nonpositive": 0, "sink": 0}

# Three slots for a case to use: padding in each way that the rule allows, or live under `none`.
PADDED_SLOTS = {
    "negative": (-1, -7, -1),
    "minus_one": (-1, -1, -1),
    "null_block": (0, 0, 0),
    "nonpositive": (0, -1, -7),
    "sink": (0, 0, 0),
    "none": (0, 1, 2),
}


def is_padding(slot: int, pad_slot: str) -> bool:
    return {
        "negative": slot < 0,
        "minus_one": slot == -1,
        "null_block": slot == 0,
        "nonpositive": slot <= 0,
        "sink": slot == 0,
        "none": False,
    }[pad_slot]


def blank(out: Output, pad_output: str) -> Array:
    """What an output holds in the rows that no request computes."""
    return np.zeros(out.shape, out.dtype) if pad_output == "zero" else out.unwritten()
