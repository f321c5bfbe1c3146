"""Raw memory access and bit-exact arithmetic for compiled code. Addresses are host addresses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ascdsl_backends.interpreter.native import halves

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()
INT, FLOAT, VOID = types.int64, types.float64, types.void
_LINE_BYTES = 64


def primitive(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turns `build(builder, *arguments)`, which writes LLVM IR, into a compiled function."""

    def define(build: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, packed[0]), signature.args[0], strict=True)
            arguments = [
                context.cast(builder, value, kind, wanted)
                for (value, kind), wanted in zip(given, parameters, strict=True)
            ]
            value = build(builder, *arguments)
            return context.get_dummy_value() if result is VOID else value

        def typer(context: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), generate

        return intrinsic(typer)

    return define


def read(builder: Any, address: Any, kind: Any, offset: int = 0) -> Any:
    pointer = builder.inttoptr(builder.add(address, I64(offset)), kind.as_pointer())
    return builder.load(pointer, align=1)


def write(builder: Any, address: Any, value: Any, offset: int = 0) -> None:
    pointer = builder.inttoptr(builder.add(address, I64(offset)), value.type.as_pointer())
    builder.store(value, pointer, align=1)


def fetch_early(builder: Any, address: Any, offset: int, writes: bool = False) -> None:
    pointer = builder.inttoptr(builder.add(address, I64(offset)), I8.as_pointer())
    signature = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [pointer, I32(int(writes)), I32(3), I32(1)])  # data, into every level


@primitive(VOID, INT)
def prefetch(builder: Any, address: Any) -> None:
    """The address need not be valid."""
    fetch_early(builder, address, 0)


def _item_fetcher(writes: bool) -> Any:
    def typer(context: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = context.make_array(array)(context, builder, arguments[0]).data
            item = builder.gep(data, [context.cast(builder, arguments[1], index, INT)])
            for line in range(0, array.dtype.size, _LINE_BYTES):
                fetch_early(builder, builder.ptrtoint(item, I64), line, writes)
            return context.get_dummy_value()

        return VOID(array, index), generate

    return intrinsic(typer)


prefetch_item, prefetch_to_write = map(_item_fetcher, (False, True))
"""They take an array of records, and an index that may be past its end."""


def _address_of(context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, arguments[0]).data, I64)

    return INT(array), generate


address_of: Any = intrinsic(_address_of)


def _loader(kind: Any) -> Any:
    return primitive(INT, INT)(lambda builder, at: builder.zext(read(builder, at, kind), I64))


def _storer(kind: Any) -> Any:
    return primitive(VOID, INT, INT)(
        lambda builder, at, value: write(builder, at, builder.trunc(value, kind))
    )


load8, load16, load32, load64 = map(_loader, (I8, I16, I32, I64))
store8, store16, store32, store64 = map(_storer, (I8, I16, I32, I64))


@primitive(VOID, INT, INT, INT)
def copy_bytes(builder: Any, destination: Any, source: Any, count: Any) -> None:
    pointers = [builder.inttoptr(address, I8.as_pointer()) for address in (destination, source)]
    cgutils.raw_memmove(builder, *pointers, count, 1)


@primitive(VOID, INT, INT, INT)
def fill_bytes(builder: Any, destination: Any, byte: Any, count: Any) -> None:
    pointer = builder.inttoptr(destination, I8.as_pointer())
    cgutils.memset(builder, pointer, count, builder.trunc(byte, I8))


@primitive(INT, INT, INT, INT)
def call_with_two(builder: Any, function: Any, first: Any, second: Any) -> Any:
    """Calls the C function at an address with two pointers."""
    pointer = builder.inttoptr(function, ir.FunctionType(I64, [I64, I64]).as_pointer())
    return builder.call(pointer, [first, second])


@primitive(INT, INT)
def trailing_zeros(builder: Any, word: Any) -> Any:
    """64 for a word of zeros."""
    return builder.cttz(word, ir.IntType(1)(0))


@primitive(INT, INT)
def lowest_bits(builder: Any, address: Any) -> Any:
    """The lowest bit of each of the 64 bytes at an address."""
    held = read(builder, address, ir.VectorType(I8, 64))
    return builder.bitcast(builder.trunc(held, ir.VectorType(ir.IntType(1), 64)), I64)


def broadcast(builder: Any, value: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(I32, lanes)([0] * lanes))


@primitive(types.boolean, INT, INT)
def line_differs(builder: Any, address: Any, word: Any) -> Any:
    """Whether any of the eight words at an address differs from this one."""
    every = broadcast(builder, word, 8)
    differ = builder.icmp_unsigned("!=", read(builder, address, every.type), every)
    return builder.icmp_unsigned("!=", builder.bitcast(differ, I8), I8(0))


def bitwise_or_of(words: int) -> Any:
    """A function that adds to so many words at one address the bits of those at another."""

    def build(builder: Any, to: Any, source: Any) -> None:
        both = (read(builder, address, ir.VectorType(I64, words)) for address in (to, source))
        write(builder, to, builder.or_(*both))

    return primitive(VOID, INT, INT)(build)


@primitive(INT, INT)
def leading_zeros(builder: Any, word: Any) -> Any:
    """64 for a word of zeros."""
    return builder.ctlz(word, ir.IntType(1)(0))


@primitive(FLOAT, INT)
def double_from_bits(builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, F64)


@primitive(INT, FLOAT)
def bits_of_double(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, I64)


@primitive(types.float32, INT)
def float_from_bits(builder: Any, bits: Any) -> Any:
    return builder.bitcast(builder.trunc(bits, I32), F32)


@primitive(INT, types.float32)
def bits_of_float(builder: Any, value: Any) -> Any:
    return builder.zext(builder.bitcast(value, I32), I64)


@primitive(types.float32, INT)
def half_from_bits(builder: Any, bits: Any) -> Any:
    return halves.widen(builder, builder.trunc(bits, I16))


@primitive(INT, types.float32)
def bits_of_half(builder: Any, value: Any) -> Any:
    return builder.zext(halves.narrow(builder, value), I64)


@primitive(types.boolean, INT, INT)
def product_overflows(builder: Any, left: Any, right: Any) -> Any:
    return builder.extract_value(builder.smul_with_overflow(left, right), 1)


@primitive(INT, INT, INT)
def mixed(builder: Any, hashed: Any, word: Any) -> Any:
    """A hash of one more word."""
    product = builder.mul(builder.xor(hashed, word), I64(0x2545F4914F6CDD1D))
    return builder.xor(product, builder.ashr(product, I64(31)))


# numba's own + and - let LLVM assume that they never overflow.
wrapping_add = primitive(INT, INT, INT)(lambda builder, left, right: builder.add(left, right))
wrapping_sub = primitive(INT, INT, INT)(lambda builder, left, right: builder.sub(left, right))
