"""From the arguments of a library's function to its call in C++, by the function's spellings."""

from __future__ import annotations

import dis
import enum
import functools
import inspect
import traceback
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs

from ascdsl.bridge import passing
from ascdsl.bridge.emitting import quirks
from ascdsl.bridge.signatures import NO_DEFAULT, Parameter, Signature, signatures
from ascdsl.language.context import Context, is_users
from ascdsl.language.core import GlobalAddress, GlobalTensor, LocalTensor, Struct
from ascdsl.language.scalars import Scalar, expression, is_number
from ascdsl.language.tensors import BaseTensor
from ascdsl.queues import TPipe
from ascdsl_backends.emit.library import (
    PIPE_TYPE,
    Global,
    Instance,
    Local,
    NeedsExpansion,
    Number,
    Spelling,
    Term,
    Text,
    View,
    library_call,
)
from ascdsl_backends.emit.scalars import element_type
from ascdsl_backends.emit.tensors import tensor_type
from ascdsl_isa.machine.dtypes import DType, float32
from ascdsl_isa.program.ir import Issue, Ref
from ascdsl_isa.program.scalar import Expr

_KINDS: dict[type, Any] = {
    passing.TensorPassing: BaseTensor,
    passing.DTypePassing: DType,
    passing.PointerPassing: GlobalAddress,
    passing.ArrayPassing: Sequence,
}


def overloads_of(function: Any) -> list[Signature]:
    return _overloads()[function]


@functools.cache
def _overloads() -> dict[Any, list[Signature]]:
    found = defaultdict(list)
    for each in signatures():
        if each.header != "host" and not each.constexpr and not each.name.startswith("~"):
            found[each.function].append(each)
    return found


class Objects:
    """The library's objects that the kernel has made."""

    def __init__(self) -> None:
        self._made: dict[int, tuple[object, Instance]] = {}
        self._pipe: Instance | None = None

    def make(self, obj: object, name: str, kind: Term) -> Instance:
        made = Instance(name, kind, len(self._made) + 1)
        self._made[id(obj)] = obj, made
        if isinstance(obj, TPipe):
            if self._pipe:
                raise NeedsExpansion("the kernel makes more than one TPipe")
            self._pipe = made
        return made

    def __getitem__(self, obj: object) -> Instance:
        found = self._pipe if isinstance(obj, TPipe) else self._made.get(id(obj), (obj, None))[1]
        if found is None:
            raise NeedsExpansion(f"a {type(obj).__name__} was not made in the kernel")
        return found


def variable_name(context: Context, default: str) -> str:
    """What the user assigns a new object to. In plain Python, the caller's bytecode tells."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_globals.get("__package__") == "ascdsl.frontend":
            break
        if is_users(frame.f_code.co_filename):
            later = (e for e in dis.get_instructions(frame.f_code) if e.offset > frame.f_lasti)
            step = next(each for each in later if not each.opname.startswith("LOAD_"))
            return str(step.argval).lstrip("_") if step.opname.startswith("STORE_") else default
    return context.suggested_name(default)


def joined(terms: Iterable[Term], before: str = "", after: str = "") -> Text:
    parts = tuple(terms)
    return Text(before + ", ".join(["{}"] * len(parts)) + after, parts)


class CallBuilder:
    def __init__(
        self, context: Context, objects: Objects, python: Any, arguments: dict[str, Any]
    ) -> None:
        self.context, self.objects, self.python = context, objects, python
        self.given = quirks.as_spelled(python.__name__, dict(arguments))
        self.owner = self.given.pop("self", None)
        self.is_method = self.owner is not None
        self.output: Any = None
        """The tensor that the call places, if it does not return that."""
        self._numbers: list[Expr] = []
        self._tensors: list[Ref] = []

    def choose(self, overloads: Sequence[Signature]) -> bool:
        """Whether C++ has this call. A function that it lacks is written as its instructions."""
        fitting = [each for each in overloads if self._fits(each)]
        if not fitting and self.is_method:
            raise NeedsExpansion(f"this form of {self.python.__name__} has no C++ spelling")
        if fitting:
            self._signature = max(fitting, key=lambda each: len(each.parameters))
            self._spelling = self._spelled()
        return bool(fitting)

    @property
    def has_state(self) -> bool:
        """Whether the kernel needs more from the call than its instructions."""
        return self.is_method or self._signature.result is not None or self.output is not None

    def call(self, **changes: Any) -> Issue:
        return self.issue(attrs.evolve(self._spelling, **changes))

    def issue(self, spelling: Spelling) -> Issue:
        site = self.context.site()
        ours = Path(__file__).parent
        outside = [at for at, frame in enumerate(site.frames) if Path(frame.file).parent != ours]
        site = attrs.evolve(site, frames=site.frames[outside[0] :])
        return library_call(spelling, site, tuple(self._numbers), tuple(self._tensors))

    def _fits(self, overload: Signature) -> bool:
        if quirks.vendor_lacks(overload.name, self.given, self.context.target.arch):
            return False
        listed = {each.name for each in overload.parameters}
        defaults = inspect.signature(self.python).parameters
        for name in self.given.keys() - listed:
            if not (self.given[name] is None or _is(self.given[name], defaults[name].default)):
                return False
        template, arguments = self._needed(overload)
        return all(map(self._suits, (*template, *arguments)))

    def _needed(self, overload: Signature) -> tuple[list[Parameter], list[Parameter]]:
        """The template arguments and the others, without those at the end that can go unsaid."""
        template = [each for each in overload.parameters if each.in_template]
        arguments = [each for each in overload.parameters if not each.in_template]

        def is_default(each: Parameter) -> bool:
            return not each.taken or _is(self.given[each.name], each.default)

        def goes_unsaid(each: Parameter) -> bool:
            """Many flags have a default in Python alone."""
            usual = each.name == "sync" or isinstance(each.passing, passing.StructPassing)
            return not each.taken or (usual and is_default(each))

        while template and goes_unsaid(template[-1]):
            template.pop()
        while arguments and arguments[-1].has_cpp_default and is_default(arguments[-1]):
            arguments.pop()
        return template, arguments

    def _suits(self, parameter: Parameter) -> bool:
        kind, value = parameter.passing, self.given.get(parameter.name)
        if not parameter.taken:
            return parameter.in_template
        if isinstance(kind, passing.NumberPassing):
            return is_number(value) and not (parameter.in_template and isinstance(value, Scalar))
        if isinstance(kind, passing.EnumPassing):
            return not isinstance(value, Scalar) and value in list(kind.kind)
        if isinstance(kind, passing.StructPassing):
            return isinstance(value, kind.kind)
        return value is not None and isinstance(value, _KINDS.get(type(kind), object))

    def _spelled(self) -> Spelling:
        overload = self._signature
        name = quirks.RENAMED.get(overload.name, overload.name)
        template, arguments = (list(map(self._term, each)) for each in self._needed(overload))
        angled = joined(template, "<", ">") if template else ""
        if overload.constructs:
            if arguments:  # objects are declared at the top, before their arguments exist
                raise NeedsExpansion(f"a {name} is made from run-time values")
            kind = Text(f"AscendC::{name}{{}}", (angled,)) if template else PIPE_TYPE
            own_name = variable_name(self.context, name[1:].lower()) if template else "pipe"
            return Spelling("", makes=self.objects.make(self.owner, own_name, kind))
        receiver = Text("{}.", (self.objects[self.owner],)) if self.is_method else "AscendC::"
        text = Text(f"{{}}{name}{{}}({{}})", (receiver, angled, joined(arguments)))
        outputs = [at for at, each in enumerate(self._needed(overload)[1]) if each.output]
        return Spelling(
            text,
            result=arguments[outputs[0]] if outputs else None,
            computes=not self.is_method and bool(self._tensors),
            borrows_ub=self.given.get("temp_buffer", False) is None,
            function=name,
        )

    def _term(self, parameter: Parameter) -> Term:
        kind = parameter.passing
        value: Any = self.given.get(parameter.name)
        name = self._signature.name
        if not parameter.taken:
            if (shown := parameter.shown_by) is None:
                return "false"
            held = getattr(self.given[shown], "dtype", None)
            dtype = held or quirks.scalar_type(name, shown, self.given) or float32
            return quirks.element_of(name, shown, dtype)
        if parameter.output and isinstance(value, LocalTensor):
            self.output = value
            dtype = value.view.dtype or next(
                each.dtype
                for each in self.given.values()
                if getattr(each, "view", 0) and each is not value
            )
            declaration = f"AscendC::LocalTensor<{element_type(dtype)}> {{name}};"
            return Local(f"{value.name}_placed", (Text(declaration),))
        if isinstance(value, BaseTensor):
            view = self.tensor(value, named=name in quirks.CHANGE_THEIR_TENSOR)
            wanted = quirks.element_of(name, parameter.name, value.dtype)
            cast = Text(f"{{}}.ReinterpretCast<{wanted}>()", (view,))
            return view if wanted == element_type(value.dtype) else cast
        if isinstance(kind, passing.NumberPassing) and kind.kind is None:
            return self.number(value, quirks.scalar_type(name, parameter.name, self.given))
        if isinstance(kind, passing.NumberPassing) and kind.cpp == "float":
            return self.number(value * 1.0)
        return self.term(kind, value, parameter.in_template, parameter.name)

    def term(self, kind: passing.Passing, value: Any, constant: bool, name: str) -> Term:
        match kind:
            case passing.EnumPassing(cpp="ReducePattern"):
                return f"AscendC::Pattern::Reduce::{value.name}"
            case passing.EnumPassing():
                return f"{qualified(kind.kind, kind.cpp)}::{kind.kind(value).name}"
            case passing.DTypePassing():
                return element_type(value)
            case passing.PointerPassing():
                self._numbers.append(expression(value.address))
                return Number(len(self._numbers) - 1, value.dtype, pointer=True)
            case passing.ObjectPassing():
                return self.objects[value]
            case passing.ArrayPassing():
                return self._array(kind.item, value, name)
            case passing.StructPassing() if constant:
                fields = (
                    self.term(m.passing, getattr(value, m.name), True, name) for m in kind.members
                )
                start = f"constexpr {qualified(kind.kind, kind.cpp)} {{name}}{{{{"
                return Global(f"k{kind.cpp}", joined(fields, start, "}};"))
            case passing.StructPassing():
                empty = Text(f"{qualified(kind.kind, kind.cpp)} {{name}}{{{{}}}};")
                return Local(name, (empty, *self.fields(kind, value, "{name}")))
        if isinstance(value, int):
            return str(bool(value)).lower() if kind.cpp == "bool" else str(int(value))
        return f"{value}f" if constant else self.number(value)

    def fields(
        self, kind: passing.StructPassing, value: Any, path: str, *owner: Term
    ) -> list[Text]:
        """The statements that fill a struct. Its fields start as zero."""
        lines = []
        for member in kind.members:
            held, place = getattr(value, member.name), f"{path}.{member.cpp_name}"
            if isinstance(member.passing, passing.StructPassing):
                lines += self.fields(member.passing, held, place, *owner)
            elif not (_is(held, 0) and member.default in (0, None)):
                term = self.term(member.passing, held, False, member.name)
                lines.append(Text(f"{place} = {{}};", (*owner, term)))
        return lines

    def _array(self, item: passing.Passing | None, values: Sequence[Any], name: str) -> Local:
        if isinstance(item, passing.StructPassing):
            start = Text(f"{qualified(item.kind, item.cpp)} {{name}}[{len(values)}];")
            filled = (self.fields(item, each, f"{{name}}[{at}]") for at, each in enumerate(values))
            return Local(name, (start, *(line for lines in filled for line in lines)))
        items = (
            Text("uint32_t({})" if isinstance(each, Scalar) else "{}", (self.number(each),))
            for each in values
        )
        return Local(name, (joined(items, "const uint32_t {name}[] = {{", "}};"),))

    def number(self, value: Any, dtype: DType | None = None) -> Number:
        self._numbers.append(expression(value))
        return Number(len(self._numbers) - 1, dtype)

    def tensor(self, tensor: BaseTensor, named: bool = False) -> Term:
        """Only Python has kept its ShapeInfo so far, so a copy is given that now."""
        self._tensors.append(tensor.as_operand())
        view, shape = View(len(self._tensors) - 1), tensor.shape_info
        copy = Text("{} {name} = {};", (tensor_type(tensor.space, tensor.dtype), view))
        if not shape.sizes or isinstance(tensor, GlobalTensor) or self.is_method:
            return Local(tensor.name, (copy,)) if named else view
        sizes, original = (
            self._array(None, each, name)
            for each, name in ((shape.sizes, "shape"), (shape.original_sizes, "original_shape"))
        )
        info = (
            f"AscendC::ShapeInfo({len(shape.sizes)}, {{}}, {len(shape.original_sizes)}, {{}}, "
            f"AscendC::DataFormat::{shape.data_format.name})"
        )
        setting = Text(f"{{name}}.SetShapeInfo({info});", (sizes, original))
        return Local(f"{tensor.name}_shaped", (copy, setting))


def qualified(kind: type, name: str) -> str:
    """The vendor has its tilings, and most of the Matmul's names, outside its namespace."""
    outside = issubclass(kind, Struct) and name.endswith("Tiling")
    return name if outside or name in _OF_THE_MATMUL else f"AscendC::{name}"


_OF_THE_MATMUL = (
    *("BatchMode", "BatchOutMode", "CubeFormat", "IterateMode", "IterateOrder", "LayoutMode"),
    "ScheduleType",
)


def _is(value: Any, constant: Any) -> bool:
    if constant is NO_DEFAULT or isinstance(value, Scalar):
        return False
    comparable = isinstance(value, int | float | tuple | enum.Enum) or attrs.has(type(value))
    return value is constant or (comparable and not _has_scalars(value) and value == constant)


def _has_scalars(value: Any) -> bool:
    parts = attrs.astuple(value, recurse=False) if attrs.has(type(value)) else value
    return isinstance(value, Scalar) or (isinstance(parts, tuple) and any(map(_has_scalars, parts)))
