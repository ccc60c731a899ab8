from collections.abc import Iterator

import numpy as np

from golden.arrays import ACTIVATION_DTYPES, F32, Array, DType, f32, i32, one_hot, softmax, wide
from golden.case import Case, Output, Tensors, launch
from golden.draw import Draw

LEAST_TEMPERATURE = float(np.float32(1e-6))

STOP_MASK = ("stop_token_ids", "num_generated", "min_new_tokens")
PENALTIES = ("token_counts", "repetition_penalty", "frequency_penalty", "presence_penalty")
EVERYTHING = ("logit_bias", "prompt_mask", *PENALTIES, *STOP_MASK)


def adjusted_logits(logits: Array, logit_order: str, optional: Tensors) -> Array:
    def given(name: str, default: float) -> Array:
        """As [B, V], [B, 1] or [1, 1], to broadcast over the logits."""
        values = wide(optional.get(name, [default]))
        return values.reshape(len(values), -1)

    counts, repetition = given("token_counts", 0), given("repetition_penalty", 1)
    repeated = (counts > 0) | (given("prompt_mask", 0) > 0)
    penalty = given("frequency_penalty", 0) * counts + given("presence_penalty", 0) * (counts > 0)

    def discouraged(x: Array) -> Array:
        return np.where(repeated, np.where(x < 0, x * repetition, x / repetition), x)

    if logit_order == "sglang":
        return wide(discouraged(wide(logits) - penalty) + given("logit_bias", 0))
    return wide(discouraged(wide(logits) + given("logit_bias", 0)) - penalty)


def logits_to_probs(
    logits: Array, temperature: Array, probs: Output, logit_order: str = "sglang", **optional: Array
) -> Tensors:
    x = adjusted_logits(logits, logit_order, optional)
    if "stop_token_ids" in optional:
        for request in np.flatnonzero(optional["num_generated"] < optional["min_new_tokens"]):
            ids = optional["stop_token_ids"][request]
            x[request, ids[ids >= 0]] = -np.inf
    rows = [
        one_hot(row.argmax(), len(row)) if tau < LEAST_TEMPERATURE else softmax(row, tau)
        for row, tau in zip(x, temperature.tolist(), strict=True)
    ]
    return {"probs": probs.holding(rows)}


def to_probs(name: str, logits: Array, **others: Array | str | None) -> Case:
    return launch(logits_to_probs, name, logits=logits, **others, probs=Output(F32, logits.shape))


def witnesses() -> Iterator[Case]:
    for order, probs in (("sglang", [0.851953, 0.148047]), ("vllm", [0.731059, 0.268941])):
        yield to_probs(
            f"witness-order-{order}",
            f32([[2, 0]]),
            temperature=f32([1]),
            logit_bias=f32([[1, 0]]),
            token_counts=i32([[1, 0]]),
            repetition_penalty=f32([2]),
            frequency_penalty=f32([0.5]),
            logit_order=order,
        ).gives(1e-6, probs=probs)
        yield to_probs(
            f"witness-extremes-{order}",
            f32([[0, 0]]),
            temperature=f32([1e-6]),
            logit_bias=f32([[1e30, 0]]),
            token_counts=i32([[1, 0]]),
            repetition_penalty=f32([1e-6]),
            logit_order=order,
        ).gives(probs=[1, 0])
    for generated, probs in ((2, [0.5, 0.5, 0]), (3, [1 / 3] * 3)):
        yield to_probs(
            f"witness-stop-after-{generated}",
            f32([[0, 0, 0]]),
            temperature=f32([1]),
            stop_token_ids=i32([[2, -1]]),
            num_generated=i32([generated]),
            min_new_tokens=i32([3]),
        ).gives(probs=f32(probs))


def drawn(name: str, dtype: DType, names: tuple[str, ...], logit_order: str | None = None) -> Case:
    draw = Draw(name)
    requests, vocab_size = shape = (4, 37)
    logits = draw.normal(dtype, *shape, deviation=3)
    logits[:, 5] = -np.inf
    optional = {
        "logit_bias": draw.normal(F32, *shape),
        "token_counts": i32(draw.random.poisson(0.7, shape)),
        "prompt_mask": draw.random.random(shape) < 0.3,
        "repetition_penalty": draw.uniform(F32, 0.5, 2, requests),
        "frequency_penalty": draw.uniform(F32, -2, 2, requests),
        "presence_penalty": draw.uniform(F32, -2, 2, requests),
        # The second request has reached its minimum, so its ids are dead.
        "stop_token_ids": i32([[0, 36, -1], [1, vocab_size, 2], [7, 7, -3], [-1, -1, -1]]),
        "num_generated": i32([0, 4, 3, 0]),
        "min_new_tokens": i32([1, 4, 4, 2]),
    }
    return to_probs(
        name,
        logits,
        temperature=f32([1, 0.6, 0, 2.5]),
        **{key: optional[key] for key in names},
        logit_order=logit_order,
    )


def seeded() -> Iterator[Case]:
    for dtype in ACTIVATION_DTYPES:
        yield drawn(f"{dtype}-plain", dtype, ())
        yield drawn(f"{dtype}-everything", dtype, EVERYTHING)
    yield drawn("bias", F32, ("logit_bias",))
    yield drawn("penalties", F32, PENALTIES)
    yield drawn("prompt-mask", F32, ("prompt_mask", "repetition_penalty"))
    yield drawn("stop-mask", F32, STOP_MASK)
    yield drawn("logit_order-vllm", F32, EVERYTHING, "vllm")
    # The second row is just warm enough to be drawn from, so its tie is shared.
    yield to_probs("greedy-tie", f32([[1, 3, 3]] * 2), temperature=f32([9e-7, 1e-6]))
