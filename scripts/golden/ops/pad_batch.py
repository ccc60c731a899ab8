from collections.abc import Iterator

import numpy as np

from golden.arrays import I32, I64, Array, DType, i32
from golden.case import Case, Output, Rejected, Tensors, launch
from golden.draw import Draw
from golden.padding import SENTINELS

STALE = 9


def assigned(buffer: Array, start: int, end: int, values: int | list[int]) -> Array:
    if len(buffer) < end:
        raise Rejected
    after = buffer.copy()
    after[start:end] = values
    return after


def pad_batch(
    num_reqs: int,
    num_reqs_padded: int,
    num_tokens_padded: int,
    query_len: int,
    query_start_loc: Array,
    slots: Array,
    num_reqs_out: Output,
    query_padding: str,
    slot_mapping: Array | None = None,
    pad_slot: str = "negative",
    pad_token_slot: str = "negative",
) -> Tensors:
    tokens = int(query_start_loc[num_reqs])
    added = num_reqs_padded - num_reqs
    ends, requirement = {
        "collapsed": ([tokens] * added, True),
        "uniform": (
            [tokens + query_len * (request + 1) for request in range(added)],
            query_len >= 1 and tokens + added * query_len == num_tokens_padded,
        ),
        "dummy_request": ([num_tokens_padded], added == 0),
    }[query_padding]
    if added < 0 or num_tokens_padded < tokens or not requirement:
        raise Rejected

    requests = num_reqs + len(ends)
    after = {
        "query_start_loc": assigned(query_start_loc, num_reqs + 1, requests + 1, ends),
        "slots": assigned(slots, num_reqs, requests, SENTINELS[pad_slot]),
        "num_reqs_out": num_reqs_out.holding(requests),
    }
    if slot_mapping is not None:
        sentinel = SENTINELS[pad_token_slot]
        after["slot_mapping"] = assigned(slot_mapping, tokens, num_tokens_padded, sentinel)
    return after


def pad(
    name: str,
    query_padding: str,
    counts: tuple[int, int, int, int],
    **buffers_and_conventions: Array | str | None,
) -> Case:
    """`counts` is the real requests, padded requests, padded tokens and tokens a request."""
    names = ("num_reqs", "num_reqs_padded", "num_tokens_padded", "query_len")
    return launch(
        pad_batch,
        name,
        query_padding=query_padding,
        **dict(zip(names, counts, strict=True)),
        **buffers_and_conventions,
        num_reqs_out=Output(I32, (1,)),
    )


def buffer(given: list[int], capacity: int, dtype: DType = I32) -> Array:
    return np.array(given + [STALE] * (capacity - len(given)), dtype)


def witnesses() -> Iterator[Case]:
    yield pad(
        "witness-collapsed",
        "collapsed",
        (1, 3, 6, 2),
        query_start_loc=buffer([0, 2], 5),
        slots=buffer([1], 4),
        slot_mapping=buffer([4, 5], 6),
    ).gives(
        query_start_loc=[0, 2, 2, 2, 9],
        slots=[1, -1, -1, 9],
        slot_mapping=[4, 5, -1, -1, -1, -1],
        num_reqs_out=3,
    )
    yield pad(
        "witness-uniform",
        "uniform",
        (2, 4, 4, 1),
        query_start_loc=buffer([0, 1, 2], 5),
        slots=buffer([1, 2], 4),
    ).gives(query_start_loc=[0, 1, 2, 3, 4])

    def dummy_request(name: str, query_start_loc: Array) -> Case:
        slots = buffer([1], 2)
        return pad(
            name, "dummy_request", (1, 1, 4, 1), query_start_loc=query_start_loc, slots=slots
        )

    case = dummy_request("witness-dummy_request", i32([0, 3, 9]))
    yield case.gives(query_start_loc=[0, 3, 4], num_reqs_out=2)
    yield dummy_request("witness-dummy_request-past-capacity", i32([0, 3])).is_rejected()


def drawn(name: str, query_padding: str, mapping_dtype: DType | None, **conventions: str) -> Case:
    random = Draw(name).random
    requests, query_len = 5, 3
    starts = [0, *np.cumsum(random.integers(0, 5, requests)).tolist()]
    padded_requests = requests if query_padding == "dummy_request" else requests + 3
    padded_tokens = starts[-1] + 3 * query_len
    mapping = (1 + random.permutation(99)[: starts[-1]]).tolist()
    return pad(
        name,
        query_padding,
        (requests, padded_requests, padded_tokens, query_len),
        query_start_loc=buffer(starts, 11),
        slots=buffer((1 + random.permutation(8)[:requests]).tolist(), 10),
        slot_mapping=None if mapping_dtype is None else buffer(mapping, 33, mapping_dtype),
        **conventions,
    )


def seeded() -> Iterator[Case]:
    for form in ("collapsed", "uniform", "dummy_request"):
        yield drawn(form, form, None)
        yield drawn(f"{form}-int64", form, I64)
    for rule in list(SENTINELS)[1:]:
        yield drawn(f"pad_slot-{rule}", "collapsed", I32, pad_slot=rule)
        yield drawn(f"pad_token_slot-{rule}", "uniform", I32, pad_token_slot=rule)
    for name, form, counts in (
        ("no-real-request", "collapsed", (0, 2, 4, 2)),
        ("empty-dummy_request", "dummy_request", (1, 1, 3, 1)),
    ):
        yield pad(name, form, counts, query_start_loc=buffer([0, 3], 4), slots=buffer([1], 3))
