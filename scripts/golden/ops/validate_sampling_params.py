from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from math import inf, nan, nextafter

import numpy as np

from golden.arrays import F64, I32, I64, Array, i64, wide
from golden.case import Case, Output, Rejected, Tensors, launch

INT32_MAX = 2**31 - 1
VOCAB_SIZE = 8


@dataclass(frozen=True)
class Request:
    temperature: float = 1
    top_p: float = 1
    top_k: int = -1
    min_p: float = 0
    frequency_penalty: float = 0
    presence_penalty: float = 0
    repetition_penalty: float = 1
    min_new_tokens: int = 0
    max_new_tokens: int = 16
    bias: list[tuple[int, float]] = field(default_factory=list)


def first_broken_rule(request: Request, vocab_size: int, param_bounds: str) -> int:
    top_k, least, most = request.top_k, request.min_new_tokens, request.max_new_tokens
    strict = {
        1: 0 <= request.temperature <= 1e30,
        2: 1e-30 <= request.top_p <= 1,
        3: top_k == -1 or 1 <= top_k <= INT32_MAX,
        4: 0 <= request.min_p <= 1,
        5: -2 <= request.frequency_penalty <= 2,
        6: -2 <= request.presence_penalty <= 2,
        7: 1e-6 <= request.repetition_penalty <= 2,
        8: 0 <= least <= most <= INT32_MAX,
        9: all(0 <= token < vocab_size for token, _ in request.bias),
        10: all(-1e30 <= value <= 1e30 for _, value in request.bias),
    }
    differences: dict[str, dict[int, bool]] = {
        "strict": {},
        "sglang": {
            1: 0 <= request.temperature < inf,
            2: 0 < request.top_p <= 1,
            3: top_k == -1 or top_k >= 1 or request.temperature < 1e-6,
            8: 0 <= least <= most,
        },
        "vllm": {
            1: not request.temperature < 0,  # NaN passes, here and in rule 7.
            2: 0 < request.top_p <= 1,
            3: top_k >= -1,
            7: not request.repetition_penalty <= 0,
            8: 0 <= least <= most and most >= 1,
            10: True,
        },
    }
    rules = strict | differences[param_bounds]
    return min((number for number, holds in rules.items() if not holds), default=0)


def validate_sampling_params(
    vocab_size: int,
    bias_indptr: Array,
    bias_token_ids: Array,
    bias_values: Array,
    status: Output,
    param_bounds: str = "strict",
    **parameters: Array,
) -> Tensors:
    if vocab_size < 1:
        raise Rejected
    biases = list(zip(bias_token_ids.tolist(), bias_values.tolist(), strict=True))
    statuses = []
    for index in range(len(bias_indptr) - 1):
        request = Request(
            **{name: column[index].item() for name, column in parameters.items()},
            bias=biases[bias_indptr[index] : bias_indptr[index + 1]],
        )
        statuses.append(first_broken_rule(request, vocab_size, param_bounds))
    return {"status": status.holding(statuses)}


def validate(
    name: str,
    requests: Sequence[Request],
    param_bounds: str | None = None,
    dead_biases: Sequence[tuple[int, float]] = (),
    vocab_size: int = VOCAB_SIZE,
) -> Case:
    columns = {
        parameter.name: np.array(
            [getattr(request, parameter.name) for request in requests],
            I64 if parameter.type is int else F64,
        )
        for parameter in fields(Request)
        if parameter.name != "bias"
    }
    biases = [*(bias for request in requests for bias in request.bias), *dead_biases]
    return launch(
        validate_sampling_params,
        name,
        vocab_size=vocab_size,
        **columns,
        bias_indptr=i64(np.cumsum([0, *(len(request.bias) for request in requests)])),
        bias_token_ids=i64([token for token, _ in biases]),
        bias_values=wide([value for _, value in biases]),
        status=Output(I32, (len(requests),)),
        param_bounds=param_bounds,
    )


def witnesses() -> Iterator[Case]:
    for name, request, status in (
        ("base", Request(), 0),
        ("bias-1e30", Request(bias=[(3, 1e30)]), 0),
        ("bias-minus-1e9", Request(bias=[(3, -1e9)]), 0),
        ("bias-1e31", Request(bias=[(3, 1e31)]), 10),
        ("bias-nan", Request(bias=[(3, nan)]), 10),
        ("bias-id-8", Request(bias=[(8, 0)]), 9),
        ("repetition-1e-6", Request(repetition_penalty=1e-6), 0),
        ("repetition-1e-7", Request(repetition_penalty=1e-7), 7),
        ("temperature-0", Request(temperature=0), 0),
        ("temperature-nan", Request(temperature=nan), 1),
        ("temperature-1e39", Request(temperature=1e39), 1),
        ("top_k-0", Request(top_k=0), 3),
        ("min_new_tokens-17", Request(min_new_tokens=17), 8),
    ):
        yield validate(f"witness-{name}", [request]).gives(status=status)


def around(*bounds: float) -> list[float]:
    """Each bound, the double just outside or inside it, and the non-finite values."""
    near = [(nextafter(bound, -inf), bound, nextafter(bound, inf)) for bound in bounds]
    return [*(value for values in near for value in values), nan, inf, -inf]


def requests_at_every_bound() -> list[Request]:
    lengths = [(-1, 4), (0, 0), (4, 4), (5, 4), (0, INT32_MAX), (0, INT32_MAX + 1)]
    return [
        *(Request(temperature=value) for value in around(0, 1e30)),
        *(Request(top_p=value) for value in around(0, 1e-30, 1)),
        *(Request(top_k=value) for value in (-2, 0, 1, INT32_MAX, INT32_MAX + 1, 2**32 + 1)),
        *(Request(top_k=-2, temperature=value) for value in around(1e-6)),
        *(Request(min_p=value) for value in around(0, 1)),
        *(Request(frequency_penalty=value) for value in around(-2, 2)),
        *(Request(presence_penalty=value) for value in around(-2, 2)),
        *(Request(repetition_penalty=value) for value in around(0, 1e-6, 2)),
        *(Request(min_new_tokens=least, max_new_tokens=most) for least, most in lengths),
        *(Request(bias=[(1, 1), (token, 1)]) for token in (-1, 0, 7, 8, 2**32)),
        *(Request(bias=[(1, 1), (2, value)]) for value in around(-1e30, 1e30)),
        # The lowest rule is reported, whichever bias comes first.
        Request(bias=[(1, nan), (8, 0)]),
        Request(top_p=2, min_p=2),
    ]


def seeded() -> Iterator[Case]:
    for param_bounds in (None, "sglang", "vllm"):
        name = f"bounds-{param_bounds or 'strict'}"
        yield validate(name, requests_at_every_bound(), param_bounds)
    yield validate("dead-biases", [Request(bias=[(1, 1)])], dead_biases=[(-1, nan)])
    yield validate("empty-vocabulary", [Request()], vocab_size=0).is_rejected()
