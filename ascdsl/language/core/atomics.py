"""Atomic operations of the scalar unit on one word of GM. Only dav-3510 has them."""

from __future__ import annotations

from ascdsl.language.builder import emit_result
from ascdsl.language.core.uncached import tensor_at
from ascdsl.language.scalars import Int, Number, Scalar
from ascdsl.language.tensors import GlobalAddress
from ascdsl_isa.instructions import uncached
from ascdsl_isa.program.scalar import type_holding

__all__ = ["atomic_add", "atomic_cas", "atomic_exch", "atomic_max", "atomic_min"]


def _update(kind: type[uncached.ScalarAtomic], address: GlobalAddress, **values: Number) -> Scalar:
    word = tensor_at(address)
    return emit_result(kind, type_holding(word.dtype), src=word, **values)


def atomic_add(address: GlobalAddress, value: Number) -> Scalar:
    """Adds `value` to a word of GM, and returns the value that the word had before."""
    return _update(uncached.AtomicAdd, address, scalar=value)


def atomic_max(address: GlobalAddress, value: Number) -> Scalar:
    """Sets a word of GM to the larger of itself and `value`, and returns its old value."""
    return _update(uncached.AtomicMax, address, scalar=value)


def atomic_min(address: GlobalAddress, value: Number) -> Scalar:
    """Sets a word of GM to the smaller of itself and `value`, and returns its old value."""
    return _update(uncached.AtomicMin, address, scalar=value)


def atomic_exch(address: GlobalAddress, value: Int) -> Scalar:
    """Writes `value` to a word of GM, and returns the value that the word had before."""
    return _update(uncached.AtomicExch, address, scalar=value)


def atomic_cas(address: GlobalAddress, value1: Int, value2: Int) -> Scalar:
    """Writes `value2` to a word of GM if it holds `value1`. Returns the value that it had."""
    return _update(uncached.AtomicCas, address, scalar=value2, expected=value1)
