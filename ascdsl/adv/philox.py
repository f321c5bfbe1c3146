"""Random numbers from Philox4x32, on dav-3510. Words are int32, whose arithmetic wraps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ascdsl.adv.lanewise.control import pieces
from ascdsl.adv.lanewise.evaluate import apply, copy
from ascdsl.adv.lanewise.scratch import WORKING_BYTES, begin, expect
from ascdsl.adv.lanewise.values import Term, Value, filled, negative, position, quotient, where
from ascdsl.adv.structs import PhiloxRandomParams
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import get_target, require
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Int, minimum, saved
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import float32, int32, uint32

_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_ONE = 0x3F800000
_TILE = 128


def _signed(word: Any) -> Any:
    return ((word + (1 << 31)) & 0xFFFFFFFF) - (1 << 31)


def _high(x: Value, dropped: int = 16) -> Value:
    return (x.view(uint32) >> dropped).view(int32)


def _low(x: Value, kept: int = 16) -> Value:
    return _high(x.view(uint32) << 32 - kept, 32 - kept)


def _xor(a: Value, term: Term) -> Value:
    b = filled(term, int32)
    return (a | b) - (a & b)


def _high_product(x: Value, factor: int) -> Value:
    high, low = divmod(factor, 1 << 16)
    middle = _high(x) * low + _high(_low(x) * low)
    return _high(x) * high + _high(middle) + _high(_low(x) * high + _low(middle))


@ascendc("PhiloxWords<rounds>(dst, key[2], counter[4], params)")
def philox_random(
    dst: LocalTensor,
    key: Sequence[Int],
    counter: Sequence[Int],
    params: PhiloxRandomParams | Int,
    rounds: int = 7,
) -> None:
    """Fills dst with random int32 or uint32, or with float32 from 0 up to 1.

    `key` has two words of 32 bits, and `counter` four, the lowest first. Each value of the counter
    gives four numbers. `params` is their count, or picks rows out of a wider matrix of them.
    """
    call = "philox_random"
    if get_target().arch != 3510 or rounds not in (7, 10) or (len(key), len(counter)) != (2, 4):
        raise Fault(
            Kind.TYPE,
            f"{call} needs dav-3510, 7 or 10 rounds, a key of two words and a counter of four",
        )
    expect(call, (uint32, int32, float32), dst=dst)
    if not isinstance(params, PhiloxRandomParams):
        params = PhiloxRandomParams(params, 1, params)
    else:
        require(
            ((params.stride | params.column) % 4 == 0) & (params.stride >= params.column),
            Kind.RANGE,
            f"{call}: stride is {params.stride} and column is {params.column}; give multiples of "
            "4, and a stride that is at least as large as column",
        )
    width, skipped = params.column, params.stride - params.column
    before_carry = saved(minimum(0xFFFFFFFF - counter[0], (1 << 31) - 1), "before_carry")
    carries: list[Any] = [1, counter[1] == 0xFFFFFFFF, (counter[1] & counter[2]) == 0xFFFFFFFF]
    # Each lane works out the four words of its counter, and then keeps one.
    (place, spare, *words), room = begin(call).keep(
        *[_TILE] * 6, dtype=int32, working=2 * WORKING_BYTES
    )
    for start, count in pieces(params.row * width, _TILE):

        def assign(to: LocalTensor, formula: Any, *sources: Any, count: Int = count) -> None:
            apply(formula, to, sources, count, room)

        def in_matrix(start: Int) -> Value:
            index = position() + start
            return quotient(index, width).to(int32) * skipped + index.to(int32)

        def upper_word(place: Value, word: Int, carry: Int) -> Value:
            carried = negative(before_carry - (place >> 2))
            return where(carried, _signed(word + carry), _signed(word), int32)

        def mixed(x: Value, other: Value, factor: int, key: Int) -> Value:
            return _xor(_xor(_high_product(x, factor), other), key)

        assign(place, in_matrix, start)
        assign(words[0], lambda place: (place >> 2) + _signed(counter[0]), place)
        for word, given, carry in zip(words[1:], counter[1:], carries, strict=True):
            assign(word, upper_word, place, given, carry * 1)
        for done, _ in pieces(rounds, 1, "round"):
            keys = [_signed(each + done * step) for each, step in zip(key, _KEY_STEPS, strict=True)]
            assign(spare, mixed, words[2], words[1], _MULTIPLIERS[1], keys[0])
            assign(words[1], Value.__mul__, words[2], _signed(_MULTIPLIERS[1]))
            assign(words[2], mixed, words[0], words[3], _MULTIPLIERS[0], keys[1])
            assign(words[3], Value.__mul__, words[0], _signed(_MULTIPLIERS[0]))
            copy(words[0], spare, count)

        def chosen(place: Value, a: Value, b: Value, c: Value, d: Value) -> Value:
            odd, later = (negative(place.view(uint32) << places) for places in (31, 30))
            bits = where(later, where(odd, d, c), where(odd, b, a))
            if dst.dtype is float32:
                return (_low(bits, 23) + _ONE).view(float32) - 1
            return bits.view(dst.dtype)

        assign(dst[start], chosen, place, *words)
