"""Exact questions about strided sets of bytes."""

from __future__ import annotations

from ascdsl_backends.interpreter.check.loops.records import Part, Visit, word
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import fill_bytes, line_differs, load64, store64
from ascdsl_backends.interpreter.native.tables import Array

TEST, MARK, ERASE = map(word, range(3))


@inlined
def run_of(visit: Visit, part: Part) -> int:
    """A visit in one piece may be longer than its part: it can stand for a loop of accesses."""
    run: int = visit.high - visit.low if visit.count == 1 and part.offsets == 1 else part.run
    return run


@inlined
def _gcd(a: int, b: int) -> int:
    while b:
        a, b = b, a % b
    return a


@inner
def shared_byte(offsets: Array[int], a: Visit, a_part: Part, b: Visit, b_part: Part) -> int:
    """A byte that two visits both touch, or -1."""
    if a.count > b.count:
        a, a_part, b, b_part = b, b_part, a, a_part
    a_run, b_run = run_of(a, a_part), run_of(b, b_part)
    period = _gcd(_gcd(a.pitch, a_part.period), _gcd(b.pitch, b_part.period))
    if period and a_run <= (b.low - a.low) % period <= period - b_run:
        return -1
    for i in range(a_part.first_offset, a_part.first_offset + a_part.offsets):
        for j in range(b_part.first_offset, b_part.first_offset + b_part.offsets):
            first = b.low + offsets[j]
            for piece in range(a.count):
                low = a.low + offsets[i] + piece * a.pitch
                passed = max((low - first - b_run) // b.pitch + 1, 0) if b.count > 1 else 0
                start = first + passed * b.pitch
                if passed < b.count and start < low + a_run and low < start + b_run:
                    byte: int = max(low, start)
                    return byte
    return -1


@inlined
def bit_range(first: int, end: int) -> int:
    """The bits from `first` to before `end`, which lie from 0 to 64 and differ."""
    return (-1 << first) & ~(-2 << (end - 1))


@inner
def paint(bits: int, origin: int, offsets: Array[int], visit: Visit, part: Part, how: int) -> bool:
    """Goes over a visit's bytes in the bitmap at host address `bits`, where byte 0 is `origin`.

    Returns whether any of them was clear, or for ERASE whether any was set.
    """
    run, differs = run_of(visit, part), 0
    wanted = 0 if how == ERASE else -1
    for each in range(part.first_offset, part.first_offset + part.offsets):
        for piece in range(visit.count):
            low = origin + visit.low + offsets[each] + piece * visit.pitch
            first, last = bits + 8 * (low >> 6), bits + 8 * ((low + run - 1) >> 6)
            mask, last_mask = -1 << (low & 63), ~(-2 << ((low + run - 1) & 63))
            if first < last:
                differs |= _paint_word(first, mask, wanted, how)
                mask, wrong = -1, _differs(first + 8, last, wanted)
                if wrong and how != TEST:
                    fill_bytes(first + 8, wanted, last - first - 8)
                differs |= wrong
            differs |= _paint_word(last, mask & last_mask, wanted, how)
    return differs != 0


@inlined
def _differs(at: int, end: int, wanted: int) -> int:
    """Nonzero unless all the words up to `end` are this one."""
    while at + 64 <= end and not line_differs(at, wanted):
        at += 64
    while at < end and load64(at) == wanted:
        at += 8
    return end - at


@inlined
def _paint_word(address: int, mask: int, wanted: int, how: int) -> int:
    held = load64(address)
    wrong: int = (held ^ wanted) & mask
    if wrong and how != TEST:
        store64(address, held ^ wrong)
    return wrong
