"""The Matmul's calls in C++, where its type, its registration and its loop have their own forms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs

from ascdsl.adv.enums import CubeFormat, MatmulPolicy
from ascdsl.adv.matmul.client import Iteration, Matmul, MatmulImpl
from ascdsl.adv.matmul.config import CFG_MDL, CFG_NORM, MatmulConfig, MatmulType
from ascdsl.adv.matmul.static_tiling import MatmulApiStaticTiling
from ascdsl.adv.tiling import TCubeTiling
from ascdsl.bridge import passing
from ascdsl.bridge.emitting.calls import CallBuilder, joined, overloads_of, variable_name
from ascdsl.bridge.signatures import passings
from ascdsl.language.context import Purpose
from ascdsl.language.core import TPosition
from ascdsl.language.scalars import Scalar, expression, select
from ascdsl_backends.emit.library import Global, NeedsExpansion, Spelling, Term, Text
from ascdsl_backends.emit.scalars import element_type
from ascdsl_isa.machine.core import KernelKind
from ascdsl_isa.machine.dtypes import float32, int32
from ascdsl_isa.program.scalar import Reg, Type

_HEADER = '"lib/matmul_intf.h"'


def handles(python: Any) -> bool:
    module = python.__module__
    return bool(module.startswith("ascdsl.adv.matmul") and not module.endswith(".config"))


def keep(builder: CallBuilder, function: Any, run: Callable[[], Any]) -> Any:
    """Adds the call to the kernel. Only a constructor is `run`, for the object's fields."""
    name, given = builder.python.__name__, builder.given
    if name == "__init__":
        kind = _matmul_type(builder, isinstance(builder.owner, MatmulImpl), **given)
        made = builder.objects.make(builder.owner, variable_name(builder.context, "mm"), kind)
        _add(builder, Spelling("", makes=made, header=_HEADER))
        run()
        return None
    if name == "register_matmul":
        return _register(
            builder,
            given["pipe"],
            given["workspace"],
            given["matmul"],
            given["tiling"],
            *given["more"],
        )
    if name == "init":
        pipe = builder.objects[given["pipe"]] if given["pipe"] else None
        parts = builder.objects[builder.owner], _tiling(builder, given["tiling"])
        source: Term = Text("&{}", (pipe,)) if pipe else "GetTPipePtr()"
        return _add(builder, Spelling(Text("{}.Init({}, {})", (*parts, source)), function="Matmul"))
    on_cube = builder.context.kind is KernelKind.CUBE or isinstance(builder.owner, MatmulImpl)
    if name == "_iterate_batch" and on_cube:
        raise NeedsExpansion("iterate_batch runs on the cube core")
    builder.choose(overloads_of(function))
    if name == "iterate":
        return _Tiles(builder)
    builder.context.add(builder.call())
    return None


def _add(builder: CallBuilder, spelling: Spelling) -> None:
    builder.context.add(builder.issue(spelling))


class _Tiles(Iteration):
    """As its base, but C++ says whether there is another tile."""

    __slots__ = ("_builder",)

    def __init__(self, builder: CallBuilder) -> None:
        self._matmul, self._builder = builder.owner, builder
        Scalar.__init__(self, self._next())

    def _next(self) -> Reg:
        context, matmul = self._builder.context, self._matmul
        more = context.register("more", Type.BOOL, Purpose.VARIABLE)
        context.add(attrs.evolve(self._builder.call(), result=more))
        tile = select(Scalar(more), matmul._tile + 1, -1)
        matmul._tile = Scalar(context.save(expression(tile), "tile", Purpose.TEMPORARY))
        return more

    def __exit__(self, *exception: object) -> None:
        self._next()


def _register(builder: CallBuilder, pipe: Any, workspace: Any, *pairs: Any) -> None:
    register = expression(workspace.address)
    origin = builder.context.origins[register.name] if isinstance(register, Reg) else None
    if origin is None or origin.purpose is not Purpose.PARAMETER:
        raise NeedsExpansion("the Matmul's workspace is not an argument of the kernel")
    listed = [
        builder.objects[each] if isinstance(each, Matmul) else _tiling(builder, each)
        for each in pairs
    ]
    text = Text(
        "REGIST_MATMUL_OBJ(&{}, GetSysWorkSpacePtr(), {})", (builder.objects[pipe], joined(listed))
    )
    _add(builder, Spelling(text, workspace=origin.name, function="Matmul"))


def _tiling(builder: CallBuilder, tiling: TCubeTiling | None) -> Term:
    """A pointer to it. The Matmul may keep that, so the struct lasts as long as the kernel."""
    if tiling is None:
        return "static_cast<TCubeTiling*>(nullptr)"
    (kind,) = passings(TCubeTiling)
    assert isinstance(kind, passing.StructPassing)
    held = builder.objects.make(object(), "tiling", "TCubeTiling")
    filling = CallBuilder(builder.context, builder.objects, builder.python, {})
    lines = [Text("{} = {{}};", (held,)), *filling.fields(kind, tiling, "{}", held)]
    _add(filling, Spelling(Text("\n".join(["{}"] * len(lines)), tuple(lines)), function="Matmul"))
    return Text("&{}", (held,))


def _matmul_type(
    builder: CallBuilder,
    runs_itself: bool,
    a: MatmulType,
    b: MatmulType,
    c: MatmulType,
    bias: MatmulType | None,
    matmul_config: MatmulConfig | MatmulApiStaticTiling | None,
    matmul_policy: MatmulPolicy,
) -> Global:
    unused = MatmulType(TPosition.GM, CubeFormat.ND, float32 if a.dtype.floating else int32)
    roles = {"A": a, "B": b, "C": c, "Bias": bias or unused}
    arguments: list[Term] = [_operand_type(role, each) for role, each in roles.items()]
    arguments.append(_config(builder, matmul_config or CFG_NORM, arguments))
    if matmul_policy != MatmulPolicy.MatmulPolicy:
        policy = f"AscendC::Impl::Detail::{MatmulPolicy(matmul_policy).name}"
        arguments += ["AscendC::MatmulCallBackFunc<nullptr, nullptr, nullptr>", policy]
    start = f"using {{name}} = AscendC::Matmul{'Impl' * runs_itself}<"
    return Global("Product", joined(arguments, start, ">;"))


def _operand_type(role: str, kind: MatmulType) -> Global:
    words = [
        f"AscendC::TPosition::{kind.position.name}",
        f"CubeFormat::{kind.format.name}",
        element_type(kind.dtype),
        str(bool(kind.is_trans)).lower(),
        f"LayoutMode::{kind.layout.name}",
        str(bool(kind.ib_share)).lower(),
        f"AscendC::TPosition::{kind.src_position.name}",
    ]
    defaults = ["false", "LayoutMode::NONE", "false", "AscendC::TPosition::GM"]
    while defaults and words[-1] == defaults.pop():
        words.pop()
    return Global(f"{role}Type", joined(words, "using {name} = AscendC::MatmulType<", ">;"))


def _config(builder: CallBuilder, config: Any, operands: list[Term]) -> Term:
    """One of the vendor's templates, with the fields that differ from it."""
    if isinstance(config, MatmulApiStaticTiling):
        inner = _config(builder, config.cfg, operands)
        start: Term = Text("AscendC::GetMatmulApiTiling<{}>({})", (joined(operands), inner))
        return _changed(builder, config, MatmulApiStaticTiling(config.cfg), start)
    name, base = ("CFG_MDL", CFG_MDL) if config.do_multi_data_load else ("CFG_NORM", CFG_NORM)
    return name if config == base else _changed(builder, config, base, name)


def _changed(builder: CallBuilder, value: Any, base: Any, start: Term) -> Global:
    (kind,) = passings(type(value))
    assert isinstance(kind, passing.StructPassing)
    lines: list[Term] = [Text("    auto config = {};", (start,))]
    for member in kind.members:
        if (held := getattr(value, member.name)) != getattr(base, member.name):
            literal = builder.term(member.passing, held, True, member.name)
            lines.append(Text(f"    config.{member.cpp_name} = {{}};", (literal,)))
    body = "{}\n" * len(lines)
    text = f"__aicore__ inline constexpr auto {{name}}()\n{{{{\n{body}    return config;\n}}}}"
    maker = Global("MakeConfig", Text(text, tuple(lines)))
    return Global("kConfig", Text("constexpr auto {name} = {}();", (maker,)))
