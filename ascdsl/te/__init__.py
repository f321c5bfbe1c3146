"""The Tensor API of dav-3510: tensors whose layouts supply the strides of every copy."""

from typing import TYPE_CHECKING, NoReturn

from ascdsl.te.copying import (
    CopyAtom,
    CopyGM2L1,
    CopyGM2L1TraitDefault,
    CopyGM2UB,
    CopyGM2UBTraitDefault,
    CopyL0C2GM,
    CopyL0C2GMTraitDefault,
    CopyL0C2UB,
    CopyL0C2UBTraitDefault,
    CopyL12BT,
    CopyL12BTTraitDefault,
    CopyL12FB,
    CopyL12FBTraitDefault,
    CopyL12L0A,
    CopyL12L0ATraitDefault,
    CopyL12L0B,
    CopyL12L0BTraitDefault,
    CopyL12L0ScaleA,
    CopyL12L0ScaleATraitDefault,
    CopyL12L0ScaleB,
    CopyL12L0ScaleBTraitDefault,
    CopyUB2GM,
    CopyUB2GMTraitDefault,
    copy,
    make_copy,
)
from ascdsl.te.layouts import (
    DNExtLayoutPtn,
    DNLayoutPtn,
    Layout,
    LayoutTraitDefault,
    NDExtLayoutPtn,
    NDLayoutPtn,
    NNLayoutPtn,
    NZLayoutPtn,
    ScaleADNLayoutPtn,
    ScaleANDLayoutPtn,
    ScaleBDNLayoutPtn,
    ScaleBNDLayoutPtn,
    ZNLayoutPtn,
    ZZLayoutPtn,
    make_coord,
    make_frame_layout,
    make_layout,
    make_shape,
    make_stride,
)
from ascdsl.te.multiplying import MmadAtom, MmadOperation, MmadTraitDefault, make_mmad, mmad
from ascdsl.te.tensors import Location, Tensor, make_mem_ptr, make_tensor
from ascdsl.te.tensors import slice_of as slice
from ascdsl.te.traits import (
    CopyL0C2GMTrait,
    CopyL0C2UBTrait,
    DualDstMode,
    FixpipeParams,
    MmadParams,
    MmadTrait,
    MmadType,
    RoundMode,
)
from ascdsl_isa.diagnostics import suggestion

__all__ = [
    "CopyAtom",
    "CopyGM2L1",
    "CopyGM2L1TraitDefault",
    "CopyGM2UB",
    "CopyGM2UBTraitDefault",
    "CopyL0C2GM",
    "CopyL0C2GMTrait",
    "CopyL0C2GMTraitDefault",
    "CopyL0C2UB",
    "CopyL0C2UBTrait",
    "CopyL0C2UBTraitDefault",
    "CopyL12BT",
    "CopyL12BTTraitDefault",
    "CopyL12FB",
    "CopyL12FBTraitDefault",
    "CopyL12L0A",
    "CopyL12L0ATraitDefault",
    "CopyL12L0B",
    "CopyL12L0BTraitDefault",
    "CopyL12L0ScaleA",
    "CopyL12L0ScaleATraitDefault",
    "CopyL12L0ScaleB",
    "CopyL12L0ScaleBTraitDefault",
    "CopyUB2GM",
    "CopyUB2GMTraitDefault",
    "DNExtLayoutPtn",
    "DNLayoutPtn",
    "DualDstMode",
    "FixpipeParams",
    "Layout",
    "LayoutTraitDefault",
    "Location",
    "MmadAtom",
    "MmadOperation",
    "MmadParams",
    "MmadTrait",
    "MmadTraitDefault",
    "MmadType",
    "NDExtLayoutPtn",
    "NDLayoutPtn",
    "NNLayoutPtn",
    "NZLayoutPtn",
    "RoundMode",
    "ScaleADNLayoutPtn",
    "ScaleANDLayoutPtn",
    "ScaleBDNLayoutPtn",
    "ScaleBNDLayoutPtn",
    "Tensor",
    "ZNLayoutPtn",
    "ZZLayoutPtn",
    "copy",
    "make_coord",
    "make_copy",
    "make_frame_layout",
    "make_layout",
    "make_mem_ptr",
    "make_mmad",
    "make_shape",
    "make_stride",
    "make_tensor",
    "mmad",
    "slice",
]

_NOT_MODELLED = ("Img2ColParams", "NC1HWC0LayoutPtn", "NCHWLayoutPtn", "NHWCLayoutPtn")

if not TYPE_CHECKING:  # an editor should still flag a misspelt name

    def __getattr__(name: str) -> NoReturn:
        if name in _NOT_MODELLED:
            raise AttributeError(
                f"te.{name} is not modelled; for a convolution, use load_data with "
                "LoadData3DParamsV2"
            )
        raise AttributeError(f"there is no asc.te.{name}{suggestion(name, __all__)}")
