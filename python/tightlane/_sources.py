"""Finds the kernels that a SOURCE declares."""

import importlib
import importlib.util
import os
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
        value = list(value.values()) if type(value) is dict else value
        members = value if type(value) in (list, tuple) else [value]
        found += [member for member in members if type(member) is Kernel]
    return list(dict.fromkeys(found))


def import_engine(name: str) -> ModuleType:
    engines = importlib.import_module("tightlane.engines")
    names = [each.name for each in pkgutil.iter_modules(engines.__path__) if each.name[0] != "_"]
    require_one_of(name, names, "an engine")
    return importlib.import_module(f"tightlane.engines.{name}")


class _Namesakes:
    """Python has one module of a name, which both folders' sources would silently get."""

    def __init__(self) -> None:
        self.roots: list[Path] = []

    def find_spec(self, name: str, *_: object) -> None:
        places = [
            root / each for root in self.roots for each in (f"{name}.py", f"{name}/__init__.py")
        ]
        files = [os.path.relpath(place) for place in places if place.exists()]
        if len(files) > 1:
            raise ImportError(f"{files[0]} and {files[1]} have one name; check them in two runs")


_namesakes = _Namesakes()
_sources: set[str] = set()


def add_root(root: Path) -> None:
    if root in _namesakes.roots:
        return
    sys.path.insert(0, str(root))
    _namesakes.roots.append(root)
    if len(_namesakes.roots) == 2:
        sys.meta_path.insert(0, _namesakes)
    for name in sys.modules.keys() - _sources if len(_namesakes.roots) > 1 else ():
        _namesakes.find_spec(name)


def import_file(path: Path) -> ModuleType:
    """As `python FILE` would, or `python -m` for a file in a package, but not as `__main__`."""
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").exists():
        root, parts = root.parent, [root.name, *parts]
    add_root(root)
    if root != path.parent:
        return importlib.import_module(".".join(parts))

    name = path.stem.replace(".", "_")
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return sys.modules[name]  # An earlier source imported it.
    while name in sys.modules:
        name += "_"
    _sources.add(name)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
