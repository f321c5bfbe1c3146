"""Where a launch's tensors lie in the on-chip buffers."""

from __future__ import annotations

import collections
from collections.abc import Iterable

from ascdsl_backends.interpreter.stream.tensors import UsedTensor
from ascdsl_backends.report.summary import BufferUse, Placed
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.target import Target


def memory_map(tensors: Iterable[UsedTensor], target: Target) -> tuple[BufferUse, ...]:
    """A tensor of no stated size reaches as far as its instructions do."""
    sizes: dict[Space, dict[tuple[int, str], int]] = collections.defaultdict(dict)
    for tensor in tensors:
        size = tensor.reach if tensor.size is None else tensor.size
        known, key = sizes[tensor.space], (tensor.base, tensor.name)
        if tensor.space is not Space.SPR and size > known.get(key, 0):
            known[key] = size
    return tuple(_buffer(space, sizes[space], target) for space in Space if sizes[space])


def _buffer(space: Space, sizes: dict[tuple[int, str], int], target: Target) -> BufferUse:
    tensors = tuple(Placed(name, start, size) for (start, name), size in sorted(sizes.items()))
    used = reach = 0
    for tensor in tensors:
        used += max(tensor.end - max(tensor.start, reach), 0)
        reach = max(reach, tensor.end)
    return BufferUse(space.name, target.sizes[space], used, tensors)
