"""`tightlane check` on C, C++, CUDA and HIP source: building, the cache, and each mistake."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = Path(os.environ["TIGHTLANE"])
INCLUDE = PROGRAM.parents[1] / "include"

# A module on the bare ABI, which builds in a moment.
PLAIN = """
#include <tightlane/abi.h>
#include "name.h"
static int32_t run(const TightlaneCall* call) { return kTightlaneOk; }
const TightlaneModule* tightlane_module(void) {
  static const TightlaneKernel kernel = {NAME, "silu_and_mul", "{\\"arguments\\": [\\"x\\", \\"out\\"]}", run};
  static const TightlaneModule module = {VERSION, DEVICE, &kernel, 1};
  return &module;
}
"""  # noqa: E501
NAME = """
#ifndef NAME
#define NAME "{}"
#endif
#ifndef VERSION
#define VERSION TIGHTLANE_ABI_VERSION
#endif
#ifndef DEVICE
#define DEVICE TIGHTLANE_DEVICE_NAME
#endif
"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def run(tmp_path, cache, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    Path("plain.c").write_text(PLAIN)
    Path("name.h").write_text(NAME.format("first"))

    def run(*arguments, status=0):
        ran = subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, check=False)
        assert ran.returncode == status, ran.stdout + ran.stderr
        return ran

    return run


def results():
    return json.loads(Path("tightlane-out/results.json").read_text())


def names(ran):
    return [line.split()[0] for line in ran.stdout.splitlines()]


def one_message(ran):
    lines = [line for line in ran.stderr.splitlines() if "tightlane: building" not in line]
    assert len(lines) == 1, ran.stderr
    return lines[0]


def test_a_source_is_built_again_only_when_something_that_it_uses_changes(run):
    def listed(*more):
        ran = run("list", "kernels", "plain.c", *more)
        return names(ran)[0], "building" in ran.stderr

    assert listed() == ("first", True)
    assert listed() == ("first", False)
    assert listed("--device", "cpu64") == ("first", True)
    assert listed('-DNAME="defined"') == ("defined", True)
    Path("name.h").write_text(NAME.format("other"))
    assert listed() == ("other", True)

    Path("a folder").mkdir()
    Path("name.h").rename("a folder/name.h")
    assert listed("-I", "a folder") == ("other", True)
    Path("name.h").write_text(NAME.format("nearer"))
    assert listed("-I", "a folder") == ("nearer", True)


def test_a_changed_archive_is_linked_again(run):
    Path("plain.c").write_text(
        PLAIN.replace("static const TightlaneKernel", "static TightlaneKernel").replace(
            "  return &module;",
            "  const char* name(void); kernel.name = name(); return &module;",
        )
    )
    for name in ("one", "two"):
        Path("name.c").write_text(f'const char* name(void) {{ return "{name}"; }}')
        subprocess.run("clang-19 -fPIC -c name.c && ar r libname.a name.o", shell=True, check=True)
        assert names(run("list", "kernels", "plain.c", "-L.", "-lname")) == [name]


def test_runs_at_the_same_time_share_one_build(run):
    command = [PROGRAM, "list", "kernels", "plain.c"]
    pipe = subprocess.PIPE
    runs = [subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) for _ in range(6)]
    printed = [each.communicate() for each in runs]
    assert all(output.startswith("first") for output, _ in printed), printed
    assert sum("building" in diagnostics for _, diagnostics in printed) == 1


def test_a_replay_command_builds_with_the_same_options(run):
    Path("-it's $(odd).c").write_text(PLAIN)
    run("check", '-DNAME="lazy"', "--flag", "-O1", "--", "-it's $(odd).c", status=1)
    command = results()["findings"][0]["replay_command"]
    replayed = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
    assert replayed.returncode == 1, replayed.stderr
    assert "kernel lazy" in replayed.stdout
    assert "building" not in replayed.stderr


def test_a_compilers_errors_pass_through(run):
    Path("plain.c").write_text(PLAIN + "int wrong = ;\n")
    assert "plain.c:10:13: error: expected expression" in run("check", "plain.c", status=2).stderr


def test_a_missing_compiler_is_named(run, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    assert "plain.c for cpu: it needs clang++-19" in one_message(run("check", "plain.c", status=2))


def test_ordinary_cuda_is_said_to_need_a_gpu(run):
    ran = run("check", ROOT / "examples/cuda/rms_norm.cu", "--device", "cpu", status=2)
    assert "rms_norm.cu is CUDA or HIP source that needs a GPU" in one_message(ran)
    Path("bare.cu").write_text("__global__ void fill() {}\nvoid run() { fill<<<1, 1>>>(); }")
    ran = run("check", "bare.cu", "--device", "cpu", status=2)
    assert "bare.cu is CUDA or HIP source that needs a GPU" in one_message(ran)


def test_a_module_for_another_abi_or_device_is_named(run):
    ran = run("check", "plain.c", "-DVERSION=1", status=2)
    assert "plain.c was built for ABI version 1, and this release has" in one_message(ran)
    ran = run("check", "plain.c", '-DDEVICE="cuda"', status=2)
    assert "plain.c was built for device cuda, not cpu" in one_message(ran)


@pytest.mark.parametrize("text", ["int unrelated;", "#include <tightlane/kernel.h>"])
def test_a_file_that_declares_no_kernel_is_named(run, text):
    Path("none.cc").write_text(text)
    assert "none.cc declares no kernel" in one_message(run("check", "none.cc", status=2))


def test_a_built_module_chooses_its_own_device(run):
    for device in ("cpu", "cpu64"):
        options = ["-shared", "-fPIC", f"-I{INCLUDE}", f'-DDEVICE="{device}"']
        subprocess.run(["clang-19", *options, "plain.c", "-o", f"{device}.so"], check=True)
    run("check", "cpu64.so", status=1)
    assert results()["device"] == "cpu64"
    assert "check them apart" in one_message(run("check", "cpu.so", "cpu64.so", status=2))


def test_the_examples_in_the_manual_build_and_conform(run):
    manual = (ROOT / "docs/modules.md").read_text()
    for name, text in re.findall(r"```(?:c|cpp)\n// (my_\w+\.c+)\n(.*?)```", manual, re.S):
        Path(name).write_text(text)
    run("check", "my_swiglu.cc", "my_conv.c", "--cases", "300", "--jobs", "1")
    assert {"my_swiglu", "my_conv"} <= {each["kernel"] for each in results()["kernels"]}


def test_the_manual_quotes_the_cuda_example_which_is_short():
    adapter = (ROOT / "examples/cuda/rms_norm.cu").read_text()
    assert adapter in (ROOT / "docs/modules.md").read_text()
    assert len(adapter.splitlines()) < 20


class TestTheHeader:
    """All of these share one build of two files."""

    @pytest.fixture
    def declared(self, run):
        folder = ROOT / "tests/native"
        sources = [folder / "steps.cu", "--with", folder / "mistakes.cc", "--device", "cpu"]

        def declared(kernel, *more, command="check", status=0):
            options = ["--kernel", kernel, "--cases", "300", "--jobs", "1", *more]
            return run(command, *sources, *options, status=status)

        return declared

    @pytest.mark.parametrize("command", ["check", "fuzz"])
    def test_setup_plan_and_workspace_reach_the_kernel(self, declared, command):
        declared("stepwise", command=command)
        kernel = results()["kernels"][0]
        assert kernel["cases"] >= 300
        assert not kernel["refusals"]

    def test_the_source_is_instrumented(self, declared):
        assert "past the end of x" in declared("reads_too_far", status=1).stdout

    @pytest.mark.parametrize(
        ("kernel", "status", "message"),
        [
            ("mistypes", 1, "`outt` is not among the kernel's arguments; did you mean `out`?"),
            ("mistypes_in_workspace", 1, "`xx` is not among the kernel's arguments"),
            ("wrong_kind", 1, "`x` is a tensor, but the kernel reads it as a real number"),
            ("wrong_dtype", 2, "`x` is float32, but the kernel reads it as int64"),
            ("lacks_an_argument", 1, "out"),
            ("refuses", 2, "it is too wide"),
            ("throws", 1, "no luck"),
        ],
    )
    def test_a_mistake_is_named(self, declared, kernel, status, message):
        ran = declared(kernel, status=status)
        assert message in ran.stdout + ran.stderr
        assert len(results()["findings"]) == (1 if status == 1 else 0)
