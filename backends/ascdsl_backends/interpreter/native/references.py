"""Passing a NamedTuple of arrays by reference.

numba passes a tuple as all of its words, seven or more for each array. That makes every call slow
to compile and to run. A reference is one pointer, and reading a field loads only that field.
A field that is itself a NamedTuple is read as a reference.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

_Tuple = TypeVar("_Tuple")


class Reference(types.Type):  # type: ignore[misc]
    def __init__(self, referent: Any) -> None:
        self.referent = referent
        super().__init__(name=f"reference({referent})")

    @property
    def mangling_args(self) -> tuple[str, list[Any]]:
        return f"Ref{self.referent.instance_class.__name__}", []


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Reference) -> None:
        pointer = manager.lookup(kind.referent).get_value_type().as_pointer()
        super().__init__(manager, kind, pointer)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        field = dict(zip(kind.referent.fields, kind.referent, strict=True)).get(name)
        return Reference(field) if isinstance(field, types.BaseNamedTuple) else field


def _load_field(context: Any, builder: Any, kind: Reference, pointer: Any, name: str) -> Any:
    index = kind.referent.fields.index(name)
    address, field_type = cgutils.gep_inbounds(builder, pointer, 0, index), kind.referent[index]
    if isinstance(field_type, types.BaseNamedTuple):
        return address
    field = builder.load(address)
    if not isinstance(field_type, types.Array):
        return impl_ret_borrowed(context, builder, field_type, field)
    # Without its owner, numba counts no references to the array.
    owner = context.data_model_manager[field_type].get_field_position("meminfo")
    return builder.insert_value(field, field.type.elements[owner](None), owner)


lower_getattr_generic(Reference)(_load_field)


def _refer_to(context: Any, referent: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return Reference(referent)(referent), generate


if TYPE_CHECKING:

    def by_reference(referent: _Tuple) -> _Tuple:
        """In compiled code, a stand-in for a NamedTuple that lasts until the caller returns."""

else:
    by_reference = intrinsic(_refer_to)
