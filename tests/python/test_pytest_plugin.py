"""The plugin, in pytest sessions of their own."""

import os
import subprocess
import sys
import textwrap
from xml.etree import ElementTree

import pytest

MODULE = """
    import ctypes, os, time
    import tightlane

    def solve(x, out):
        tightlane.reference("silu_and_mul", x=x, out=out)

    @tightlane.kernel("silu_and_mul")
    def sound(x, out):
        with open("parents.txt", "a") as file:
            print(os.getppid(), file=file)
        solve(x, out)

    @tightlane.kernel("silu_and_mul")
    def crashes(x, out):
        ctypes.string_at(0) if x.shape == (1, 2) else solve(x, out)

    @tightlane.kernel("silu_and_mul", sizes="T == 1 and D == 1")
    def hangs(x, out):
        time.sleep(100)

    @tightlane.kernel("silu_and_mul")
    def refuses(x, out):
        raise tightlane.Unsupported("never")

    MORE = [sound, tightlane.kernel("silu_and_mul", name="on_gpu", device="cuda")(solve)]

    def test_ordinary():
        pass
    """


def run_pytest(folder, *words):
    """Each test's outcome and text, by "kernel::check"."""
    (folder / "test_kernels.py").write_text(textwrap.dedent(MODULE))
    options = ["--tightlane-cases=40", "--tightlane-timeout=500ms", "--tightlane-device=cpu"]
    plugins = ["-p", "tightlane.pytest_plugin", "-p", "xdist.plugin", "--junit-xml=junit.xml"]
    subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, *options, *words],
        cwd=folder,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
    )
    outcomes = {}
    for test in ElementTree.parse(folder / "junit.xml").iter("testcase"):
        name = f"{test.get('classname').rpartition('.')[2]}::{test.get('name')}"
        outcomes[name] = next(((each.tag, each.text) for each in test), ("passed", ""))
    return outcomes


def test_a_session_under_xdist(tmp_path):
    outcomes = run_pytest(tmp_path, "-n", "2", "--maxschedchunk=1")

    def of(kernel, outcome):
        tests = (name for name, (kind, _) in outcomes.items() if kind == outcome)
        return {name.partition("::")[2] for name in tests if name.startswith(f"{kernel}::")}

    checks = of("sound", "passed") | of("sound", "skipped")
    assert {"values", "footprint", "layout", "crash"} <= of("sound", "passed")
    assert "validates" in outcomes["sound::reject"][1] and not of("sound", "failure")
    assert len(set((tmp_path / "parents.txt").read_text().split())) == 1
    assert of("crashes", "failure") == of("hangs", "failure") == {"crash"}
    assert "Segmentation fault" in outcomes["crashes::crash"][1]
    assert " replay " in outcomes["crashes::crash"][1]
    assert of("refuses", "failure") == checks
    assert "was judged: never" in outcomes["refuses::values"][1]
    assert of("on_gpu", "skipped") == checks and "GPU" in outcomes["on_gpu::values"][1]
    assert outcomes["test_kernels::test_ordinary"][0] == "passed"
    assert len(outcomes) == 5 * len(checks) + 1


@pytest.mark.parametrize(
    "selection",
    [["test_kernels.py::sound::values"], ["-k", "sound and values", "--import-mode=importlib"]],
)
def test_selection(tmp_path, selection):
    outcomes = run_pytest(tmp_path, *selection, "--tightlane-out=elsewhere")
    assert outcomes == {"sound::values": ("passed", "")}
    assert len(list(tmp_path.glob("elsewhere/*/report.html"))) == 1


def test_importing_it_loads_nothing_heavy():
    code = "import sys, tightlane.pytest_plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "torch", "cloudpickle", "tightlane._native"} & set(loaded)
