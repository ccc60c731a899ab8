"""Functions that stand-alone scripts copy, whichever array library they use."""


def read_case(step, name):
    """A tensor's bytes, from the safetensors file that has this script's name."""
    import json
    import pathlib
    import sys

    data = pathlib.Path(sys.argv[0]).with_suffix(".safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    key = json.loads(header["__metadata__"]["tightlane"])["steps"][step]["arguments"][name]["data"]
    begin, end = header[key]["data_offsets"]
    return bytearray(data[start + begin : start + end])


def reserve(size):
    """Addresses that take memory only where they are touched."""
    import mmap

    no_reserve = 0x4000
    return mmap.mmap(-1, size, mmap.MAP_PRIVATE | no_reserve)


def pin_autotuner(chosen):
    """Makes each of these Triton functions take this configuration, if it still has it."""
    from triton.runtime.autotuner import Autotuner

    run = Autotuner.run

    def run_pinned(self, *arguments, **keywords):
        if fields := chosen.get(self.base_fn.__name__):
            due = {k: str(v) for k, v in {**fields["kwargs"], **fields}.items() if k != "kwargs"}
            same = [
                c for c in self.configs if {k: str(v) for k, v in c.all_kwargs().items()} == due
            ]
            self.configs = same[:1] or self.configs
        return run(self, *arguments, **keywords)

    Autotuner.run = run_pinned


def receive(outputs, results):
    """Copies what a function returned into these tensors."""
    results = results if isinstance(results, tuple | list) else [results]
    assert len(results) <= len(outputs), f"it returns {len(results)} values"
    for output, result in zip(outputs, [*results, *[None] * len(outputs)], strict=False):
        if output is not None:
            assert hasattr(result, "dtype"), f"it returns {result!r}, not an array"
            got, due = (result.dtype, tuple(result.shape)), (output.dtype, tuple(output.shape))
            assert got == due, f"it returns {got}, not {due}"
            output[...] = result


def in_own_process(function):
    """Runs a function that may kill its process, or be killed by its alarm."""
    import multiprocessing
    import signal

    process = multiprocessing.get_context("spawn").Process(target=function)
    process.start()
    process.join()
    status = process.exitcode
    assert status != -signal.SIGALRM, "the kernel hangs"
    assert status >= 0, f"the kernel faults: {signal.strsignal(-status)}"
    assert status == 0, f"its process exits with status {status}; any exception is above"


def limit_time(seconds):
    import signal

    signal.alarm(seconds)
