"""Each function that a reference may use. The kernel is the reference, on plain arrays."""

import numpy as np

import tightlane


def written_in_place(a, b):
    total = np.zeros_like(a)
    total[:, ::2] += b[:, ::2]
    a = a.copy()
    a *= b
    return total - a


FORMS = {
    "quotient": lambda a, b: a / b + np.reciprocal(a) - (-b),
    "powers": lambda a, b: a**2 + b**3 + abs(a) ** 0.5 + abs(b) ** 1.7 + a**-2,
    "exponentials": lambda a, b: np.exp(a) + np.exp2(b) * np.expm1(a),
    "logarithms": lambda a, b: np.log(a) + np.log2(np.abs(b)) + np.log1p(np.square(a)),
    "waves": lambda a, b: np.sin(a * b) + np.cos(a) * np.tanh(b),
    "sigmoid": lambda a, b: b / (1 + np.exp(-20 * a)),
    "steps": lambda a, b: np.floor(a * b) + np.ceil(a / 3) + np.rint(b * 0.3) + a.round(),
    "limits": lambda a, b: np.clip(a * b, -1, 0.7) + np.maximum(a, b) - np.minimum(a / 3, 0),
    "where": lambda a, b: np.where((a * 3 > b) & ~(a + b >= 1) | (a == b), a, np.sqrt(b)),
    "finite": lambda a, b: np.where(np.isnan(a) | ~np.isfinite(b), 0, a),
    "extremes": lambda a, b: a - b.max(0) + np.min(a, axis=(0, 1), keepdims=True),
    "moments": lambda a, b: a.std(1, keepdims=True) + b.mean(0) + np.sum(a),
    "running": lambda a, b: np.cumsum(a, axis=0) + b.cumsum().reshape(a.shape),
    "products": lambda a, b: (a @ b.T).dot(a) + np.outer(a @ b[0], a[:, 0] @ b),
    "einsum": lambda a, b: np.einsum("ji,jk->ik", a, b)[0] + np.einsum("ij,ij->j", a, b) + a,
    "triangles": lambda a, b: np.tril(a) + np.triu(b, 1) + np.full_like(a, 3),
    "moves": lambda a, b: np.roll(np.flip(a, 0), 1, 1) + np.tile(b[:1], (len(a), 1)),
    "joins": lambda a, b: np.split(np.hstack([a, b * 2]), 2, axis=1)[1] + np.stack([*a]),
    "choices": lambda a, b: a[np.argsort(b[:, 0])] * b[a[:, 0].argmax(), b[0].argmin()],
    "branch": lambda a, b: a if a.sum() > b[0, 0] * 3 else b,
    "in_place": written_in_place,
}


@tightlane.op(f"""
    axis R 1..3
    axis C 1..9
    in   a act[R, C]
    in   b act[R, C]
    in   form text {"|".join(FORMS)}
    out  y act[R, C]""")
def every_function(a, b, form):
    return FORMS[form](a, b)


# NumPy sums float16 in float16.
@tightlane.kernel(every_function, dtypes=["float32"])
def honest_in_float32(a, b, form, y):
    y[:] = FORMS[form](a, b)


@tightlane.kernel(every_function, dtypes=["float16"], precision={"accumulator": "float16"})
def honest_in_float16(a, b, form, y):
    y[:] = FORMS[form](a, b)
