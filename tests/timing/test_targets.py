"""The built-in target files, and a user's own."""

import re
from importlib import resources

import numpy as np
import pytest

import ascdsl as asc
from ascdsl.runtime.config import Platform
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.target import TARGET_NAMES, load_target

SMALLER = 'extends = "dav-2201"\ncube_cores = 20\n[rates.hbm]\nread_tb_per_s = 1.2\n'


@pytest.fixture
def own(tmp_path):
    def write(text, name="b3.toml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def built_in_text(name):
    return (resources.files("ascdsl_isa.machine") / "targets" / f"{name}.toml").read_text()


def test_a_file_changes_only_what_it_names(own):
    target, base = load_target(own(SMALLER)), load_target("dav-2201")
    assert (target.name, target.base, target.cube_cores) == ("b3", "dav-2201", 20)
    assert target.rates.hbm.read_tb_per_s == 1.2
    assert target.rates.hbm.latency_cycles == base.rates.hbm.latency_cycles
    assert target.sizes[Space.UB] == base.sizes[Space.UB]
    assert base.cube_cores == 24


def test_a_kernel_runs_on_it(own):
    @asc.jit
    def mark(flags):
        tensor = asc.GlobalTensor()
        tensor.set_global_buffer(flags)
        tensor.set_value(asc.get_block_idx() * 16, 1)

    with asc.options(target=own(SMALLER)):
        report = mark[48](np.zeros(48 * 16, np.int32))
    assert report.rows()[0]["cores"] == 40


@pytest.mark.parametrize("name", TARGET_NAMES)
def test_the_fingerprint_follows_the_contents(own, name):
    text = built_in_text(name)
    assert load_target(own(text)).fingerprint == load_target(name).fingerprint
    changed = text.replace("queue_depth = 32", "queue_depth = 16")
    assert load_target(own(changed)).fingerprint != load_target(name).fingerprint


def test_a_bom_and_crlf_change_nothing(own):
    plain = load_target(own(SMALLER)).fingerprint
    assert load_target(own("\ufeff# 二十核\n" + SMALLER.replace("\n", "\r\n"))).fingerprint == plain


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("cube_core = 20", "unknown key `cube_core`; did you mean cube_cores?"),
        ("rates.l2.xyz = 1", "unknown key `rates.l2.xyz`; choose from size_bytes"),
        ("sizes.L3 = 1", "unknown key `sizes.L3`"),
        ("cube_cores = 0", "`cube_cores` is 0, but must be from 1 to 128"),
        ("cube_cores = 20.5", "`cube_cores` is 20.5, but must be a whole number"),
        ("cube_cores = true", "`cube_cores` is True, but must be a whole number"),
        ('clock_mhz = "fast"', "`clock_mhz` is 'fast', but must be a number"),
        ("clock_mhz = nan", "`clock_mhz` is nan"),
        ("rates.bytes_per_cycle.L1_L0A = 0", "`rates.bytes_per_cycle.L1_L0A` is 0"),
        ("rates.hbm.latency_cycles = -1", "`rates.hbm.latency_cycles` is -1"),
        ("rates.l2.fill_bytes = 192", "must be a power of two"),
        ("rates.l2 = 5", "`rates.l2` is 5, but must be a table"),
        ("sizes.UB = 1024", "`sizes.UB` is 1024, which is less than is reserved"),
        ("sizes.L1 = 100000", "must be a multiple of 256"),
        ("arch = 3510", "`arch` is 3510, but dav-2201 has 2201"),
        ("format = 2", "`format` is 2"),
        ("cube_cores 20", "line 2"),
    ],
)
def test_a_wrong_key_or_value_is_named(own, line, words):
    with pytest.raises(ValueError, match=rf"b3\.toml: .*{re.escape(words)}"):
        load_target(own(f'extends = "dav-2201"\n{line}'))


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ("cube_cores = 20", "`extends` must be one of 'dav-2201', 'dav-3510'"),
        ("extends = [1]", "`extends` must be"),
        (SMALLER.encode("utf-16"), "utf-8"),
        ("#" * (1 << 21), "longer than"),
        ("a = " + "[" * 10**5, "recursion"),
    ],
    ids=range(5),
)
def test_a_file_that_is_no_target_is_refused(own, contents, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        load_target(own(contents))


def test_a_wrong_name_or_path_is_named(tmp_path):
    with pytest.raises(ValueError, match="'dav-9'; choose from dav-2201, dav-3510, Ascend910B3"):
        load_target("dav-9")
    with pytest.raises(ValueError, match=r"gone\.toml: No such file"):
        load_target(tmp_path / "gone.toml")


@pytest.mark.parametrize("name", TARGET_NAMES)
def test_every_rate_has_a_source(name):
    """It stands above the figure, or above its table."""
    source = re.compile(r"\[(manual|table|derived|fitted|assumed)\b")
    for table in built_in_text(name).partition("# Rates.")[2].split("\n\n")[1:]:
        above, _, figures = table.partition("[rates.")
        notes = re.split(r"^\w+ = .*$", figures, flags=re.MULTILINE)[:-1]
        assert source.search(above) or all(map(source.search, notes)), table


@pytest.mark.parametrize(
    ("name", "mhz"), [("Ascend910B3", 1800), ("Ascend910B4", 1650), ("Ascend910B4-1", 1650)]
)
def test_the_parts_with_twenty_cores(name, mhz, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(f'extends = "{name}"\nqueue_depth = 16')
    for target in (load_target(name), load_target(path), load_target(Platform(name).target)):
        assert (target.base, target.cube_cores, target.clock_mhz) == ("dav-2201", 20, mhz)
