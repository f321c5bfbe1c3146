"""Arguments, scalar access to memory, and launches without numerics."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import HardEvent, TPosition

N = 64


@asc.jit
def gm(pointer, size=None):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(pointer, size)
    return tensor


@asc.jit
def copy(x, y, read_at=0, write_at=0):
    tile = asc.LocalTensor(x.dtype, TPosition.VECIN, 0, N)
    asc.data_copy(tile, gm(x)[read_at:], N)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(gm(y)[write_at:], tile, N)


def only_finding(launch):
    with pytest.raises(asc.KernelError) as raised:
        launch()
    (finding,) = raised.value.diagnostics
    return finding


def test_overlapping_arguments_alias():
    whole = np.arange(2 * N, dtype=np.int32)
    copy[1](whole[: N + 8], whole[N:], 8, 0)
    assert whole[N:].tolist() == list(range(8, N + 8))


@pytest.mark.parametrize(
    ("read_at", "write_at", "name"), [(1, 0, "x"), (-1, 0, "x"), (0, 1, "y"), (0, 2**50, "y")]
)
def test_an_access_outside_an_argument_names_it(read_at, write_at, name):
    x, y = np.ones(N, np.int32), np.zeros(N, np.int32)
    finding = only_finding(lambda: copy[1](x, y, read_at, write_at))
    assert finding.kind == "bounds"
    assert f"argument {name}" in finding.message
    assert not y.any()


def test_neighbouring_arguments_do_not_hide_an_overrun():
    x, y = np.ones((2, N), np.int32)
    assert only_finding(lambda: copy[1](x, y, 8, 0)).kind == "bounds"


def test_a_read_only_output_is_named():
    x, y = np.ones(N, np.int32), np.zeros(N, np.int32)
    x.flags.writeable = y.flags.writeable = False
    assert "argument y is read-only" in only_finding(lambda: copy[1](x, y)).message


@asc.jit
def addresses(x, y, out):
    gm(out).set_value(0, x.address)
    gm(out).set_value(1, y.address)


def test_addresses_are_aligned_and_do_not_depend_on_the_host():
    seen = np.zeros((2, 2), np.int64)
    for shift, out in enumerate(seen, start=1):
        addresses[1](np.zeros(9, np.int8)[shift:], np.zeros(9, np.int8), out)
    assert (seen[0] == seen[1]).all()
    assert not (seen % 512).any()


@asc.jit
def running_sum(x, y):
    tile = asc.LocalTensor(x.dtype, TPosition.VECIN, 0, N)
    asc.data_copy(tile, gm(x), N)
    total = 0
    for i in range(N):
        total += tile.get_value(i)
        tile.set_value(i, total)
    asc.data_copy(gm(y), tile, N)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64, np.float16, np.float32])
def test_a_scalar_loop_sees_what_the_pipes_wrote(dtype):
    x = (np.arange(N) % 5 - 2 * (dtype != np.uint16)).astype(dtype)
    y = np.zeros_like(x)
    running_sum[1](x, y)
    assert np.array_equal(y, np.cumsum(x))


@asc.jit
def repeat_as_computed(x, y):
    tile = asc.LocalTensor(asc.int32, TPosition.VECIN, 0, N)
    asc.data_copy(tile, gm(x), N)
    asc.set_flag(HardEvent.MTE2_V, 0)
    asc.wait_flag(HardEvent.MTE2_V, 0)
    asc.muls(tile, tile, 10, N)
    for _ in range(tile.get_value(3)):
        asc.adds(tile, tile, 1, N)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(gm(y), tile, N)
    gm(y).set_value(N, 7)


def test_without_numerics_control_is_still_computed_and_arguments_are_untouched():
    x, y = np.arange(N, dtype=np.int32), np.zeros(2 * N, np.int32)
    with asc.options(numerics=False):
        dry = repeat_as_computed[1](x, y)
    assert not y.any()
    assert repeat_as_computed[1](x, y).rows() == dry.rows()
    assert y[: N + 1].tolist() == [*(10 * x + 30), 7]


@asc.jit
def unwritten(y):
    asc.data_copy(gm(y), asc.LocalTensor(y.dtype, TPosition.VECIN, 4096, N), N)


def test_fresh_on_chip_memory_is_nan():
    y = np.zeros(N, np.float16)
    with asc.options(check=False):
        unwritten[1](y)
    assert np.isnan(y).all()


@asc.jit
def store(y, VALUE: asc.ConstExpr[float]):
    gm(y).set_value(0, VALUE)


def test_programs_that_differ_in_the_sign_of_a_zero_are_not_confused():
    y = np.ones((2, 1), np.float32)
    store[1](y[0], 0.0)
    store[1](y[1], -0.0)
    assert np.signbit(y).ravel().tolist() == [False, True]
