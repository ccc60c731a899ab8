"""Poisons and guards the memory that a kernel's wrapper allocates for itself."""

import contextlib
import sys
from pathlib import Path
from typing import Any

from tightlane import _native
from tightlane._imports import after_import

_has_set_mode = False


class _PrivatePool:
    """For `torch.cuda.MemPool`, which a replaced allocator lacks. Ours has one pool for all."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass


def guard_allocations(library: Path, on_gpu: bool) -> None:
    def guard_torch(torch: Any) -> None:
        torch.set_grad_enabled(False)
        if on_gpu and torch.cuda.is_available():
            allocator = torch.cuda.memory.CUDAPluggableAllocator(
                str(library), "tightlane_allocate", "tightlane_release"
            )
            torch.cuda.memory.change_current_allocator(allocator)
            torch.cuda.MemPool = _PrivatePool
            torch.cuda.use_mem_pool = lambda *arguments, **keywords: contextlib.nullcontext()

    def guard_numpy(numpy: Any) -> None:
        numpy.seterr(all="ignore")  # Inputs overflow on purpose.
        _native.guard_numpy()

    after_import("numpy", guard_numpy)
    after_import("torch", guard_torch)


def poison_torch_on_host(is_on_host: bool) -> None:
    """Its host allocator cannot be replaced, but in this mode `empty` gives NaN."""
    global _has_set_mode
    torch = sys.modules.get("torch")
    # A mode that the user has set stays.
    if torch is not None and (_has_set_mode or not torch.are_deterministic_algorithms_enabled()):
        torch._C._set_deterministic_algorithms(is_on_host, warn_only=True)
        _has_set_mode = is_on_host
