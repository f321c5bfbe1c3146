"""Compiled code is found again exactly when nothing that it depends on has changed."""

import collections
import os
import time

import numba
import numpy as np
import pytest

from ascdsl_backends import cache
from ascdsl_backends.interpreter.formulas import machine_code
from ascdsl_backends.interpreter.native import code_cache, shortcuts
from ascdsl_backends.interpreter.native.compiler import callback, entry, inner
from ascdsl_backends.interpreter.native.digests import digest_of_code, digest_of_types

SOURCE = """
import enum, types
from ascdsl_backends.interpreter.native.compiler import inner
from ascdsl_backends.interpreter.native.intrinsics import INT, primitive
STEP, UNUSED = 3, 4
limits = types.ModuleType("limits")
limits.TOP, limits.BOTTOM = 5, 6
Mode = enum.IntEnum("Mode", {"ON": 7})
combine = primitive(INT, INT)(lambda builder, x: builder.add(x, x))
@inner
def helper(x):
    return combine(x) * STEP + limits.TOP + Mode.ON + 8
def loop(x):
    return helper(x)
"""


def digest(source, file="a.py"):
    scope = {"__name__": "loops"}
    exec(compile(source, file, "exec"), scope)
    return digest_of_code(scope["loop"])


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [(old, "9", old in "3578") for old in "345678"] + [("builder.add", "builder.mul", True)],
)
def test_the_digest_follows_what_the_code_reads_and_calls(old, new, matters):
    assert (digest(SOURCE.replace(old, new)) != digest(SOURCE)) == matters


def test_the_digest_ignores_paths_and_lines():
    assert digest("\n\n# A remark.\n" + SOURCE, "elsewhere/b.py") == digest(SOURCE)


def test_the_order_of_a_tuples_fields_counts():
    pairs = [collections.namedtuple("Pair", names)(1, 2) for names in ("a b", "b a")]
    assert len({digest_of_types((numba.typeof(pair),)) for pair in pairs}) == 2


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    return tmp_path / "cache/ascdsl/machine-code"


def scaler(factor):
    @inner
    def scale(x):
        return x * factor

    return entry(lambda x: scale(x))


def run_and_count_compilations(function, *arguments):
    with numba.core.event.install_recorder("numba:compile") as recorder:
        return function(*arguments), len(recorder.buffer)


def test_closures_are_kept_apart_and_found_again(folder):
    assert (scaler(2)(5), scaler(3)(5)) == (10, 15)
    assert run_and_count_compilations(scaler(3), 5) == (15, 0)
    assert run_and_count_compilations(scaler(2), 5) == (10, 0)


def test_each_type_of_argument_has_its_own_code(folder):
    first = entry(lambda values, x: values[0] + x)
    assert first(np.ones(1, np.int8), 2) == 3
    assert first(np.ones(1, np.int8), 0.5) == 1.5
    assert first(np.full(1, 0.25), 2) == 2.25


def test_a_callback_is_found_again(folder):
    def make(offset):
        return callback(lambda x: x + offset, numba.int64(numba.int64))

    assert make(1).ctypes(5) == 6
    again = make(1)
    assert (again.ctypes(5), again.cache_hits) == (6, 1)


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-50], flip_a_bit])
def test_a_damaged_file_is_replaced(folder, damage):
    scaler(2)(5)
    (kept,) = folder.glob("*.zip")
    kept.write_bytes(damage(kept.read_bytes()))
    result, compilations = run_and_count_compilations(scaler(2), 5)
    assert result == 10 and compilations > 0
    assert run_and_count_compilations(scaler(2), 5) == (10, 0)


def test_numbas_own_setting_moves_the_cache(folder, monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "chosen"))
    scaler(2)(5)
    assert [path.parts[-4] for path in tmp_path.rglob("*.zip")] == ["chosen"]


@pytest.fixture
def temporary(monkeypatch, tmp_path):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


def test_a_read_only_cache_is_read_and_new_code_goes_elsewhere(folder, temporary, monkeypatch):
    scaler(2)(5)
    before = set(folder.iterdir())
    # Permissions do not stop root, who runs the tests in many containers.
    monkeypatch.setattr(os, "access", lambda path, mode: path.is_relative_to(temporary))
    assert run_and_count_compilations(scaler(2), 5) == (10, 0)
    assert scaler(3)(5) == 15
    assert run_and_count_compilations(scaler(3), 5) == (15, 0)
    assert set(folder.iterdir()) == before


def test_nothing_need_be_writable(folder, monkeypatch, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "cache"))
    assert scaler(2)(5) == 10


def test_a_temporary_folder_that_others_can_write_is_not_trusted(folder, temporary, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    private = cache.cache_folder()
    assert private.parent == temporary
    private.chmod(0o777)
    assert cache.cache_folder() != private


def test_pruning_keeps_what_was_used_last(monkeypatch, tmp_path):
    monkeypatch.setattr(code_cache, "BYTES_KEPT", 25)
    days = {"a.o": 3, "b.zip": 9, "d.o": 8, "c.zip": 1, "old.lock": 2, "new.lock": 0}
    for name, age in days.items():
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (time.time() - age * 24 * 3600,) * 2)
    code_cache.prune(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"a.o", "c.zip", "new.lock"}


def test_compiling_a_formula_prunes_the_formulas(monkeypatch, folder):
    monkeypatch.setattr(code_cache, "BYTES_KEPT", 1 << 16)
    old = folder.with_name("formulas") / "old.o"
    old.parent.mkdir(parents=True)
    old.write_bytes(bytes(1 << 16))
    os.utime(old, (0, 0))
    machine_code._compile("new", ["define void @new() { ret void }"])
    assert [path.name for path in old.parent.iterdir()] == ["new.o"]


def test_an_untested_numba_gets_no_private_option(monkeypatch):
    monkeypatch.setattr(shortcuts, "APPLY", False)
    assert not any(shortcuts.options(role) for role in ("entry", "inner", "callback"))
