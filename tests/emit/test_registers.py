"""Every register instruction is emitted, and gives the same bits when it is run back in."""

import functools
import shutil

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import reg
from ascdsl.runtime.kernels import intercepting
from ascdsl_backends.emit import emit_ascendc
from ascdsl_isa.program.instruction_set import INSTRUCTIONS
from ascdsl_isa.program.ir import issues
from register_cases import LANEWISE, OTHERS, applied, inputs_of, lanewise
from register_rig import loaded
from vector_rig import run, sample

CASES = [(lanewise(name, given), types.split()[:1]) for name, given, types, _ in LANEWISE]
CASES += [(call, types.split(">")) for types, call, _ in OTHERS.values()]


def transfers(table, out):
    """The index register holds floats first, so C++ needs a cast of it."""
    x, y, index = loaded(table), loaded(table), loaded(table)
    every, bits = reg.create_mask(table.dtype), reg.MaskReg()
    places = index.reinterpret_cast(asc.int32)
    reg.load_align(x, y, table, dist=reg.LoadDist.DIST_DINTLV_B32)
    reg.store_align(out, y, x, every, dist=reg.StoreDist.DIST_INTLV_B32)
    reg.load_align(x, table, 2, every)
    reg.store_align(out[128:], x, 1, every, data_mode=reg.DataCopyMode.DATA_BLOCK_COPY)
    reg.load(x, table[3:])
    reg.store(out[193:], x, 9)
    reg.load_align(bits, table, dist=reg.MaskDist.DIST_US)
    reg.store_align(out[208:], bits)
    reg.store(out[216:], bits)
    reg.local_mem_bar(reg.MemType.VEC_ALL, reg.MemType.VEC_ALL)
    reg.arange(places, 7, reg.IndexOrder.DECREASE_ORDER)
    reg.gather(x, table, places, every)
    reg.scatter(out[224:], x, places, every)
    reg.duplicate(places, 64)
    reg.gather_b(x, table, places, every)
    reg.unroll(2)
    for i in range(2):
        reg.store_align(out[320 + 64 * i :], x, every)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_round_trip(tmp_path):
    arrays = {"table": sample("float32", 128), "out": np.zeros(448, np.float32)}
    for number, (_, types) in enumerate(CASES):
        arrays |= {f"{name}{number}": held for name, held in inputs_of(*types).items()}

    def body(table, out, **tensors):
        asc.set_ctrl_spr(60, 60, 0)
        reg.vf_call(transfers, table, out)
        for number, (call, _) in enumerate(CASES):
            given = (tensors[f"{name}{number}"] for name in "dxy")
            reg.vf_call(functools.partial(applied, call), *given)
        asc.set_ctrl_spr(60, 60, 1)

    launches = []

    def keep(launch, proceed):
        launches.append((launch, launch.arguments["image"].copy()))
        return proceed(launch)

    with intercepting(keep):
        run(body, "dav-3510", **arrays)
    ((launch, image),) = launches
    calls = (each for each in issues(launch.program.body) if each.instruction.mnemonic == "vf_call")
    used = {each.instruction.mnemonic for call in calls for each in issues(call["function"].body)}
    assert {name for name in INSTRUCTIONS if name.startswith("reg.")} - used == set()

    source = tmp_path / "registers.asc"
    source.write_text(emit_ascendc(launch.program), encoding="utf-8")
    with asc.options(target="dav-3510"):
        asc.load(source).on_image[1](image)
    assert image.tobytes() == launch.arguments["image"].tobytes()
