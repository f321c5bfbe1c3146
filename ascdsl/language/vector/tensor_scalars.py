"""The forms of dav-3510 that are given a tensor in place of a scalar."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ascdsl.language.builder import emit
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.vector.forms import Forms
from ascdsl_isa.instructions.vector.tensor_scalars import WITH_TENSOR, BinaryConfig

ON_THE_RIGHT = BinaryConfig(1)


def issue_with_tensor(forms: Forms, arguments: Mapping[str, Any]) -> None:
    """`arguments` has a count, a config, and the two sources as src0 and src1."""
    if forms not in WITH_TENSOR:
        raise Fault(Kind.TYPE, f"{forms.name} needs a number as its scalar; use get_value(0)")
    given = dict(arguments)
    if given["config"] == ON_THE_RIGHT:
        del given["config"]
    elif all(operand.name != "config" for operand in WITH_TENSOR[forms].operands):
        raise Fault(Kind.TYPE, f"{forms.name} uses every element of both tensors; give no config")
    emit(WITH_TENSOR[forms], **given)
