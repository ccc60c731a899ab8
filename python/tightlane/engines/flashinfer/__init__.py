"""The kernels of FlashInfer: `tightlane check --engine flashinfer`."""

# ruff: noqa: F403

from tightlane.engines.flashinfer.attention import *
from tightlane.engines.flashinfer.layers import *
from tightlane.engines.flashinfer.sampling import *
