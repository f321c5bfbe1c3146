"""Scalars and tensors at a line, and dumps as arrays."""

from pathlib import Path

import numpy as np
import pytest

import ascdsl as asc
import matmul_leakyrelu_basic
from ascdsl import TPosition
from sample_launches import factors
from traced_kernels import CASES, arrays, in_ub, line_of, scaled, settle


def test_a_line_shows_its_scalars_and_tensors_after_each_run():
    replay, x, y = scaled()
    tiles = x.reshape(4, 4, 256)
    for core, hit in ((3, 4), (0, 2), (2, 1), (0, 1), (3, 3)):
        there = replay.at(line=line_of("# load"), core=core, hit=hit)
        assert (there["i"], there["start"]) == (hit - 1, 256 * (4 * core + hit - 1))
        assert (there["tile"] == tiles[core, hit - 1]).all()
        assert (there["out"] == 2 * tiles[core, hit - 2]).all() == (hit > 1)
        assert (there["factor"], there["BUG"], there.loops) == (2.0, "", {"i": hit - 1})
    assert replay.at(line_of("# start"), "aiv 1", -1)["start"] == 7 * 256
    assert replay.at(line_of("# loop"), hit=3)["i"] == 2
    assert replay.at(line_of("out, tile, factor"))["out"][5] == 12
    assert np.count_nonzero(replay.at(line_of("# store"), 0, 2)["y"][:1024]) == 512
    assert (y == 2 * x).all()


def test_what_does_not_exist_gets_a_clear_error():
    replay, _, _ = scaled()
    load = line_of("# load")
    with pytest.raises(ValueError, match=f"line {line_of('# never')} never ran"):
        replay.at(line_of("# never"))
    with pytest.raises(ValueError, match="ran 4 times on AIV 0, so there is no hit 5"):
        replay.at(load, 0, 5)
    with pytest.raises(ValueError, match="no core 4; the cores are AIV 0, AIV 1"):
        replay.at(load, 4)
    with pytest.raises(ValueError, match="no launch 2"):
        replay.at(load, launch=2)
    with pytest.raises(KeyError, match="no tyle; did you mean tile"):
        replay.at(load)["tyle"]


class Doubler:
    @asc.jit
    def __init__(self, x):
        self.x, self.pipe = asc.GlobalTensor(x), asc.TPipe()
        self.queue, self.sum = asc.TQue(TPosition.VECIN, 1), 0.0
        self.pipe.init_buffer(self.queue, 2, 32)

    @asc.jit
    def take(self, i):
        piece = self.queue.alloc_tensor(asc.float32)
        asc.data_copy(piece, self.x[8 * i :], 8)
        settle()
        self.sum += piece.get_value(1)  # summed
        self.queue.free_tensor(piece)


@asc.jit
def with_objects(x):
    doubler, seen = Doubler(x), asc.array(asc.int32, 3)
    seen.fill(0)
    for i in range(3):
        doubler.take(i)
        seen[i] = 10 * i  # seen
    settle()


def _own_line(text):
    with Path(__file__).open() as source:
        return next(n for n, line in enumerate(source, 1) if line.rstrip().endswith(text))


def test_fields_queues_arrays_and_values_read_from_memory():
    x = np.arange(24, dtype=np.float32)
    replay = asc.debug(lambda: with_objects[1](x))
    assert replay.error is None
    for hit, total in ((1, 1), (2, 10), (3, 27)):
        there = replay.at(_own_line("# summed"), hit=hit)
        assert there["self.sum"] == there["self"].sum == total
        assert there["piece"].tolist() == x[8 * hit - 8 : 8 * hit].tolist()
    assert replay.at(_own_line("# seen"), hit=2)["seen"] == [0, 10, 0]


def test_a_line_of_a_vector_function_shows_its_registers():
    given = arrays(0)
    a, b = given["a"], given["b"]
    with asc.options(target="dav-3510"):
        replay = asc.debug(lambda: in_ub[1](**given, BODY=CASES["registers"].body))
    there = replay.at(line_of("reg.muls(left"), hit=2)
    assert (there["left"] == a[64:128] * b[9]).all() and (there["right"] == b[1]).all()


@pytest.mark.parametrize("target", ["dav-2201", "dav-3510"])
def test_fractals_are_shown_as_their_matrix(target):
    @asc.jit
    def product(a, b):
        a_l1 = asc.LocalTensor(asc.half, TPosition.A1, 0, 32 * 48)
        b_l1 = asc.LocalTensor(asc.half, TPosition.B1, 4096, 48 * 64)
        a_l0 = asc.LocalTensor(asc.half, TPosition.A2, 0, 32 * 48)
        b_l0 = asc.LocalTensor(asc.half, TPosition.B2, 0, 48 * 64)
        sums = asc.LocalTensor(asc.float32, TPosition.CO1, 0, 32 * 64)
        for l0, l1, gm, rows, columns in ((a_l0, a_l1, a, 32, 48), (b_l0, b_l1, b, 48, 64)):
            to_nz = asc.Nd2NzParams(1, rows, columns, 0, columns, rows, 1, 0)
            asc.data_copy(l1, asc.GlobalTensor(gm), to_nz)
            settle()
            asc.load_matrix(l0, l1, rows, columns)
        settle()
        asc.mmad(sums, a_l0, b_l0, asc.MmadParams(32, 64, 48))  # multiplied
        settle()

    random = np.random.default_rng(0)
    a, b = (random.integers(-5, 5, shape).astype(np.float16) for shape in ((32, 48), (48, 64)))
    with asc.options(target=target):
        there = asc.debug(lambda: product[1](a, b)).at(_own_line("# multiplied"))
    for name, matrix in {"a_l1": a, "b_l1": b, "a_l0": a, "b_l0": b, "sums": a @ b}.items():
        assert (there.matrix(name, *matrix.shape) == matrix).all()
    with pytest.raises(ValueError, match="do not hold a matrix of 64 x 64"):
        there.matrix("a_l1", 64, 64)


def test_in_a_mixed_kernel_a_number_means_the_core_that_does_the_work():
    replay = asc.debug(lambda: matmul_leakyrelu_basic.run(*factors(matmul_leakyrelu_basic)))
    for step in replay.why("c", 0).steps:
        assert replay.at(step.location.line, 0).core == step.core


def test_dumps_are_arrays_on_the_report(capsys):
    replay, x, _ = scaled("dump", cores=2, tiles=2)
    dumps = replay.result.dumps
    assert [(each.core, each.loops["i"]) for each in dumps] == [
        (f"AIV {core}", i) for core in range(2) for i in range(2)
    ]
    assert {(each.line, each.desc, each.tensor) for each in dumps} == {
        (line_of("# dump"), 7, "out")
    }
    assert (dumps[3].data == 2 * x[768:774].reshape(2, 3)).all()
    capsys.readouterr()
    replay.why("y", 0)
    assert not capsys.readouterr().out


def test_breakpoint_only_warns_outside_the_debugger():
    @asc.jit
    def stops():
        breakpoint()

    with pytest.warns(UserWarning, match="only under `ascdsl debug FILE`"):
        stops[1]()
