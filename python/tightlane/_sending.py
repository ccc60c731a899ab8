"""Packs kernels into a `.pickle` SOURCE, which a worker in another process can load."""

import contextlib
import dataclasses
import hashlib
import importlib
import io
import linecache
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from tightlane._cutter import Cutter, innermost, is_installed, is_triton_function
from tightlane._kernel import Kernel
from tightlane._script import cut, functions_of
from tightlane._sources import import_file


class _Later:
    """Unpickles as the result of a call."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.call = function, arguments

    def __reduce__(self) -> Any:
        return self.call


def by_value(kernels: Sequence[Kernel]) -> bytes:
    """The kernels as they are now, with the values of their closures and globals."""
    # A worker has neither a notebook's cells nor the rest of a module.
    sent = [
        dataclasses.replace(each, declaration={**each.declaration, "script": cut(each)})  # type: ignore[typeddict-item]
        for each in kernels
    ]
    homes = {_home_of(function) for each in kernels for function in functions_of(each).values()}
    file = io.BytesIO()
    with _sent_by_value([home for home in homes if home and not is_installed(_file_of(home))]):
        _Pickler(file).dump(sent)
    return _with_import_path(file.getvalue())


def by_name(module: ModuleType, name: str, position: int | None = None) -> bytes:
    """A global of a module, or an entry of it, as its file defines it when it is loaded."""
    found = _Later(_find, module.__name__, _file_of(module), name, position)
    return _with_import_path(pickle.dumps([found]))


def _with_import_path(packed: bytes) -> bytes:
    return pickle.dumps(_Later(_unpack, [str(Path(each).absolute()) for each in sys.path], packed))


def _file_of(module: ModuleType) -> str:
    return getattr(module, "__file__", None) or ""


def _home_of(function: Any) -> ModuleType | None:
    """The module that defines it, unless a worker cannot import that or has it anyway."""
    name = getattr(innermost(function), "__module__", None) or "__main__"
    module = sys.modules.get(name)
    is_apart = name != "__main__" and name.partition(".")[0] != "tightlane"
    return module if module and is_apart and _file_of(module) else None


@contextlib.contextmanager
def _sent_by_value(modules: Sequence[ModuleType]) -> Iterator[None]:
    added = [
        each for each in modules if each.__name__ not in cloudpickle.list_registry_pickle_by_value()
    ]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """Compiled functions hold locks and device code, so they go as their file or source."""
        is_compiled = callable(value) and "_torchdynamo_orig_callable" in getattr(
            value, "__dict__", ()
        )
        if not is_compiled and not is_triton_function(value):
            return super().reducer_override(value)
        if home := _home_of(value):
            for name, each in vars(home).items():
                if each is value:
                    return _find, (home.__name__, _file_of(home), name, None)
        cutter = Cutter()
        name = cutter.name_for(value, "function")
        return _from_source, (cutter.source(), name)


# A worker runs the rest.


def _unpack(import_path: list[str], packed: bytes) -> Any:
    sys.path[:] = dict.fromkeys([*import_path, *sys.path])
    return pickle.loads(packed)


def _find(module_name: str, file: str, name: str, position: int | None) -> Any:
    # pytest can give a module a name that no import finds.
    is_on_path = any(
        Path(folder, *module_name.split(".")) in (Path(file).with_suffix(""), Path(file).parent)
        for folder in sys.path
    )
    module = importlib.import_module(module_name) if is_on_path else import_file(Path(file))
    return getattr(module, name) if position is None else getattr(module, name)[position]


def _from_source(source: str, name: str) -> Any:
    module = ModuleType(f"sent_{hashlib.sha256(source.encode()).hexdigest()[:16]}")
    sys.modules[module.__name__] = module
    file = f"<{module.__name__}>"
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)  # Triton reads it.
    exec(compile(source, file, "exec"), vars(module))
    return getattr(module, name)
