"""Copies to and from GM. A hit takes 100 cycles and a miss 300; UB's path moves 128 B a cycle."""

import pytest

from ascdsl_isa.machine.core import Space
from timing_snippets import MIB, busy, timed, total


def load(size, offset=0, source="gm"):
    return f"data_copy(ub, {source} + ({offset}), count={size // 2})"


def store(size, offset=0, destination="gm"):
    return f"data_copy({destination} + ({offset}), ub, count={size // 2})"


def bursts(count, size, pitch, offset=0):
    return (
        f"data_copy_pad_in(ub, gm + {offset}, block_count={count}, block_len={size}, "
        f"src_stride={pitch - size})"
    )


def sweep(size, copy=load, **where):
    return f"for i in range({size // 65536}) {{; {copy(65536, 'i * 65536', **where)}; }}"


def test_a_copy_takes_its_latency_and_its_bytes():
    assert timed(load(12800)).cycles == 100 + 300


def test_a_second_read_hits_l2():
    profile = timed(f"{load(12800)}; pipe_barrier(PIPE_MTE2); {load(12800)}")
    assert profile.cycles == (100 + 300) + (100 + 100)
    assert (total(profile, "l2_hits"), total(profile, "l2_misses")) == (25, 25)
    assert profile.cores[0]["hbm_read_bytes"] == profile.touched_bytes == 12800
    assert profile.cores[0]["moved"][Space.GM, Space.UB] == 2 * 12800


def test_back_to_back_copies_pay_the_latency_once():
    profile = timed(f"{load(12800)}; {load(12800, 12800)}")
    assert profile.cycles == busy(profile, "MTE2") == 200 + 300


def test_a_store_waits_only_for_l2():
    profile = timed(store(12800))
    assert busy(profile, "MTE3") == 100 + 50
    assert profile.cores[0]["hbm_write_bytes"] == 0


def test_small_copies_meet_the_issue_floor():
    profile = timed(f"for i in range(50) {{; {load(32, 'i * 512')}; }}")
    assert profile.cycles == 50 * 20 + 300
    assert total(profile, "short_burst_cycles") == pytest.approx(50 * 20, rel=0.02)


def test_short_bursts_cost_a_request_each():
    assert timed(bursts(100, 32, 1024)).cycles == 100 * 2 + 300


def test_requests_in_flight_limit_a_copy():
    profile = timed(bursts(100, 32, 1024), {"copies.vector_requests": 10})
    assert profile.cycles == 100 / 10 * 300


def test_nd_to_nz_has_its_own_rate():
    copy = "data_copy_nd2nz(l1, gm, n_value=64, d_value=256, src_d_value=512, dst_nz_c0_stride=64)"
    assert timed(copy, kind="cube").cycles == 32768 / 64 + 300
    assert timed("data_copy(l1, gm, count=16384)", kind="cube").cycles == 32768 / 256 + 300


def test_nd_to_nz_has_its_own_latency():
    copy = "data_copy_nd2nz(l1, gm, n_value=64, d_value=256, src_d_value=512, dst_nz_c0_stride=64)"
    slow = {"copies.nd_to_nz_latency_cycles": 70}
    assert timed(copy, slow, kind="cube").cycles == 32768 / 64 + 370
    assert timed("data_copy(l1, gm, count=16384)", slow, kind="cube").cycles == 32768 / 256 + 300


def test_a_ragged_nd_to_nz_row_is_one_burst():
    copy = "data_copy_nd2nz(l1, gm, n_value=64, d_value=255, src_d_value=512, dst_nz_c0_stride=64)"
    profile = timed(copy, kind="cube")
    assert (total(profile, "bursts"), total(profile, "misaligned_bursts")) == (64, 0)


def test_misaligned_bursts_slow_the_path():
    aligned, shifted = (timed(bursts(100, 512, 2048, offset)) for offset in (0, 32))
    assert (aligned.cycles, shifted.cycles) == (400 + 300, 800 + 300)
    assert total(aligned, "misaligned_cycles") == total(aligned, "misaligned_bursts") == 0
    assert total(shifted, "misaligned_bursts") == 100
    assert total(shifted, "misaligned_cycles") >= 400


def test_misaligned_bursts_waste_hbm():
    """Each fetches the two lines that it touches, and wastes the worth of a third."""
    profile = timed(bursts(100, 512, 2048, 32), {"hbm.read_tb_per_s": 0.064})
    assert profile.cycles == 100 * 3 * 512 / 64 + 300


def test_cores_share_hbm():
    profile = timed(load(65536, "block_idx * 65536"), blocks=16)
    assert profile.cycles == MIB / 512 + 300
    assert total(profile, "bandwidth_cycles") > 0


def test_cores_share_l2():
    assert timed(load(65536), blocks=32, l2="warm").cycles == 32 * 65536 / 1024 + 100


def test_a_small_copy_does_not_wait_for_other_cores_large_ones():
    """Its one line has a 33rd of L2. The other 32 copies take 2048 cycles together."""
    body = f"if block_idx < 32 {{; {load(65536)}; }} else {{; {load(512, 65536)}; }}"
    ends = timed(body, blocks=33, l2="warm").ends
    assert ends[32] == pytest.approx(100 + 20) and ends.max() == 2048 + 100


def test_a_miss_waits_only_for_the_requests_in_flight_of_other_cores():
    """Each of 16 cores has 20 of its 128 lines at HBM, which serves one in a cycle."""
    body = f"if block_idx < 16 {{; {load(65536, 'block_idx * 65536')}; }} "
    body += f"else {{; {load(512, MIB)}; }}"
    assert timed(body, {"copies.vector_requests": 20}, blocks=17).ends[16] == 16 * 20 + 1 + 300


def test_reads_and_writes_share_hbm():
    place = "block_idx * 65536"
    body = f"{load(65536, place)}; {store(65536, place, 'uncached')}"
    assert timed(body, blocks=16).cycles == MIB / 512 + MIB / 256 + 50 + 200


def test_latency_grows_with_load():
    body = f"for i in range(40) {{; {load(4096, '(block_idx * 40 + i) * 4096')}; "
    body += "pipe_barrier(PIPE_MTE2); }"
    rates = {"hbm.loaded_cycles": 1000}
    assert timed(body, blocks=32).cycles < 40 * 332 + 32 * 8
    assert timed(body, rates, blocks=1).cycles < 1.1 * 40 * 332
    assert timed(body, rates, blocks=32).cycles > 1.3 * 40 * 332


@pytest.mark.parametrize(("size", "passes_that_miss"), [(MIB, 1), (MIB + 65536, 3)])
def test_a_sweep_larger_than_l2_never_hits(size, passes_that_miss):
    profile = timed(f"for again in range(3) {{; {sweep(size)}; }}")
    assert profile.cores[0]["hbm_read_bytes"] == passes_that_miss * size
    assert total(profile, "refetched_bytes") == (passes_that_miss - 1) * size


def test_recent_use_keeps_a_line():
    body = f"for i in range(64) {{; {load(65536)}; {load(65536, '(i + 1) * 65536')}; }}"
    assert timed(body).cores[0]["hbm_read_bytes"] == 65 * 65536


def test_dirty_lines_are_written_back_when_evicted():
    assert timed(sweep(3 * MIB, store)).cores[0]["hbm_write_bytes"] == 2 * MIB


def test_a_store_waits_once_write_backs_lag():
    """The last store displaces 64 KiB, which takes HBM 1024 cycles. It may lag by 100."""
    body = f"{sweep(MIB, store)}; pipe_barrier(PIPE_MTE3); {store(65536, MIB)}"
    assert timed(body, {"hbm.write_tb_per_s": 0.064}).cycles == (8192 + 50) + (1024 - 100 + 50)


def test_bypassing_reads_neither_hit_nor_evict():
    steps = [sweep(MIB), sweep(4 * MIB, source="uncached"), sweep(MIB)]
    assert timed("; ".join(steps)).cores[0]["hbm_read_bytes"] == 5 * MIB


@pytest.mark.parametrize(("fill", "fetched"), [(512, 512), (128, 128)])
def test_a_miss_fetches_whole_fills(fill, fetched):
    assert timed(load(32), {"l2.fill_bytes": fill}).cores[0]["hbm_read_bytes"] == fetched


@pytest.mark.parametrize(("pitch", "rivals"), [(0, 3), (12800, 0)])
def test_cores_at_one_address_delay_each_other(pitch, rivals):
    body = load(12800, f"block_idx * {pitch}", "uncached")
    profile = timed(body, {"copies.same_address_cycles": 30}, blocks=4)
    assert profile.cycles == 100 + 300 + 30 * rivals
    assert (total(profile, "same_address_cycles") > 0) == (rivals > 0)
