"""The installed flash-linear-attention."""

import functools

from tightlane.engines import Engine

FLA = Engine("fla", oldest="0.6.2", newest="0.6", distribution="fla-core")
gpu_kernel = functools.partial(FLA.kernel, device="cuda", arrays="torch")

# It knows no padded requests, and allocates its results.
UNPADDED = {"pad_slot": "none", "pad_output": "unspecified"}
