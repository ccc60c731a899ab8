"""Where only vLLM's Python is installed, PyTorch does the four small compiled steps of its MoE.

The matrix products, their configurations and the order of the steps stay vLLM's own.
"""

import functools


def quantize(x, codes, scales, group_size, eps, least, most, *_):
    groups = x.float().unflatten(-1, (-1, group_size))
    scales.copy_(groups.abs().amax(-1).clamp(min=eps) / most)
    codes.copy_((groups / scales[..., None]).clamp(least, most).flatten(-2))


def silu_and_mul(out, x):
    import torch

    gate, up = x.chunk(2, -1)
    torch.mul(torch.nn.functional.silu(gate), up, out=out)


def add_routes(routes, out, *_):
    out.copy_(routes.sum(1))


def group_by_expert(experts, count, block, routes, block_experts, total, *_):
    """Lists each expert's routes in whole blocks. A spare place names the route past the last."""
    import torch

    arange = functools.partial(torch.arange, device=experts.device)
    experts = experts.flatten().long()
    is_routed = experts[:, None] == arange(count)
    lengths = (is_routed.sum(0) + block - 1) // block * block
    ends = lengths.cumsum(0)
    places = ((ends - lengths + is_routed.cumsum(0) - 1) * is_routed).sum(1)
    routes.fill_(len(experts)).scatter_(0, places, arange(len(experts), dtype=routes.dtype))
    block_experts.copy_((arange(len(block_experts))[:, None] * block >= ends).sum(1))
    total.copy_(ends[-1:])


@functools.cache
def provide_missing_ops():
    import torch

    for library, name, function in [
        (torch.ops._C, "per_token_group_fp8_quant", quantize),
        (torch.ops._C, "silu_and_mul", silu_and_mul),
        (torch.ops._moe_C, "moe_align_block_size", group_by_expert),
        (torch.ops._moe_C, "moe_sum", add_routes),
    ]:
        if not hasattr(library, name):
            setattr(library, name, function)
