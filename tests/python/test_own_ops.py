"""Ops that users declare: honest kernels pass, faulty ones fail, and mistakes are explained."""

import json
import os
import pickle
import shlex
import subprocess
import textwrap
from pathlib import Path

import pytest

import tightlane

SOURCES = Path(__file__).parent / "own_ops"
EXAMPLES = Path(__file__).parents[2] / "examples" / "own_op"


def run(out, *arguments):
    options = ["--device", "cpu", "--jobs", "1", "--seed", "1", "--out", out]
    command = [os.environ["TIGHTLANE"], "check", *arguments, *options]
    return subprocess.run(command, capture_output=True, text=True)


def results_of(out, *arguments):
    done = run(out, *arguments)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return json.loads((out / "results.json").read_text())


@pytest.mark.parametrize(
    ("source", "cases"),
    [
        ("every_function.py", 1000),
        ("numpy_kernels.py", 250),
        ("torch_kernels.py", 128),
        ("fp8_stand_ins.py", 64),
    ],
)
def test_honest_kernels_pass_under_sharp_bounds(tmp_path, source, cases):
    checks = ["--check", "values", "--check", "specials"]
    only = ["--kernel", "honest_*", "--cases", str(cases), *checks]
    results = results_of(tmp_path, SOURCES / source, *only)
    assert [each["message"] for each in results["findings"]] == []
    assert {each["cases"] for each in results["kernels"]} == {cases}
    sharp, judged = (
        sum(each[count] for each in results["kernels"])
        for count in ("sharp_elements", "judged_elements")
    )
    assert sharp > 0.9 * judged


@pytest.mark.parametrize("source", ["numpy_kernels.py", "fp8_stand_ins.py"])
def test_faulty_kernels_fail(tmp_path, source):
    results = results_of(tmp_path, SOURCES / source, "--kernel", "faulty_*", "--cases", "64")
    assert len(results["kernels"]) >= 3
    assert [each["kernel"] for each in results["kernels"] if each["verdict"] != "failed"] == []


def test_a_finding_offers_narrow_sums(tmp_path):
    only = ["--kernel", "gemm_with_undeclared_*", "--check", "specials", "--cases", "64"]
    results = results_of(tmp_path, SOURCES / "fp8_stand_ins.py", *only)
    assert "dot_bits = 14" in " ".join(results["findings"][0]["hints"])


def test_roles_drive_the_checks_and_findings_replay(tmp_path):
    results = results_of(tmp_path, SOURCES / "roles.py", "--cases", "300")
    found = {(each["kernel"], each["check"]) for each in results["findings"]}
    faulty = {each["kernel"] for each in results["kernels"] if each["kernel"].startswith("faulty_")}
    assert {kernel for kernel, _ in found} == faulty
    assert {(kernel, kernel.removeprefix("faulty_")) for kernel in faulty} <= found

    finding = results["findings"][0]
    again = subprocess.run(shlex.split(finding["replay_command"]), capture_output=True, text=True)
    assert again.returncode == 1 and finding["message"] in again.stdout, again.stderr


@pytest.mark.parametrize("example", ["scale_by_adapter.py", "layer_norm.cu"])
def test_the_examples_pass(tmp_path, example):
    results = results_of(tmp_path, EXAMPLES / example, "--cases", "200")
    assert results["findings"] == [] and results["cases"] == 200


def test_an_op_alone_is_nothing_to_check(tmp_path):
    done = run(tmp_path, SOURCES / "arithmetic_ops.py")
    assert done.returncode == 2 and "declare an op, but no kernel" in done.stderr


def test_the_python_example_is_short():
    assert len((EXAMPLES / "scale_by_adapter.py").read_text().splitlines()) < 20


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 // 0", "it raises ZeroDivisionError: integer division or modulo by zero (op.py"),
        ("ctypes.string_at(0)", "the worker was killed by signal 11"),
        ("time.sleep(60)", "it did not end within"),
        ("return np.arctanh(x)", "np.arctanh has no rule for its bound; did you mean `tanh`?"),
        ("return np.array(x)", "a tracked number cannot become a plain one"),
        ("return x * np.cos(np.arange(len(x)))", "wrap what it is made from in tightlane.tracked"),
        ("return x[1:]", "for y, of which one request has"),
        ("return None", "it returns 0 values, and must return y"),
        ("x[0] = 0", "an input cannot be written"),
        ("return tightlane.round_to(x, 'e4m3')", "did you mean `e4m3fn`?"),
    ],
)
def test_a_broken_reference_is_blamed_and_is_no_finding(tmp_path, body, message):
    source = tmp_path / "op.py"
    source.write_text(
        textwrap.dedent(f"""
            import ctypes, time
            import numpy as np
            import tightlane

            @tightlane.op("axis D 2..9 \\n in x act[D] \\n out y act[D]")
            def same(x):
                {body}

            copy = tightlane.kernel("same", name="copy")(lambda x: x)
        """)
    )
    done = run(tmp_path, source, "--timeout", "1")
    assert done.returncode == 2 and "FAIL" not in done.stdout
    assert "the reference of op same failed" in done.stderr and message in done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inn z act[T]", "at `inn z act[T]`: `inn` is not how a line starts; did you mean `in`?"),
        ("axis B request 0..4", "did you mean `requests`?"),
        ("axis B requests 0..4", "only one axis can be of requests"),
        ("axis E 9..3", "the range 9..3 is empty"),
        ("axis E 0..3", "its sizes must start at 1 or more"),
        ("axis E 3..64 step 8", "does not start at a multiple of its step"),
        ("axis E 1..4", "no required tensor has E as an axis"),
        ("axis E", "it ends where a range such as 1..64 is due"),
        ("axis Dim 1..4", "`Dim` is declared twice"),
        ("in z act[T, Dm]", "`Dm` is not a size declared above; did you mean `Dim`?"),
        ("in z act[T, Dim", "its brackets do not match"),
        ("in z act[T,]", "a size or an end of a range is missing"),
        ("in z act[2*T]", "T divides among requests"),
        ("in z bfloat[T]", "did you mean `bfloat16`?"),
        ("in z float32", "a tensor needs a shape"),
        ("in z int32[T]", "it needs a range, such as 0..8, or `index` and an axis"),
        ("in z int32[T] index Dim distnct", "did you mean `distinct`?"),
        ("in z int32[T] 0..3 unique", "only an `index` can be distinct or unique"),
        ("in z int32[T] index T", "a request cannot index T"),
        ("in z int32[T] offsets Dim", "has the offsets of the tokens"),
        ("in z real", "it needs a range"),
        ("in z real 0..nan", "`nan` is not a finite number"),
        ("out z real 0..1", "only a tensor can be written"),
        ("out z act[T] like q", "`q` is not a tensor declared above"),
        ("require Dim %", "Dim %"),
        ("require Dim < 9 \n production big: Dim=64", "shape big breaks `Dim < 9`"),
        ("production big: Dims=4", "did you mean `Dim`?"),
    ],
)
def test_a_mistake_in_a_declaration_is_quoted(line, message):
    start = "axis T requests 0..4 \n axis Dim 1..4 \n in x act[T, Dim] \n out y act[T, Dim] \n"
    with pytest.raises(
        tightlane.DeclarationError, match="op mistaken is declared wrongly"
    ) as error:
        tightlane.op(start + line, name="mistaken")(lambda x: x)
    assert message in str(error.value)


def identity(values):
    return values


def test_a_reference_and_an_op_need_fitting_names():
    with pytest.raises(tightlane.DeclarationError, match="did you mean `value`"):
        tightlane.op("in value act[4] \n out y act[4]")(identity)
    with pytest.raises(tightlane.DeclarationError, match="the catalogue has an op rope"):
        tightlane.op("in values act[4] \n out y act[4]", name="rope")(identity)


def test_an_op_survives_pickling():
    op = tightlane.op("in values act[4] \n out y act[4]", name="pickled")(identity)
    assert pickle.loads(pickle.dumps(op)).returned == ["y"]
