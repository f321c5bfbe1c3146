"""The loop that the vendor's vector samples share: load, compute and store, tile by tile."""

import ascdsl as asc
from ascdsl import HardEvent


@asc.jit
def in_gm(address, bypass_l2=False):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    if bypass_l2:
        tensor.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
    return tensor


@asc.jit
def in_ub(dtype, addresses, count):
    """One tensor at each byte address."""
    return [asc.LocalTensor(dtype, asc.TPosition.VECCALC, at, count) for at in addresses]


@asc.jit
def stream(work, tiles, sets):
    """Calls `work.load`, `work.compute` and `work.store` with each tile and its set of buffers."""
    for slot in asc.static_range(sets):
        asc.set_flag(HardEvent.V_MTE2, slot)
        asc.set_flag(HardEvent.MTE3_V, slot)
    for tile in range(tiles):
        slot = tile % sets
        asc.wait_flag(HardEvent.V_MTE2, slot)
        work.load(tile, slot)
        asc.set_flag(HardEvent.MTE2_V, slot)
        asc.wait_flag(HardEvent.MTE2_V, slot)
        asc.wait_flag(HardEvent.MTE3_V, slot)
        work.compute(tile, slot)
        asc.set_flag(HardEvent.V_MTE2, slot)
        asc.set_flag(HardEvent.V_MTE3, slot)
        asc.wait_flag(HardEvent.V_MTE3, slot)
        work.store(tile, slot)
        asc.set_flag(HardEvent.MTE3_V, slot)
    for slot in asc.static_range(sets):
        asc.wait_flag(HardEvent.V_MTE2, slot)
        asc.wait_flag(HardEvent.MTE3_V, slot)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
