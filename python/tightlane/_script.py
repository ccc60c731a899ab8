"""Python's part of a stand-alone script. cli/standalone writes the rest."""

import inspect
import json
import sys
from collections.abc import Sequence
from typing import Any

from tightlane._cutter import CannotCut, Cutter
from tightlane._kernel import Function, Kernel, Unsupported

# Their functions write all that they return, but for those named `empty`.
PLAIN_PACKAGES = {"numpy", "torch", "triton", *sys.stdlib_module_names}


def functions_of(kernel: Kernel) -> dict[str, Function]:
    roles = {"run": kernel.function, "setup": kernel.setup, "plan": kernel.plan}
    sized = {**roles, "workspace_size": kernel.workspace_bytes}
    return {role: function for role, function in sized.items() if callable(function)}


def cut(kernel: Kernel) -> dict[str, Any]:
    """The kernel's source, and the names that it gives things. It needs the kernel's files."""
    given: Any = kernel.declaration.get("script")
    if isinstance(given, dict):  # The process that sent the kernel has cut it.
        return given
    # An adapter may refuse for a cause that only Tightlane's own code raises.
    refuses = [each for each in kernel.refuses if not each.__module__.startswith("tightlane.")]
    if given:
        names = {role: each.__name__ for role, each in functions_of(kernel).items()}
        refusals = [each.__name__ for each in refuses] + ["Unsupported"] * ("Unsupported" in given)
        return {
            "source": given.strip("\n") + "\n",
            "names": list(names.values()),
            "functions": names,
            "refuses": refusals,
            "may_allocate": True,
        }
    cutter = Cutter()
    try:
        names = {role: cutter.name_for(each, role) for role, each in functions_of(kernel).items()}
        if cutter.values.get("Unsupported") is Unsupported:
            refuses.append(Unsupported)
        refusals = [cutter.name_for(each, "Refusal") for each in refuses]
        source = cutter.source()
    except CannotCut as cause:
        return {"why_not": str(cause)}
    except Exception as cause:  # No kernel should go unchecked for want of a script.
        return {"why_not": f"its source cannot be cut from its file: {cause!r}"}
    return {
        "source": source,
        "names": list(cutter.values),
        "functions": names,
        "refuses": refusals,
        "may_allocate": "empty" in source or not cutter.imported <= PLAIN_PACKAGES,
    }


def script_field(kernel: Kernel, returns: Sequence[str | None]) -> str:
    """What cli/standalone/adapter.h reads."""
    fields = {**cut(kernel), "arrays": kernel.arrays, "returns": [name or "" for name in returns]}
    if isinstance(kernel.workspace_bytes, int):
        fields["workspace_bytes"] = kernel.workspace_bytes
    for role, name in fields.pop("functions", {}).items():
        parameters = inspect.signature(functions_of(kernel)[role]).parameters.values()
        fields[role] = {
            "name": name,
            "takes": [each.name for each in parameters],
            "has_defaults": [each.name for each in parameters if each.default is not each.empty],
        }
    return json.dumps(fields)
