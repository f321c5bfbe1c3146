"""Kernels that the vector unit bounds: their roofline, their advice, and how far to trust them."""

import pytest

import ascdsl as asc
from ascdsl import TPosition, reg
from report_kernels import added, followed, launch, multiplied, topics


@asc.jit
def floats(count):
    asc.init_soc_state()
    tensors = [asc.LocalTensor(asc.float32, TPosition.VECCALC, n * 65536, count) for n in range(3)]
    asc.duplicate(tensors[0], 1.0, count)
    return tensors


@asc.jit
def summed(folds: asc.ConstExpr[bool]):
    x, partial, total = floats(8192)
    for _ in range(20):
        source, count = x, 8192
        for _ in asc.static_range(7 if folds else 0):
            count //= 2
            asc.add(partial, source, source[count:], count)
            asc.pipe_barrier(asc.PipeID.PIPE_V)
            source = partial
        asc.reduce_sum(total, source, total[64:], count)
        asc.pipe_barrier(asc.PipeID.PIPE_V)


@asc.jit
def exponentials(lanes: asc.ConstExpr[int]):
    """Of 1024 elements, with so many in each repeat."""
    x, y, _ = floats(8192)
    for _ in range(40):
        asc.exp(y, x, lanes, 1024 // lanes, asc.UnaryRepeatParams())
        asc.pipe_barrier(asc.PipeID.PIPE_V)


@asc.jit
def polynomial(y, x):
    a, b, every = reg.RegTensor(x.dtype), reg.RegTensor(x.dtype), reg.create_mask(x.dtype)
    for i in range(128):
        reg.load_align(a, x[i * 64 :])
        reg.mul(b, a, a, every)
        reg.adds(b, b, 1.0, every)
        reg.mul(b, b, a, every)
        reg.add(b, b, a, every)
        reg.store_align(y[i * 64 :], b, every)


@asc.jit
def chained(fused: asc.ConstExpr[bool]):
    x, y, _ = floats(8192)
    for _ in range(20):
        if fused:
            reg.vf_call(polynomial, y, x)
        else:
            asc.mul(y, x, x, 8192)
            asc.adds(y, y, 1.0, 8192)
            asc.mul(y, y, x, 8192)
            asc.add(y, y, x, 8192)


@asc.jit
def sorted_then_scaled():
    x, indices, pairs = floats(8192)
    asc.duplicate(indices, 0.0, 4096)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.sort32(pairs, x, indices.reinterpret_cast(asc.uint32), 128)
    for _ in range(10):
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        asc.muls(x, x, 2.0, 8192)


@asc.jit
def tanh(has_buffer: asc.ConstExpr[bool]):
    x, y, _ = floats(8192)
    work = asc.LocalTensor(asc.uint8, TPosition.VECCALC, 2 * 65536, 56 * 1024)
    asc.adv.tanh(y, x, 8192, work if has_buffer else None)


def test_a_buffer_for_a_high_level_call():
    before = launch(tanh, 1, False)
    followed("small pieces", before, launch(tanh, 1, True))
    assert "bank conflicts" not in topics(before)


def test_the_time_of_a_high_level_call_is_not_the_vendors():
    trust = launch(tanh, 1, False).summary.timing.trust
    assert [part.name for part in trust.unmeasured] == ["asc.adv.tanh"]
    assert trust.unmeasured_share > 0.8


def test_folding_before_a_reduction():
    advice = followed("reductions", launch(summed, 1, False), launch(summed, 1, True))
    assert "reduce_sum" in advice.places[0].text


def test_full_repeats():
    followed("lane use", launch(exponentials, 1, 8), launch(exponentials, 1, 64))


def test_one_vector_function_for_a_chain():
    before, after = (launch(chained, 1, fused, target="dav-3510") for fused in (False, True))
    followed("vector function", before, after)
    assert "vector function" not in topics(launch(chained, 1, False))


def test_the_roofline_has_the_vector_limit():
    """A repeat of exp takes two cycles, and one of duplicate takes one."""
    report = launch(exponentials, 1, 64)
    assert report.summary.timing.roofline.vector_us == pytest.approx((40 * 16 * 2 + 128) / 1850)
    assert "times the vector limit" in report.details()


def test_a_report_names_what_no_measurement_supports():
    report = launch(sorted_then_scaled, 1)
    timing = report.summary.timing
    (part,) = timing.trust.unmeasured
    (line,) = (each for each in timing.lines if "sort32" in each.place.text and each.pipe == "V")
    assert (part.name, part.places) == ("sort32", (line.place,))
    share = line.critical_us / timing.critical_us
    assert 0.3 < timing.trust.unmeasured_share == pytest.approx(share, rel=0.01)
    assert timing.trust.error > added().summary.timing.trust.error
    assert "unmeasured: sort32" in asc.Report.from_json(report.to_json()).details()


def test_the_error_depends_on_the_kind_of_kernel():
    reports = multiplied(2048, 2048, 1024), added(1 << 22), added()
    trusts = [report.summary.timing.trust for report in reports]
    assert [each.kind for each in trusts] == ["cube-bound", "memory-bound", "short"]
    assert trusts[0].error < trusts[1].error < trusts[2].error
    assert not any(each.unmeasured for each in trusts)
