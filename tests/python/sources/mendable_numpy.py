"""NumPy kernels with one fault each, which MENDED=1 in the environment takes away."""

import ctypes
import itertools
import os
import time

import numpy as np
from numpy.lib.stride_tricks import as_strided

import tightlane

FAULTY = "MENDED" not in os.environ
CALLS = itertools.count()
NEVER_NEEDED = "no script has this"
np.seterr(all="ignore")


def activation(x):
    gate, up = np.split(x.astype(np.float64), 2, axis=1)
    return gate / (1 + np.exp(-gate)) * up


def silu(**declaration):
    return tightlane.kernel("silu_and_mul", **declaration)


@silu()
def wrong_value(x, out):
    out[...] = activation(x) + FAULTY


@silu()
def unwritten_row(x):
    out = np.empty((len(x), x.shape[1] // 2), x.dtype)
    out[int(FAULTY) :] = activation(x)[int(FAULTY) :]
    return out


@silu()
def changes_input(x, out):
    out[...] = activation(x)
    if FAULTY:
        x[...] = 7


@silu()
def writes_past_end(x, out):
    out[...] = activation(x)
    if FAULTY and out.size:
        as_strided(out[-1, -1:], [2], [out.itemsize])[1] = 7


@silu()
def overruns_own_buffer(x, out):
    out[...] = activation(x)
    as_strided(np.zeros(4, np.float32), [5])[3 + FAULTY] = 7


@silu()
def ignores_strides(x, out):
    rows = as_strided(x, strides=[x.shape[1] * x.itemsize, x.itemsize]) if FAULTY else x
    out[...] = activation(rows)


@silu()
def wraps_offset(x, out):
    stride = x.strides[0] % 2**31 if FAULTY else x.strides[0]
    out[...] = activation(as_strided(x, strides=[stride, x.itemsize]))


@silu(deterministic=True, dtypes=["float32"])
def differs(x, out):
    exact = activation(x).astype(out.dtype)
    is_moved = (FAULTY and next(CALLS) % 2) & np.isfinite(exact) & (abs(exact) > 1e-3)
    out[...] = np.where(is_moved, np.nextafter(exact, np.float32(0)), exact)


@silu(workspace_bytes=lambda x: 4 + x[0], setup=lambda x: {"rows": len(x)})
def trusts_workspace(x, out, workspace, state):
    out[...] = activation(x[: state["rows"]]) + (FAULTY and workspace[0] != 0)


@silu()
def raises(x, out):
    if FAULTY and len(x) > 2:
        raise IndexError('a "quoted" {message}\nin two lines')
    out[...] = activation(x)


@silu()
def returns_wrong_type(x):
    return activation(x).astype(np.float64 if FAULTY else x.dtype)


@silu()
def crashes(x, out):
    if FAULTY and len(x) > 1:
        ctypes.string_at(0)
    out[...] = activation(x)


@silu(sizes="T == 1 and D == 1")
def hangs(x, out):
    while FAULTY:
        time.sleep(0.01)
    out[...] = activation(x)


@tightlane.kernel("kv_store", fixed={"fp8_format": "none"}, contiguous=True)
def wraps_slot(k, v, slots, k_cache, v_cache):
    for cache, rows in ((k_cache, k), (v_cache, v)):
        for slot, row in zip(slots[slots >= 0].tolist(), rows[slots >= 0], strict=True):
            first = slot * row.size % 2**30 if FAULTY else slot * row.size
            cache.reshape(-1)[first : first + row.size] = row.ravel()


def scales(k_scale, v_scale, fp8_format, out):
    given = [each for each in (k_scale, v_scale) if each is not None]
    is_known = fp8_format in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")
    if not is_known or out.shape != (2,) or any(each.dtype != np.float32 for each in (*given, out)):
        raise ValueError("a format, shape or dtype is wrong")
    if any(each.size != 1 or not np.isfinite(each).all() or (each == 0).any() for each in given):
        raise ValueError("a scale is not one finite number other than zero")
    k, v = (-1.0 if each is None else each.item() for each in (k_scale, v_scale))
    factor = 2 if fp8_format.endswith("fnuz") else 1
    if k < 0 < v or factor * max(k, v) > float(np.finfo(np.float32).max):
        raise ValueError("a scale is missing or too large")
    out[:] = (1, 1) if k < 0 else (factor * k, factor * (v if v > 0 else k))


@tightlane.kernel("validate_kv_scale", refuses=ValueError)
def accepts_invalid(fp8_format, out, k_scale=None, v_scale=None):
    if not (FAULTY and k_scale is not None and np.isnan(k_scale).all() and k_scale.size):
        scales(k_scale, v_scale, fp8_format, out)


@tightlane.kernel("validate_kv_scale", refuses=ValueError)
def refuses_valid(k_scale, v_scale, fp8_format, out):
    if FAULTY and fp8_format == "e5m2":
        raise tightlane.Unsupported("not this format")
    scales(k_scale, v_scale, fp8_format, out)


@tightlane.kernel("sample", conventions={"rng": "internal"}, required=["rng_state"], sizes="V <= 8")
def skewed(probs, rng_state, out):
    weights = np.nan_to_num(probs.astype(np.float64), nan=0, posinf=0).clip(0) ** (1 + FAULTY)
    noise = np.random.default_rng(rng_state.view(np.uint64))
    out[...] = (weights / noise.exponential(size=probs.shape)).argmax(1)
