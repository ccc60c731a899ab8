"""Finds the kernels that a SOURCE declares."""

import importlib
import importlib.util
import pickle
import pkgutil
import sys
from pathlib import Path
from types import ModuleType

from tightlane._kernel import Kernel, require_one_of

ENGINE_PREFIX = "engine:"


def kernels_of(source: str) -> list[Kernel]:
    if source.startswith(ENGINE_PREFIX):
        values = vars(import_engine(source.removeprefix(ENGINE_PREFIX))).values()
    elif source.endswith(".pickle"):
        values = pickle.loads(Path(source).read_bytes())
    else:
        values = vars(import_file(Path(source))).values()
    found: list[Kernel] = []
    for value in list(values):
        members = value if type(value) in (list, tuple) else [value]
        found += [member for member in members if type(member) is Kernel]
    return list(dict.fromkeys(found))


def import_engine(name: str) -> ModuleType:
    engines = importlib.import_module("tightlane.engines")
    names = [each.name for each in pkgutil.iter_modules(engines.__path__) if each.name[0] != "_"]
    require_one_of(name, names, "an engine")
    return importlib.import_module(f"tightlane.engines.{name}")


def import_file(path: Path) -> ModuleType:
    """As `python FILE` would, or `python -m` for a file in a package, but not as `__main__`."""
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").exists():
        root, parts = root.parent, [root.name, *parts]
    sys.path.insert(0, str(root))
    if root != path.parent:
        return importlib.import_module(".".join(parts))

    name = path.stem.replace(".", "_")
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return sys.modules[name]  # An earlier source imported it.
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
