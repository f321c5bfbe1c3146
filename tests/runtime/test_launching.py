"""Arguments, options, kinds of kernel, and printing."""

import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor

import attrs
import ml_dtypes
import numpy as np
import pytest

import ascdsl as asc
from ascdsl.runtime.kernels import intercepting
from ascdsl_isa.machine.core import KernelKind
from frontend_support import finding


class Inner(asc.Struct):
    scale = asc.Field(asc.float32, default=0.5)


class Tiling(asc.Struct):
    m = asc.Field(asc.int32)
    small = asc.Field(asc.uint8, default=1)
    inner = asc.StructField(Inner)


@dataclasses.dataclass(frozen=True)
class Shape:
    m: int
    small: int
    inner: Inner


def tensor_at(pointer):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(pointer)
    return tensor


@asc.jit
def scaled(out: asc.GlobalAddress, tiling: Tiling):
    tiling.inner.scale *= 2
    tensor_at(out).set_value(0, (tiling.m + tiling.small) * tiling.inner.scale)


@asc.jit
def constant(out: asc.GlobalAddress, tiling: asc.ConstExpr):
    scaled(out, tiling)


@pytest.mark.parametrize("kernel", [scaled, constant], ids=["run-time", "constant"])
@pytest.mark.parametrize("make", [Tiling, Shape])
def test_a_struct_argument_is_the_kernels_own_copy(kernel, make):
    out = np.zeros(1, ml_dtypes.bfloat16)
    for m in (6, 11):
        tiling = make(m=m, small=1, inner=Inner(scale=1.5))
        kernel[1](out, tiling)
        assert (out[0], tiling.inner.scale) == (3 * (m + 1), 1.5)
    assert asc.last_task().cached == (kernel is scaled)


def test_a_struct_checks_its_fields():
    with pytest.raises(ValueError, match=r"Tiling\.small is 256, which uint8 cannot hold"):
        Tiling(m=1, small=256)
    with pytest.raises(TypeError, match="needs a value for m"):
        Tiling()
    with pytest.raises(AttributeError, match="no field 'n'"):
        Tiling(m=1).n = 2


def test_compiling_without_arrays():
    program = scaled.compile(asc.half)
    names = [parameter.register.name for parameter in program.parameters]
    assert names == ["out", "tiling.m", "tiling.small", "tiling.inner.scale"]
    assert len(scaled.compile(asc.half, Tiling(m=3)).parameters) == 1
    with pytest.raises(TypeError, match="out of scaled needs a dtype"):
        scaled.compile()


@asc.jit
def halves(x: asc.GlobalAddress[asc.half], n: int = 1):
    tensor_at(x).set_value(0, n)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((np.zeros(4, np.float32),), "x of halves must hold half, but holds float32"),
        ((np.zeros(4, complex),), "x of halves has dtype complex128"),
        (([1.0],), "x of halves must be a numpy array"),
        ((np.zeros(8, "f2,u1")["f0"],), "x of halves are .3,. bytes, which are not whole"),
        ((np.zeros(4, np.float16), 2**63), "n of halves does not fit in 64 bits"),
        ((np.zeros(4, np.float16), "3"), "n of halves must be a number, but is '3'"),
        ((), "missing a required argument: 'x'"),
    ],
)
def test_a_wrong_argument_is_named(args, message):
    with pytest.raises((TypeError, ValueError), match=message):
        halves[1](*args)


@pytest.mark.parametrize("grid", [0, -1, 2.0, True, (1, "stream"), (1, None, 2)])
def test_a_wrong_grid_is_refused(grid):
    with pytest.raises((TypeError, ValueError), match=r"block|stream"):
        halves[grid]


def test_misspelt_options_get_suggestions():
    with pytest.raises(TypeError, match="did you mean numerics"), asc.options(numeric=False):
        pass
    with pytest.raises(TypeError, match="did you mean insert_sync"):
        asc.jit(insert_synch=True)


def test_options_nest_and_stay_on_their_thread():
    together = threading.Barrier(2)

    @asc.jit
    def arch(out):
        tensor_at(out).set_value(0, asc.get_target().arch)

    def launch(target):
        with asc.options(target=target), asc.options(timing=False) as inner:
            together.wait(30)
            report = arch[1](out := np.zeros(1, np.int32))
            return out[0], inner.target.name, report.task_us

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(launch, ["dav-3510", "dav-2201"]))
    assert results == [(3510, "dav-3510", None), (2201, "dav-2201", None)]


def test_an_interceptor_can_replace_the_launch():
    def on_more_blocks(launch, proceed):
        return proceed(attrs.evolve(launch, blocks=3))

    nothing = asc.jit(always_compile=True)(_nothing)
    with intercepting(on_more_blocks):
        assert nothing[1]().rows()[0]["cores"] == 3
    assert nothing[1]().rows()[0]["cores"] == 1


def _nothing():
    pass


@asc.jit
def using(x: asc.GlobalAddress[asc.half], positions: asc.ConstExpr, mode: asc.ConstExpr = None):
    asc.set_flag(asc.HardEvent.MTE2_MTE3)
    for position in positions:
        asc.data_copy(asc.LocalTensor(asc.half, position, 0, 16), tensor_at(x), 16)
    if mode is not None:
        asc.cross_core_wait_flag(0, mode)


@pytest.mark.parametrize(
    ("positions", "mode", "kind"),
    [
        ((), None, KernelKind.VECTOR),
        ((asc.TPosition.VECIN,), 0, KernelKind.VECTOR),
        ((asc.TPosition.A1,), None, KernelKind.CUBE),
        ((asc.TPosition.A1,), 2, KernelKind.MIX_1_2),
        ((asc.TPosition.A1, asc.TPosition.VECIN), None, KernelKind.MIX_1_2),
    ],
)
def test_the_kind_follows_from_the_instructions(positions, mode, kind):
    assert using.compile(positions=positions, mode=mode).kind is kind


@pytest.mark.parametrize("target", ["dav-2201", "dav-3510"])
@pytest.mark.parametrize("mixed", [False, True])
def test_sync_all_orders_cores(target, mixed):
    @asc.jit
    def rotate(x, y, synchronised: asc.ConstExpr[bool]):
        tile = asc.LocalTensor(asc.int32, asc.TPosition.VECIN, 0, 8)
        core, cores = asc.get_block_idx(), asc.get_block_num() * asc.get_task_ratio()
        if asc.ascend_is_aiv():
            asc.duplicate(tile, core, 8)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            asc.data_copy(tensor_at(x)[core * 8 :], tile, 8)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        if synchronised:
            asc.sync_all(is_aiv_only=not mixed)
        if asc.ascend_is_aiv():
            asc.data_copy(tile, tensor_at(x)[(core + 1) % cores * 8 :], 8)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            asc.data_copy(tensor_at(y)[core * 8 :], tile, 8)

    x, y = np.zeros((2, 4, 8), np.int32)
    with asc.options(target=target):
        rotate[2 if mixed else 4](x, y, True)
        assert y[:, 0].tolist() == [1, 2, 3, 0]
        assert finding(rotate[4], x, y, False).kind == "race"


@pytest.mark.parametrize("size", [32, asc.ConstExpr(32)], ids=["run-time", "constant"])
def test_automatic_tensors_get_addresses_and_flags(size):
    @asc.jit
    def doubling(x, n):
        for i in range(3):
            tile, result = (
                asc.LocalTensorAuto(x.dtype, n),
                asc.LocalTensorAuto(x.dtype, (2, n // 2)),
            )
            asc.data_copy(tile, tensor_at(x)[i * n :], n)
            asc.add(result, tile, tile, n)
            asc.add(result, result, tile, n)
            asc.data_copy(tensor_at(x)[i * n :], result, n)

    x = np.arange(96, dtype=np.float32)
    doubling[1](x, size)
    assert x.tolist() == list(range(0, 288, 3))


@asc.jit
def talking(x, waits: asc.ConstExpr[bool] = True):
    core = asc.get_block_idx()
    asc.printf("core %d|%-3u|%#x|%5.2f|%s|100%%\n", core, core + 1, 255 + core, core / 4, "{}")
    print(f"{core:03d}", [core * 2], core > 0, sep=";")
    tile = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 16)
    asc.data_copy(tile, tensor_at(x), 16)
    if waits:
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.dump_tensor(tile, 7, 5, asc.ShapeInfo([2, 3]))
    asc.muls(tile, tile, 2, 16)


def test_printing_shows_run_time_values_core_by_core(capsys):
    talking[2](np.arange(16, dtype=np.float16))
    lines = capsys.readouterr().out.splitlines()
    dump = ["desc=7, tensor=tile, data_type=half, position=UB, dump_size=5"]
    dump += ["[0.0, 1.0, 2.0]", "[3.0, 4.0, -]"]
    expected = ["core 0|1  |0xff| 0.00|{}|100%", "000;[0];0", *dump]
    expected += ["core 1|2  |0x100| 0.25|{}|100%", "001;[2];1", *dump]
    assert [line[-len(end) :] for line, end in zip(lines, expected, strict=True)] == expected
    assert lines[0].split("core")[0] != lines[5].split("core")[0]


def test_printing_hides_no_race_and_can_be_silenced(capsys, monkeypatch):
    monkeypatch.setenv("ASCENDC_DUMP", "0")
    assert finding(talking[1], np.ones(16, np.float16), False).kind == "race"
    assert capsys.readouterr().out == ""


def test_a_launch_without_its_blocks_says_how_to_launch():
    @asc.jit
    def kernel(x):
        asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 8)

    with pytest.raises(TypeError, match=r"write kernel\[blocks\]"):
        kernel(np.zeros(8, np.float32))
