"""Each piece of advice appears where it applies, and following it makes the time fall."""

import re

import pytest

import ascdsl as asc
import matmul_leakyrelu as fused
from ascdsl.lib import host
from report_kernels import (
    added,
    clear,
    combine,
    combine_parts,
    evaluated,
    fill,
    followed,
    halves,
    in_lockstep,
    launch,
    multiplied,
    overlapped,
    reading,
    topics,
)


@pytest.mark.parametrize("target", ["dav-2201", "dav-3510"])
def test_a_second_buffer(target):
    advice = followed("overlap", added(buffers=1, target=target), added(target=target))
    assert "wait_flag(HardEvent.V_MTE2" in advice.places[0].text


@pytest.mark.parametrize(("slow", "flag"), [("l1_buffers", "MTE1_MTE2"), ("l0_buffers", "M_MTE1")])
def test_the_flag_names_the_buffer_to_double(slow, flag):
    assert f"for {flag};" in followed("overlap", multiplied(**{slow: 1}), multiplied()).message


def test_the_start_and_end_of_a_full_pipeline_are_not_blamed_on_its_buffers():
    assert "overlap" not in topics(multiplied())


def test_flags_in_place_of_a_barrier():
    arguments = 1, *halves(2, 16 * 8192), 16
    advice = followed("overlap", launch(in_lockstep, *arguments), launch(overlapped, *arguments))
    assert "PIPE_ALL" in advice.message and "pipe_barrier" in advice.places[0].text


def test_tiles_in_place_of_one_piece():
    whole = added(30720, tile=30720, buffers=1)
    assert "several tiles" in followed("overlap", whole, added(30720, tile=7680)).message


def test_longer_bursts():
    advice = followed("short bursts", reading(rows=1024, width=16, pitch=256), reading())
    assert "32,768 bursts of 32 B" in advice.message


def test_larger_tiles():
    advice = followed("short bursts", evaluated(tile=256), evaluated(tile=4096))
    assert "Move more with each copy" in advice.message


def test_second_buffers_where_a_load_and_a_store_both_hold_the_vector_unit_up():
    followed("overlap", evaluated(buffers=1), evaluated())


def test_more_blocks_than_cores():
    """The barrier that ends each block is no reason for more buffers."""
    (advice,) = evaluated(blocks=48, target="Ascend910B3").advice
    assert "Launch 40 blocks" in advice.message


def test_aligned_bursts():
    advice = followed("misaligned", reading(offset=16), reading())
    assert "2,048 of 2,048" in advice.message and "data_copy_pad" in advice.places[0].text


def test_cores_start_at_different_tiles():
    together = {"blocks": 48, "rows": 8, "copies": 96, "period": 96}
    followed("same address", reading(**together), reading(**together, spacing=2))
    assert "same address" not in topics(reading(48, rows=8, copies=1))


def test_a_working_set_that_fits_l2(tmp_path):
    chip = tmp_path / "small.toml"
    chip.write_text(f'extends = "dav-2201"\nrates.l2.size_bytes = {1 << 20}')
    twice = {"copies": 128, "pitch": 256, "target": str(chip)}
    whole, in_quarters = reading(**twice, period=64), reading(**twice, period=16, advance=16)
    advice = followed("L2 overflow", whole, in_quarters)
    assert "2 MiB overflows the 1 MiB of L2, so 2 MiB is evicted" in advice.message


def test_idle_cores():
    def product(grid):
        return multiplied(1280, 6144, 1024, grid=grid)

    advice = followed("idle cores", product((5, 4)), product((2, 12)))
    assert "4 of 24 cube cores are idle" in advice.message


def test_blocks_that_have_nothing_to_do_count_as_idle():
    report = added(3 * 8192, cores=48)
    assert report.summary.timing.balance[0].working == 3


def test_more_cores_are_not_advised_when_they_would_not_help():
    assert "idle cores" not in topics(added(8192))
    assert "idle cores" not in topics(added(1 << 24, cores=44))


def test_even_shares():
    """Three cores share 3 x 5 tiles by columns, and then by rows."""
    followed("imbalance", multiplied(384, 1280, grid=(1, 3)), multiplied(384, 1280, grid=(3, 1)))


def test_the_advised_gap_parts_two_tensors():
    before = launch(combine, 1, 0, 1)
    (message,) = [each.message for each in before.advice if each.topic == "bank conflicts"]
    assert message.startswith("left and right conflict")
    gap = int(re.search(r"Leave (\d+) bytes free before right", message)[1])
    followed("bank conflicts", before, launch(combine, 1, gap, 1))


def test_the_advised_gap_parts_one_tensor_that_fills_ub():
    advice = followed("bank conflicts", launch(combine_parts, 1, 0), launch(combine_parts, 1, 256))
    assert advice.message.startswith("Two parts of ub conflict")
    assert "Make room in UB, and leave 256 bytes free before the second" in advice.message


def test_an_odd_block_stride():
    advice = followed("bank conflicts", launch(combine, 1, 0, 16), launch(combine, 1, 0, 17))
    assert advice.message.startswith("left conflicts with itself")


def test_vector_instructions_in_place_of_a_scalar_loop():
    advice = followed("scalar", launch(fill, 1, True), launch(fill, 1, False))
    assert "1,024 elements" in advice.message and "set_value" in advice.places[0].text


def test_fewer_and_larger_instructions():
    advice = followed("scalar", launch(clear, 1, 128), launch(clear, 1, 16384))
    assert "fewer and larger" in advice.message


def test_a_constant_tiling_shortens_the_start():
    before, after = (multiplied(16, 16, 64, constant_tiling=each) for each in (False, True))
    assert "ConstExpr" in followed("start-up", before, after).message


def test_larger_tiles_for_a_library(monkeypatch):
    tiling = fused.make_tiling(host.get_ascendc_platform())
    monkeypatch.setattr(fused, "make_tiling", lambda _: tiling)

    def with_rows(base_m):
        tiling.base_m = base_m
        a, b = halves(fused.M, fused.K), halves(fused.K, fused.N)
        with asc.options(numerics=False):
            return fused.run(a, b, halves(fused.N).astype("f4"))[1]

    advice = followed("scalar", with_rows(16), with_rows(64))
    assert "library calls" in advice.message
