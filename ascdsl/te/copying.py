"""Copy atoms, and the one `copy` that serves every path."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy as snapshot
from typing import Any

import attrs

from ascdsl.language.scalars import Int, describe
from ascdsl.te import copy_in, copy_out, tables
from ascdsl.te.tensors import Location, Tensor, require_location, require_tensor_api
from ascdsl.te.traits import CopyL0C2GMTrait, CopyL0C2UBTrait, CopyTrait, FixpipeParams
from ascdsl_isa.diagnostics import Fault, Kind


@attrs.frozen(repr=False)
class CopyOperation:
    """A path between two buffers. `CopyGM2L1()` and `CopyGM2L1` mean the same."""

    name: str
    source: Location
    destination: Location
    run: Callable[..., None]
    trait: type = CopyTrait

    def __call__(self) -> CopyOperation:
        return self

    def __repr__(self) -> str:
        return self.name


_GM, _L1, _UB, _L0C = Location.GM, Location.L1, Location.UB, Location.L0C
CopyGM2L1 = CopyOperation("CopyGM2L1", _GM, _L1, copy_in.gm_to_l1)
CopyGM2UB = CopyOperation("CopyGM2UB", _GM, _UB, copy_in.between_gm_and_ub)
CopyUB2GM = CopyOperation("CopyUB2GM", _UB, _GM, copy_in.between_gm_and_ub)
CopyL12L0A = CopyOperation("CopyL12L0A", _L1, Location.L0A, copy_in.l1_to_l0)
CopyL12L0B = CopyOperation("CopyL12L0B", _L1, Location.L0B, copy_in.l1_to_l0)
CopyL12L0ScaleA = CopyOperation(
    "CopyL12L0ScaleA", _L1, Location.L0ScaleA, copy_in.l1_to_scale_store
)
CopyL12L0ScaleB = CopyOperation(
    "CopyL12L0ScaleB", _L1, Location.L0ScaleB, copy_in.l1_to_scale_store
)
CopyL12BT = CopyOperation("CopyL12BT", _L1, Location.BIAS, tables.l1_to_table)
CopyL12FB = CopyOperation("CopyL12FB", _L1, Location.FIXBUF, tables.l1_to_table)
CopyL0C2GM = CopyOperation("CopyL0C2GM", _L0C, _GM, copy_out.out_of_l0c, CopyL0C2GMTrait)
CopyL0C2UB = CopyOperation("CopyL0C2UB", _L0C, _UB, copy_out.out_of_l0c, CopyL0C2UBTrait)

CopyGM2L1TraitDefault = CopyGM2UBTraitDefault = CopyUB2GMTraitDefault = CopyTrait
CopyL12L0ATraitDefault = CopyL12L0BTraitDefault = CopyTrait
CopyL12L0ScaleATraitDefault = CopyL12L0ScaleBTraitDefault = CopyTrait
CopyL12BTTraitDefault = CopyL12FBTraitDefault = CopyTrait
CopyL0C2GMTraitDefault = CopyL0C2GMTrait
CopyL0C2UBTraitDefault = CopyL0C2UBTrait


@attrs.frozen
class CopyAtom:
    """A path, its trait, and for a path out of L0C its run-time params."""

    operation: CopyOperation
    trait: Any
    params: FixpipeParams | None = None

    def with_(self, params: FixpipeParams) -> CopyAtom:
        """The same atom with params. This is C++'s `with`, which Python reserves."""
        if self.operation.source is not Location.L0C or not isinstance(params, FixpipeParams):
            raise Fault(
                Kind.TYPE,
                f"{self.operation} cannot take {describe(params)}; only a copy out of L0C has "
                "params, which are te.FixpipeParams",
            )
        return attrs.evolve(self, params=snapshot(params))


def checked_trait(function: str, trait: Any, kind: type) -> Any:
    """The trait, or the default one if none, or only its class, is given."""
    if trait is None or trait is kind:
        return kind()
    if type(trait) is not kind:
        raise Fault(Kind.TYPE, f"{function} needs a {kind.__name__}, not {describe(trait)}")
    return trait


def make_copy(copy_operation: CopyOperation, copy_trait: object = None) -> CopyAtom:
    """An atom for one path, such as `make_copy(CopyL12BT(), CopyL12BTTraitDefault())`."""
    if not isinstance(copy_operation, CopyOperation):
        raise Fault(
            Kind.TYPE, f"make_copy needs a path such as CopyGM2L1(), not {describe(copy_operation)}"
        )
    trait = checked_trait(f"make_copy({copy_operation})", copy_trait, copy_operation.trait)
    return CopyAtom(copy_operation, trait)


def copy(atom: CopyAtom, dst: Tensor, src: Tensor, quant: Int | Tensor | None = None) -> None:
    """Copies the rows and columns that both tensors have. Their layouts supply every stride.

    Out of L0C, `quant` scales the results: one uint64 for all, or a tensor in L1 with one for each
    column.
    """
    require_tensor_api("copy")
    if not isinstance(atom, CopyAtom):
        raise Fault(Kind.TYPE, f"te.copy starts with make_copy's result, not {describe(atom)}")
    path = atom.operation
    require_location(path.name, "the source", src, path.source)
    require_location(path.name, "the destination", dst, path.destination)
    if path.source is Location.L0C:
        path.run(dst, src, atom.trait, atom.params or FixpipeParams(), quant)
        return
    if quant is not None:
        raise Fault(Kind.TYPE, f"{path} takes no quant; only a copy out of L0C quantises")
    if path.destination is Location.BIAS:
        tables.require_bias_dtypes(dst, src)
    elif dst.dtype is not src.dtype:
        raise Fault(
            Kind.TYPE,
            f"{path} converts nothing, but {src.name} holds {src.dtype} and {dst.name} {dst.dtype}",
        )
    path.run(dst, src)
