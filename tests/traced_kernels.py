"""Small kernels for the debugger's tests, each with the inputs that every element needs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

import ascdsl as asc
from ascdsl import TPosition, reg

SIZE = 256


@asc.jit
def in_ub(y, a, b, at, BODY: asc.ConstExpr):
    asc.init_soc_state()
    ub = asc.LocalMemAllocator()
    y_ub = ub.alloc(TPosition.VECCALC, y.dtype, SIZE)
    a_ub = ub.alloc(TPosition.VECCALC, a.dtype, SIZE)
    b_ub = ub.alloc(TPosition.VECCALC, b.dtype, SIZE)
    at_ub = ub.alloc(TPosition.VECCALC, at.dtype, SIZE)
    tmp = ub.alloc(TPosition.VECCALC, a.dtype, 4 * SIZE)
    for tile, pointer in ((y_ub, y), (a_ub, a), (b_ub, b), (at_ub, at)):
        asc.data_copy(tile, asc.GlobalTensor(pointer), SIZE)
    settle()
    BODY(y_ub, a_ub, b_ub, at_ub, tmp)
    settle()
    asc.data_copy(asc.GlobalTensor(y), y_ub, SIZE)
    settle()


def settle():
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def arrays(seed):
    """No two numbers are equal, and `at` holds the byte offsets of a permutation."""
    random = np.random.default_rng(seed)
    y, a, b = (1 + random.permutation(3 * SIZE).astype(np.float32) / 1024).reshape(3, SIZE)
    at = 4 * random.permutation(SIZE).astype(np.uint32)
    return {"y": y.copy(), "a": a.copy(), "b": b.copy(), "at": at}


class Case(NamedTuple):
    body: object
    needs: object
    """From an index of y and the arrays, the indices by name. None if y's own element stays."""
    target: str
    selects: bool
    """It compares, so a small change of a named input need not show."""


CASES = {}


def case(needs, target="dav-2201", selects=False):
    def add(body):
        CASES[body.__name__] = Case(asc.jit(body), needs, target, selects)
        return CASES[body.__name__].body

    return add


def span(first, count):
    return range(first, first + count)


@case(
    lambda i, _: (
        {"a": [i // 64 * 56 + i % 64], "b": [i % 64 // 8 * 16 + i % 8]} if i < 192 else None
    )
)
def strided(y, a, b, at, tmp):
    asc.add(y, a, b, 64, 3, asc.BinaryRepeatParams(1, 1, 2, 8, 7, 0))


@case(lambda i, _: {"a": [i]} if i % 2 == 0 and i < 128 else None)
def masked(y, a, b, at, tmp):
    asc.exp(y, a, [0x5555555555555555, 0], 2, asc.UnaryRepeatParams())


@case(lambda i, _: {"a": range(i, SIZE, 64), "y": [i]} if i < 64 else None)
def repeats_in_turn(y, a, b, at, tmp):
    asc.add(y, a, y, 64, 4, asc.BinaryRepeatParams(1, 1, 1, 0, 8, 0))


@case(lambda i, _: {"a": span(64 * i, 50)} if i < 4 else None)
def repeat_sums(y, a, b, at, tmp):
    asc.whole_reduce_sum(y, a, 50, 4, 1, 1, 8)


@case(lambda i, _: {"a": span(8 * i, 8)} if i < 32 else None, selects=True)
def block_maxima(y, a, b, at, tmp):
    asc.block_reduce_max(y, a, 4, 64, 1, 1, 8)


@case(lambda i, _: {"a": range(200)} if i == 0 else None)
def total(y, a, b, at, tmp):
    asc.reduce_sum(y, a, tmp, 200)


@case(lambda i, _: {"a": [i // 8]})
def broadcast(y, a, b, at, tmp):
    asc.brcb(y, a, 4, asc.BrcbRepeatParams(1, 8))


@case(lambda i, _: {"a": [i % 16 * 16 + i // 16]}, selects=True)
def transposed_halves(y, a, b, at, tmp):
    halves = tmp.reinterpret_cast(asc.half)
    asc.cast(halves, a, asc.RoundMode.CAST_RINT, SIZE)
    settle()
    asc.transpose(halves[SIZE:], halves)
    settle()
    asc.cast(y, halves[SIZE:], asc.RoundMode.CAST_NONE, SIZE)


@case(lambda i, given: {"a": [given["at"][i] // 4], "at": [i]})
def gathered(y, a, b, at, tmp):
    asc.gather(y, a, at, 0, SIZE)


def _scattered(i, given):
    lane = list(given["at"]).index(4 * i)
    return {"a": [lane], "at": [lane]} if lane < 100 else None


@case(_scattered, "dav-3510")
def scattered(y, a, b, at, tmp):
    asc.scatter(y, a, at, 0, 100)


@case(lambda i, _: {"a": [2 * i + 1]} if i < 128 else None)
def odd_lanes(y, a, b, at, tmp):
    asc.gather_mask(y, a, 2, False, 0, asc.GatherMaskParams(1, 4, 8, 0))


def _selected(i, given):
    return {"a": [i], "b": [i]} if given["a"][i] > 1.4 else {"a": [i], "y": [i]}


@case(_selected, selects=True)
def selected(y, a, b, at, tmp):
    bits = tmp.reinterpret_cast(asc.uint8)
    asc.compare_scalar(bits, a, 1.4, asc.CMPMODE.GT, SIZE)
    settle()
    asc.select(y, bits, b, y, asc.SELMODE.VSEL_TENSOR_TENSOR_MODE, SIZE)


def _sorted(i, given):
    scores = span(i // 64 * 32, 32)
    winner = scores[np.argsort(-given["a"][scores])[i % 64 // 2]]
    return {"a": scores, "at": [winner]} if i % 2 else {"a": scores}


@case(_sorted, selects=True)
def sorted_records(y, a, b, at, tmp):
    asc.sort32(y, a, at, 4)


@case(lambda i, _: {"a": range(64)} if i < 128 and i % 2 == 0 else ..., selects=True)
def merged_records(y, a, b, at, tmp):
    asc.sort32(tmp, a, at, 2)
    settle()
    lists = asc.MrgSortSrcList(asc.float32, tmp, tmp[64:], tmp, tmp)
    asc.mrg_sort(y, lists, asc.MrgSort4Info([32, 32, 0, 0], False, 3, 1))


@case(lambda i, _: {"a": [15 - i], "b": [2 * i]} if i < 16 else None)
def scalar_moves(y, a, b, at, tmp):
    for i in range(16):
        y.set_value(i, a.get_value(15 - i) * 2 + b.get_value(2 * i))


@case(lambda i, _: {"a": [i], "b": [i // 64]})
def scalar_factors(y, a, b, at, tmp):
    for row in range(4):
        asc.muls(y[64 * row :], a[64 * row :], b.get_value(row), 64)


@case(lambda i, given: {"a": [given["at"][i] // 4], "at": [i]} if i < 8 else None)
def scalar_addresses(y, a, b, at, tmp):
    for i in range(8):
        y.set_value(i, a.get_value(at.get_value(i) // 4))


@case(lambda i, _: {"a": span(8 * i, 8)} if i < 4 else None, selects=True)
def scalar_branches(y, a, b, at, tmp):
    for row in range(4):
        best = 0.0
        for i in range(8):
            if a.get_value(8 * row + i) > best:
                best = a.get_value(8 * row + i)
        y.set_value(row, best)


def _conditional(i, given, count=32):
    return {"a": [i], "b" if given["a"][i] > 1.4 else "y": [i]} if i < count else None


@case(_conditional, selects=True)
def skipped_stores(y, a, b, at, tmp):
    for i in range(16):
        if a.get_value(i) > 1.4:
            y.set_value(i, b.get_value(i))
    for i in range(16, 32):
        if a.get_value(i) <= 1.4:
            continue
        y.set_value(i, b.get_value(i))


@case(lambda i, _: {"a": [i // 32], "y": [i]}, selects=True)
def skipped_instructions(y, a, b, at, tmp):
    for row in range(8):
        if a.get_value(row) > 1.4:
            asc.muls(y[32 * row :], y[32 * row :], 2, 32)


@asc.jit
def _store_some(y, a, b):
    values, chosen = reg.RegTensor(asc.float32), reg.MaskReg()
    every = reg.create_mask(asc.float32)
    reg.load_align(values, a)
    reg.compares(chosen, values, 1.4, every, asc.CMPMODE.GT)
    reg.load_align(values, b)
    reg.store_align(y, values, chosen)


@case(lambda i, given: _conditional(i, given, 64), "dav-3510", True)
def masked_by_data(y, a, b, at, tmp):
    reg.vf_call(_store_some, y, a, b)


@asc.jit
def _scale_and_add(y, a, b, factor):
    left, right = reg.RegTensor(asc.float32), reg.RegTensor(asc.float32)
    every = reg.create_mask(asc.float32)
    some = reg.create_mask(asc.float32, reg.MaskPattern.VL32)
    for i in range(3):
        reg.load_align(left, a[64 * i :])
        reg.load_align(right, b[i:], dist=reg.LoadDist.DIST_BRC_B32)
        reg.muls(left, left, factor, every)
        reg.add(left, left, right, every)
        reg.store_align(y[64 * i :], left, some)


@case(lambda i, _: {"a": [i], "b": [i // 64, 9]} if i < 192 and i % 64 < 32 else None, "dav-3510")
def registers(y, a, b, at, tmp):
    reg.vf_call(_scale_and_add, y, a, b, b.get_value(9))


@asc.jit
def _gather_and_sum(y, a, at):
    values, index = reg.RegTensor(asc.float32), reg.RegTensor(asc.uint32)
    every = reg.create_mask(asc.float32)
    some = reg.create_mask(asc.float32, reg.MaskPattern.VL16)
    reg.load_align(index, at)
    reg.shift_rights(index, index, 2, every)
    reg.gather(values, a, index, every)
    reg.reduce(values, values, some)
    reg.store_align(y, values, every, dist=reg.StoreDist.DIST_FIRST_ELEMENT_B32)


@case(lambda i, g: {"a": g["at"][:16] // 4, "at": range(16)} if i == 0 else None, "dav-3510")
def register_gather(y, a, b, at, tmp):
    reg.vf_call(_gather_and_sum, y, a, at)


@asc.jit
def then(event):
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)


@asc.jit
def scale(x, y, factor: float, tiles: int, BUG: asc.ConstExpr[str] = ""):
    """y = x * factor, in `tiles` tiles of 256 for each core."""
    asc.init_soc_state()
    source, result = asc.GlobalTensor(x), asc.GlobalTensor(y)
    tile = asc.LocalTensor(x.dtype, TPosition.VECIN, 0, 256)
    out = asc.LocalTensor(x.dtype, TPosition.VECOUT, 1024, 256)
    core = asc.get_block_idx()
    for i in range(tiles):  # loop
        start = (core * tiles + i) * 256  # start
        asc.data_copy(tile, source[start:], 256)  # load
        then(asc.HardEvent.MTE2_V)  # helper
        wrong = {"core": core == 2, "last": i == tiles - 1, "odd": i % 2 == 1}.get(BUG, False)
        asc.muls(
            out, tile, factor + wrong, 256
        )  # fmt: skip
        if i == 99:
            settle()  # never
        if BUG == "breakpoint" and i == 1:
            breakpoint()
        if BUG != "race":
            then(asc.HardEvent.V_MTE3)
        if BUG == "dump":
            asc.dump_tensor(out, 7, 6, asc.ShapeInfo([2, 3]))  # dump
        count = 224 if BUG == "short" else 256
        asc.data_copy(result[start + (BUG == "bounds") * 8 :], out, count)  # store
        settle()


def line_of(text):
    lines = Path(__file__).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def scaled(bug="", cores=4, tiles=4, x=None, factor=2.0):
    """The replay, x and y."""
    x = np.arange(1, cores * tiles * 256 + 1, dtype=np.float32) if x is None else x
    y = np.zeros_like(x)
    return asc.debug(lambda: scale[cores](x, y, factor, tiles, bug)), x, y
