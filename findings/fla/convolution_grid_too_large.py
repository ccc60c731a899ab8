"""FLA 0.6.2's causal_conv1d puts a batch's chunks on the grid's y axis, which ends at 65,535."""

import torch
from fla.modules.causal_conv1d import causal_conv1d

torch.set_default_device("cuda")
REQUESTS, CHANNELS = 65536, 3
x, weight = torch.ones(1, REQUESTS, CHANNELS), torch.ones(CHANNELS, 3)
# This raises "Triton Error [CUDA]: invalid argument".
causal_conv1d(x, weight, cu_seqlens=torch.arange(REQUESTS + 1, dtype=torch.int32))
