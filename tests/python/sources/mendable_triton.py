"""GPU kernels with one fault each, which MENDED=1 in the environment takes away."""

import functools
import os

import torch
import triton
import triton.language as tl

import tightlane

FAULTY = "MENDED" not in os.environ
silu = functools.partial(
    tightlane.kernel, "silu_and_mul", device="cuda", dtypes=["bfloat16"], sizes="D == 32"
)


@triton.autotune([triton.Config({"BLOCK": 32}), triton.Config({"BLOCK": 64}, num_warps=2)], key=[])
@triton.jit(do_not_specialize=["stride"])
def by_row(x, out, stride, FAULT: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    start = (row * stride).to(tl.int32) if FAULT == "wraps" else row * stride
    columns = tl.arange(0, 32)
    gate = tl.load(x + start + columns).to(tl.float32)
    up = tl.load(x + start + 32 + columns).to(tl.float32)
    error = 1 if FAULT == "configuration" and BLOCK == 64 else 0
    tl.store(out + row * 32 + columns, gate * tl.sigmoid(gate) * up + error)


def activation(x, fault=""):
    out = x.new_empty(len(x), 32)
    by_row[(len(x),)](x, out, x.stride(0), fault if FAULTY else "")
    return out


@silu()
def one_bad_configuration(x):
    return activation(x, "configuration")


@silu(contiguous=["out"])
def narrow_offset(x):
    return activation(x, "wraps")


@silu(setup=lambda x: x.clone())
def stale_in_a_graph(x, state):
    return activation(state if FAULTY else x)


@silu(synchronizes=True)
def on_another_stream(x, out):
    with torch.cuda.stream(torch.cuda.default_stream() if FAULTY else torch.cuda.current_stream()):
        out.copy_(activation(x))


@silu()
def unwritten_row(x):
    out = torch.empty(len(x), 32, dtype=x.dtype, device=x.device)
    out[int(FAULTY) :] = activation(x)[int(FAULTY) :]
    return out


@silu()
def overruns_own_buffer(x):
    by_row[(min(len(x), 1),)](x, x.new_empty(32 - FAULTY), x.stride(0), "")
    return activation(x)


@triton.jit
def store(rows, slots, cache, WRAPS: tl.constexpr):
    slot = tl.load(slots + tl.program_id(0)).to(tl.int64)
    first = slot * 32 % 2**31 if WRAPS else slot * 32
    row = tl.load(rows + tl.program_id(0) * 32 + tl.arange(0, 32))
    tl.store(cache + first + tl.arange(0, 32), row, mask=slot >= 0)


@tightlane.kernel(
    "kv_store",
    device="cuda",
    dtypes=["bfloat16"],
    fixed={"fp8_format": "none"},
    sizes="H == 1 and DK == 32 and DV == 32",
    contiguous=True,
)
def narrow_slot(k, v, slots, k_cache, v_cache):
    store[(len(k),)](k, slots, k_cache, FAULTY)
    store[(len(k),)](v, slots, v_cache, FAULTY)
