"""The Tensor API of dav-3510: tensors whose layouts supply the strides of every copy."""

from ascdsl import exports
from ascdsl.te import tensors
from ascdsl.te.copying import (
    CopyAtom as CopyAtom,
    CopyGM2L1 as CopyGM2L1,
    CopyGM2L1TraitDefault as CopyGM2L1TraitDefault,
    CopyGM2UB as CopyGM2UB,
    CopyGM2UBTraitDefault as CopyGM2UBTraitDefault,
    CopyL0C2GM as CopyL0C2GM,
    CopyL0C2GMTraitDefault as CopyL0C2GMTraitDefault,
    CopyL0C2UB as CopyL0C2UB,
    CopyL0C2UBTraitDefault as CopyL0C2UBTraitDefault,
    CopyL12BT as CopyL12BT,
    CopyL12BTTraitDefault as CopyL12BTTraitDefault,
    CopyL12FB as CopyL12FB,
    CopyL12FBTraitDefault as CopyL12FBTraitDefault,
    CopyL12L0A as CopyL12L0A,
    CopyL12L0ATraitDefault as CopyL12L0ATraitDefault,
    CopyL12L0B as CopyL12L0B,
    CopyL12L0BTraitDefault as CopyL12L0BTraitDefault,
    CopyL12L0ScaleA as CopyL12L0ScaleA,
    CopyL12L0ScaleATraitDefault as CopyL12L0ScaleATraitDefault,
    CopyL12L0ScaleB as CopyL12L0ScaleB,
    CopyL12L0ScaleBTraitDefault as CopyL12L0ScaleBTraitDefault,
    CopyUB2GM as CopyUB2GM,
    CopyUB2GMTraitDefault as CopyUB2GMTraitDefault,
    copy as copy,
    make_copy as make_copy,
)
from ascdsl.te.layouts import (
    DNExtLayoutPtn as DNExtLayoutPtn,
    DNLayoutPtn as DNLayoutPtn,
    Layout as Layout,
    LayoutTraitDefault as LayoutTraitDefault,
    NDExtLayoutPtn as NDExtLayoutPtn,
    NDLayoutPtn as NDLayoutPtn,
    NNLayoutPtn as NNLayoutPtn,
    NZLayoutPtn as NZLayoutPtn,
    ScaleADNLayoutPtn as ScaleADNLayoutPtn,
    ScaleANDLayoutPtn as ScaleANDLayoutPtn,
    ScaleBDNLayoutPtn as ScaleBDNLayoutPtn,
    ScaleBNDLayoutPtn as ScaleBNDLayoutPtn,
    ZNLayoutPtn as ZNLayoutPtn,
    ZZLayoutPtn as ZZLayoutPtn,
    make_coord as make_coord,
    make_frame_layout as make_frame_layout,
    make_layout as make_layout,
    make_shape as make_shape,
    make_stride as make_stride,
)
from ascdsl.te.multiplying import (
    MmadAtom as MmadAtom,
    MmadOperation as MmadOperation,
    MmadTraitDefault as MmadTraitDefault,
    make_mmad as make_mmad,
    mmad as mmad,
)
from ascdsl.te.tensors import (
    Location as Location,
    Tensor as Tensor,
    make_mem_ptr as make_mem_ptr,
    make_tensor as make_tensor,
)
from ascdsl.te.traits import (
    CopyL0C2GMTrait as CopyL0C2GMTrait,
    CopyL0C2UBTrait as CopyL0C2UBTrait,
    DualDstMode as DualDstMode,
    FixpipeParams as FixpipeParams,
    MmadParams as MmadParams,
    MmadTrait as MmadTrait,
    MmadType as MmadType,
    RoundMode as RoundMode,
)

slice = tensors.slice_of

_NOT_MODELLED = ("Img2ColParams", "NC1HWC0LayoutPtn", "NCHWLayoutPtn", "NHWCLayoutPtn")


def _explain(name: str) -> str | None:
    remedy = "for a convolution, use load_data with LoadData3DParamsV2"
    return f"te.{name} is not modelled; {remedy}" if name in _NOT_MODELLED else None


exports.declare(globals(), _explain)
