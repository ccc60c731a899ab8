from collections.abc import Iterator

import numpy as np

from golden.arrays import I64, Array, i64
from golden.case import Case, Output, Rejected, Tensors, launch
from golden.draw import Draw


def mrope_merge(
    positions: Array,
    other_positions: Array,
    delta: Array,
    other_delta: Array,
    delta_cache: Array,
    cache_valid: Array,
    seq_lens: Array,
    positions_out: Output,
    delta_out: Output,
    decode_positions: Output,
) -> Tensors:
    if np.any(seq_lens < 1):
        raise Rejected
    table = np.hstack([positions, other_positions]) if positions.size else positions
    deltas = [*delta, *other_delta]
    shift = deltas[-1] if deltas else 0
    columns = [table[:, n] if n < table.shape[1] else [n + shift] * 3 for n in seq_lens - 1]
    return {
        "cache_valid": np.array([False]),
        "positions_out": positions_out.holding(table),
        "delta_out": delta_out.holding(deltas),
        "decode_positions": decode_positions.holding(np.transpose(columns)),
    }


def merge(
    name: str,
    tables: tuple[Array, Array],
    deltas: tuple[list[int], list[int]],
    seq_lens: list[int],
    cache_valid: bool = True,
) -> Case:
    """Each pair is the earlier turns' field, then the new turn's."""
    earlier, new = (table.shape[1] for table in tables)
    return launch(
        mrope_merge,
        name,
        positions=tables[0],
        other_positions=tables[1],
        delta=i64(deltas[0]),
        other_delta=i64(deltas[1]),
        delta_cache=i64([-3]),
        cache_valid=np.array([cache_valid]),
        seq_lens=i64(seq_lens),
        positions_out=Output(I64, (3, earlier + new if earlier else 0)),
        delta_out=Output(I64, (sum(map(len, deltas)),)),
        decode_positions=Output(I64, (3, len(seq_lens))),
    )


def witnesses() -> Iterator[Case]:
    absent = np.zeros((3, 0), I64)
    yield merge("witness-adoption", (absent, absent), ([], [-2]), [10], cache_valid=False).gives(
        delta_out=-2, decode_positions=[7, 7, 7]
    )
    tables = i64([[0], [1], [2]]), i64([[3], [4], [5]])
    yield merge("witness-invalidation", tables, ([-2], [-5]), [2, 10]).gives(
        positions_out=[[0, 3], [1, 4], [2, 5]],
        delta_out=[-2, -5],
        cache_valid=False,
        decode_positions=[[3, 4], [4, 4], [5, 4]],
    )


def drawn(
    name: str, lengths: tuple[int, int], deltas: tuple[list[int], list[int]], first_length: int = 1
) -> Case:
    earlier, new = (Draw(f"{name}-{n}").random.integers(0, 50, (3, n)) for n in lengths)
    return merge(name, (earlier, new), deltas, [first_length, 5, 6, 9, 10, 2**33])


def seeded() -> Iterator[Case]:
    yield drawn("several-deltas", (5, 4), ([-1, -3], [-7, -4]))
    yield drawn("no-earlier-table", (0, 6), ([-1], [-4]))
    yield drawn("nothing-new", (5, 0), ([-1, 2], []))
    yield drawn("no-delta", (2, 3), ([], []))
    yield drawn("length-zero", (2, 3), ([-1], [-2]), first_length=0).is_rejected()
