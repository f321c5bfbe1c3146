"""Findings point at C++ lines, and what is not modelled is refused by name."""

import numpy as np
import pytest

from cpp_rig import kernel, lines_of

UB = "LocalTensor<float> tile(TPosition::VECIN, 0, 64);"
QUEUE = "TPipe pipe; TQue<TPosition::VECIN, 1> queue;\npipe.InitBuffer(queue, 1, 32);"

FAULTS = {
    "an overrun": (
        f"{UB}\nDuplicate(tile[8], 0.f, 64); // here",
        ("bounds", "bytes 32 to 288 of tile"),
    ),
    "an overrun of an allocation": (
        f"{UB}\nDataCopy(tile, x[400], 64); // here",
        ("bounds", "of argument memory"),
    ),
    "a value that the chip would truncate": (
        f"{UB}\nAbs(tile, tile, 64, 1, {{1, 1, 8, 256}}); // here",
        ("range", "src_rep_stride is 256"),
    ),
    "scratch of another type": (
        f"{UB}\nReduceSum(tile, tile, tile.ReinterpretCast<uint8_t>(), 8); // here",
        ("type", "shared_tmp_buffer holds uint8 and dst holds float32"),
    ),
    "a count that would convert": (
        f"{UB}\nDataCopy(tile.ReinterpretCast<half>(), x, 16); // here",
        ("type", "this form needs one type for both"),
    ),
    "a wait that nothing answers": (
        "WaitFlag<HardEvent::MTE2_S>(EVENT_ID1); // here",
        ("deadlock", "MTE2_S"),
    ),
    "an empty queue": (f"{QUEUE}\nqueue.DeQue<float>(); // here", ("deadlock", "queue is empty")),
    "an undefined element": (f"{UB}\ntile.GetValue(3); // here", ("uninitialized", "nothing has")),
    "an assertion": (
        'ascendc_assert(GetBlockNum() > 1, "only %ld", GetBlockNum()); // here',
        ("range", "GetBlockNum() > 1 fails: only 1"),
    ),
    "an assertion in the older spellings": (
        'ASSERT(GetBlockNum() != 0 && "no blocks");\n'
        'ASCENDC_ASSERT(GetBlockNum() > 1, { KERNEL_LOG(KERNEL_ERROR, "one"); }); // here',
        ("range", "GetBlockNum() > 1 fails"),
    ),
    "an overrun of a buffer from a pipe's pointer": (
        "TPipe pipe; TBuf<TPosition::VECCALC> room;\n(&pipe)->InitBuffer(room, 32);\n"
        "Duplicate(room.Get<float>(), 0.f, 64); // here",
        ("bounds", "of room"),
    ),
    "an unmodelled field": (
        f"{UB} DataCopyExtParams bursts{{1, 32, 0, 0, 7}};\nDataCopyPad(y, tile, bursts); // here",
        ("type", "DataCopyPad: params.rsv is 7"),
    ),
    "a call of the other chip": (
        "Mutex::Lock<PIPE_V>(0); // here",
        ("type", "Mutex::Lock: dav-2201 does not have"),
    ),
    "a cube call in a vector kernel": (
        "LocalTensor<float> a(TPosition::A1, 0, 64); // here",
        ("type", "needs a cube core"),
    ),
    "a store through a pointer": ("*(__gm__ float*)py = 1; // here", ("type", "plain pointer")),
    "a read through a pointer of what is written": (
        f"{UB} DataCopy(y, tile, 64);\nfloat stale = *(__gm__ float*)py; // here",
        ("type", "plain pointer"),
    ),
    "an unmodelled name": (f"{UB}\nAscendC::Gemm(tile); // here", ("type", "not model Gemm")),
    "a compiler intrinsic": ("ffts_cross_core_sync(); // here", ("type", "not model ffts_cross")),
    "a C++ error": ("int broken = ; // here", ("syntax", "error: expected")),
    "a loop that issues nothing": ("for (volatile int i = 0;;) i = 1; // here", ("limit", "long")),
    "a poll that never ends": (
        "while (x.GetValue(0) == 0) {} // here",
        ("deadlock", "bytes 0 to 4"),
    ),
}


@pytest.mark.parametrize("case", FAULTS)
def test_a_fault_names_its_line(rig, case):
    body, (kind, words) = FAULTS[case]
    finding = rig.fault(kernel(body), max_steps=1000, max_while_trips=100)
    assert (finding.kind, lines_of(finding)) == (kind, rig.marked())
    assert words in finding.message
    assert finding.locations[0].file == str(rig.file)


def test_a_race_shows_its_call_chain_and_lets_the_host_finish(rig):
    helper = """
template <class T> __aicore__ inline void Store(GlobalTensor<T> to, LocalTensor<T> from)
{
    DataCopy(to, from, 64); // here
}"""
    body = f"""{UB}
    DataCopy(tile, x, 64); // here
    Store(y, tile); // caller
    PipeBarrier<PIPE_ALL>();"""
    x = np.arange(64, dtype=np.float32)
    race = rig.fault(helper + kernel(body), x, np.zeros_like(x))
    assert (race.kind, lines_of(race)) == ("race", rig.marked())
    (caller,) = race.locations[0].callers
    assert ({caller.line}, caller.function) == (rig.marked("// caller"), "k")
    np.testing.assert_array_equal(rig.result(), x)


def test_an_overrun_in_a_cube_buffer_is_a_warning(rig):
    body = """
    LocalTensor<float> a1(TPosition::A1, 0, 8);
    DataCopy(a1, x, 16); // here
    PipeBarrier<PIPE_ALL>();"""
    rig.run(kernel(body, kind="__cube__"))
    (warning,) = rig.reports[0].warnings
    assert (warning.kind, lines_of(warning)) == ("bounds", rig.marked())
