"""Mmad atoms, and the multiply of tensors with layouts."""

from __future__ import annotations

from copy import copy as snapshot
from typing import Any

import attrs

from ascdsl.language import cube
from ascdsl.language.builder import require
from ascdsl.language.scalars import ceildiv, describe
from ascdsl.te.copying import checked_trait
from ascdsl.te.layouts import LayoutPattern, NZLayoutPtn, ZNLayoutPtn
from ascdsl.te.tensors import Location, Tensor, require_location, require_tensor_api
from ascdsl.te.traits import MmadParams, MmadTrait, MmadType
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.granules import FRACTAL

MmadTraitDefault = MmadTrait


@attrs.frozen
class MmadOperation:
    """The matrix multiply."""


@attrs.frozen
class MmadAtom:
    """A multiply's trait and its run-time params."""

    trait: MmadTrait
    params: MmadParams | None = None

    def with_(self, params: MmadParams) -> MmadAtom:
        """The same atom with params. This is C++'s `with`, which Python reserves."""
        if not isinstance(params, MmadParams):
            raise Fault(Kind.TYPE, f"an Mmad atom takes te.MmadParams, not {describe(params)}")
        return attrs.evolve(self, params=snapshot(params))


def make_mmad(mmad_operation: object = None, mmad_trait: object = None) -> MmadAtom:
    """An atom for multiplies, such as `make_mmad(MmadOperation(), MmadTraitDefault())`."""
    checked_trait("make_mmad", mmad_operation, MmadOperation)
    return MmadAtom(checked_trait("make_mmad", mmad_trait, MmadTrait))


def mmad(
    atom: MmadAtom, dst: Tensor, fm: Tensor, filter: Tensor, bias: Tensor | None = None
) -> None:
    """dst = fm @ filter, plus the bias if there is one. Of a batch, it takes the first matrix.

    An atom without params multiplies the whole of both operands, starting from zero.
    """
    require_tensor_api("mmad")
    if not isinstance(atom, MmadAtom):
        raise Fault(Kind.TYPE, f"te.mmad starts with make_mmad's result, not {describe(atom)}")
    _require_form("dst", dst, Location.L0C, NZLayoutPtn)
    _require_form("fm", fm, Location.L0A, NZLayoutPtn)
    _require_form("filter", filter, Location.L0B, ZNLayoutPtn)
    trait = atom.trait
    given = atom.params or MmadParams(
        fm.frame.rows, filter.frame.columns, fm.frame.columns, 0, True
    )
    m, n, k = given.m, given.n, given.k
    _require_packed(dst, m, n)
    _require_packed(filter, n, k)
    if trait.disable_gemv:
        _require_packed(fm, m, k)
    if bias is not None:
        require_location("te.mmad", "bias", bias, Location.BIAS)
    shape = cube.MmadParams(
        m,
        n,
        k,
        given.unit_flag,
        cmatrix_source=trait.cmatrix_source,
        cmatrix_init_val=given.cmatrix_init_val if bias is None else False,
        disable_gemv=trait.disable_gemv,
    )
    multiply = cube.mmad_mx if trait.mmad_type is MmadType.MX else cube.mmad
    multiply(dst.memory, fm.memory, filter.memory, None if bias is None else bias.memory, shape)


def _require_form(role: str, tensor: Tensor, location: Location, pattern: LayoutPattern) -> None:
    require_location("te.mmad", role, tensor, location)
    if tensor.frame.pattern is not pattern:
        raise Fault(
            Kind.TYPE,
            f"te.mmad: {role} must be {pattern}, but {tensor.name} is {tensor.frame.pattern}",
        )


def _require_packed(tensor: Tensor, lines: Any, length: Any) -> None:
    """Mmad has no strides, so a layout whose pitch is not the one it assumes would be misread."""
    frame = tensor.frame
    height = frame.pitch // frame.c0
    require(
        (height == ceildiv(lines, FRACTAL) * FRACTAL) | (length <= frame.c0) | (lines == 0),
        Kind.RANGE,
        f"te.mmad: {tensor.name} is laid out for {height} "
        f"{'columns' if frame.pattern.by_columns else 'rows'}, but Mmad packs it for the {lines} "
        "that it multiplies; make the tensor with a layout of this tile's own size",
    )
