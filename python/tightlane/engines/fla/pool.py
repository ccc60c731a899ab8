"""FLA takes and returns a state for each request, where the ops keep a pool of them."""

import torch
from torch import Tensor


def _for_each(request_mask: Tensor, states: Tensor) -> Tensor:
    return request_mask.reshape(len(states), *[1] * (states.ndim - 1))


def initial_states(pool: Tensor, slots: Tensor, has_initial_state: Tensor | None) -> Tensor | None:
    if has_initial_state is None:
        return None
    return pool[slots].masked_fill(~_for_each(has_initial_state, pool[slots]), 0)


def store_states(pool: Tensor, slots: Tensor, query_start_loc: Tensor, states: Tensor) -> None:
    has_tokens = _for_each(query_start_loc.diff() > 0, states)
    pool[slots] = torch.where(has_tokens, states.to(pool.dtype), pool[slots])
