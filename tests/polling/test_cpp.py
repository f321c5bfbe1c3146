"""The same in C++, where spin loops are found in the text."""

import numpy as np
import pytest

from ascdsl_backends.ascendc.source import Source
from ascdsl_backends.ascendc.spin_loops import SpinLoops
from ascdsl_isa.diagnostics import KernelError
from cpp_rig import Rig, lines_of

HELPERS = """
template <HardEvent event> __aicore__ void Then() { SetFlag<event>(0); WaitFlag<event>(0); }
struct Core {
    __gm__ uint32_t* word;
    GlobalTensor<int32_t> flag, data;
    LocalTensor<int32_t> ub{TPosition::VECCALC, 0, 64}, tile{TPosition::VECCALC, 256, 8};
    int32_t block = GetBlockIdx();
    __aicore__ Core(GM_ADDR x, GM_ADDR y, int slot) : word((__gm__ uint32_t*)x + slot * 1024)
    {
        InitSocState();
        flag.SetGlobalBuffer((__gm__ int32_t*)word);
        data.SetGlobalBuffer((__gm__ int32_t*)y + slot * 8);
    }
    __aicore__ int32_t Fresh()
    {
        DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(flag);
        return flag.GetValue(0);
    }
    __aicore__ void Increment()
    {
        DataCopy(tile, data, 8);
        Then<HardEvent::MTE2_V>();
        Adds(tile, tile, 1, 8);
        Then<HardEvent::V_MTE3>();
        DataCopy(data, tile, 8);
        PipeBarrier<PIPE_ALL>();
    }
};
"""
NEXT = "\nc.Increment();\nWriteGmByPassDCache(c.word, c.block + 1);"
TURNS = [
    "while (ReadGmByPassDCache(c.word) != c.block) {}" + NEXT,
    "while (c.Fresh() < c.block);" + NEXT,
    """for (;;) {
        DataCopy(c.ub, c.flag, 8);
        Then<HardEvent::MTE2_S>();
        if (c.ub.GetValue(0) >= c.block) {
            break;
        }
        Then<HardEvent::S_MTE2>();
    }"""
    + NEXT,
    """uint32_t seen;
    do {
        seen = ReadGmByPassDCache(c.word);
    } while (seen != 3 - c.block);
    c.Increment();
    AtomicAdd(c.word, 1u);""",
    """uint32_t ticket = AtomicAdd(c.word + 16, 1u);
    while (AtomicAdd(c.word, 0u) != ticket) {}
    c.Increment();
    AtomicAdd(c.word, 1u);""",
    """while (AtomicCas(c.word, 0u, 1u) != 0) {}
    c.Increment();
    AtomicExch(c.word, 0u);""",
    """if (c.block > 0) IBWait(c.flag, c.ub, c.block - 1, 0);
    c.Increment();
    if (c.block < 3) IBSet(c.flag, c.ub, c.block, 0);""",
    """InitDetermineComputeWorkspace(c.flag, c.ub);
    WaitPreBlock(c.flag, c.ub);
    c.Increment();
    NotifyNextBlock(c.flag, c.ub);""",
    """for (int turn = 0; turn < 4; ++turn) {
        if (turn == c.block) c.Increment();
        turn % 2 ? SyncAll() : SyncAll(c.flag, c.ub);
    }""",
    """TPipe pipe;
    GroupBarrier<PipeMode::MTE3_MODE> barrier((GM_ADDR)c.word, 4, 4);
    InitOutput(c.flag[512 + 8 * c.block], 8, 0);
    for (int turn = 0; turn < 4; ++turn) {
        if (turn == c.block) c.Increment();
        barrier.Arrive(c.block);
        barrier.Wait(c.block);
    }""",
]


def run(rig, bodies):
    kernels = "".join(
        f"__global__ __vector__ void k{at}(GM_ADDR x, GM_ADDR y)\n"
        f"{{\nCore c(x, y, {at});\n{body}\n}}\n"
        for at, body in enumerate(bodies)
    )
    launch = ";".join(f"k{at}<<<4>>>(x, y)" for at in range(len(bodies)))
    x, y = np.zeros((len(bodies), 1024), np.int32), np.zeros((len(bodies), 8), np.int32)
    return rig.run(HELPERS + kernels, x, y, launch=launch, target="dav-3510")


def test_cores_take_turns(tmp_path):
    rig = Rig(tmp_path)
    assert (
        run(rig, [*TURNS, "c.data = c.data[0]; if (c.block == 0) c.Increment();"])[:-1] == 4
    ).all()
    *in_turns, alone = (report.task_us for report in rig.reports)
    assert min(in_turns) > alone + 1


def test_a_single_read_orders_nothing_and_an_endless_poll_is_a_deadlock(tmp_path):
    rig = Rig(tmp_path)
    with pytest.raises(KernelError) as caught:
        run(rig, ["ReadGmByPassDCache(c.word);" + NEXT, "while (c.Fresh() == 0) {}"])
    *races, deadlock = caught.value.diagnostics
    assert {each.kind for each in races} == {"race"}
    assert deadlock.kind == "deadlock"
    assert "bytes 4096 to 4100" in str(deadlock)
    assert lines_of(deadlock)


READ = "ReadGmByPassDCache(p)"
FETCH = "DataCopy(ub, gm, 8); WaitFlag<E>(0);"


@pytest.mark.parametrize(
    ("spins", "loop"),
    [
        (True, f"int v = {READ}; while (v < n) {{ v = {READ}; }}"),
        (True, f"while (true) {{ if ({READ} == 0) continue; Add(a, b, c, 8); break; }}"),
        (True, f"while (!done) {{ {FETCH} if (ub(0) == 1) done = true; }}"),
        (True, f"do {{ {FETCH} s = 0; for (int i = 0; i < n; ++i) s += ub(i); }} while (s < n);"),
        (True, "while (i < n) { if (ReadGmByPassDCache(p + i) != 0) i++; }"),
        (True, f"while ({READ} == 0) {{ spins++; }}"),
        (False, f"while ({READ} == 0 && tries < 9) {{ tries++; }}"),
        (False, f"while ({READ} == 0) {{ if (++tries > 9) break; }}"),
        (False, f"while ({READ} != 0) p += 1;"),
        (False, f"for (int i = 0; {READ} == 0 && i < 9; ++i) {{}}"),
        (False, "while (gm.GetValue(0) == 0) {}"),
        (False, f"while ({READ} == 0) {{ Add(a, b, c, 8); }}"),
        (False, f"while (more()) {{ {FETCH} }} }} bool more() {{ return at++ < n;"),
    ],
)
def test_which_loops_spin(spins, loop):
    assert SpinLoops(Source(f'# 1 "k.asc"\nvoid f() {{ {loop} }}\n')).may_observe == spins
