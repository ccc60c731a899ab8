"""Presents a Python kernel to the worker: its declaration as JSON, and its steps."""

import json
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tightlane import _arrays, _jit, _memory, _native
from tightlane._binding import Signature, returned_outputs
from tightlane._kernel import Kernel, Unsupported
from tightlane._script import script_field

Step = Callable[[_native.Call], tuple[int, str]]

# NVIDIA's cards lack AMD's FP8 formats, and no kernel for them is expected to take one.
NVIDIA_TYPES = ["float32", "bfloat16", "float16", "float64", "e4m3fn", "e5m2"]
NVIDIA_TYPES += ["int32", "int64", "bool", "uint8"]


def describe(failure: BaseException) -> str:
    """The exception and the line that raised it, in one short line."""
    text = str(failure).strip().partition("\n")[0]
    if text.endswith(":"):  # A compiler quotes source first, and ends with the cause.
        text = " ".join(str(failure).split())
    if len(text) > 300:
        text = f"{text[:100]} ... {text[-200:]}"
    frames = [
        frame
        for frame in traceback.extract_tb(failure.__traceback__)
        if Path(frame.filename).parent != Path(__file__).parent and "<frozen" not in frame.filename
    ]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    line = f"{type(failure).__name__}{': ' if text else ''}{text}{place}"
    return line.encode(errors="replace").decode()


class Adapter:
    def __init__(self, kernel: Kernel, device: str) -> None:
        self.kernel = kernel
        self.device = device
        self.on_gpu = device in ("cuda", "hip") and kernel.device != "cpu"
        self.returns = returned_outputs(kernel)
        self.run, self.setup, self.plan, self.workspace = (
            Signature(function, kernel) if callable(function) else None
            for function in (kernel.function, kernel.setup, kernel.plan, kernel.workspace_bytes)
        )
        self.states: dict[int, Any] = {}

    def for_worker(self) -> _native.Kernel:
        return _native.Kernel(
            self.kernel.name,
            self.kernel.op,
            json.dumps(self.declaration(), default=_arrays.plain, allow_nan=False),
            self.guarded(self.launch),
            self.guarded(self.set_up) if self.setup else None,
            self.guarded(self.make_plan) if self.plan else None,
            None if self.kernel.workspace_bytes is None else self.workspace_bytes,
        )

    def declaration(self) -> dict[str, Any]:
        kernel = self.kernel
        taken = {*filter(None, self.returns), *kernel.declaration.get("aliased", ())}
        for signature in filter(None, (self.run, self.setup, self.plan)):
            taken |= signature.arguments()
        fields: dict[str, Any] = {
            "arguments": sorted(taken),
            "device": "cuda" if self.on_gpu or kernel.device == "cuda" else "cpu",
            "jit": self.on_gpu or _jit.has_compiled_forms(),
            "synchronizes": any(slot.on_host for slot in self.run.slots) if self.run else False,
        }
        if kernel.arrays == "numpy":
            fields["dtypes"] = ["float32", "float16"]
        fields |= {**kernel.declaration, "script": script_field(kernel, self.returns)}
        if self.on_gpu and self.device == "cuda":
            fields["types"] = {"*": NVIDIA_TYPES, **fields.get("types", {})}
        return fields

    def guarded(self, work: Callable[[_native.Call], None]) -> Step:
        refusals: tuple[type[Exception], ...] = (Unsupported, *self.kernel.refuses)

        def step(call: _native.Call) -> tuple[int, str]:
            try:
                if self.on_gpu:
                    _arrays.use_stream(call.stream)
                _memory.poison_torch_on_host(not self.on_gpu)
                _jit.begin(call)
                work(call)
            except refusals as refusal:
                return _native.REFUSED, str(refusal) or describe(refusal)
            except _arrays.WrongResult as wrong:
                return _native.FAILED, str(wrong)
            except BaseException as failure:
                if "generator not in capture mode" in str(failure):  # Only its own graphs have one.
                    return _native.NOT_RUN, "PyTorch's random generator cannot join this graph"
                return _native.FAILED, f"it raises {describe(failure)}"
            if _jit.fell_back():
                return _native.NOT_RUN, "torch.compile fell back to eager mode"
            return _native.OK, ""

        return step

    def invoke(self, signature: Signature | None, call: _native.Call) -> Any:
        assert signature is not None
        return signature.call(call, self.kernel.arrays, self.states.get(call.state_key))

    def set_up(self, call: _native.Call) -> None:
        self.states.pop(call.state_key, None)
        self.states[call.state_key] = self.invoke(self.setup, call)

    def make_plan(self, call: _native.Call) -> None:
        planned = self.invoke(self.plan, call)
        if self.setup is None:
            self.states[call.state_key] = planned

    def launch(self, call: _native.Call) -> None:
        result = self.invoke(self.run, call)
        if self.returns:
            _arrays.store(result, self.returns, call, self.kernel.arrays)

    def workspace_bytes(self, call: _native.Call) -> int:
        size = (
            self.workspace.call(call, "shapes") if self.workspace else self.kernel.workspace_bytes
        )
        return int(size)  # type: ignore[arg-type]
