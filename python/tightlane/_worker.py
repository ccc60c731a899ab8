"""The worker process for Python kernels."""

import functools
import importlib
import os
import sys
from pathlib import Path
from typing import NoReturn

from tightlane import _jit, _memory, _native, _op
from tightlane._adapter import Adapter, describe
from tightlane._forking import serve_forks
from tightlane._kernel import DeclarationError
from tightlane._sources import ENGINE_PREFIX, kernels_of


def load(source: str, device: str) -> list[_native.Kernel]:
    """Raises an exception whose text is all that the user is told."""
    is_engine = source.startswith(ENGINE_PREFIX)
    label = source.replace(":", " ") if is_engine else os.path.relpath(source)
    known_ops = dict(_op.DECLARED)
    try:
        kernels = kernels_of(source)
    except BaseException as failure:
        is_our_own = is_engine and type(failure).__module__.startswith("tightlane.")
        cause = str(failure) if is_our_own else None
        raise ImportError(cause or f"cannot load {label}: {describe(failure)}") from None
    if _op.for_references_only:
        return []
    for name, earlier in known_ops.items():
        if home_of(earlier) != home_of(_op.DECLARED[name]):
            raise ImportError(f"two ops are named {name}, and their references differ")
    if not kernels and known_ops == _op.DECLARED:
        raise ImportError(f"{label} declares no kernel: none of its names is a @tightlane.kernel")

    adapted = []
    for kernel in kernels:
        try:
            adapter = Adapter(kernel, device)
            adapted.append(adapter.for_worker())
        except (DeclarationError, RuntimeError, TypeError, ValueError) as cause:
            raise ImportError(
                f"kernel {kernel.name} of {label} is declared wrongly: {cause}"
            ) from None
        if kernel.arrays == "torch" and (adapter.on_gpu or kernel.device != "cuda"):
            require_torch(kernel.name, adapter.on_gpu)
    return adapted


def home_of(op: _op.Op) -> object:
    code = getattr(op.reference, "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else op.reference


def require_torch(kernel: str, on_gpu: bool) -> None:
    try:
        torch = importlib.import_module("torch")
    except ImportError as cause:
        raise ImportError(f"kernel {kernel} needs PyTorch in {sys.executable}: {cause}") from None
    if on_gpu and not torch.cuda.is_available():
        raise ImportError(f"kernel {kernel} needs a GPU, which this build of PyTorch cannot use")


def work(home: Path, device: str, sources: list[str]) -> NoReturn:
    library = home / device / "worker.so"

    @functools.cache
    def take_over_frameworks() -> None:
        """Once the device is open, and before any source is loaded."""
        _memory.guard_allocations(library, on_gpu=device in ("cuda", "hip"))
        _jit.install()

    def load_source(source: str) -> list[_native.Kernel]:
        _op.for_references_only = _native.runs_references()
        if not _op.for_references_only:
            take_over_frameworks()
        return load(source, device)

    # No clean-up: the frameworks would free memory of a worker that is gone.
    os._exit(_native.serve(str(library), device, sources, load_source))


def main(home: Path) -> NoReturn:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS"):
        os.environ.setdefault(variable, "1")  # There is a worker a core.
    serve_forks(lambda arguments: work(home, arguments[0], arguments[1:]))
