import ctypes

import pytest
from hypothesis import given, settings, strategies as st

import ascdsl as asc
from ascdsl import blaze
from blaze_matmul import tiling_for

KIB = 1024
TARGETS = {"dav-2201": (24, 128 * KIB), "dav-3510": (32, 256 * KIB)}
sizes = st.integers(1, 300) | st.integers(1, 6000)
forms = st.fixed_dictionaries(dict.fromkeys(("trans_a", "trans_b", "bias"), st.booleans()))


def assert_covers(tiling, cores):
    dealt = blaze.tiles_by_core(tiling)
    assert 1 <= len(dealt) <= cores
    assert sum(tile.m * tile.n for tiles in dealt for tile in tiles) == tiling.m * tiling.n


@settings(max_examples=60)
@given(st.sampled_from(list(TARGETS)), sizes, sizes, sizes, forms)
def test_every_tiling_fits_the_buffers(target, m, n, k, form):
    with asc.options(target=target):
        t = tiling_for(m, n, k, **form)
    cores, l0c = TARGETS[target]
    assert (t.m, t.n, t.k) == (m, n, k)
    assert t.base_m % 16 == t.base_n % 16 == t.base_k % 16 == t.k_l1 % t.base_k == 0
    assert max(t.base_m, t.base_n) * t.base_k * 2 * 2 <= 64 * KIB
    assert t.base_m * t.base_n * 4 * t.l0c_db <= l0c
    bias = t.base_n * 4 * form["bias"]
    assert (t.m_l1 + t.n_l1) * t.k_l1 * 2 * t.l1_buffer_num + bias <= 512 * KIB
    assert_covers(t, cores)


@settings(max_examples=40)
@given(st.sampled_from([asc.fp8_e5m2, asc.fp4_e1m2]), sizes, sizes, st.integers(1, 300), forms)
def test_every_mx_tiling_fits_the_buffers(dtype, m, n, pairs, form):
    with asc.options(target="dav-3510"):
        engine = blaze.QuantMatmulTilingSwat(dtype, **form)
    engine.set_problem_size(m, n, 64 * pairs)
    t = engine.do_tiling()
    step = t.base_k * dtype.bits // 8
    assert t.base_k % 64 == t.scale_k_l1 % (t.base_k * t.step_k) == 0
    assert max(t.base_m, t.base_n) * step * 2 <= 64 * KIB
    assert max(t.base_m, t.base_n) * t.base_k // 32 * 2 <= 4 * KIB
    assert t.base_m * t.base_n * 4 * t.db_l0c <= 256 * KIB
    line = step * t.step_k * t.n_buffer_num + t.scale_k_l1 // 32 * 2
    assert (t.base_m + t.base_n) * line + t.base_n * 4 * form["bias"] <= 512 * KIB
    assert_covers(t, 32)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", [(512, 512), (1000, 1000), (16, 8192), (5000, 40), (2100, 2350)])
def test_the_cores_get_nearly_equal_work(target, shape):
    with asc.options(target=target):
        dealt = blaze.tiles_by_core(tiling_for(*shape, 1024, trans_b=True))
    busiest = max(sum(tile.m * tile.n for tile in tiles) for tiles in dealt)
    assert shape[0] * shape[1] / TARGETS[target][0] >= 0.75 * busiest


def test_a_last_round_of_one_tile_in_eight_is_split():
    with asc.options(target="dav-3510"):
        t = tiling_for(6 * 256, 6 * 256, 1024)
    assert (t.base_m, t.base_n) == (256, 256)
    assert 4 <= t.m_tail_cnt * t.n_tail_cnt <= 8


def test_a_thin_last_row_is_merged():
    with asc.options(target="dav-3510"):
        t = tiling_for(3 * 256 + 16, 8 * 256, 1024)
    assert (t.m_base_tail_split_cnt, t.m_tail_main) == (4, 208)


def test_many_small_groups_occupy_the_cores_without_narrowing_the_tiles():
    t = tiling_for(48, 256, 1024, groups=48)
    assert t.base_n == 256
    assert [len(tiles) for tiles in blaze.tiles_by_core(t, [1] * 48)] == [2] * 24


def test_an_engine_takes_a_platform_and_fills_the_struct_that_it_is_given():
    engine, data = blaze.MatmulTilingSwat(), blaze.MatmulTilingData()
    with asc.options(target="dav-3510"):
        engine.set_platform_info(asc.get_target())
    engine.set_problem_size(8192, 8192, 8192)
    engine.do_tiling(data)
    assert (data.base_m, data.base_n, data.base_k, data.used_core_num) == (256, 256, 64, 32)


def test_an_engine_names_what_it_cannot_tile():
    with pytest.raises(TypeError, match="float32"):
        blaze.MatmulTilingSwat(asc.float32)
    with pytest.raises(ValueError, match="set_problem_size"):
        blaze.MatmulTilingSwat().do_tiling()
    with pytest.raises(ValueError, match="N is 4294967296"):
        blaze.MatmulTilingSwat().set_problem_size(1, 1 << 32, 1)


MERGES = "m_base_tail_split_cnt n_base_tail_split_cnt m_tail_main n_tail_main used_core_num"
STRUCTS = [
    (
        blaze.MatmulTilingData,
        f"m n k m_l1 n_l1 k_l1 base_m base_n base_k m_tail_cnt n_tail_cnt {MERGES}",
        "l1_buffer_num l0c_db",
        72,
    ),
    (
        blaze.QuantMatmulTilingData,
        f"m n k base_m base_n base_k scale_k_l1 m_tail_tile n_tail_tile {MERGES}",
        "step_k n_buffer_num db_l0c",
        64,
    ),
]


@pytest.mark.parametrize(("cls", "words", "octets", "size"), STRUCTS)
def test_a_tiling_packs_to_and_from_the_bytes_of_its_c_struct(cls, words, octets, size):
    class InC(ctypes.LittleEndianStructure):
        _fields_ = [(name, ctypes.c_uint32) for name in words.split()] + [
            (name, ctypes.c_uint8) for name in octets.split()
        ]

    values = {name: 0xFEDCBA00 + i for i, name in enumerate(words.split())}
    values |= {name: 200 + i for i, name in enumerate(octets.split())}
    packed = bytes(InC(**values)).ljust(size, b"\0")
    assert cls(**values).to_bytes() == packed
    assert vars(cls.from_bytes(packed)) == values
    assert cls.from_bytes(packed) == cls(**values) != cls()
    with pytest.raises(ValueError, match=f"{size} bytes, but {size - 1}"):
        cls.from_bytes(packed[1:])
    with pytest.raises(ValueError, match="256"):
        cls(**{octets.split()[0]: 256})
