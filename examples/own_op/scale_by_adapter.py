import tightlane


@tightlane.op("""
    axis T requests 0..64
    axis D 1..512
    axis A 1..8
    in   x act[T, D]
    in   gains act[A, D]
    in   ids int32[T] index A sentinel -1
    out  y act[T, D]""")
def scale_by_adapter(x, gains, ids):  # The reference sees one request.
    return x if ids == -1 else x * gains[ids]


@tightlane.kernel(scale_by_adapter)
def gather_and_scale(x, gains, ids, y):
    y[:] = x
    y[ids >= 0] *= gains[ids[ids >= 0]]
