"""Honest kernels that round, or leave rows unwritten, as released ones do."""

import torch

import tightlane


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
        device="cpu",
        arrays="torch",
        dtypes=[act],
        types={"q": [stored], "k_cache": [stored]},
        fixed={"causal": False},
        sizes="T <= 16 and H <= 4 and P <= 64 and S <= 16",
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
        device="cpu",
        arrays="torch",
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
