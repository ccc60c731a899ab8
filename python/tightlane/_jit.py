"""Kernels that are compiled as they run: Triton's autotuner, torch.compile, and the wait."""

import fcntl
import functools
import inspect
import json
import sys
import threading
import time
import traceback
import types
import zlib
from typing import Any

from tightlane import _native
from tightlane._imports import after_import

LONGEST_COMPILATION_SECONDS = 900
COMPILERS = (
    "triton.compiler.compiler.compile",  # The rest of it may wait behind a kernel that hangs.
    "torch._dynamo.convert_frame",
    "torch._inductor.async_compile",
    "torch._inductor.runtime.benchmarking",
    "cutlass.base_dsl",
    # Others build with a program, or wait for the worker that does.
    "subprocess",
    "filelock",
    "torch.utils.file_baton",
    "tvm_ffi.utils.lockfile",
    f"{__name__}.wait_for_lock",
)

_call: _native.Call | None = None
_fell_back = False
_compiled_forms = 0


def install() -> None:
    after_import("triton.runtime.autotuner", _draw_configurations)
    after_import("torch", _watch_compile)
    after_import("torch._dynamo", _lift_recompile_limit)
    fcntl.flock, fcntl.lockf = _seen_waiting(fcntl.flock), _seen_waiting(fcntl.lockf)
    threading.Thread(target=_vouch_for_compilers, daemon=True).start()


def begin(call: _native.Call) -> None:
    global _call, _fell_back
    _call, _fell_back = call, False


def fell_back() -> bool:
    return _fell_back


def has_compiled_forms() -> bool:
    return _compiled_forms > 0


def _seen_waiting(lock: Any) -> Any:
    """A function of C has no frame by which to know it."""

    def wait_for_lock(*arguments: Any) -> Any:
        return lock(*arguments)

    return wait_for_lock


def _vouch_for_compilers() -> None:
    """Tells the program that a compilation, or a late import, is not a hang."""
    main = threading.main_thread().ident or 0
    since = time.monotonic()
    while True:
        time.sleep(0.1)
        frames = traceback.walk_stack(sys._current_frames()[main])
        callers = [f"{each.f_globals.get('__name__')}.{each.f_code.co_name}" for each, _ in frames]
        imports_late = _call is not None and any(name.startswith("importlib") for name in callers)
        if not imports_late and not any(name.startswith(COMPILERS) for name in callers):
            since = time.monotonic()
        elif time.monotonic() - since < LONGEST_COMPILATION_SECONDS:
            _native.keep_alive()


def _settings_of(config: Any) -> dict[str, Any]:
    options = {key: value for key, value in config.all_kwargs().items() if key not in config.kwargs}
    settings: dict[str, Any] = json.loads(
        json.dumps({"kwargs": config.kwargs, **options}, default=str)
    )
    return settings


def _draw_configurations(autotuner: Any) -> None:
    """Timing would choose one configuration here and another in production, so any must do."""
    tune = autotuner.Autotuner.run

    def run(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if _call is None:
            return tune(self, *arguments, **keywords)
        errors = sys.modules["triton.compiler.errors"]
        unfit = (autotuner.OutOfResources, autotuner.PTXASError, errors.CompileTimeAssertionFailure)
        configs, name = self.configs, self.base_fn.__name__
        self.nargs = dict(zip(self.arg_names, arguments, strict=False))
        fitting = list(self.prune_configs(keywords)) if len(configs) > 1 else configs
        start = (_call.tuning + zlib.crc32(name.encode())) % len(fitting)
        order = fitting[start:] + fitting[:start]
        settings = json.loads(_call.settings or "{}")
        if name in settings:
            order.sort(key=lambda config: _settings_of(config) != settings[name])
        try:
            for config in order:
                _call.settings = json.dumps({**settings, name: _settings_of(config)})
                self.configs = [config]
                try:
                    return tune(self, *arguments, **keywords)
                except unfit:
                    if config is order[-1]:  # The autotuner too passes over the others.
                        raise
        finally:
            self.configs = configs

    autotuner.Autotuner.run = run


def _lift_recompile_limit(dynamo: Any) -> None:
    # Past it, a function would run eagerly for every new shape.
    dynamo.config.cache_size_limit = dynamo.config.accumulated_cache_size_limit = 1 << 20


def _note_eager() -> None:
    global _fell_back
    _fell_back = True


def _watch_compile(torch: Any) -> None:
    compile_form = torch.compile

    @functools.wraps(compile_form)
    def compile_watched(model: Any = None, **options: Any) -> Any:
        global _compiled_forms
        if model is None:
            return functools.partial(compile_watched, **options)
        _compiled_forms += 1
        if not inspect.isfunction(model) or options.get("disable"):
            return compile_form(model, **options)

        def watched(*arguments: Any, **keywords: Any) -> Any:
            if not torch.compiler.is_compiling():
                _note_eager()
            return model(*arguments, **keywords)

        # Compiled forms are kept by code object.
        code = watched.__code__.replace(co_name=model.__name__)
        own = types.FunctionType(code, globals(), closure=watched.__closure__)
        return functools.wraps(model)(compile_form(own, **options))

    torch.compile = compile_watched
