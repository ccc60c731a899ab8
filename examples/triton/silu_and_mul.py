"""An autotuned Triton kernel. Check it with: tightlane check examples/triton/silu_and_mul.py"""

import torch
import triton
import triton.language as tl

import tightlane


@triton.autotune(
    [triton.Config({"BLOCK": 256}, num_warps=2), triton.Config({"BLOCK": 1024}, num_warps=8)],
    key=["width"],
)
@triton.jit
def silu_and_mul_kernel(x, out, x_stride, width, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)  # In 32 bits, row * x_stride could wrap.
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    live = columns < width
    gate = tl.load(x + row * x_stride + columns, mask=live).to(tl.float32)
    up = tl.load(x + row * x_stride + width + columns, mask=live).to(tl.float32)
    tl.store(out + row * width + columns, gate * tl.sigmoid(gate) * up, mask=live)


@tightlane.kernel("silu_and_mul", device="cuda", arrays="torch", deterministic=True)
def silu_and_mul(x):
    rows, width = x.shape[0], x.shape[1] // 2
    out = torch.empty(rows, width, dtype=x.dtype, device=x.device)
    silu_and_mul_kernel[lambda config: (rows, triton.cdiv(width, config["BLOCK"]))](
        x, out, x.stride(0), width
    )
    return out
