"""The vendor's rules for a kernel, its library calls, its helpers and its specialisations."""

import pickle
import re
import runpy

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import HardEvent, TPosition
from ascdsl.bridge import run_source
from ascdsl_backends.emit import Variant, emit_ascendc, emit_variants
from ascdsl_backends.settings import Settings
from frontend_support import finding, run_cell

FLOATS = asc.GlobalAddress[asc.float32]
X = np.linspace(-2, 2, 256, dtype=np.float32)


def ub(address, count=64):
    return asc.LocalTensor(asc.float32, TPosition.VECCALC, address, count)


def calls(text):
    return re.findall(r"(?:AscendC::|\w\.)([A-Z]\w+)(?:<.*?>)?\(", text)


def test_a_static_kernel_starts_from_a_known_state_and_ends_with_a_barrier():
    @asc.jit
    def kernel(n: int):
        if n:
            return
        asc.duplicate(ub(0), 1, 64)

    text = emit_ascendc(kernel.compile())
    assert calls(text) == ["InitSocState", "PipeBarrier", "Duplicate", "PipeBarrier"]


@asc.jit(insert_sync=True)
def static_with_calls(x: FLOATS, y: FLOATS, n: int):
    allocator = asc.LocalMemAllocator()
    data, result, work = (allocator.alloc(TPosition.VECCALC, asc.float32, 256) for _ in range(3))
    asc.data_copy(data, asc.GlobalTensor(x), 256)
    asc.adv.tanh(result, data, 256)
    asc.reduce_sum(result, data, work.reinterpret_cast(asc.uint8), 64)
    asc.data_copy(asc.GlobalTensor(y), result, 256)


class Stage:
    def __init__(self, pipe):
        self.inputs = asc.TQue(TPosition.VECIN, 2)
        self.outputs = asc.TQue(TPosition.VECOUT, 0)
        pipe.init_buffer(self.inputs, 2, 256)
        pipe.init_buffer(self.outputs, 1, 256)

    @asc.jit
    def load(self, source):
        tile = self.inputs.alloc_tensor(asc.float32)
        asc.data_copy(tile, source, tile.get_size())
        self.inputs.enque(tile)
        return self.inputs.deque(asc.float32)

    @asc.jit
    def finish(self, tile, sink):
        result = asc.LocalTensor(asc.float32)
        self.outputs.alloc_tensor(result)
        asc.adv.sigmoid(result, tile, 64)
        self.inputs.free_tensor(tile)
        self.outputs.enque(result)
        self.outputs.deque(result)
        asc.data_copy(sink, result, 64)
        self.outputs.free_tensor(result)


@asc.jit
def prefetching(x: FLOATS, y: FLOATS, n: int):
    stage, source, sink = Stage(asc.TPipe()), asc.GlobalTensor(x), asc.GlobalTensor(y)
    tile = stage.load(source)
    asc.set_flag(HardEvent.MTE2_V, 0)
    for i in range(n - 1):
        following = stage.load(source[(i + 1) * 64 :])
        stage.finish(tile, sink[i * 64 :])
        tile = following
    stage.finish(tile, sink[(n - 1) * 64 :])
    asc.wait_flag(HardEvent.MTE2_V, 0)


def test_a_call_that_needs_a_pipe_gets_one_with_its_tensors_and_ids():
    text = emit_ascendc(static_with_calls.compile())
    assert "AscendC::TPipe pipe;" in text
    assert "pipe.InitBuffer(ub, 3072);" in text
    assert " = ub.GetWithOffset<float>(256, 1024);" in text
    assert {"Tanh", "AllocEventID", "ReleaseEventID"} <= set(calls(text))
    assert not re.search(r"Flag<.*>\(\d|TPosition::VECCALC, ", text)


def test_queues_are_the_vendors_and_methods_stay_functions():
    text = emit_ascendc(prefetching.compile())
    assert "AscendC::TQue<AscendC::TPosition::VECIN, 2> inputs;" in text
    functions = re.findall(r"__aicore__ inline .* (\w+)\(", text)
    assert (functions[0], functions[-1]) == ("load", "finish")
    assert text.count("    finish(outputs, inputs, ") == 2
    assert calls(text).count("SetFlag") == 1


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (static_with_calls, np.r_[X[:64].sum(), np.tanh(X[1:])]),
        (prefetching, 1 / (1 + np.exp(-X))),
    ],
)
def test_the_emitted_kernel_runs_clean_and_right(kernel, expected, tmp_path):
    x, y, source = (tmp_path / name for name in ("x.bin", "y.bin", "kernel.asc"))
    X.tofile(x)
    np.zeros_like(X).tofile(y)
    source.write_text(emit_ascendc(kernel.compile(), main=True))
    words = ["1", str(x), str(y), "4"]
    assert run_source(source, asc.get_target(), Settings(), print, arguments=words) == 0
    np.testing.assert_allclose(np.fromfile(y, np.float32), expected, atol=1e-4)


def test_static_tensors_beside_a_pipe_make_the_whole_kernel_static():
    @asc.jit
    def kernel():
        pipe, buffer = asc.TPipe(), asc.TBuf()
        pipe.init_buffer(buffer, 256)
        stray = ub(1024)
        asc.abs(buffer.get(asc.float32), stray, 64)

    text = emit_ascendc(kernel.compile())
    assert "because stray has a static address beside a TPipe" in text
    assert "AscendC::TPipe" not in text


def test_a_program_is_not_mixed_with_constants_that_came_later():
    cell = run_cell(
        """
        SIZE = 64
        @asc.jit
        def kernel():
            pipe, buffer = asc.TPipe(), asc.TBuf()
            pipe.init_buffer(buffer, 1024)
            asc.duplicate(buffer.get(asc.half), 0, SIZE)
        """
    )
    program = cell["kernel"].compile()
    cell["SIZE"] = 128
    assert "half(0.0f), 64)" in emit_ascendc(program)
    assert pickle.loads(pickle.dumps(program.source)) is None


def test_too_many_ids_beside_a_pipe_are_refused_at_their_line():
    @asc.jit
    def kernel():
        for each in asc.static_range(7):
            asc.set_flag(HardEvent.M_MTE1, each)
            asc.wait_flag(HardEvent.M_MTE1, each)
        asc.fill(asc.LocalTensor(asc.half, TPosition.A1, 0, 256), asc.InitConstValueParams(1, 1))

    found = finding(emit_ascendc, kernel.compile())
    assert "leaves 5 ids of M_MTE1" in found.message
    assert found.locations[0].line == kernel.line + 3


@pytest.mark.parametrize(
    ("kind", "syncs", "expected"),
    [
        (None, False, "__vector__"),
        (None, True, "__mix__(0, 1)"),
        (asc.KernelType.MIX_AIV_1_0, False, "__mix__(0, 1)"),
        (asc.KernelType.MIX_AIC_1_0, False, "__mix__(1, 0)"),
    ],
)
def test_cores_that_wait_for_one_another_start_together(kind, syncs, expected):
    @asc.jit(kernel_type=kind)
    def kernel():
        if syncs:
            asc.sync_all()

    assert f"__global__ {expected} void" in emit_ascendc(kernel.compile())


def test_integers_have_32_bits_only_where_that_is_safe():
    @asc.jit
    def matmul(y: asc.GlobalAddress[asc.int64], M_PI: int):
        for i in range(1000):
            small, large = i * 1000, i * 10**7
            asc.GlobalTensor(y).set_value(small, large + M_PI)

    text = emit_ascendc(matmul.compile())
    assert "void matmul_(__gm__ int64_t* y, int64_t m_pi)" in text
    assert "for (int32_t i = 0;" in text
    assert "const int32_t small = i * 1000;" in text
    assert "const int64_t large = int64_t(i) * 10000000;" in text


@asc.jit
def fill(y, n: int, VALUE: asc.ConstExpr[int]):
    for i in range(n):
        asc.GlobalTensor(y).set_value(i, VALUE)
        asc.data_cache_clean_and_invalid(
            asc.CacheLine.SINGLE_CACHE_LINE, dst=asc.GlobalTensor(y)[i]
        )


HOST = """
int main() {
    void* y;
    aclrtMalloc(&y, 64, ACL_MEM_MALLOC_HUGE_FIRST);
    if (launch_fill(ACL_INT32, 3, 1, nullptr, y, 1) || !launch_fill(ACL_INT32, 2, 1, nullptr, y, 1)) return 1;
    aclrtSynchronizeStream(nullptr);
    int32_t first;
    aclrtMemcpy(&first, 4, y, 4, ACL_MEMCPY_DEVICE_TO_HOST);
    return first == 2 ? 0 : 2;
}
"""  # noqa: E501


def test_the_dispatcher_launches_the_specialisation_that_fits(tmp_path):
    wanted = [(asc.half, 2), (asc.int32, 1), (asc.int32, 2)]
    variants = [Variant(fill.compile(y, VALUE=value), {"VALUE": value}) for y, value in wanted]
    text = emit_variants(variants)
    assert re.findall(r"void (fill\w+)", text) == ["fill_half_2", "fill_int32_1", "fill_int32_2"]
    (source := tmp_path / "fill.asc").write_text(text + HOST)
    assert run_source(source, asc.get_target(), Settings(), print) == 0
    with pytest.raises(ValueError, match="same dtypes and constants"):
        emit_variants(variants[:1] * 2)


def test_the_name_of_the_users_file_does_not_matter(tmp_path):
    file = tmp_path / "emitting.py"
    file.write_text(
        "import ascdsl as asc\n"
        "@asc.jit\n"
        "def kernel():\n"
        "    t = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 128)\n"
        "    asc.adv.tanh(t[64:], t, 64)\n"
    )
    assert "Tanh" in calls(emit_ascendc(runpy.run_path(str(file))["kernel"].compile()))
