"""C++ kernels that Python loads."""

import pickle
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import testing

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")

HERE = Path(__file__).parent
SCALE = HERE / "operator/op_kernel/scale.cpp"
TILING = HERE / "operator/op_host/scale_tiling.h"
KERNELS = HERE / "kernels.cpp"
X = np.arange(1000).astype(np.float16)


@pytest.fixture(scope="module")
def ops():
    return asc.load(SCALE, TILING, defines={"DTYPE_X": asc.half}, auto_sync=False)


@pytest.fixture(scope="module")
def small():
    return asc.load(KERNELS)


def scaled(ops, x=X, *, key=1, tile=128, blocks=3, y=None):
    y = np.zeros_like(x) if y is None else y
    tiling = ops.ScaleTilingData(count=len(x), factor=0.5, tiles={"length": tile})
    return y, ops.scale[blocks](x, asc.output(y), None, tiling, tiling_key=key)


def result_of(kernel, *args, count=1, **kwargs):
    y = np.zeros(count, np.int64)
    kernel[1](asc.output(y), *args, **kwargs)
    return y.tolist()


def finding_of(launch):
    with pytest.raises(asc.KernelError) as caught:
        launch()
    finding = caught.value.diagnostics[0]
    place = finding.locations[0]
    return finding.kind, Path(place.file).read_text().splitlines()[place.line - 1].split("// ")[-1]


def test_the_tiling_key_chooses_the_branch(ops):
    assert (scaled(ops)[0] == X * np.float16(0.5)).all()
    assert (scaled(ops, key=2)[0] == X + np.float16(0.5)).all()
    assert finding_of(lambda: scaled(ops, key=9)) == ("uninitialized", "store")


def test_a_key_that_no_branch_takes_is_named(ops):
    def idle(**key):
        return ops.scale[1](X, X.copy(), None, ops.ScaleTilingData(tiles={"length": 16}), **key)

    (warning,) = idle().warnings
    assert "tiling key 0; its code tests for the keys 3, 1, 2" in warning.message
    assert not idle(tiling_key=2).warnings


def test_an_array_must_have_the_dtype_of_its_macro(ops):
    tiling, y = ops.ScaleTilingData(count=64, tiles={"length": 64}), X.copy()
    (warning,) = ops.scale[1](X.astype(np.float32), y, None, tiling, tiling_key=1).warnings
    assert "x holds float32, but the kernel was built with DTYPE_X=half" in warning.message
    for bits in (np.uint8, np.uint16):
        assert not ops.scale[1](X.view(bits), y, None, tiling, tiling_key=1).warnings
    with pytest.raises(asc.KernelError, match="DTYPE_X=half"):
        ops.scale[1](np.zeros(16, np.float32), y, None, tiling, tiling_key=1)


def test_a_build_for_the_wrong_struct_says_so(ops):
    with pytest.raises(asc.KernelError, match="GET_TILING_DATA was built for Tiles"):
        ops.scale[1](X, X, None, ops.Tiles())


def test_python_survives_a_crash(ops):
    assert finding_of(lambda: scaled(ops, key=3)) == ("bounds", "crash")
    assert scaled(ops)[0][4] == 2


def test_an_array_may_be_input_and_output_at_once(ops):
    x = X.copy()
    ops.scale[2](
        x, x, None, ops.ScaleTilingData(count=999, factor=2, tiles={"length": 64}), tiling_key=1
    )
    assert (x[:999] == 2 * X[:999]).all() and x[999] == X[999]


def test_options_streams_and_schedules_apply(ops):
    with asc.options(numerics=False), asc.Stream() as stream:
        y, report = scaled(ops)
    assert not y.any() and stream.tasks[0].report is report and report.task_us > 0
    testing.assert_schedule_independent(lambda: scaled(ops), schedules=[1, 2])


def test_a_thread_that_has_ended_leaves_the_kernel_usable(ops):
    finding_of(lambda: scaled(ops, key=3))
    thread = threading.Thread(target=scaled, args=[ops])
    thread.start()
    thread.join()
    assert scaled(ops)[0][4] == 2


def test_it_can_be_tuned_and_sent_to_a_worker(ops, tmp_path):
    sent = pickle.loads(pickle.dumps(ops))
    times = {tile: scaled(ops, tile=tile, blocks=1)[1].task_us for tile in (16, 512)}
    result = asc.tune(
        lambda tile: scaled(sent, tile=tile, blocks=1)[1],
        {"tile": [16, 512]},
        reference={"y": X / 2},
        workers=0,
        store=tmp_path / "store",
    )
    assert {each.config["tile"]: each.task_us for each in result.trials} == pytest.approx(times)


def test_a_tiling_definition_has_the_vendors_layout(ops):
    tiling = ops.ScaleTilingData(count=1, tiles=ops.Tiles(length=2), factor=3, axes=[4, 5])
    layout = np.dtype(
        {"names": list("abcd"), "formats": ["u4", "u2", "f4", "4i8"], "offsets": [0, 8, 16, 24]}
    )
    expected = np.zeros(1, layout)
    expected[0] = 1, 2, 3, [4, 5, 0, 0]
    assert bytes(tiling) == expected.tobytes()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"cuont": 1}, "no field cuont.*count"),
        ({"count": -1}, "holds 0 to 4294967295"),
        ({"count": 1.5}, "whole number"),
        ({"axes": range(5)}, "room for 4"),
        ({"tiles": 3}, "is a Tiles"),
    ],
)
def test_a_struct_refuses_what_it_cannot_hold(ops, fields, words):
    with pytest.raises((TypeError, ValueError), match=words):
        ops.ScaleTilingData(**fields)


def test_structs_and_numbers_go_by_value(small):
    given = small.Packed(mode=1, sizes=[{}, {"of": [0, -3]}], small=9)
    assert result_of(small.by_value, given, 200, real=4.5, count=7) == [1, 7, 1, -3, 9, 200, 4]


def test_tiling_data_is_read_as_the_struct_that_is_passed(small):
    assert result_of(small.first, small.FirstTiling(first=4)) == [4]
    assert result_of(small.second, small.SecondTiling(second=5)) == [5]
    with pytest.raises(asc.KernelError, match="reads 4 bytes of tiling data"):
        result_of(small.first, b"\1")


def test_a_librarys_tiling_goes_to_a_pointer(small):
    tiling = asc.adv.TCubeTiling(used_core_num=6)  # the first field of the vendor's struct
    assert result_of(small.first, tiling) == [6]


def test_template_arguments_come_from_arrays_keywords_and_the_key(small):
    assert result_of(small.width, X, kTimes=3) == [6]
    with pytest.raises(TypeError, match=r"T=asc.half"):
        result_of(small.width, None)
    assert result_of(small.keyed, tiling_key=0b110, count=2) == [30, 30]
    with pytest.raises(ValueError, match="size a value that is not declared"):
        result_of(small.keyed, tiling_key=0b011)


def test_a_list_of_arrays_is_a_tensor_list(small):
    arrays = [np.arange(6, dtype=np.int32).reshape(2, 3), np.arange(9, dtype=np.int32)]
    assert result_of(small.listed, arrays, count=2) == [5, 8]


def test_a_scalar_read_sees_every_change(small):
    y = np.zeros(9, np.int64)
    small.rereads[2](y, np.ones(64, np.int32))
    assert y[0] == y[8] == 112239


def test_findings_that_only_cpp_has(small):
    x = np.zeros(64, np.float32)
    assert not small.faulty[1](x, 1, 0).warnings
    for _ in range(2):
        assert finding_of(lambda: small.faulty[1](x, 2, 65536)) == ("range", "overflow")
    assert finding_of(lambda: small.faulty[1](x, 3, 0)) == ("uninitialized", "unsized")
    with pytest.raises(asc.KernelError, match="divides an integer by zero"):
        small.faulty[1](x, 5, 0)
    assert not small.faulty[1](x, 4, 3).warnings + small.faulty[1](x, 6, 31).warnings
    assert finding_of(lambda: small.faulty[1](x, 6, 32)) == ("range", "shift")
    assert finding_of(lambda: small.faulty[1](x, 4, 4)) == ("bounds", "index")
    with pytest.raises(asc.KernelError, match="race"):
        asc.load(KERNELS, auto_sync=False).faulty[1](x, 1, 0)
    with pytest.raises(TypeError, match="must hold float32"):
        small.faulty[1](X, 0, 0)


@pytest.mark.parametrize("arch", [2201, 3510])
def test_each_target_has_its_macros_and_a_workspace(small, arch):
    workspace = np.zeros(1, np.int64)
    with asc.options(target=f"dav-{arch}"):
        assert result_of(small.chip, asc.workspace(workspace)) == [arch]
    assert workspace[0] == 5


@pytest.mark.parametrize("folder", ["kernels", "products"])
def test_each_core_and_each_key_gets_its_own_build(tmp_path, folder):
    file = tmp_path / folder / "k.cc"
    file.parent.mkdir()
    file.write_text("""
        inline int64_t Side() {
        #ifdef __DAV_C220_CUBE__
            return 1;
        #elif defined(__DAV_C220_VEC__) && TILING_KEY_VAR == 7
            return 2;
        #else
            return 3;
        #endif
        }
        __global__ __aicore__ void k(__gm__ int64_t* y) {
            KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
            KERNEL_TASK_TYPE(7, KERNEL_TYPE_MIX_AIC_1_1);
            AscendC::WriteGmByPassDCache(y + ASCEND_IS_AIV, Side());
        }""")
    kernel = asc.load(file).k
    assert result_of(kernel, tiling_key=7, count=2) == [1, 2]
    file.write_text("")
    with pytest.raises(Exception, match="has changed since it was loaded"):
        result_of(kernel, tiling_key=8, count=2)


def test_a_file_with_comments_in_gbk_keeps_its_lines(tmp_path):
    code = """__global__ __vector__ void k(__gm__ int64_t* y) {  // 注释
        AscendC::GlobalTensor<int64_t> result;
        result.SetGlobalBuffer(y);
        result.SetValue(9, 1);
    }"""
    (tmp_path / "k.cpp").write_bytes(code.encode("gbk"))
    with pytest.raises(asc.KernelError, match=r"\| result.SetValue\(9, 1\);"):
        result_of(asc.load(tmp_path / "k.cpp").k)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (
            "DTYPE_X a; auto b = AscendC::Fancy + AscendC::Fancier;",
            "Fancy, Fancier(.|\n)*-D DTYPE_X=half",
        ),
        ('#include "simt_api/asc_simt.h"\n#include "hccl/hccl.h"', "model SIMT(.|\n)*model HCCL"),
        ('#include "mine.h"', "cannot find mine.h; name the folder with -I"),
    ],
)
def test_a_refusal_says_what_is_missing(tmp_path, code, words):
    (tmp_path / "k.cpp").write_text(code)
    with pytest.raises(asc.KernelError, match=words):
        asc.load(tmp_path / "k.cpp")
