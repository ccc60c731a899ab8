"""An install of this build. scripts/try_install.sh tries a wheel, which takes a second build."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["TIGHTLANE"]).parents[1]


def run(*command, succeeds=True, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    ran = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    assert (ran.returncode == 0) == succeeds, ran.stdout + ran.stderr
    return ran.stdout + ran.stderr


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_an_outside_project_links_the_installed_kernels_and_checks_its_own(prefix):
    shutil.copytree(ROOT / "examples/cmake", "project")
    run("cmake", "-S", "project", "-B", "b", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "b")  # For a GPU, if this build has one.
    run("cmake", "b", "-DTightlane_KERNELS_DEVICE=cpu")
    run("cmake", "--build", "b")
    output = run("ctest", "--test-dir", "b", "--output-on-failure")
    assert re.search(r"engine \.+ +Passed", output)
    assert re.search(r"swiglu\.my_swiglu \.+ +Passed", output)

    source = Path("project/swiglu.cu")
    sound = source.read_text()
    for old, new, sign in [("c < channels", "c <= channels", "FAIL"), ("* up", "* u", "error: ")]:
        source.write_text(sound.replace(old, new))
        assert sign in run("ctest", "--test-dir", "b", "--output-on-failure", succeeds=False)


def test_module_targets_and_libraries_become_tests(prefix):
    manual = (ROOT / "docs/modules.md").read_text()
    conv = manual.split("// my_conv.c\n")[1].split("```")[0]
    Path("conv.c").write_text(conv)
    Path("named.c").write_text('#include "zero.h"\n' + conv.replace("sum = 0", "sum = ZERO"))
    Path("include").mkdir()
    Path("include/zero.h").write_text("float zero(void);")
    Path("zero.c").write_text("float zero(void) { return 0; }")
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(Outside LANGUAGES C CXX)
        find_package(Tightlane REQUIRED)
        enable_testing()
        add_library(conv MODULE conv.c)
        target_link_libraries(conv PRIVATE Tightlane::abi)
        tightlane_add_tests(built SOURCES conv OPTIONS --cases 20)
        add_library(zero SHARED zero.c)
        target_include_directories(zero PUBLIC include)
        target_compile_definitions(zero PUBLIC "ZERO=zero()")
        tightlane_add_tests(linked SOURCES named.c LIBRARIES zero OPTIONS --cases 20)
        tightlane_add_tests(absent SOURCES conv DEVICE hip)
    """)
    run("cmake", "-S", ".", "-B", "b", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "b")
    output = run("ctest", "--test-dir", "b", "--output-on-failure", HIP_VISIBLE_DEVICES=-1)
    for line in (
        r"built\.my_conv \.+ +Passed",
        r"linked\.my_conv \.+ +Passed",
        r"absent .+Skipped",
    ):
        assert re.search(line, output), output


def test_the_install_needs_no_library_from_the_build_packages(prefix):
    binaries = [prefix / "bin/tightlane", *prefix.glob("lib/tightlane/python/tightlane/*.so")]
    binaries += [path for name in ("mutator", "cpu/worker*") for path in prefix.rglob(name)]
    for path in re.findall(r"=> (\S+)", run("ldd", *binaries)):
        is_basic = re.match(r"lib(c|m|gcc_s|stdc\+\+)\.so", Path(path).name)
        assert is_basic or Path(path).is_relative_to(prefix), path


def test_the_command_runs_the_program_with_its_own_python(prefix):
    Path("which.py").write_text("import sys; raise RuntimeError(sys.executable)")
    command = [sys.executable, "-m", "tightlane"]
    package = prefix / "lib/tightlane/python"
    assert run(*command, "--cmake-prefix", PYTHONPATH=package) == f"{prefix}\n"
    output = run(*command, "check", "which.py", succeeds=False, PYTHONPATH=package, PATH="")
    assert f"RuntimeError: {sys.executable}" in output


def test_the_wheels_entry_points_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for target in (project["scripts"], project["entry-points"]["pytest11"]):
        assert EntryPoint("tightlane", target["tightlane"], "").load()


def test_a_build_names_every_missing_package_at_once():
    nowhere = ["-DCMAKE_FIND_ROOT_PATH=/nowhere", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    output = run("cmake", "-S", ROOT, "-B", "b", *nowhere, succeeds=False, CXX="g++")
    assert "apt-get install libcli11-dev libdlpack-dev libeigen3-dev" in output
