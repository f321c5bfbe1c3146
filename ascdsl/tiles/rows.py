"""One number for each row, applied to all its columns."""

from collections.abc import Callable

from ascdsl.adv.lanewise.evaluate import apply
from ascdsl.adv.lanewise.operands import matrix
from ascdsl.adv.lanewise.scratch import begin, each_row, expect
from ascdsl.adv.lanewise.values import Value
from ascdsl.language import vector
from ascdsl.language.builder import require
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Int, integer, select
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import float32, half, int16, int32

_OPERATIONS = (vector.add, vector.sub, vector.mul, vector.div, vector.max, vector.min)


def by_row(
    operation: Callable[..., None],
    dst: LocalTensor,
    src: LocalTensor,
    per_row: LocalTensor,
    rows: Int,
    columns: Int,
    pitch: Int | None = None,
    *,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """dst[i, j] = operation(src[i, j], per_row[i]), with `asc.add`, sub, mul, div, max or min.

    The rows of dst and src start `pitch` elements apart, which is `columns` by default, and must
    be a multiple of 32 bytes. dst may be src. Without `temp_buffer`, it uses the top of UB.
    """
    if operation not in _OPERATIONS:
        raise Fault(Kind.TYPE, "by_row: operation must be asc.add, sub, mul, div, max or min")
    expect("by_row", (half, float32, int16, int32), dst=dst, src=src, per_row=per_row)
    rows, columns = integer(rows, "by_row: rows"), integer(columns, "by_row: columns")
    pitch = columns if pitch is None else integer(pitch, "by_row: pitch")
    require(
        (rows >= 0) & (columns >= 0) & (columns <= pitch),
        Kind.RANGE,
        f"by_row cannot take {rows} rows of {columns} columns that start {pitch} elements apart",
    )
    y, x = (matrix(each, select(rows > 1, pitch, 0)) for each in (dst, src))
    sources, scratch = (
        [x, each_row(per_row, rows)],
        begin("by_row", temp_buffer, beside=(dst, src, per_row)),
    )
    apply(lambda *terms: Value(dst.dtype, operation, terms), y, sources, columns, scratch, rows)
