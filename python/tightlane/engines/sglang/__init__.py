"""SGLang's kernels and host functions: `tightlane check --engine sglang`."""

# ruff: noqa: F403

from tightlane.engines.sglang.attention import *
from tightlane.engines.sglang.convolution import *
from tightlane.engines.sglang.kv_cache import *
from tightlane.engines.sglang.layers import *
from tightlane.engines.sglang.linear_attention import *
from tightlane.engines.sglang.multimodal import *
from tightlane.engines.sglang.penalties import *
from tightlane.engines.sglang.sampling import *
