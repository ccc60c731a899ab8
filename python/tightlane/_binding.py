"""Matches the parameters of a kernel's functions with the arguments of its op."""

import inspect
from dataclasses import dataclass
from typing import Any, Literal

from tightlane import _native
from tightlane._kernel import DeclarationError, Function, Kernel, require_one_of

HOST_SUFFIX = "_host"


@dataclass(frozen=True)
class Slot:
    """One parameter of a function."""

    name: str
    argument: str
    on_host: bool
    is_flag: bool
    has_default: bool


class Signature:
    """What one function is given."""

    def __init__(self, function: Function, kernel: Kernel) -> None:
        known = {parameter.name: parameter for parameter in _native.parameters(kernel.op)}
        copies = {name + HOST_SUFFIX: name for name, each in known.items() if each.is_tensor}
        valid = [*known, *copies]
        if kernel.workspace_bytes is not None:
            valid.append("workspace")
        self.state_name = "kernel_state" if "state" in known else "state"
        if kernel.setup is not None or kernel.plan is not None:
            valid.append(self.state_name)

        self.function = function
        self.slots: list[Slot] = []
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise DeclarationError(
                    f"its function has the parameter `{parameter}`, but arguments come by name; "
                    f"op {kernel.op} has {', '.join(known)}"
                )
            if name == "workspace" and name not in valid:
                raise DeclarationError("it takes `workspace`, but declares no `workspace_bytes`")
            has_default = parameter.default is not parameter.empty
            if name not in valid:
                # A setting of the function's own, unless it looks like a slip.
                if has_default and "did you mean" not in _native.suggestion(name, list(known)):
                    continue
                require_one_of(name, known, f"an argument of op {kernel.op}")
            argument = name if name in known else copies.get(name, name)
            is_flag = argument in known and known[argument].is_flag
            self.slots.append(Slot(name, argument, argument != name, is_flag, has_default))

    def arguments(self) -> set[str]:
        return {slot.argument for slot in self.slots} - {self.state_name}

    def call(
        self, call: _native.Call, arrays: Literal["numpy", "torch", "shapes"], state: Any = None
    ) -> Any:
        given = {}
        for slot in self.slots:
            value = (
                state
                if slot.name == self.state_name
                else call.value(slot.argument, arrays, slot.on_host)
            )
            if value is not None or not slot.has_default:
                given[slot.name] = bool(value) if slot.is_flag and value is not None else value
        return self.function(**given)


def returned_outputs(kernel: Kernel) -> list[str | None]:
    """What the function's result is: as declared, or else the required outputs that it lacks."""
    outputs = [each for each in _native.parameters(kernel.op) if each.is_written]
    if kernel.returns is not None:
        for name in filter(None, kernel.returns):
            require_one_of(name, [each.name for each in outputs], f"an output of op {kernel.op}")
        return list(kernel.returns)
    written = {
        *Signature(kernel.function, kernel).arguments(),
        *kernel.declaration.get("aliased", ()),
    }
    required = kernel.declaration.get("required", ())
    return [
        each.name
        for each in outputs
        if each.is_output
        and each.name not in written
        and (not each.is_optional or each.name in required)
    ]
