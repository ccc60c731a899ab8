"""Ops with slots, pools, padding and choices. A faulty kernel is named after the check it fails."""

import numpy as np

import tightlane

kernel = tightlane.kernel


@tightlane.op("""
    axis C 1..40
    axis B requests 0..8
    axis N tokens 0..12
    axis S slots 1..12
    in    starts int32[B+1] offsets N padding
    in    slots int32[B] index S padding
    in    x act[N, C]
    inout state float32[S, C]
    out   y act[N, C]""")
def running_total(x, state):
    totals = np.cumsum(np.concatenate([state[None], x]), axis=0)
    state[:] = totals[-1]
    return totals[1:]


def accumulate(starts, slots, x, state, y, skips_padding=True):
    for first, end, slot in zip(starts, starts[1:], slots, strict=False):
        if slot >= 0 or (not skips_padding and len(state)):
            for row in range(first, end):
                state[max(slot, -1)] += x[row]
                y[row] = state[max(slot, -1)]


@kernel(running_total, batch_invariant=True)
def honest_running_total(starts, slots, x, state, y):
    accumulate(starts, slots, x, state, y)


@kernel(running_total)
def faulty_padding(starts, slots, x, state, y):
    accumulate(starts, slots, x, state, y, skips_padding=False)


@tightlane.op("""
    axis D 1..40
    axis W 1..4      # pages of a request
    axis P pool 1..9
    axis B requests 0..8
    in   pages act[P, 4, D]
    in   table int32|int64[B, W] index P
    in   lengths int32[B] 1..4*W
    out  mean act[B, D]
    out  last act[B, D] optional""")
def paged_mean(pages, table, lengths, last):
    rows = pages[table].reshape(-1, pages.shape[2])[:lengths]
    if last is not None:
        last[:] = rows[-1]
    return rows.mean(axis=0)


def pool(pages, table, lengths, mask):
    rows = pages[table].reshape(len(table), 4 * table.shape[1], pages.shape[2]).astype(np.float32)
    is_live = np.arange(rows.shape[1])[:, None] < lengths[:, None, None]
    return rows, (mask(is_live, rows).sum(1) / lengths[:, None]).astype(pages.dtype)


@kernel(paged_mean)
def honest_paged_mean(pages, table, lengths, last):
    rows, mean = pool(pages, table, lengths, lambda is_live, rows: np.where(is_live, rows, 0))
    if last is not None:
        last[:] = rows[np.arange(len(rows)), lengths - 1]
    return mean


@kernel(paged_mean)
def faulty_poison(pages, table, lengths):
    return pool(pages, table, lengths, np.multiply)[1]


@tightlane.op("""
    axis D 1..40
    axis P pool 1..9
    axis T requests 0..8
    in    x act[T, D]
    in    places int64[T] index P unique sentinel -1
    inout cache act[P, D]
    inout counts int32[P] 0..100""")
def store(x, places, cache, counts):
    if places != -1:
        old = cache[places].copy()
        cache[places] = x
        cache[places, 0] = np.maximum(cache[places, 0], old[0])
        counts[places] += 1


@kernel(store)
def honest_store(x, places, cache, counts):
    x, places = x[places >= 0], places[places >= 0]
    first = np.maximum(x[:, 0], cache[places, 0])
    cache[places] = x
    cache[places, 0] = first
    counts[places] += 1


@kernel(store)
def faulty_footprint(x, places, cache, counts):
    honest_store(x, places, cache, counts)
    counts[-1:] += (places < 0).any()


@tightlane.op("""
    axis K 1..4
    axis E 1..40
    axis T requests 0..8
    require K <= E
    in   logits float32[T, E]
    in   squares boolean
    out  ids int32[T, K]
    out  gates act[T, K]""")
def route(logits, squares, gates):
    ids = tightlane.top_k(logits, len(gates))
    gates[:] = np.where(logits[ids] > 0, logits[ids] ** 2 if squares else logits[ids], 0)
    return ids


@kernel(route)
def honest_route(logits, squares, ids, gates):
    ids[:] = np.argsort(logits, axis=1)[:, ::-1][:, : ids.shape[1]]  # A tie goes to the last.
    gates[:] = np.maximum(np.take_along_axis(logits, ids, 1), 0) ** (2 if squares else 1)


@kernel(route)
def faulty_values(logits, squares, ids, gates):
    honest_route(logits, squares, ids, gates)
    ids[:] = np.minimum(ids, 31)


@tightlane.op("""
    axis D 1..40
    axis T requests 0..8
    in   x act[T, D]
    out  y act[T, D]""")
def double(x):
    return 2 * x


@kernel(double)
def faulty_isolation(x):
    return 2 * x + 0 * np.roll(x, 1, axis=0)
