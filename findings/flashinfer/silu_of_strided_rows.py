"""FlashInfer 0.7.8's silu_and_mul neither follows a row stride nor refuses it."""

import flashinfer
import torch

torch.set_default_device("cuda")
x = torch.arange(64, dtype=torch.float16).view(2, 32)[:, :16]
got, due = flashinfer.silu_and_mul(x), flashinfer.silu_and_mul(x.contiguous())
assert torch.equal(got, due), f"row 1 starts with {got[1, 0].item()}, not {due[1, 0].item()}"
