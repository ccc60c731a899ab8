from collections.abc import Iterator

import numpy as np

from golden.arrays import ACTIVATION_DTYPES, F32, I64, Array, f32, i64, one_hot, softmax, wide
from golden.case import Case, Output, Tensors, launch
from golden.draw import Draw


def choose(row: Array, greedy: bool, temperature: float, uniform: float) -> tuple[int, Array]:
    """The index taken, and the probabilities that it was drawn from."""
    row = np.where(np.isnan(row), -np.inf, row)
    if greedy or not np.isfinite(row.max()):
        best = int(row.argmax())
        return best, one_hot(best, len(row))
    probs = softmax(row, temperature)
    return int(np.flatnonzero(np.cumsum(probs) > uniform)[0]), probs


def selector_walk(
    scores: Array,
    candidate_ids: Array,
    temperature: Array,
    greedy: Array,
    uniforms: Array,
    tokens: Output,
    probs: Output | None = None,
) -> Tensors:
    chosen, rows = [], []
    for request in range(len(scores)):
        index = 0
        for position, uniform in enumerate(uniforms[request].tolist()):
            row = wide(scores[request, position, index])
            index, row_probs = choose(row, greedy[request], temperature[request].item(), uniform)
            chosen.append(candidate_ids[request, position, index])
            rows.append(row_probs)
    after = {"tokens": tokens.holding(chosen)}
    if probs is not None:
        after["probs"] = probs.holding(rows)
    return after


def walk(name: str, candidate_ids: Array, with_probs: bool, **others: Array) -> Case:
    return launch(
        selector_walk,
        name,
        candidate_ids=candidate_ids,
        **others,
        tokens=Output(I64, candidate_ids.shape[:2]),
        probs=Output(F32, candidate_ids.shape) if with_probs else None,
    )


def witness(name: str, scores: Array, greedy: bool) -> Case:
    return walk(
        name,
        i64([[[10, 11], [20, 21]]]),
        with_probs=not greedy,
        scores=scores,
        temperature=f32([1]),
        greedy=np.array([greedy]),
        uniforms=f32([[0.75, 0.25]]),
    )


def witnesses() -> Iterator[Case]:
    for name, first_row, tokens in (
        ("witness-greedy", [0.0, 1.0], [11, 20]),
        ("witness-nan-row", [np.nan, np.nan], [10, 21]),
    ):
        scores = f32([*first_row, np.nan, np.nan, 0, 9, 5, 5]).reshape(1, 2, 2, 2)
        yield witness(name, scores, greedy=True).gives(tokens=tokens)
    case = witness("witness-drawn", f32(np.zeros((1, 2, 2, 2))), greedy=False)
    yield case.gives(tokens=[11, 20], probs=[0.5] * 4)


def seeded() -> Iterator[Case]:
    greedy = np.array([False, True, False, True, False])
    for dtype, positions, candidates, with_probs in zip(
        ACTIVATION_DTYPES, (3, 7, 4), (16, 5, 3), (True, False, True), strict=True
    ):
        draw = Draw(dtype.name)
        shape = (len(greedy), positions, candidates)
        scores = draw.normal(dtype, *shape, candidates, deviation=2)
        scores[:, 0, 1:] = np.nan  # Dead: the walk starts in row 0.
        scores[2, :, :, 0] = -np.inf  # A masked candidate.
        scores[3, 1] = -np.inf  # A position with every candidate masked.
        scores[4] = np.nan  # A padded request.
        uniforms = draw.uniform(F32, 0, 0.999, *shape[:2])
        uniforms[2, 0] = 0  # Even this must not draw the masked candidate.
        yield walk(
            dtype.name,
            i64(2**33 + draw.random.permutation(np.prod(shape)).reshape(shape)),
            with_probs,
            scores=scores,
            temperature=f32([0.7, np.nan, 1.5, 0, 1]),
            greedy=greedy,
            uniforms=uniforms,
        )
