"""SGLang 1.0.1's compiled grouped convolution raises if a tap reaches back past every row."""

import torch
from sglang.srt.models.dflash import _grouped_conv

rows, taps = 2, 4
x, delta, base = torch.ones(rows, 1), torch.zeros(rows, taps, 1), torch.ones(taps, 1)
out = _grouped_conv(x, delta, base, rows, 1, 1, taps)
assert out.flatten().tolist() == [1, 2], out
