"""tightlane.check, fuzz and replay, from each place where a kernel can be written."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tightlane

EXAMPLES = Path(__file__).parents[2] / "examples"
ERROR = 0


def activation(x):
    gate, up = np.split(x.astype(np.float64), 2, axis=1)
    with np.errstate(all="ignore"):
        return (gate / (1 + np.exp(-gate)) * up + ERROR).astype(x.dtype)


def off_by(error):
    return tightlane.kernel("silu_and_mul", name=f"off_by_{error}")(lambda x: activation(x) + error)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_results_of_several_kernels_and_their_replay():
    results = tightlane.check(off_by(0), off_by(1), cases=40, seed=7, jobs=1)
    assert (results.seed, results.device) == (7, "cpu")
    sound, faulty = results.kernels
    assert (sound.verdict, sound.cases, faulty.verdict) == ("passed", 40, "failed")
    assert sound.checks["replay"].verdict == "not_run" and sound.checks["replay"].not_run_because
    finding = results.findings[0]
    assert (finding.kernel, finding.check) == ("off_by_1", "values")
    assert str(finding) in str(results) and results.report.exists()

    bare = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    tightlane.check(off_by(0), cases=1, jobs=1)  # It has the same folder.
    again = subprocess.run(
        finding.replay_command, shell=True, env=bare, capture_output=True, text=True
    )
    assert again.returncode == 1 and finding.message in again.stdout, again.stderr
    assert subprocess.run([sys.executable, finding.script], capture_output=True).returncode == 1
    assert tightlane.replay(finding.case, off_by(2)).findings
    assert not tightlane.replay(finding.case, off_by(0)).findings


def test_a_worker_sees_globals_as_they_are_now(monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "ERROR", 3)
    finding = tightlane.fuzz(off_by(0), cases=20, jobs=1).findings[0]
    assert "is 3, not 0" in finding.message
    assert "ERROR = 3" in finding.script.read_text()


def test_runs_that_share_a_folder_keep_their_own_results():
    def check(error):
        return tightlane.check(off_by(error), cases=10, checks="values", jobs=1, out="shared")

    with ThreadPoolExecutor() as pool:
        assert [bool(each.findings) for each in pool.map(check, [0, 1])] == [False, True]


def refuse(x, out):
    raise tightlane.Unsupported("never")


@pytest.mark.parametrize(
    ("kernel", "options", "message"),
    [
        (activation, {}, "nor declared with @tightlane.kernel"),
        ([], {}, "given no kernel"),
        ("absent.py", {}, "absent.py does not exist"),
        (off_by(0), {"case": 5}, "did you mean `cases`"),
        (off_by(0), {"cases": -1}, "-1 is not an integer"),
        (off_by(0), {"checks": ["posion"]}, "poison"),
        (tightlane.kernel("silu_and_mull")(activation), {}, "did you mean `silu_and_mul`"),
        (tightlane.kernel("silu_and_mul")(refuse), {"cases": 1}, "was judged: never"),
        (off_by(x for x in ()), {}, "cannot pickle 'generator'"),
    ],
)
def test_errors_raise(kernel, options, message):
    with pytest.raises(tightlane.Error, match=message):
        tightlane.check(kernel, jobs=1, **options)


KERNEL = """
    import tightlane
    FILL = 5
    @tightlane.kernel("silu_and_mul")
    def fills(x, out):
        out[...] = FILL
    finding = tightlane.check(fills, cases=5, jobs=1).findings[0]
    print(finding.message, finding.script or finding.hints)
    """
# As IPython runs a cell: in `__main__`, with its text in linecache.
CELL = """
import linecache, sys
text = sys.stdin.read()
linecache.cache["<cell>"] = (len(text), None, text.splitlines(True), "<cell>")
exec(compile(text, "<cell>", "exec"))
"""


@pytest.mark.parametrize(
    ("words", "script"),
    [(["main.py"], ".py"), (["-c", CELL], ".py"), (["-"], "kept no source")],
    ids=["script", "notebook", "prompt"],
)
def test_from_main(words, script):
    text = textwrap.dedent(KERNEL)
    Path("main.py").write_text(text)
    ran = subprocess.run([sys.executable, *words], input=text, capture_output=True, text=True)
    assert ran.stdout.count("is 5, not 0") == 1 and script in ran.stdout, ran.stderr


def test_triton_functions_from_a_notebook():
    pytest.importorskip("triton")
    text = """
        import triton, triton.language as tl, tightlane
        @triton.jit
        def twice(x):
            return 2 * x
        @triton.autotune([triton.Config({"BLOCK": 32})], key=[])
        @triton.jit
        def doubles(x, BLOCK: tl.constexpr):
            tl.store(x, twice(tl.load(x)))
        @tightlane.kernel("silu_and_mul")
        def looks(x, out):  # With no GPU, it can only show that they have arrived.
            out[...] = doubles.configs[0].kwargs["BLOCK"] + doubles.fn.src.count("twice")
        print(tightlane.check(looks, cases=5, jobs=1).findings[0].script.read_text())
        """
    ran = subprocess.run(
        [sys.executable, "-c", CELL], input=textwrap.dedent(text), capture_output=True, text=True
    )
    assert "is 33, not 0" in ran.stdout and "@triton.jit\ndef twice" in ran.stdout, ran.stderr


def test_the_numpy_example_conforms():
    results = tightlane.check(EXAMPLES / "numpy" / "grouped_conv.py", cases=300, jobs=1)
    assert results.findings == [] and results.cases == 300


@pytest.mark.skipif(os.environ.get("TIGHTLANE_TEST_DEVICE") != "cuda", reason="needs a GPU")
def test_the_triton_example_conforms():
    results = tightlane.check(EXAMPLES / "triton" / "silu_and_mul.py", cases=300, jobs=1)
    assert results.findings == [] and results.cases == 300
    assert results.kernels[0].checks["replay"].verdict == "passed"
