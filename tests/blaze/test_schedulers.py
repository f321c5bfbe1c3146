import numpy as np
import pytest
from hypothesis import assume, example, given, settings, strategies as st

import ascdsl as asc
from ascdsl import blaze

Params = blaze.MatmulBlockScheduler.Params
Grouped = blaze.GroupMatmulBlockSchedulerSplitM


@asc.jit
def each_tile(scheduler, visit):
    coord = blaze.BlockCoord()
    while scheduler.get_tile_idx(coord):
        shape = scheduler.get_block_shape(coord)
        visit(*scheduler.get_tile_coord(coord), shape.m, shape.n)


def tiles_of(scheduler):
    tiles = []
    each_tile(scheduler, lambda *tile: tiles.append(tile))
    return tiles


def dealt(shape, params, cores):
    schedulers = (blaze.MatmulBlockScheduler(shape, params, core=(i, cores)) for i in range(cores))
    return list(map(tiles_of, schedulers))


def assert_partition(tiles, m, n):
    owners = np.zeros((m, n), int)
    for row, column, height, width, *_ in tiles:
        assert 0 <= row < row + height <= m
        assert 0 <= column < column + width <= n
        owners[row : row + height, column : column + width] += 1
    assert (owners == 1).all()


@st.composite
def axes(draw):
    """A length, its base, the pieces of a split, and a merge: built from the blocks up."""
    base, merged = draw(st.integers(1, 70)), draw(st.integers(1, 4))
    main, last = draw(st.integers(-(-3 * base // 4), base)), draw(st.integers(1, base))
    tail = (merged - 1) * main + last
    assume(tail > (merged - 1) * base)
    return draw(st.integers(0, 11)) * base + tail, base, draw(st.integers(1, 4)), merged, main


def problem(rows, columns):
    shape, *pairs = zip(rows, columns, strict=True)
    return shape, Params(*(value for pair in pairs for value in pair))


def test_the_walk_goes_down_windows_of_four_rows_and_turns_round():
    order = np.zeros((9, 3), int)
    for number, (row, column, *_) in enumerate(*dealt((9, 3), Params(1, 1), 1)):
        order[row, column] = number
    assert order.T.tolist() == [
        [0, 1, 2, 3, 22, 23, 24, 25, 26],
        [4, 5, 6, 7, 17, 18, 19, 20, 21],
        [8, 9, 10, 11, 12, 13, 14, 15, 16],
    ]


def test_merging_evens_out_the_last_blocks():
    params = Params(256, 64, m_base_tail_split_cnt=3, m_tail_main=176)
    (tiles,) = dealt((1040, 64), params, 1)
    assert [(row, m) for row, _, m, _ in tiles] == [
        (0, 256),
        (256, 256),
        (512, 176),
        (688, 176),
        (864, 176),
    ]


def test_splitting_shares_the_last_round_among_idle_cores():
    cores = dealt((64, 5 * 64), Params(64, 64, 2, 2), 4)
    assert [tiles[0] for tiles in cores] == [(0, 64 * i, 64, 64) for i in range(4)]
    pieces = [(0, 256, 32, 32), (32, 256, 32, 32), (0, 288, 32, 32), (32, 288, 32, 32)]
    assert [tiles[1:] for tiles in cores] == [[piece] for piece in pieces]


@settings(max_examples=60)
@given(axes(), axes(), st.integers(1, 32))
def test_every_element_belongs_to_exactly_one_tile(rows, columns, cores):
    shape, params = problem(rows, columns)
    tiles = [tile for tiles in dealt(shape, params, cores) for tile in tiles]
    assert_partition(tiles, *shape)
    assert all(m <= params.base_m and n <= params.base_n for _, _, m, n in tiles)


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def note_tiles(out, shape, params, ROOM: asc.ConstExpr[int]):
    """The cube core and both vector cores of each block write down their tiles."""
    core = asc.get_block_idx() + (asc.get_block_num() if asc.ascend_is_aiv() else 0)
    notes, count = asc.GlobalTensor(), [0]
    notes.set_global_buffer(out + core * ROOM, ROOM)

    def note(*tile):
        for value in tile:
            notes.set_value(count[0], value)
            count[0] += 1

    scheduler = blaze.block_scheduler_selector(blaze.MatmulSwatScheduler(blaze.NO_FULL_LOAD_MODE))
    each_tile(scheduler(shape, params), note)
    asc.data_cache_clean_and_invalid(asc.CacheLine.ENTIRE_DATA_CACHE, dst=notes)


@settings(max_examples=12)
@given(axes(), axes(), st.integers(1, 5))
def test_a_kernel_gets_the_tiles_that_the_host_does(rows, columns, cores):
    shape, params = problem(rows, columns)
    out = np.zeros((3 * cores, 320, 4), np.int64)
    note_tiles[cores](out, shape, params, out[0].size)
    noted = [[tuple(tile) for tile in tiles.tolist() if tile[2]] for tiles in out]
    expected = dealt(shape, params, cores)
    assert noted == expected + [tiles for tiles in expected for _ in range(2)]


@settings(max_examples=60)
@given(
    st.lists(st.integers(0, 300), min_size=1, max_size=7), st.integers(1, 300), st.integers(1, 32)
)
@example([0, 0], 5, 3)
def test_groups_are_covered_once_and_no_tile_crosses_one(sizes, n, cores):
    tiling = blaze.MatmulTilingData(m=sum(sizes), n=n, base_m=64, base_n=48, used_core_num=cores)
    tiles = [tile for tiles in blaze.tiles_by_core(tiling, sizes) for tile in tiles]
    assert_partition(tiles, sum(sizes), n)
    group_of = np.repeat(range(len(sizes)), sizes)
    assert all((group_of[t.row : t.row + t.m] == t.group).all() and t.m <= 64 for t in tiles)


def test_a_group_starts_on_the_core_after_the_last_one_used():
    counts = []
    for core in range(4):
        scheduler = Grouped(Grouped.Params(16, 16), core=(core, 4))
        counts.append([])
        for m in (48, 0, 32, 16):
            scheduler.update_next_problem((m, 16, 1, 1))
            counts[-1].append(len(tiles_of(scheduler)))
    assert counts == [[1, 0, 1, 0], [1, 0, 0, 1], [1, 0, 0, 0], [0, 0, 1, 0]]


def test_a_split_of_a_group_keeps_to_the_tail_alignment():
    tiles = []
    for core in range(3):
        scheduler = Grouped(256, 8, 64, core=(core, 3))
        scheduler.set_tail_align(40, 8)
        scheduler.update_base_m(112)
        scheduler.update_next_problem((100, 8, 64, 1))
        scheduler.update_tail_tile()
        tiles += tiles_of(scheduler)
    assert tiles == [(0, 0, 40, 8), (40, 0, 40, 8), (80, 0, 20, 8)]


def test_only_the_last_group_with_rows_is_split():
    tiling = blaze.MatmulTilingData(m=128, n=16, base_m=64, base_n=16, used_core_num=5)
    cores = blaze.tiles_by_core(tiling, [64, 64, 0])
    assert [[tile.m for tile in tiles] for tiles in cores] == [[64], [16], [16], [16], [16]]


@pytest.mark.parametrize(("m", "balanced"), [(1, 16), (256, 256), (257, 144), (700, 240)])
def test_the_balanced_base_m(m, balanced):
    assert blaze.calc_balanced_base_m(m, 256) == balanced


@pytest.mark.parametrize(
    ("params", "words"),
    [
        (Params(0, 16), "base_m is 0"),
        (Params(16, 16, n_tail_tile=0), "n_tail_tile are 1 and 0"),
        (Params(16, 16, m_base_tail_split_cnt=9, m_tail_main=8), "m_base_tail_split_cnt is 9"),
        (
            Params(16, 16, n_base_tail_split_cnt=2, n_tail_main=2),
            "n_tail_main is 2, which leaves 18",
        ),
    ],
)
def test_bad_params_are_named_on_the_host_and_in_a_kernel(params, words):
    with pytest.raises(ValueError, match=words):
        dealt((100, 100), params, 2)
    with pytest.raises(asc.KernelError, match=words) as caught:
        note_tiles[1](np.zeros(3 * 1280, np.int64), (100, 100), params, 1280)
    assert __file__ in [place.file for place in caught.value.diagnostics[0].locations]


def test_the_host_must_name_a_core_and_a_known_policy():
    with pytest.raises(TypeError, match="core="):
        blaze.MatmulBlockScheduler((1, 1), Params(16, 16))
    with pytest.raises(ValueError, match="no block 2 among 2"):
        Grouped(16, 16, core=(2, 2))
    with pytest.raises(ValueError, match="full_load_mode=1"):
        blaze.block_scheduler_selector(blaze.MatmulSwatScheduler(1))


def test_the_picture_labels_each_tile_with_its_core():
    tiling = blaze.MatmulTilingData(m=32, n=32, base_m=16, base_n=16, used_core_num=3)
    (axes,) = blaze.draw_tiles(tiling).axes
    labels = {text.get_position(): text.get_text() for text in axes.texts}
    assert labels == {(8, 8): "0", (8, 24): "1", (24, 8): "2", (24, 24): "0"}
