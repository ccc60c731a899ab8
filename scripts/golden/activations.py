"""Elementwise functions, in float64."""

import numpy as np

from golden.arrays import Array, wide


def sigmoid(z: Array) -> Array:
    return wide(1 / (1 + np.exp(-z)))


def activated(z: Array, activation: str) -> Array:
    return wide(z) * sigmoid(wide(z)) if activation == "silu" else wide(z)
