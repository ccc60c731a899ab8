"""Honest kernels that round, or leave rows unwritten, as released ones do."""

import torch

import tightlane

ON_HOST = {"device": "cpu", "arrays": "torch"}
SMALL = "T <= 16 and H <= 4 and P <= 64 and S <= 16"


def tf32(tensor):
    return (tensor.float().contiguous().view(torch.int32) & -(1 << 13)).view(torch.float32)


def attend(q, k_cache, v_cache, block_table, seq_lens, query_start_loc, sm_scale, out, fp8=False):
    """Scales the query in its own type, and multiplies as matrix cores do."""
    out.zero_()
    group = q.shape[1] // k_cache.shape[2]
    for request, length in enumerate(seq_lens.tolist()):
        rows = slice(*query_start_loc[request : request + 2].tolist())
        positions = torch.arange(length)
        slots = block_table[request, positions // k_cache.shape[1]], positions % k_cache.shape[1]
        k, v = (tf32(cache)[slots].repeat_interleave(group, 1) for cache in (k_cache, v_cache))
        if length == 0:
            continue
        scaled = q[rows].float() * sm_scale if fp8 else tf32(q[rows] * sm_scale)
        scores = torch.einsum("thd,lhd->thl", scaled, k)
        weights = (scores - scores.amax(2, keepdim=True)).exp()
        rounded = tf32(weights.to(torch.float8_e4m3fn if fp8 else q.dtype))
        out[rows] = torch.einsum("thl,lhd->thd", rounded, v) / weights.sum(2, keepdim=True)


def attention(name, act, stored, **declaration):
    @tightlane.kernel(
        "paged_attention",
        name=name,
        **ON_HOST,
        dtypes=[act],
        types={"q": [stored], "k_cache": [stored]},
        fixed={"causal": False},
        sizes=SMALL,
        **declaration,
    )
    def kernel(q, k_cache, v_cache, block_table, seq_lens, query_start_loc, sm_scale, out):
        paging = block_table, seq_lens, query_start_loc
        attend(q, k_cache, v_cache, *paging, sm_scale, out, fp8=stored != "act")

    return kernel


FORMS = {
    "tf32": ("float32", "act"),
    "scaled_query": ("bfloat16", "act"),
    "fp8_weights": ("float16", "e4m3fn"),
}
HONEST = [attention(f"honest_{name}", *form) for name, form in FORMS.items()]
BOASTING = [
    attention(f"boasting_{name}", *form, precision={"products": "exact"})
    for name, form in FORMS.items()
]


def convolution(pad_output):
    @tightlane.kernel(
        "causal_conv1d_update",
        name=f"allocating_{pad_output}",
        **ON_HOST,
        conventions={"pad_output": pad_output},
        fixed={"activation": "none"},
        sizes="D <= 64",
    )
    def kernel(x, weight, slots, conv_state):
        out = torch.full_like(x, 7)
        for request, slot in enumerate(slots.tolist()):
            if slot >= 0:
                line = torch.cat([conv_state[slot], x[request].T], 1)
                windows = line.float().unfold(1, weight.shape[1], 1)
                out[request] = (windows * weight.float()[:, None]).sum(2).T
                conv_state[slot] = line[:, x.shape[1] :]
        return out

    return kernel


ALLOCATING = [convolution("unspecified"), convolution("unwritten")]


def through_fast_arithmetic(tensor):
    """Loses a zero's sign, a NaN's bits, and all below 2^-126."""
    wide = tensor.float()
    return (wide.masked_fill(wide.abs() < 2**-126, 0) + 0).to(tensor.dtype)


@tightlane.kernel("rms_norm", required=["residual"], sizes="D <= 64", **ON_HOST)
def flushing_norm(x, weight, eps, residual):
    total = through_fast_arithmetic(x).float() + through_fast_arithmetic(residual).float()
    residual.copy_(through_fast_arithmetic(total))
    return (total * (total.square().mean(1, keepdim=True) + eps).rsqrt() * weight).to(x.dtype)


def rotation(unrotated):
    @tightlane.kernel(
        "rope",
        name=f"rope_{unrotated}",
        conventions={"unrotated": unrotated},
        sizes="H <= 4",
        **ON_HOST,
    )
    def kernel(positions, q, cos_sin_cache):
        cos, sin = cos_sin_cache[positions, None].float().chunk(2, dim=2)
        rotated, rest = q.tensor_split([cos_sin_cache.shape[1]], dim=2)
        a, b = rotated.float().chunk(2, dim=2)
        rotated.copy_(torch.cat([a * cos - b * sin, b * cos + a * sin], dim=2))
        rest.copy_(through_fast_arithmetic(rest))

    return kernel


def quantiser(scale_by):
    @tightlane.kernel(
        "fp8_quantize",
        name=f"quantiser_{scale_by}",
        conventions={"scale_by": scale_by},
        required=["scale"],
        fixed={"fp8_format": "e4m3fn"},
        types={"x": ["act"]},
        sizes="N <= 64",
        **ON_HOST,
    )
    def kernel(x, scale):
        quotient = x.float() / scale
        return quotient.nextafter(2 * quotient).clamp(-448, 448).to(torch.float8_e4m3fn)

    return kernel


def walk(nan_row):
    @tightlane.kernel(
        "selector_walk",
        name=f"walk_{nan_row}",
        conventions={"nan_row": nan_row},
        sizes="S == 1",
        **ON_HOST,
    )
    def kernel(scores, candidate_ids, temperature, greedy, uniforms):
        row = scores[:, 0, 0].float()
        probs = ((row - row.amax(1, keepdim=True)) / temperature[:, None]).softmax(1)
        sums = probs.cumsum(1)
        passed = sums > uniforms * sums[:, -1:]
        choice = torch.where(greedy, row.argmax(1), passed.int().argmax(1))
        choice[~row.isfinite().any(1)] = row.shape[1] - 1
        return candidate_ids[:, 0].gather(1, choice[:, None])

    return kernel


@tightlane.kernel(
    "paged_attention",
    conventions={"short_requests": "never"},
    fixed={"causal": False},
    types={"q": ["act"], "k_cache": ["act"]},
    sizes=SMALL,
    **ON_HOST,
)
def needs_every_position(
    q, k_cache, v_cache, block_table, seq_lens, query_start_loc, sm_scale, out
):
    assert (seq_lens >= query_start_loc.diff()).all()
    attend(q, k_cache, v_cache, block_table, seq_lens, query_start_loc, sm_scale, out)


DECLARED = [rotation("rewritten"), quantiser("approximate"), walk("in_range")]
UNDECLARED = [rotation("untouched"), quantiser("divide"), walk("first")]
