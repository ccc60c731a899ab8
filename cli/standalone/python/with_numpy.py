"""Functions that stand-alone scripts copy, under the same names as in with_torch.py."""

import numpy as np
from with_either import read_case, reserve


def of_bytes(byte, shape, dtype):
    """An array with this in every byte."""
    return np.full([*shape, np.dtype(dtype).itemsize], byte, np.uint8).view(dtype)[..., 0]


def mostly(value, shape, dtype, others):
    """An array with one value everywhere but at these positions."""
    values = np.full(shape, value, dtype)
    for position, other in others.items():
        values[position] = other
    return values


def with_nans(values, bits):
    """Gives the NaNs these bits."""
    integer = f"i{values.itemsize}"
    values.view(integer)[np.isnan(values)] = np.array(bits).astype(integer)
    return values


def from_case(step, name, shape, dtype):
    """An array that is too large to write out."""
    return np.frombuffer(read_case(step, name), dtype).reshape(shape)


def placed(values, fill, strides=None, offset=0):
    """The same values, with `fill` in each byte around and between them."""
    strides = [s * values.itemsize for s in strides] if strides else values.strides
    start = 512 + offset * values.itemsize
    span = sum(max(n - 1, 0) * s for n, s in zip(values.shape, strides, strict=True))
    memory = np.full(2 * start + span + values.itemsize, fill, np.uint8)
    result = np.ndarray(values.shape, values.dtype, memory, start, strides)
    result[...] = values
    return result


def placed_far(values, fill, strides, offset=0):
    """The same values, in slabs that lie far apart, with `fill` in the bytes around each."""
    strides = [s * values.itemsize for s in strides]
    start = 512 + offset * values.itemsize
    spans = [(n - 1) * s for n, s in zip(values.shape, strides, strict=True)]
    slab = 2 * start + values.itemsize + sum(spans) - max(spans)
    memory = np.frombuffer(reserve(max(spans) + slab), np.uint8)
    for first in range(0, max(spans) + 1, max(strides)):
        memory[first : first + slab] = fill
    result = np.ndarray(values.shape, values.dtype, memory, start, strides)
    result[...] = values
    return result


def whole_pool(entries, spacing):
    """The contiguous pool of which these are entry 0, `spacing`, 2 * `spacing` and so on."""
    shape = [(len(entries) - 1) * spacing + 1, *entries.shape[1:]]
    strides = [entries.strides[0] // spacing, *entries.strides[1:]]
    return np.lib.stride_tricks.as_strided(entries, shape, strides)


def poison_new_memory(byte):
    """What `empty` returns is often zero, which hides an element that was never written."""

    def poisoning(allocate):
        def allocate_poisoned(*arguments, **keywords):
            result = allocate(*arguments, **keywords)
            if not result.dtype.hasobject:
                result.ravel("K").view(np.uint8).fill(byte)
            return result

        return allocate_poisoned

    np.empty, np.empty_like = poisoning(np.empty), poisoning(np.empty_like)


def guard_new_memory(fill):
    """Returns a list, which gets the bytes on each side of each array that is then allocated."""
    guards = []

    def guarding(allocate):
        def allocate_guarded(*arguments, **keywords):
            result = placed(allocate(*arguments, **keywords), fill)
            guards.extend([result.base[:512], result.base[-512:]])
            return result

        return allocate_guarded

    for name in ("empty", "empty_like", "zeros", "zeros_like", "full_like"):
        setattr(np, name, guarding(getattr(np, name)))
    return guards


def bits_of(element):
    return int.from_bytes(element.tobytes(), "little")


def byte_at(values, offset):
    """The byte at this distance from the first element."""
    return values.base[values.ctypes.data - values.base.ctypes.data + offset].item()
