"""Mathematical functions of each element. They compute in float32."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ascdsl.adv import approximations, sizes, structs
from ascdsl.adv.lanewise import values
from ascdsl.adv.lanewise.control import barrier, provided
from ascdsl.adv.lanewise.evaluate import Formula, apply, widened
from ascdsl.adv.lanewise.scratch import begin, expect
from ascdsl.adv.lanewise.values import Value, filled
from ascdsl.language import vector
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import get_target, require
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Int, Number, convert, describe, integer, is_number
from ascdsl.language.vector import RoundMode
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import DType, bfloat16, float32, half, int32

FLOATS = (half, float32)
ALL_FLOATS = (half, bfloat16, float32)


def each_element(
    call: str,
    cpp_name: str,
    formula: Formula,
    dst: LocalTensor,
    sources: Sequence[LocalTensor | Number],
    count: Int | None,
    temp_buffer: LocalTensor | None,
    *,
    wide: DType | None = float32,
    through_dst: bool = False,
) -> None:
    """Runs a call whose tensors are checked. The formula gets them converted to `wide`.

    With `through_dst`, the vendor's call on dav-2201 has no temporary space for float32, and keeps
    its intermediate results in dst.
    """
    tensors = [each for each in sources if isinstance(each, LocalTensor)]
    total = element_count(call, count, tensors[0])
    through_dst &= dst.dtype is float32 and get_target().arch == 2201
    if through_dst:
        require_apart(call, dst, tensors, total)
    least = sizes.least(cpp_name, tensors[0].dtype.sizeof(), get_target().arch)
    scratch = begin(call, temp_buffer, least, beside=(dst, *sources))
    for operand in scratch.operands:
        scratch.require_outside(operand, total)
    apply(
        widened(formula, wide) if wide else formula,
        dst,
        sources,
        total,
        scratch,
        dst_is_free=through_dst,
    )


def element_count(call: str, count: Int | None, src: LocalTensor) -> Any:
    """The count that was given, or else the size of the source."""
    if count is None:
        size = src.get_size()
        require(size > 0, Kind.RANGE, f"{call}: {src.name} has no size; give a count")
        return size
    total = integer(count, f"{call}: count")
    require(total >= 0, Kind.RANGE, f"{call}: count is {count}; give 0 or more")
    return total


def require_apart(call: str, dst: LocalTensor, sources: Sequence[LocalTensor], count: Int) -> None:
    for src in sources:
        require(
            abs(dst.address - src.address) >= count * dst.dtype.sizeof(),
            Kind.RACE,
            f"{call}: {dst.name} overlaps {src.name}, but {call} keeps intermediate results in "
            "its destination; write to another tensor",
        )


def expect_terms(call: str, dtypes: tuple[DType, ...] | None, **terms: object) -> None:
    """As `expect`, but all except one of the sources, which follow dst, may be numbers."""
    dst, *sources = terms
    tensors = {name: term for name, term in terms.items() if name == dst or not is_number(term)}
    if len(tensors) == 1 and sources:
        raise Fault(Kind.TYPE, f"{call}: {' or '.join(sources)} must be a tensor")
    expect(call, dtypes, **tensors)


class Unary(Protocol):
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        count: Int | None = None,
        temp_buffer: LocalTensor | None = None,
        is_reuse_source: bool = False,
        config: object = None,
    ) -> None: ...


def named(function: Any, name: str, doc: str, *spellings: str) -> Any:
    """A function from a factory, as users and C++ see it."""
    function.__name__ = function.__qualname__ = name
    function.__code__ = function.__code__.replace(co_name=name)
    function.__doc__ = doc
    return ascendc(*spellings)(function)


def unary(
    cpp_name: str,
    meaning: str,
    formula: Callable[[Value], Value],
    *,
    template: str = "T=dst, is_reuse_source",
    through_dst: bool = False,
) -> Unary:
    name, config_name = cpp_name.lower(), f"{cpp_name}Config"
    config_type = getattr(structs, config_name, type(None))

    def call(
        dst: LocalTensor,
        src: LocalTensor,
        count: Int | None = None,
        temp_buffer: LocalTensor | None = None,
        is_reuse_source: bool = False,
        config: object = None,
    ) -> None:
        expect(name, FLOATS, dst=dst, src=src)
        if config is not None and not isinstance(config, config_type):
            raise Fault(Kind.TYPE, f"{name}: config cannot be {describe(config)}; leave it out")
        reduces = getattr(getattr(config, "algo", None), "name", "") == "RADIAN_REDUCTION"
        whole = _of_any_angle(formula, dst.dtype) if reduces else formula
        each_element(name, cpp_name, whole, dst, [src], count, temp_buffer, through_dst=through_dst)

    if hasattr(structs, config_name) and "config" not in template:
        template += ", config"
    template = template.replace("config", f"config: structs.{config_name}")
    doc = f"dst = {meaning}, for `count` elements of half or float32, or for all of src."
    spelling = f"{cpp_name}<{template}>(dst, src, temp_buffer?, count?)"
    function: Unary = named(call, name, doc, spelling)
    return function


def _of_any_angle(formula: Callable[[Value], Value], dtype: DType) -> Callable[[Value], Value]:
    return formula if dtype is half else lambda x: formula(approximations.reduced_angle(x))


def _rounding(mode: RoundMode) -> Callable[[Value], Value]:
    return lambda x: x.rounded(mode)


acos = unary("Acos", "the arc cosine of src", approximations.acos)
acosh = unary("Acosh", "the inverse hyperbolic cosine of src", approximations.acosh)
asin = unary("Asin", "the arc sine of src", approximations.asin)
asinh = unary("Asinh", "the inverse hyperbolic sine of src", approximations.asinh)
atan = unary("Atan", "the arc tangent of src", approximations.atan)
atanh = unary("Atanh", "the inverse hyperbolic tangent of src", approximations.atanh)
cos = unary("Cos", "the cosine of src (with |src| up to 65504)", approximations.cos)
cosh = unary("Cosh", "the hyperbolic cosine of src", approximations.cosh)
digamma = unary("Digamma", "the derivative of lgamma at src", approximations.digamma)
erf = unary("Erf", "the error function of src", approximations.erf)
erfc = unary("Erfc", "1 - erf(src)", approximations.erfc)
lgamma = unary("Lgamma", "ln |gamma(src)|", approximations.lgamma)
sin = unary("Sin", "the sine of src (with |src| up to 65504)", approximations.sin)
sinh = unary("Sinh", "the hyperbolic sine of src", approximations.sinh)
tan = unary("Tan", "the tangent of src (with |src| up to 65504)", approximations.tan)
tanh = unary("Tanh", "the hyperbolic tangent of src", approximations.tanh)
log = unary("Log", "ln(src)", values.ln)
log2 = unary("Log2", "the base-2 logarithm of src", lambda x: values.ln(x) * (1 / math.log(2)))
log10 = unary("Log10", "the base-10 logarithm of src", lambda x: values.ln(x) * (1 / math.log(10)))
ceil = unary("Ceil", "src rounded up", _rounding(RoundMode.CAST_CEIL))
floor = unary("Floor", "src rounded down", _rounding(RoundMode.CAST_FLOOR))
trunc = unary("Trunc", "src rounded towards 0", _rounding(RoundMode.CAST_TRUNC))
round = unary("Round", "src rounded, with ties to even", Value.rounded)
rint = unary("Rint", "src rounded, with ties to even", Value.rounded, template="config, T=dst")
frac = unary(
    "Frac", "src - trunc(src)", lambda x: x - x.rounded(RoundMode.CAST_TRUNC), through_dst=True
)
sign = unary("Sign", "the sign of src, as -1, 0 or 1", lambda x: (x * 2.0**75 * 2.0**75).within(1))


@ascendc("Exp<T=dst, taylor_expand_level, is_reuse_source>(dst, src, temp_buffer?, count)")
def exp(
    dst: LocalTensor,
    src: LocalTensor,
    count: Int,
    taylor_expand_level: int,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = e ** src.

    If `taylor_expand_level` is above 0, the call uses that many terms of a Taylor series for the
    fractional part of src.
    """
    expect("exp", FLOATS, dst=dst, src=src)
    if not isinstance(taylor_expand_level, int) or not 0 <= taylor_expand_level <= 255:
        raise Fault(
            Kind.RANGE,
            f"exp: taylor_expand_level is {describe(taylor_expand_level)}; give a constant from 0 "
            "to 255",
        )
    formula = approximations.taylor_exp
    each_element("exp", "Exp", formula, dst, [src, taylor_expand_level], count, temp_buffer)


@ascendc("SinCos<config, T=dst0>(dst0, dst1, src, temp_buffer?, count)")
def sin_cos(
    dst0: LocalTensor,
    dst1: LocalTensor,
    src: LocalTensor,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    config: structs.SinCosConfig | None = None,
) -> None:
    """dst0 = sin(src) and dst1 = cos(src), for angles of any size."""
    expect("sin_cos", FLOATS, dst0=dst0, dst1=dst1, src=src)
    require_apart("sin_cos", dst1, [src], element_count("sin_cos", count, src))
    for dst, formula in ((dst1, approximations.cos), (dst0, approximations.sin)):
        whole = _of_any_angle(formula, src.dtype)
        each_element("sin_cos", "SinCos", whole, dst, [src], count, temp_buffer)


@ascendc("Power<T=dst, is_reuse_source, config>(dst, src0, src1, temp_buffer?, count?)")
def power(
    dst: LocalTensor,
    src0: LocalTensor | Number,
    src1: LocalTensor | Number,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
    config: structs.PowerConfig | None = None,
) -> None:
    """dst = src0 ** src1, of floats or integers. One of the two may be a number."""
    expect_terms("power", None, dst=dst, src0=src0, src1=src1)
    if dst.dtype.bits > 32 or (dst.dtype.floating and dst.dtype not in ALL_FLOATS):
        raise Fault(Kind.TYPE, f"power takes no {dst.dtype}; cast it to float32 or int32")
    wide = float32 if dst.dtype.floating else int32
    raised = approximations.power if dst.dtype.floating else approximations.integer_power

    def formula(base: Any, exponent: Any) -> Value:
        return raised(filled(base, wide), filled(exponent, wide))

    each_element("power", "Power", formula, dst, [src0, src1], count, temp_buffer, wide=wide)


@ascendc("Fmod<T=dst, is_reuse_source, config>(dst, src0, src1, temp_buffer?, count?)")
def fmod(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
    config: structs.FmodConfig | None = None,
) -> None:
    """dst = src0 - trunc(src0 / src1) * src1, exactly."""
    expect("fmod", FLOATS, dst=dst, src0=src0, src1=src1)
    sources = [src0, src1, 4 if dst.dtype is half else 26]
    each_element("fmod", "Fmod", approximations.fmod, dst, sources, count, temp_buffer)


@ascendc("Hypot<T=dst, is_reuse_source>(dst, src0, src1, temp_buffer?, count?)")
def hypot(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = sqrt(src0 ** 2 + src1 ** 2), with no overflow of intermediate results."""
    expect("hypot", ALL_FLOATS, dst=dst, src0=src0, src1=src1)
    each_element("hypot", "Hypot", approximations.hypot, dst, [src0, src1], count, temp_buffer)


@ascendc("Fma<config, T=dst>(dst, src0, src1, src2, temp_buffer?, count)")
def fma(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    src2: LocalTensor,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    config: structs.FmaConfig | None = None,
) -> None:
    """dst = src0 * src1 + src2, without rounding the product. Only dav-3510 has it."""
    expect("fma", FLOATS, dst=dst, src0=src0, src1=src1, src2=src2)
    if get_target().arch == 2201:
        raise Fault(Kind.TYPE, "fma needs dav-3510; use mul_add_dst, which rounds the product")

    def formula(a: Value, b: Value, c: Value) -> Value:
        return values.multiply_add(a, b, c) * 1  # the sum builds up apart from dst

    each_element("fma", "Fma", formula, dst, [src0, src1, src2], count, temp_buffer)


@ascendc("Axpy<T=dst, U=src, is_reuse_source>(dst, src, scalar, temp_buffer, count)")
def axpy(
    dst: LocalTensor,
    src: LocalTensor,
    scalar: Number,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst += src * scalar. Unlike `asc.axpy`, it computes a half in float32."""
    expect("axpy", FLOATS, dst=dst)
    expect("axpy", (half,) if dst.dtype is half else FLOATS, src=src)
    if dst.dtype is float32:
        total = element_count("axpy", count, src)
        begin("axpy", temp_buffer, beside=(dst, src))
        for _ in provided(total > 0):
            vector.axpy(dst, src, scalar, total)
            barrier()
        return
    sources = [src, dst, convert(scalar, half)]
    each_element("axpy", "Axpy", lambda x, y, a: x * a + y, dst, sources, count, temp_buffer)
