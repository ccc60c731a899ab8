"""Python sources under the program: arguments, memory, faults, compilers and messages."""

import json
import os
import subprocess
import textwrap
from dataclasses import dataclass

import pytest
from safetensors import safe_open

PRELUDE = """
import numpy as np
import tightlane

def swiglu(x):
    gate, up = np.split(x.astype(np.float64), 2, axis=1)
    return (gate / (1 + np.exp(-gate)) * up).astype(x.dtype)
"""


@dataclass
class Ran:
    status: int
    text: str
    results: dict

    def checks(self):
        return {(each["kernel"], each["check"]) for each in self.results["findings"]}

    def verdicts(self):
        return {each["kernel"]: each["verdict"] for each in self.results["kernels"]}


@pytest.fixture
def run(tmp_path):
    def run(source, *options, command="check", prelude=PRELUDE, **variables):
        (tmp_path / "mine.py").write_text(prelude + textwrap.dedent(source))
        words = [os.environ["TIGHTLANE"], *command.split(), "mine.py", "--out", "out", *options]
        words += [] if "replay" in command or "--jobs" in str(options) else ["--jobs", "1"]
        words += ["--cases", "200"] if command == "check" and "--cases" not in options else []
        ran = subprocess.run(
            words, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )
        results = tmp_path / "out/results.json"
        fields = json.loads(results.read_text()) if results.exists() else {}
        return Ran(ran.returncode, ran.stdout + ran.stderr, fields)

    return run


def test_outputs_are_written_returned_or_in_place(run):
    ran = run("""
        @tightlane.kernel("silu_and_mul", dtypes=[np.float32])
        def writes(x, out):
            assert (not x.flags.owndata or x.size == 0) and x.dtype == np.float32
            out[:] = swiglu(x)

        @tightlane.kernel("silu_and_mul", returns=[None, "out"])
        def returns(x, BLOCK=128):
            return "ignored", swiglu(x)

        @tightlane.kernel("rms_norm", required=["residual"], returns=["out", "residual"])
        def functional(x, weight, eps, residual):
            s = (x.astype(np.float32) + residual).astype(np.float64)
            out = s / np.sqrt((s * s).mean(1, keepdims=True) + eps) * weight
            return out.astype(x.dtype), s.astype(x.dtype)

        @tightlane.kernel("rms_norm", fixed={"eps": 1}, aliased={"out": "x"})
        def in_place(x, weight):
            s = x.astype(np.float64)
            x[:] = s / np.sqrt((s * s).mean(1, keepdims=True) + 1) * weight
    """)
    assert ran.status == 0, ran.text
    for kernel in ran.results["kernels"]:
        ran_checks = {each["check"] for each in kernel["checks"] if each["verdict"] == "passed"}
        assert {"values", "layout", "poison", "isolation"} <= ran_checks


def test_steps_share_a_state_and_a_workspace(run):
    ran = run("""
        def plan(state, x_host, workspace):
            assert workspace.shape == (8 * len(x_host) + 1,)
            state.append(swiglu(x_host))

        @tightlane.kernel("silu_and_mul", setup=lambda: [], plan=plan,
                          workspace_bytes=lambda x: 8 * x[0] + 1)
        def planned(state):
            (result,) = state
            return result

        @tightlane.kernel("silu_and_mul", workspace_bytes=1)
        def trusts_workspace(x, workspace):
            return swiglu(x) + workspace[0].astype(x.dtype)
    """)
    assert ran.checks() == {("trusts_workspace", "workspace")}, ran.text
    assert ran.verdicts()["planned"] == "passed"


def test_the_wrappers_own_memory_is_poisoned_and_guarded(run):
    ran = run("""
        @tightlane.kernel("silu_and_mul")
        def skips_zero_rows(x):
            out = np.empty_like(swiglu(x))
            live = x.any(axis=1)
            out[live] = swiglu(x)[live]
            return out

        @tightlane.kernel("silu_and_mul")
        def overruns(x):
            np.lib.stride_tricks.as_strided(np.zeros(3, np.uint8), (4,))[3] = 1
            return swiglu(x)
    """)
    assert ran.checks() == {("skips_zero_rows", "footprint"), ("overruns", "crash")}, ran.text
    assert "past the end of a buffer that it allocated, at byte 3 of its 3" in ran.text


def test_the_run_goes_on_after_a_segfault_a_hang_or_an_exit(run):
    ran = run(
        """
        import ctypes, sys, time

        def wide(name, fault):
            def kernel(x):
                if x.shape[1] > 2:
                    fault()
                return swiglu(x)
            return tightlane.kernel("silu_and_mul", name=name)(kernel)

        kernels = [
            wide("segfaults", lambda: ctypes.string_at(0)),
            wide("hangs", lambda: time.sleep(1000)),
            wide("exits", lambda: sys.exit(0)),
            wide("sound", lambda: None),
        ]
        """,
        "--timeout=1s",
    )
    assert ran.checks() == {(name, "crash") for name in ("segfaults", "hangs", "exits")}, ran.text
    assert ran.verdicts()["sound"] == "passed"
    for cause in ("signal 11", "the kernel hangs", "it raises SystemExit"):
        assert cause in ran.text


def test_refusals_are_counted_and_never_pass(run):
    source = """
        @tightlane.kernel("silu_and_mul", refuses=NotImplementedError)
        def picky(x):
            if x.dtype == np.float16:
                raise NotImplementedError("no half")
            return swiglu(x)

        @tightlane.kernel("silu_and_mul")
        def never(x):
            raise tightlane.Unsupported("not today")
    """
    ran = run(source)
    assert ran.verdicts() == {"picky": "passed", "never": "not_run"}
    assert ran.results["kernels"][0]["refusals"]["no half"] > 0
    assert ran.status == 2 and "no case of kernel never was judged: not today" in ran.text


def test_fuzz_finds_a_fault(run):
    source = """
        @tightlane.kernel("silu_and_mul")
        def clamps(x):
            return np.nan_to_num(swiglu(x))
    """
    ran = run(source, "--cases=2000", "--seed=1", command="fuzz")
    assert ran.status == 1 and ran.verdicts() == {"clamps": "failed"}, ran.text


DROPS_TAIL = """
    @tightlane.kernel("silu_and_mul", dtypes=["float32"])
    def drops_tail(x):
        out = swiglu(x)
        out[:, out.shape[1] // 8 * 8:] = 0
        return out
"""


def test_findings_outside_the_deployed_sizes_do_not_fail_the_run(run):
    ran = run(DROPS_TAIL, "--deploy", "D in (4096, 512) and T <= 4")
    assert ran.status == 0 and ran.results["cases"] == 200, ran.text
    assert not ran.results["findings"] and ran.results["undeployed_findings"]
    assert "NOT DEPLOYED" in ran.text
    case = ran.results["undeployed_findings"][0]["case"]
    assert run(DROPS_TAIL, "--deploy", "D == 512", command=f"replay {case}").status == 0


def test_a_finding_at_a_deployed_size_is_shrunk_within_them(run):
    ran = run(DROPS_TAIL, "--deploy", "D == 1003")
    assert ran.status == 1
    assert {each["shrunk_size"] for each in ran.results["findings"]} == {"1 token, 1003 channels"}


def test_a_fitting_convention_is_offered(run):
    ran = run("""
        @tightlane.kernel("merge_states", required=["lse"], dtypes=["float32"])
        def base_two(part_out, part_lse):
            top = part_lse.max(0).clip(-1e38)
            weights = np.exp2(part_lse.astype(np.float64) - top)
            terms = np.where(weights[..., None] > 0, weights[..., None] * part_out, 0)
            out = terms.sum(0) / weights.sum(0).clip(1e-300)[..., None]
            return out.astype(np.float32), (np.log2(weights.sum(0)) + top).astype(np.float32)
    """)
    assert "This case conforms under lse_base = 2" in ran.text


AUTOTUNED = """
    import torch, triton, triton.language as tl

    @triton.autotune([triton.Config({{"BLOCK": block}}) for block in {blocks}], key=[])
    @triton.jit
    def copy(source, target, count, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(target + at, tl.load(source + at, at < count) + (BLOCK == 512), at < count)

    @tightlane.kernel("silu_and_mul", device="cpu", arrays="torch", dtypes=["float32"], jit=True,
                      sizes="T <= 2 and D <= 2")
    def tuned(x):
        result = torch.from_numpy(swiglu(x.numpy()))
        out = torch.empty_like(result)
        copy[lambda config: (triton.cdiv(out.numel(), config["BLOCK"]),)](result, out, out.numel())
        return out
"""


def test_autotune_configurations_are_drawn_and_saved(run, tmp_path):
    ran = run(AUTOTUNED.format(blocks=(128, 256, 512)), TRITON_INTERPRET="1")
    assert ran.checks() == {("tuned", "values")}, ran.text
    case = ran.results["findings"][0]["case"]
    with safe_open(tmp_path / case, "np") as file:
        settings = json.loads(json.loads(file.metadata()["tightlane"])["settings"])
    assert settings["copy"]["kwargs"] == {"BLOCK": 512}
    # The number alone would now pick another.
    reordered = AUTOTUNED.format(blocks=(512, 128, 256))
    assert run(reordered, command=f"replay {case}", TRITON_INTERPRET="1").status == 1


def test_a_compiled_form_that_runs_eagerly_is_not_run(run):
    source = """
        import torch

        def form(x):
            gate, up = x.double().chunk(2, dim=1)
            return (gate * gate.sigmoid() * up).to(x.dtype)

        compiled = torch.compile(form, backend="eager", dynamic=True)

        @tightlane.kernel("silu_and_mul", device="any", dtypes=["float32"], contiguous=True)
        def traced(x):
            return compiled(x)

        @tightlane.kernel("silu_and_mul", device="any")
        def falls_back(x):
            with torch.compiler.set_stance("force_eager"):
                return compiled(x)

        @tightlane.kernel("silu_and_mul", device="any")
        def unwritten(x):
            return torch.empty_like(form(x))
    """
    ran = run(source, "--cases", "30", "--device=cpu")
    assert ran.verdicts() == {"traced": "passed", "falls_back": "not_run", "unwritten": "failed"}
    assert "torch.compile fell back to eager mode" in ran.text and "is nan, not" in ran.text


def test_gpu_kernels_beside_host_ones(run):
    source = """
        host = tightlane.kernel("silu_and_mul", name="host")(swiglu)
        card = tightlane.kernel("silu_and_mul", name="card", device="cuda")(swiglu)
    """
    asked = run(source, "--device=cpu")
    assert (asked.status, asked.verdicts()) == (0, {"host": "passed", "card": "not_run"})
    unasked = run(source, CUDA_VISIBLE_DEVICES="")
    assert unasked.status == 2 and "kernel card did not run" in unasked.text


def declared(op="silu_and_mul", keywords="", parameters="x"):
    return f'@tightlane.kernel("{op}", {keywords})\ndef mine({parameters}): return swiglu(x)'


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "mine.py declares no kernel"),
        ("import no_such_engine", "No module named 'no_such_engine' (mine.py, line 8)"),
        ("def broken(:", "cannot load mine.py: SyntaxError"),
        ("raise SystemExit(0)", "cannot load mine.py: SystemExit"),
        ("import os; os.abort()", "while loading mine.py"),
        ("@tightlane.kernel\ndef mine(x): pass", "the decorator needs an op"),
        (declared("silu_mul"), "`silu_mul` is not an op; did you mean `silu_and_mul`?"),
        (
            declared(parameters="x, output"),
            "`output` is not an argument of op silu_and_mul; did you mean `out`?",
        ),
        (declared("rms_norm", parameters="x, residuel=None"), "did you mean `residual`?"),
        (declared(keywords="refuses=['ValueError']"), "`refuses` needs exception types"),
        (declared(parameters="*arguments"), "arguments come by name"),
        (declared(keywords="dtype=['float32']"), "did you mean `dtypes`?"),
        (declared(keywords="dtypes=['fp32']"), "`fp32` is not float32, bfloat16 or float16"),
        (declared(keywords="dtypes='float33'"), "`float33` is not float32"),
        (declared(keywords="types={'x': ['int32']}"), "`types` leaves x no dtype"),
        (declared(keywords="device='gpu'"), "`gpu` is not a device"),
        (
            declared(keywords="device='cuda'"),
            "it is declared for a GPU, and this run has device cpu",
        ),
        (declared(keywords="sizes='W == 4'"), "has no size `W`; there are T, D"),
        (declared(keywords="sizes=lambda D: D > 4"), "`sizes` needs a formula"),
        (declared(keywords="sizes='D < 0'"), "the kernel needs `D < 0`"),
        (
            declared("rms_norm", "conventions={'residual': 'rounded'}"),
            "did you mean `residual_sum`?",
        ),
        (declared("rms_norm", "conventions={'residual_sum': 'round'}"), "did you mean `rounded`?"),
    ],
)
def test_each_mistake_gets_one_message(run, source, message):
    ran = run(source, "--device=cpu")
    assert ran.status == 2 and message in ran.text, ran.text
    assert len(ran.text.splitlines()) == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "return swiglu(x).astype(np.float64)",
            "it returns float64 [0, 1] for out, which is float32 [0, 1]",
        ),
        ("swiglu(x)", "it returns nothing, but must return out"),
    ],
)
def test_a_wrong_result_gets_one_finding(run, body, message):
    ran = run(f'@tightlane.kernel("silu_and_mul", dtypes=["float32"])\ndef mine(x): {body}')
    (finding,) = ran.results["findings"]
    assert message in finding["message"]


def test_a_missing_argument_gets_one_finding(run):
    (finding,) = run(declared("rms_norm")).results["findings"]
    assert (
        finding["check"] == "signature" and "lacks the arguments weight, eps" in finding["message"]
    )


def test_a_file_as_editors_save_it(run, tmp_path):
    text = "\ufeff" + (PRELUDE + declared()).replace("\n", "\r\n")
    assert run("", prelude=text).status == 0


def test_a_fault_under_far_strides_hides_no_other(run):
    ran = run(
        """
        import os

        @tightlane.kernel("silu_and_mul", dtypes=["float32"])
        def two_faults(x):
            if x.strides[0] * len(x) > 2**31:
                os.abort()
            return swiglu(x) + (x.shape[1] == 2 * 17)
    """,
        "--cases",
        "400",
    )
    assert ran.checks() == {("two_faults", "far"), ("two_faults", "values")}, ran.text


def test_shrinking_keeps_to_one_exception(run):
    ran = run(
        """
        @tightlane.kernel("silu_and_mul", dtypes=["float32"])
        def two_faults(x):
            assert len(x) > 0
            raise KeyError("the first")
    """,
        "--no-golden",
    )
    assert "KeyError" in ran.results["findings"][0]["message"], ran.text


def test_a_kernel_that_refuses_its_deployed_sizes_has_not_passed(run):
    ran = run("""
        @tightlane.kernel("silu_and_mul", deploy="D == 96")
        def small_only(x):
            if x.shape[1] == 2 * 96 and len(x):
                raise tightlane.Unsupported("too wide")
            return swiglu(x)
    """)
    assert ran.status == 2 and "no case of the deployed sizes was judged" in ran.text


@pytest.mark.parametrize("limit", ["sizes", "deploy"])
def test_the_few_models_of_a_compiled_kernel_have_each_listed_size(run, limit):
    source = f"""
        def wrong_at(width):
            declare = tightlane.kernel(
                "silu_and_mul", name=str(width), jit=True, {limit}="D in (20, 40, 51, 71, 81)"
            )
            return declare(lambda x: swiglu(x) + (x.shape[1] == 2 * width))

        kernels = [wrong_at(width) for width in (20, 40, 51, 71, 81)]
    """
    assert set(run(source, "--cases", "320").verdicts().values()) == {"failed"}


def test_jobs_change_no_case_after_a_crash(run):
    source = """
        import os

        @tightlane.kernel("silu_and_mul")
        def dense_only(x):
            if not x.flags.c_contiguous:
                os.abort()
            return swiglu(x)
    """
    alone, together = (run(source, f"--jobs={jobs}").results["kernels"] for jobs in (1, 3))
    assert alone == together and alone[0]["cases"] == 200


OWN_OP = """
    @tightlane.op('''axis T requests 0..8
        axis D 1..16
        in x act[T, D]
        in at int32[T] 0..100000
        in beta real 0.9..0.9999
        out y act[T, D]''')
    def mine(x, at, beta):
        return {reference}

    @tightlane.kernel(mine, dtypes=["float32"])
    def kernel(x, at, beta):
        one, beta, at = np.float32(1), np.float32(beta), at[:, None].astype(np.float32)
        return {kernel}
"""


@pytest.mark.parametrize(
    ("reference", "kernel"),
    [
        ("(1 - beta * beta) * x", "(one - beta * beta) * x"),
        ("np.sin(at * 0.01) * x", "np.sin(at * np.float32(0.01)) * x"),
    ],
)
def test_a_references_scalars_carry_bounds(run, reference, kernel):
    assert run(OWN_OP.format(reference=reference, kernel=kernel)).status == 0
    assert run(OWN_OP.format(reference=reference, kernel=f"1.5 * {kernel}")).status == 1


def test_a_reference_that_decides_nothing_passes_nothing(run):
    ran = run(OWN_OP.format(reference="x * np.argmax(np.concatenate([x, x]))", kernel="0 * x"))
    assert ran.status == 2 and "the reference specifies no element" in ran.text


def test_sources_do_not_share_what_only_has_one_name(run, tmp_path):
    (tmp_path / "other").mkdir()
    for folder in (tmp_path, tmp_path / "other"):
        (folder / "helper.py").touch()
    (tmp_path / "other/theirs.py").write_text("import helper")
    ran = run("import helper\n" + declared(), "other/theirs.py")
    assert ran.status == 2 and "helper.py and other/helper.py have one name" in ran.text

    source = OWN_OP.format(reference="x", kernel="x")
    (tmp_path / "theirs.py").write_text(PRELUDE + textwrap.dedent(source))
    ran = run(source, "theirs.py")
    assert ran.status == 2 and "two ops are named mine" in ran.text


def test_an_own_ops_chosen_indices_are_checked_on_ties_and_nan(run):
    ran = run("""
        @tightlane.op('''axis B requests 0..8
            axis E 4..64
            in x act[B, E]
            out chosen int32[B, 2] 0..E-1 distinct''')
        def route(x):
            return tightlane.top_k(x, 2)

        @tightlane.kernel(route)
        def sound(x):
            return np.argsort(-x, -1)[:, :2].astype(np.int32)

        @tightlane.kernel(route)
        def leaves_range(x):
            return np.where(np.isnan(x).any(-1, keepdims=True), x.shape[1], sound(x))

        @tightlane.kernel(route)
        def repeats(x):
            best = -np.sort(-np.nan_to_num(x), -1)[:, :2]
            return (x[:, None, :] == best[:, :, None]).argmax(-1).astype(np.int32)
    """)
    assert ran.verdicts() == {"sound": "passed", "leaves_range": "failed", "repeats": "failed"}
    assert "outside its declared range" in ran.text and "twice" in ran.text


def test_a_failing_case_passes_no_other_check(run):
    ran = run(declared() + " + np.nan", "--deploy", "T > 0")
    verdicts = {each["check"]: each["verdict"] for each in ran.results["kernels"][0]["checks"]}
    assert verdicts["values"] == "failed" and verdicts["isolation"] == "not_run"


def test_a_build_or_the_wait_for_another_workers_is_no_hang(run):
    source = """
        import fcntl, functools, pathlib, subprocess

        @functools.cache
        def build():
            with open("build.lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not pathlib.Path("built").exists():
                    subprocess.run("sleep 3; touch built", shell=True)

        @tightlane.kernel("silu_and_mul", sizes="T * D <= 64")  # Large cases get more time.
        def built_once(x):
            build()
            return swiglu(x)
    """
    ran = run(source, "--timeout=1s", "--jobs=2")
    assert ran.status == 0, ran.text
