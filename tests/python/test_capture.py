"""Live calls become case files that replay and shrink."""

import json
import mmap
import os
import runpy

import numpy as np
import pytest
from safetensors import safe_open

import tightlane


def stored(path):
    with safe_open(path, "np") as file:
        case = json.loads(file.metadata()["tightlane"])
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    return case["steps"][0]["arguments"], tensors


def untouched(shape, dtype):
    """An array of any size, which takes memory only where it is written."""
    no_reserve = 0x4000
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | no_reserve), dtype).reshape(shape)


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def attention_call():
    """Three requests in 64 GiB of pages. The rest of each row of the table is stale."""
    pages = 1 << 20
    pool = untouched((pages, 2, 16, 4, 128), np.float32)
    table = np.random.default_rng(1).permutation(pages)[: 3 * 4096].reshape(3, -1).astype(np.int32)
    pool[table[:, :3].ravel()] = normal(9, 2, 16, 4, 128)
    return {
        "q": normal(3, 8, 128),
        "k_cache": pool[:, 0],
        "v_cache": pool[:, 1],
        "block_table": table,
        "seq_lens": np.array([40, 7, 17], np.int32),
        "query_start_loc": np.arange(4, dtype=np.int32),
        "sm_scale": 1,
    }


def test_only_the_pages_that_a_call_reads_are_kept(tmp_path):
    call = attention_call()
    arguments, tensors = stored(
        tightlane.capture(tmp_path / "a.safetensors", "paged_attention", **call)
    )
    assert tensors["k_cache"].shape == (1 + 3 + 1 + 2, 16, 4, 128)
    assert arguments["k_cache"]["gaps"] == [16 * 4 * 128, 0, 0, 0]
    assert arguments["out"] == {"dtype": "float32", "shape": [3, 8, 128]}
    for request, pages in enumerate([3, 1, 2]):
        live, kept = (each["block_table"][request, :pages] for each in (call, tensors))
        assert (call["v_cache"][live] == tensors["v_cache"][kept]).all()


def test_a_captured_call_replays_and_shrinks_to_the_request_that_fails(tmp_path):
    @tightlane.kernel("paged_attention")
    def wrong_at_17(q, k_cache, v_cache, block_table, seq_lens, query_start_loc, sm_scale, out):
        tightlane.reference("paged_attention", **locals())
        out[query_start_loc[:-1][seq_lens == 17]] += 1

    case = tightlane.capture(tmp_path / "a.safetensors", wrong_at_17, **attention_call())
    (finding,) = tightlane.replay(case, wrong_at_17, out=tmp_path).findings
    assert stored(finding.case)[1]["seq_lens"].tolist() == [17]


def test_slots_are_renumbered_and_padding_stays(tmp_path):
    cache = untouched((1 << 22, 16, 8, 128), np.float16)
    cache[70000, 3] = 5
    slots = np.array([70000 * 16 + 2, -1, 9 * 16])
    k = np.ones((3, 8, 128), np.float16)
    call = {
        "k": k,
        "v": k,
        "slots": slots,
        "k_cache": cache,
        "v_cache": cache,
        "fp8_format": "none",
    }
    _, tensors = stored(tightlane.capture(tmp_path / "a.safetensors", "kv_store", **call))
    assert tensors["slots"].tolist() == [2 * 16 + 2, -1, 16]
    assert tensors["k_cache"].shape[0] == 3 and (tensors["k_cache"][2, 3] == 5).all()
    assert slots[0] == 70000 * 16 + 2


def test_pytorch_tensors_keep_their_layout(tmp_path):
    torch = pytest.importorskip("torch")
    x = torch.randn(4, 48, requires_grad=True).bfloat16()[:, 1:17]
    weight = torch.randn(16, 2).bfloat16()[:, 0]
    path = tmp_path / "a.safetensors"
    tightlane.capture(
        path, "rms_norm", x=x, weight=weight, eps=torch.tensor(0.5), residual=None, out=x
    )
    with safe_open(path, "pt") as file:
        arguments = json.loads(file.metadata()["tightlane"])["steps"][0]["arguments"]
        assert file.get_tensor("x").equal(x) and file.get_tensor("weight").equal(weight)
    assert arguments["x"]["gaps"] == [32, 0] and arguments["x"]["offset"] % 8 == 1
    assert arguments["out"]["overwrites"] == "x" and arguments["eps"] == 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"wieght": normal(8)}, "did you mean `weight`"),
        ({"weight": None}, "weight is missing"),
        ({"weight": normal(7)}, "axis 0 of weight has length 7, but D is 8"),
        ({"weight": [1.0] * 8}, "weight is a list"),
        ({"weight": np.zeros(8, np.int16)}, "weight is int16"),
        ({"eps": "small"}, "eps is a string"),
        ({"eps": -1.0}, "eps"),
        ({"x": untouched((1 << 30, 8), np.float32)}, "64.0 GiB.* at most 16 GiB"),
        ({"conventions": {"residual_sum": "roundd"}}, "rounded"),
    ],
)
def test_a_bad_call_gets_its_cause(tmp_path, change, message):
    call = {"x": normal(2, 8), "weight": normal(8), "eps": 1e-6} | change
    with pytest.raises(tightlane.Error, match=message):
        tightlane.capture(tmp_path / "a.safetensors", "rms_norm", **call)
    assert not list(tmp_path.iterdir())


def test_a_wrapped_function_is_captured_before_it_runs(tmp_path):
    @tightlane.capturing(tmp_path, "rms_norm", calls=2, skip=1)
    def norm(x, weight, eps=0.25, label=""):
        x += 1
        return label

    x = np.zeros((2, 8), np.float32)
    assert norm(x, normal(8), label="first") == "first"
    norm(x, normal(8))
    with pytest.warns(UserWarning, match="call 2: cannot capture"):
        norm(x, normal(7))
    norm(x, normal(8))
    (path,) = tmp_path.iterdir()
    arguments, tensors = stored(path)
    assert (tensors["x"] == 1).all() and arguments["eps"] == 0.25 and (x == 4).all()


def test_a_wrapped_function_with_other_names(tmp_path):
    wrap = tightlane.capturing(tmp_path, "silu_and_mul", arguments=lambda rows: {"x": rows})
    assert wrap(lambda rows: len(rows))(normal(3, 8)) == 3
    assert stored(next(tmp_path.iterdir()))[0]["out"]["shape"] == [3, 4]


@pytest.mark.skipif(os.environ.get("TIGHTLANE_TEST_DEVICE") != "cuda", reason="needs a GPU")
def test_on_a_gpu_and_inside_a_graph(tmp_path):
    torch = pytest.importorskip("torch")
    cache = torch.zeros(1 << 16, 16, 8, 128, device="cuda").to(torch.float8_e4m3fn)
    cache[50000, 3] = 2.0
    k = torch.ones(1, 8, 128, device="cuda", dtype=torch.float16)
    slots = torch.tensor([50000 * 16], device="cuda")

    @tightlane.capturing(tmp_path, "kv_store")
    def store(k, v, slots, k_cache, v_cache, fp8_format="e4m3fn"):
        k += 1

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        store(k, k, slots, cache, cache)
        with pytest.warns(UserWarning, match="inside a graph"):
            assert tightlane.capture(tmp_path / "a.safetensors", "silu_and_mul", x=k[0]) is None
    graph.replay()
    assert not list(tmp_path.iterdir())
    store(k, k, slots, cache, cache)
    _, tensors = stored(next(tmp_path.iterdir()))
    assert (tensors["k"] == 2).all() and tensors["k_cache"].shape[0] == 2
    assert (tensors["k_cache"][1, 3] == 0x40).all()


def test_an_op_of_ones_own(tmp_path):
    @tightlane.op("""
        axis T requests 0..8
        axis P pool 1..8
        axis D 1..8
        in  ids int64[T] index P
        in  table float32[P, D]
        out y float32[T, D]""")
    def doubled_rows(ids, table):
        return 2 * table[ids]

    kernel = tightlane.kernel(doubled_rows, name="tripled")(lambda ids, table: 3 * table[ids])
    call = {"ids": np.array([900, 5]), "table": normal(1000, 4)}
    case = tightlane.capture(tmp_path / "a.safetensors", doubled_rows, **call)
    assert stored(case)[1]["table"].shape == (3, 4)
    (finding,) = tightlane.replay(case, kernel, out=tmp_path).findings
    with pytest.raises(AssertionError, match=r"y\[0, 0\] is 3"):
        runpy.run_path(finding.script, run_name="__main__")
    with pytest.raises(tightlane.Error, match="catalogue"):
        tightlane.reference("doubled_rows", y=normal(2, 4), **call)
