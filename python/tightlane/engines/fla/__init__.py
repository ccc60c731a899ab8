"""The kernels of flash-linear-attention: `tightlane check --engine fla`."""

# ruff: noqa: F403

from tightlane.engines.fla.delta_rule import *
from tightlane.engines.fla.layers import *
