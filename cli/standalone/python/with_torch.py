"""Functions that stand-alone scripts copy. with_numpy.py has those of them that NumPy needs."""

import torch
from with_either import read_case, reserve


def of_bytes(byte, shape, dtype):
    """A tensor with this in every byte."""
    return torch.full([*shape, dtype.itemsize], byte, dtype=torch.uint8).view(dtype)[..., 0]


def mostly(value, shape, dtype, others):
    """A tensor with one value everywhere but at these positions."""
    values = torch.full(shape, value, dtype=torch.float64 if dtype.is_floating_point else dtype)
    for position, other in others.items():
        values[position] = other
    return values.to(dtype)


def with_nans(values, bits):
    """Gives the NaNs these bits."""
    integer = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[values.itemsize]
    values.view(integer)[values.double().isnan()] = torch.tensor(bits).to(integer)
    return values


def from_case(step, name, shape, dtype):
    """A tensor that is too large to write out."""
    return torch.frombuffer(read_case(step, name), dtype=dtype).reshape(shape)


def memory_of(values):
    return torch.full([0], 0, dtype=torch.uint8, device=values.device).set_(
        values.untyped_storage()
    )


def placed(values, fill, strides=None, offset=0):
    """The same values, with `fill` in each byte around and between them."""
    strides = strides or values.stride()
    start = 512 // values.itemsize + offset
    span = 1 + sum(max(n - 1, 0) * s for n, s in zip(values.shape, strides, strict=True))
    size = (2 * start + span) * values.itemsize
    memory = torch.full([size], fill, dtype=torch.uint8, device=values.device)
    return memory.view(values.dtype).as_strided(values.shape, strides, start).copy_(values)


def placed_far(values, fill, strides, offset=0):
    """The same values, in slabs that lie far apart, with `fill` in the bytes around each."""
    start = 512 // values.itemsize + offset
    spans = [(n - 1) * s for n, s in zip(values.shape, strides, strict=True)]
    slab = 2 * start + 1 + sum(spans) - max(spans)
    memory = torch.frombuffer(reserve((max(spans) + slab) * values.itemsize), dtype=values.dtype)
    for first in range(0, max(spans) + 1, max(strides)):
        memory[first : first + slab].view(torch.uint8).fill_(fill)
    return memory.as_strided(values.shape, strides, start).copy_(values)


def whole_pool(entries, spacing):
    """The contiguous pool of which these are entry 0, `spacing`, 2 * `spacing` and so on."""
    shape = [(len(entries) - 1) * spacing + 1, *entries.shape[1:]]
    return entries.as_strided(shape, [entries.stride(0) // spacing, *entries.stride()[1:]])


def poison_new_memory(byte):
    """What `empty` returns is often zero, which hides an element that was never written."""

    def poisoning(allocate):
        def allocate_poisoned(*arguments, **keywords):
            result = allocate(*arguments, **keywords)
            memory_of(result).fill_(byte)
            return result

        return allocate_poisoned

    for name in ("empty", "empty_like", "empty_strided"):
        setattr(torch, name, poisoning(getattr(torch, name)))
    torch.Tensor.new_empty = poisoning(torch.Tensor.new_empty)


def guard_new_memory(fill):
    """Returns a list, which gets the bytes on each side of each tensor that is then allocated."""
    guards = []

    def guarding(allocate):
        def allocate_guarded(*arguments, **keywords):
            result = placed(allocate(*arguments, **keywords), fill)
            guards.extend([memory_of(result)[:512], memory_of(result)[-512:]])
            return result

        return allocate_guarded

    for name in ("empty", "empty_like", "empty_strided", "zeros", "zeros_like", "full_like"):
        setattr(torch, name, guarding(getattr(torch, name)))
    for name in ("new_empty", "new_zeros", "new_full", "clone"):
        setattr(torch.Tensor, name, guarding(getattr(torch.Tensor, name)))
    return guards


def copy_batch(target, source):
    """Copies each tensor's memory, on the current stream."""
    for name, values in vars(source).items():
        if isinstance(values, torch.Tensor):
            memory_of(getattr(target, name)).copy_(memory_of(values))


def busy_streams(count):
    """Streams that start their work together, in a fifth of a second or so."""
    torch.cuda.synchronize()
    streams = [torch.cuda.Stream() for _ in range(count)]
    with torch.cuda.stream(streams[0]):
        torch.cuda._sleep(400_000_000)
    for stream in streams[1:]:
        stream.wait_stream(streams[0])
    return streams


def bits_of(element):
    return int.from_bytes(bytes(element.reshape(1).view(torch.uint8).tolist()), "little")


def byte_at(values, offset):
    """The byte at this distance from the first element."""
    return memory_of(values)[values.storage_offset() * values.itemsize + offset].item()
