from collections.abc import Iterator

import numpy as np

from golden.arrays import F32, I32, Array, f32, i32, i64, softmax, wide
from golden.case import Case, Output, Tensors, each_value, launch
from golden.draw import Draw

# Each cut and draw stays this far from where its result would change.
MARGIN = 2e-4


def filtered(p: Array, top_k: int, top_p: float, min_p: float, filter_order: str) -> Array:
    """Each filter takes and gives probabilities that are zero outside its set."""
    is_larger = p[None, :] > p[:, None]

    def by_count(kept: Array) -> Array:
        return kept if top_k == -1 else kept * (np.sum(is_larger & (kept > 0), axis=1) < top_k)

    def by_mass(kept: Array) -> Array:
        above = is_larger @ kept / kept.sum()
        assert top_p == 1 or np.all(np.abs(above - top_p) > MARGIN), "borderline"
        return wide(kept * (above < top_p))

    def by_ratio(kept: Array) -> Array:
        return wide(kept * (kept >= min_p * p.max()))

    if filter_order == "joint":
        kept = np.minimum.reduce([by_count(p), by_mass(p), by_ratio(p)])
    elif filter_order == "top_k_first":
        kept = by_ratio(by_mass(by_count(p)))
    else:
        assert filter_order == "min_p_first"
        kept = by_mass(by_count(by_ratio(p)))
    return wide(kept / kept.sum())


def drawn_token(distribution: Array, uniform: float) -> int:
    cumulative = np.cumsum(distribution)
    assert np.all(np.abs(cumulative[distribution > 0] - uniform) > MARGIN), "borderline"
    return int(np.argmax(cumulative > uniform))


def sample(
    probs: Array,
    out: Output,
    top_k: Array | None = None,
    top_p: Array | None = None,
    min_p: Array | None = None,
    uniforms: Array | None = None,
    rng_state: Array | None = None,
    filtered_probs: Output | None = None,
    **conventions: str,
) -> Tensors:
    tokens, distributions = [], []
    for request, p in enumerate(wide(probs)):
        distribution = filtered(
            p,
            -1 if top_k is None else top_k[request].item(),
            1 if top_p is None else top_p[request].item(),
            0 if min_p is None else min_p[request].item(),
            conventions.get("filter_order", "joint"),
        )
        distributions.append(distribution)
        # A kernel's own generator may give any token of the support.
        tokens.append(
            p.argmax() if uniforms is None else drawn_token(distribution, uniforms[request])
        )
    after = {"out": out.holding(tokens)}
    if filtered_probs is not None:
        after["filtered_probs"] = filtered_probs.holding(distributions)
    return after


def draw_from(name: str, probs: Array, with_probs: bool = True, /, **others: Array | str) -> Case:
    return launch(
        sample,
        name,
        probs=probs,
        **others,
        out=Output(I32, probs.shape[:1]),
        filtered_probs=Output(F32, probs.shape) if with_probs else None,
    )


def witnesses() -> Iterator[Case]:
    row = [0.125, 0.5, 0.25, 0.125]
    probs, both = f32([row, row]), {"top_k": i32([2, 2]), "top_p": f32([0.625, 0.625])}
    uniforms, two_thirds = f32([0, 0.75]), [[0, 2 / 3, 1 / 3, 0]] * 2
    yield draw_from("witness-joint", probs, **both, uniforms=uniforms).gives(
        1e-7, out=[1, 2], filtered_probs=two_thirds
    )
    yield draw_from(
        "witness-top_k_first", probs, **both, uniforms=uniforms, filter_order="top_k_first"
    ).gives(out=[1, 1], filtered_probs=[[0, 1, 0, 0]] * 2)
    yield draw_from("witness-tie", probs, top_k=i32([3, 3]), uniforms=uniforms).gives(
        filtered_probs=probs
    )
    yield draw_from("witness-min_p", probs, min_p=f32([0.5, 0.5]), uniforms=uniforms).gives(
        1e-7, filtered_probs=two_thirds
    )


def drawn(
    name: str, filters: tuple[str, ...], with_probs: bool, conventions: dict[str, str]
) -> Case:
    draw, requests, vocab_size = Draw(name), 6, 29
    logits = draw.random.normal(0, 1.5, (requests, vocab_size))
    logits[:, [0, 5]] = -np.inf
    offered = {
        "top_k": i32([-1, 1, 5, vocab_size, 8, -1]),
        "top_p": f32([0.8, 0.9, 0.7, 1, 0.6, 0.75]),
        "min_p": f32([0, 0.05, 0.02, 0.1, 0, 0.12]),
    }
    given: dict[str, Array | str] = {key: offered[key] for key in filters}
    if conventions.get("rng") == "internal":
        given["rng_state"] = i64([1234, 56])
    else:
        given["uniforms"] = f32([0.97, 0.5, 0.81, 0.03, 0.35, 0.66])
    return draw_from(
        name, f32([softmax(row, 1) for row in logits]), with_probs, **given, **conventions
    )


def seeded() -> Iterator[Case]:
    filters = ("top_k", "top_p", "min_p")
    yield drawn("no-filter", (), False, {})
    for name in filters:
        yield drawn(name, (name,), True, {})
    yield drawn("every-filter", filters, True, {})
    yield drawn("tokens-only", filters, False, {})
    for name, conventions in each_value(
        filter_order=("top_k_first", "min_p_first"), filter_ties=("any",), rng=("internal",)
    ):
        yield drawn(name, filters, True, conventions)
