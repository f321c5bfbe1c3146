"""An analysed trace as the code that timing prices."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import mixed
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.forms import Forms
from ascdsl_backends.interpreter.registers.records import Call, Issued, Results, Verdict
from ascdsl_backends.interpreter.symbolic.foreign import result
from ascdsl_backends.interpreter.symbolic.symbols import TRACE
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import FREE, LOOP, TRIP, RegisterCode, RegisterOp
from ascdsl_isa.machine.dtypes import BLOCK_BYTES

_MOST_KEPT = 512


@inner
def list_code(call: Call, results: Results) -> None:
    verdict, hashed, at, folded = call.verdict[0], len(call.forms), 0, 0
    verdict.variants = 0
    for form in call.forms:
        form.variant = 0
    for index in range(verdict.length):
        issued = call.trace[np.uint64(index)]
        form = call.forms[np.uint64(issued.form)]
        results.order[np.uint64(at)] = issued.form
        if form.strided or form.kind == records.UNROLL:
            results.order[at] = len(call.forms) + _variant(call, results, index)
            hashed = mixed(mixed(hashed, issued.number), issued.base + issued.offset)
            hashed = mixed(mixed(mixed(hashed, issued.which), issued.base), issued.size)
        hashed, at = mixed(hashed, issued.skipped << 32 | issued.form), at + 1
        folded += issued.skipped > 0
        if folded and not (index + 1 < verdict.length and call.trace[index + 1].skipped):
            results.order[at], results.order[at + 1] = -issued.skipped, folded
            at, folded = at + 2, 0
    verdict.issues, verdict.code = at, hashed | 1


@inner
def _variant(call: Call, results: Results, index: int) -> int:
    """That of an unrolling has the form after it in place of a tensor."""
    issued, verdict = call.trace[index], call.verdict[0]
    form = call.forms[issued.form]
    number = form.variant - 1 if form.variant else verdict.variants
    if number < verdict.variants and not _is_variant(
        results.variants[number], issued, form.strided
    ):
        number = 0
        while number < verdict.variants and not _is_variant(results.variants[number], issued, True):
            number += 1
    if number == verdict.variants:
        results.variants[number] = issued
        if not form.strided:
            results.variants[number].which = call.trace[min(index + 1, verdict.length - 1)].form
        verdict.variants += 1
    form.variant = number + 1
    return number


@inlined
def _is_variant(variant: Issued, issued: Issued, strided: bool) -> bool:
    return variant.form == issued.form and (variant.number == issued.number or not strided)


def code_of(forms: Forms, results: Results, verdict: Verdict) -> RegisterCode:
    """Calls that differ only in their counts and plain addresses share it, and so its price."""
    order, length = results.order, verdict.issues
    if TRACE.get():
        return RegisterCode(_ops(forms, results, verdict), order, length, verdict.code)
    if (code := forms.codes.get(verdict.code)) is None:
        if len(forms.codes) >= _MOST_KEPT:
            forms.codes.clear()
        code = RegisterCode(_ops(forms, results, verdict), order[:length].copy())
        forms.codes[verdict.code] = code
    return code


def _ops(forms: Forms, results: Results, verdict: Verdict) -> tuple[RegisterOp | None, ...]:
    variants = [result(results.variants, index) for index in range(verdict.variants)]
    table = forms.table.array[: forms.table.count]
    unrolled = {each.which: each.number for each in variants if not table[each.form].strided}
    plain = (
        _plain(forms, form, kind, unrolled.get(loop, 1))
        for form, (kind, loop) in enumerate(table[["kind", "loop"]].tolist())
    )
    return *plain, *(_strided(forms, e) if table[e.form].strided else None for e in variants)


def _plain(forms: Forms, form: int, kind: int, unroll: int) -> RegisterOp | None:
    match kind:
        case records.ENTER:
            return RegisterOp(LOOP, 0)
        case records.ITERATE:
            return RegisterOp(TRIP, 0, unroll=int(unroll))
        case records.UNROLL | records.LEAVE:
            return None
    statement = forms.statements[form]
    return _op(forms, form, statement.rate or FREE)


def _strided(forms: Forms, issued: Issued) -> RegisterOp:
    statement = forms.statements[issued.form]
    tensor = statement.tensor_of(issued)
    blocks = tensor.region(BLOCK_BYTES, (8, issued.number * BLOCK_BYTES))
    return _op(forms, issued.form, statement.rate, blocks)


def _op(forms: Forms, form: int, rate: str, blocks: Region | None = None) -> RegisterOp:
    inputs, outputs = (tuple(forms.table.array[n][form].tolist()) for n in ("inputs", "outputs"))
    bits = 0 if rate == FREE else forms.statements[form].instruction.bits
    return RegisterOp(rate, bits, blocks, 1, inputs, outputs)
