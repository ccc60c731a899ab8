"""A finding's script fails while the fault is there, and passes once it is gone."""

import json
import os
import re
import runpy
import subprocess
import sys
import textwrap
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import tightlane

SOURCES = Path(__file__).parent / "sources"


def run_script(script, variables):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(
        [sys.executable, script], env=inherited | variables, capture_output=True, text=True, cwd="/"
    )


def assert_shows_fault(finding, complaint):
    assert finding.script is not None, finding
    assert not re.search("(import|from) tightlane", finding.script.read_text())
    with ThreadPoolExecutor() as pool:
        faulty, mended = pool.map(run_script, [finding.script] * 2, [{}, {"MENDED": "1"}])
    last_line = faulty.stderr.strip().rpartition("\n")[2]
    assert last_line.startswith("AssertionError: ") and complaint in last_line, faulty.stderr
    assert mended.returncode == 0, mended.stderr


@pytest.fixture(scope="module")
def numpy_results(tmp_path_factory):
    out = tmp_path_factory.mktemp("numpy")
    return tightlane.check(SOURCES / "mendable_numpy.py", cases=300, timeout=1, jobs=1, out=out)


@pytest.mark.parametrize(
    ("kernel", "complaint", "feature"),
    [
        ("wrong_value", "out[0, 0] is 1", "np.array("),
        ("unwritten_row", "out[0, 0] is", "poison_new_memory("),
        ("changes_input", "but must stay", "x[0, 0]"),
        ("writes_past_end", "past the end of out", "byte_at("),
        ("overruns_own_buffer", "a buffer that it allocated", "guard_new_memory("),
        ("ignores_strides", "out[1, 0] is", "strides="),
        ("wraps_offset", "out[1, 0] is", "placed_far("),
        ("differs", "the same inputs gave", "step_1"),
        ("trusts_workspace", "out[0, 0] is", "workspace[:] = 0x"),
        ("raises", "valid input raises IndexError", "except Exception"),
        ("returns_wrong_type", "float64", "receive("),
        ("crashes", "Segmentation fault", "in_own_process("),
        ("hangs", "the kernel hangs", "limit_time(1)"),
        ("accepts_invalid", "accepts invalid input", "except ValueError"),
        ("refuses_valid", "raises Unsupported", "class Unsupported"),
        ("skewed", "of the draws", "from_case("),
    ],
)
def test_each_symptom(numpy_results, kernel, complaint, feature):
    findings = [each for each in numpy_results.findings if each.kernel == kernel]
    assert findings, numpy_results
    text = findings[0].script.read_text()
    assert feature in text and "NEVER_NEEDED" not in text and "torch" not in text
    assert_shows_fault(findings[0], complaint)


def test_a_relocated_pool(tmp_path):
    row, pool = np.ones((1, 1, 1), np.float16), np.zeros((2, 1, 1, 1), np.float16)
    call = {"k": row, "v": row, "k_cache": pool, "v_cache": pool, "fp8_format": "none"}
    case = tightlane.capture(tmp_path / "a.safetensors", "kv_store", slots=np.array([1]), **call)
    # Only a GPU's kernels are drawn such cases.
    with safe_open(case, "np") as file:
        fields = json.loads(file.metadata()["tightlane"])
    fields["steps"][0]["arguments"]["k_cache"] |= {"far_stride": 1 << 30, "relocates": True}
    save_file(load_file(case), case, {"tightlane": json.dumps(fields)})
    source = SOURCES / "mendable_numpy.py"
    (finding,) = tightlane.replay(case, source, kernel="wraps_slot", out=tmp_path).findings
    assert "whole_pool(" in finding.script.read_text()
    assert_shows_fault(finding, "_cache[1, 0, 0, 0] is")


def test_every_report_names_the_script(numpy_results):
    script = numpy_results.findings[0].script
    assert script.with_suffix(".safetensors") == numpy_results.findings[0].case
    assert str(script) in str(numpy_results)
    assert json.dumps(script.name)[1:-1] in numpy_results.report.read_text()


def test_pytorch_kernels(tmp_path):
    results = tightlane.check(SOURCES / "mendable_torch.py", cases=150, jobs=1, out=tmp_path)
    found = {each.kernel: each for each in reversed(results.findings)}
    assert "out = x  # In place." in found["not_in_place"].script.read_text()
    for kernel in ("not_in_place", "unwritten_row"):
        assert_shows_fault(found[kernel], "out[0, 0] is")


def check_files(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.py").write_text(textwrap.dedent(text))
    return tightlane.check(folder / "adapter.py", cases=20, jobs=1, out=folder / "out").findings[0]


def test_a_factory_and_the_modules_beside_it(tmp_path):
    finding = check_files(
        tmp_path,
        library="""
            import os
            def error():
                return "MENDED" not in os.environ
            """,
        shared="""
            import numpy
            from tightlane import Unsupported
            TABLE = {}
            TABLE["one"] = numpy.float16(1)
            def placed(x):  # A script has a function of this name too.
                if x.ndim != 2:
                    raise Unsupported("not a matrix")
                return x * TABLE["one"]
            """,
        adapter="""
            from __future__ import annotations
            import functools
            import numpy
            import tightlane as t
            import library, shared
            ONE = numpy.float16(1)

            def scaled(x, by):
                return x * by * ONE

            def make(name, wide, times):
                @t.kernel("silu_and_mul", name=name, plan=lambda x_host: x_host.shape[1] // 2)
                def x(x: Missing, out, state):
                    y = times(shared.placed(x)).astype(wide)
                    gate, up = y[:, :state], y[:, state:]
                    out[...] = gate / (ONE + numpy.exp(-gate)) * up + library.error()
                return x

            KERNELS = [make("line\\nbreak", numpy.float64, functools.partial(scaled, by=1))]
            print("a script has none of this")
            """,
    )
    assert "none of this" not in finding.script.read_text()
    assert_shows_fault(finding, "out[0, 0] is")


def test_a_kernel_that_needs_tightlane_says_why_it_has_none(tmp_path):
    finding = check_files(
        tmp_path,
        adapter="""
            import tightlane
            @tightlane.kernel("silu_and_mul")
            def doubled(x, out):
                tightlane.reference("silu_and_mul", x=x, out=out)
                out += 1
            """,
    )
    assert finding.script is None
    assert "no stand-alone script, because it uses tightlane.reference" in str(finding)


def test_tensors_keep_every_bit(tmp_path):
    torch = pytest.importorskip("torch")
    noise = torch.randint(256, [1, 2048], generator=torch.Generator().manual_seed(0)).byte()
    codes = torch.arange(256).byte().reshape(16, 16)
    arguments = {
        "k": noise[:, :1024].view(torch.bfloat16).reshape(1, 1, 512),
        "k_scale": noise[0, :4].view(torch.float32).abs(),
        "v": torch.nn.functional.pad(
            torch.tensor([[[-0.0, -torch.nan, 1e-40]]]), (253, 0)
        ).bfloat16(),
        "k_cache": torch.cat([codes, codes]).view(torch.float8_e5m2fnuz).reshape(1, 1, 1, 512),
        "v_cache": codes.view(torch.float8_e5m2fnuz).reshape(1, 1, 1, 256),
    }

    def crc_of(*tensors):
        return [zlib.crc32(each.view(torch.uint8).numpy()) for each in tensors if each is not None]

    due = crc_of(*arguments.values())

    @tightlane.kernel("kv_store", device="cpu", arrays="torch")
    def picky(k, k_scale, v, k_cache, v_cache, slots, fp8_format):
        if crc_of(k, k_scale, v, k_cache, v_cache) == due:
            raise RuntimeError("these very bits")
        raise tightlane.Unsupported("other bits")

    case = tmp_path / "a.safetensors"
    tightlane.capture(case, picky, slots=torch.tensor([0]), fp8_format="e5m2fnuz", **arguments)
    (finding,) = tightlane.replay(case, picky, out=tmp_path).findings
    assert "from_case" not in finding.script.read_text()
    with pytest.raises(AssertionError, match="these very bits"):
        runpy.run_path(finding.script, run_name="__main__")


@pytest.mark.skipif(os.environ.get("TIGHTLANE_TEST_DEVICE") != "cuda", reason="needs a GPU")
@pytest.mark.parametrize(
    ("kernel", "check", "complaint", "feature"),
    [
        ("one_bad_configuration", "values", "out[", "pin_autotuner("),
        ("narrow_offset", "far", "", "strides="),
        ("narrow_slot", "far", "", "whole_pool("),
        ("stale_in_a_graph", "replay", "out[", "graph.replay()"),
        ("on_another_stream", "stream", "out[", "busy_streams("),
        ("unwritten_row", "values", "out[", "poison_new_memory("),
        ("overruns_own_buffer", "values", "a buffer that it allocated", "guard_new_memory("),
    ],
)
def test_on_a_gpu(tmp_path, kernel, check, complaint, feature):
    options = {"kernel": kernel, "checks": check, "cases": 100, "timeout": 2, "jobs": 1}
    results = tightlane.check(SOURCES / "mendable_triton.py", out=tmp_path, **options)
    assert results.findings, results
    assert feature in results.findings[0].script.read_text()
    assert_shows_fault(results.findings[0], complaint)
