from collections.abc import Iterator

import numpy as np

from golden.arrays import BF16, F16, F32, Array, DType, f32, i32, i64, rounded, wide
from golden.case import Argument, Case, Tensors, launch
from golden.draw import Draw


def axis_of_each_pair(sections: Array, interleaved: bool) -> Array:
    if not interleaved:
        return np.repeat([0, 1, 2], sections)
    axes = np.zeros(sections.sum(), int)
    for axis in (1, 2):
        axes[axis : 3 * sections[axis] : 3] = axis
    return axes


def rope(
    positions: Array,
    q: Array,
    cos_sin_cache: Array,
    k: Array | None = None,
    is_neox: bool = True,
    mrope_interleaved: bool = False,
    mrope_section: Array | None = None,
) -> Tensors:
    pairs = np.arange(cos_sin_cache.shape[1] // 2)
    if mrope_section is None:
        table_rows = positions[:, None]
    else:
        table_rows = positions[axis_of_each_pair(mrope_section, mrope_interleaved)].T
    cos, sin = (wide(cos_sin_cache[table_rows, half + pairs]) for half in (0, len(pairs)))
    first, second = (pairs, pairs + len(pairs)) if is_neox else (2 * pairs, 2 * pairs + 1)

    def rotated(heads: Array) -> Array:
        turned = (wide(heads[..., first]) + 1j * wide(heads[..., second])) * (cos + 1j * sin)[
            :, None
        ]
        after = heads.copy()
        after[..., first] = rounded(turned.real, heads.dtype)
        after[..., second] = rounded(turned.imag, heads.dtype)
        return after

    return {"q": rotated(q)} | ({} if k is None else {"k": rotated(k)})


def witness(name: str, positions: Array, q: list[int], pairs: int, **others: Argument) -> Case:
    table = f32(np.repeat([[1, 0], [0, 1], [-1, 0]], pairs, axis=1))
    return launch(rope, name, positions=positions, q=f32([[q]]), cos_sin_cache=table, **others)


def witnesses() -> Iterator[Case]:
    positions, q = i64([1]), [1, 2, 3, 4, 5]
    yield witness("witness-neox", positions, q, 2).gives(q=[-3, -4, 1, 2, 5])
    yield witness("witness-interleaved", positions, q, 2, is_neox=False).gives(q=[-2, 1, -4, 3, 5])
    positions, q, sections = i64([[0], [1], [2]]), [1, 1, 1, 1, 0, 0, 0, 0], i32([2, 1, 1])
    yield witness("witness-mrope", positions, q, 4, mrope_section=sections).gives(
        q=[1, 1, 0, -1, 0, 0, 1, 0]
    )
    yield witness(
        "witness-mrope_interleaved", positions, q, 4, mrope_section=sections, mrope_interleaved=True
    ).gives(q=[1, 0, -1, 1, 0, 1, 0, 0])


def drawn(
    name: str,
    dtype: DType,
    table_dtype: DType,
    size: int,
    with_keys: bool = True,
    **others: Argument,
) -> Case:
    draw, tokens, table_rows, pairs = Draw(name), 4, 7, 8
    angles = draw.random.uniform(-np.pi, np.pi, (table_rows, pairs))
    table = 1.2 * np.hstack([np.cos(angles), np.sin(angles)])  # With a factor, as under YaRN.
    return launch(
        rope,
        name,
        positions=draw.random.integers(
            0, table_rows, (3, tokens) if "mrope_section" in others else tokens
        ),
        q=draw.normal(dtype, tokens, 3, size),
        k=draw.normal(dtype, tokens, 2, size) if with_keys else None,
        cos_sin_cache=rounded(table, table_dtype),
        **others,
    )


def seeded() -> Iterator[Case]:
    yield drawn("bfloat16", BF16, F32, 16)
    yield drawn("bfloat16-table-interleaved", BF16, BF16, 24, is_neox=False)
    yield drawn("float16-table-partial", F16, F16, 19)
    yield drawn("float32-no-keys", F32, F32, 16, with_keys=False, is_neox=False)
    yield drawn("mrope", BF16, F32, 16, mrope_section=i32([2, 3, 3]))
    yield drawn("mrope-empty-section", F16, F32, 20, mrope_section=i32([5, 0, 3]), is_neox=False)
    for sections in ((5, 2, 1), (1, 3, 4)):
        name = "mrope_interleaved-" + "-".join(map(str, sections))
        yield drawn(name, BF16, F32, 16, mrope_section=i32(sections), mrope_interleaved=True)
