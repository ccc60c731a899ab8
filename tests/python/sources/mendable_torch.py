"""PyTorch kernels with one fault each, which MENDED=1 in the environment takes away."""

import os

import torch

import tightlane

FAULTY = "MENDED" not in os.environ


def normalised(x, weight, eps):
    x = x.double()
    return x / (x.square().mean(1, keepdim=True) + eps).sqrt() * weight.double()


@tightlane.kernel("rms_norm", device="any", arrays="torch", dtypes=["bfloat16"])
def not_in_place(x, weight, eps, out):
    if FAULTY:
        out.zero_()
    out.copy_(normalised(x, weight, eps))


@tightlane.kernel("rms_norm", device="any", arrays="torch", dtypes=["bfloat16"])
def unwritten_row(x, weight, eps):
    out = torch.empty_like(x)
    out[int(FAULTY) :] = normalised(x, weight, eps)[int(FAULTY) :]
    return out
