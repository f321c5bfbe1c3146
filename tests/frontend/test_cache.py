"""A launch never runs a stale Program, and compiles no more often than it has to."""

import linecache
import sys
import types

import pytest

import ascdsl as asc
from frontend_support import finding, on_chip, run_cell

PRELUDE = """
import argparse, collections, contextvars, enum, functools, operator, os, pathlib, threading
import logging, weakref
import numpy as np
import settings_module as cfg

class Fields(dict):
    pass

class Mode(enum.Enum):
    A = 1
    def tile(self):
        return S

class Base:
    T = 2
    @property
    def tile(self):
        return S
    def __getitem__(self, key):
        return S

class Derived(Base):
    pass

def lazily():
    import settings_module
    return settings_module.T

def by_name(name): return globals()[name]
def plain(module): return module.T
def default(n=2): return n

@asc.jit
def tile_of(module, n=2):
    return module.T if module else n

@functools.cache
def cached():
    return S

S, args, fields, obj = 2, argparse.Namespace(t=2), Fields(), Derived()
fields.t = plain.t = tile_of.t = Mode.A.t = 2
local, variable = threading.local(), contextvars.ContextVar("t", default=2)
local.t, table, data = 2, np.array([2]), bytearray([2])
proxy, nested = weakref.ref(args), collections.ChainMap({"t": [(2,)]})
parent, log = weakref.proxy(args), logging.Logger("kernel", logging.INFO)
"""

ROUTES = {
    "tile_of(cfg)": "cfg.T = 3",
    "plain(cfg)": "cfg.T = 3",
    "lazily()": "cfg.T = 3",
    "getattr(cfg, 'T')": "cfg.T = 3",
    "vars(cfg)['T']": "cfg.T = 3",
    "operator.attrgetter('T')(cfg)": "cfg.T = 3",
    "getattr(cfg, 'U', 2)": "cfg.U = 3",
    "by_name('S')": "S = 3",
    "Mode.A.tile()": "S = 3",
    "Mode.A.t": "Mode.A.t = 3",
    "obj.tile": "S = 3",
    "obj[0]": "S = 3",
    "obj.T": "Base.T = 3",
    "cached()": "S = 3; cached.cache_clear()",
    "args.t": "args.t = 3",
    "proxy().t": "args.t = 3",
    "parent.t": "args.t = 3",
    "log.getEffectiveLevel() // 10": "log.setLevel(30)",
    "fields.t": "fields.t = 3",
    "plain.t": "plain.t = 3",
    "tile_of.t": "tile_of.t = 3",
    "default()": "default.__defaults__ = (3,)",
    "local.t": "local.t = 3",
    "variable.get()": "variable.set(3)",
    "table[0]": "table[0] = 3",
    "data[0]": "data[0] = 3",
    "nested['t'][0][0]": "nested['t'][0] = (3,)",
    "abs(-2)": "abs = lambda n: 3",
    "int(os.environ['TILE'])": "os.environ['TILE'] = '3'",
    "int(os.getenv('TILE'))": "os.environ['TILE'] = '3'",
    "int(path.read_text())": "path.write_text('3')",
}
NEVER_CACHED = ("vars", "operator", "by_name", "int(path", "log")


@pytest.fixture
def settings(monkeypatch):
    module = types.ModuleType("settings_module")
    module.T = 2
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setenv("TILE", "2")
    return module


@pytest.mark.parametrize(("value", "change"), ROUTES.items(), ids=ROUTES)
def test_a_changed_constant_is_seen(settings, tmp_path, value, change):
    (path := tmp_path / "tile").write_text("2")
    cell = run_cell(f"{PRELUDE}\n@asc.jit\ndef f():\n    return {value}", path=path)
    assert on_chip(cell["f"]) == on_chip(cell["f"]) == [2]
    assert asc.last_task().cached != value.startswith(NEVER_CACHED)
    exec(change, cell)
    assert on_chip(cell["f"]) == [3]


def test_a_module_as_a_constant_argument(settings):
    @asc.jit
    def kernel(module: asc.ConstExpr):
        asc.static_assert(module.T == 2, "changed")

    kernel.compile(settings)
    settings.T = 3
    assert finding(kernel.compile, settings).message == "changed"


def test_a_global_that_the_kernel_does_not_read_keeps_the_program():
    cell = run_cell("A, B = 1, 2\n@asc.jit\ndef f():\n    return A if A else B")
    on_chip(cell["f"])
    cell["B"] = 3
    assert on_chip(cell["f"]) == [1]
    assert asc.last_task().cached


FACTORY = "{}\ndef make():\n    @asc.jit\n    def f():\n        return {}\n    return f\n"


@pytest.mark.parametrize("imports", ["import ascdsl as asc", ""])
def test_a_file_that_is_edited_before_its_kernel_is_made(tmp_path, imports):
    (path := tmp_path / "edited.py").write_text(FACTORY.format(imports, 1))
    module = {"asc": asc, "__name__": "edited"}
    exec(compile(path.read_text(), str(path), "exec"), module)
    path.write_text(FACTORY.format(imports, 222))
    if imports:
        assert on_chip(module["make"]()) == [1]
    else:  # nothing told us of the file while it had its old text
        assert "the file has changed" in finding(on_chip, module["make"]()).message


def test_a_cell_that_a_magic_compiles():
    def time_magic(cell):
        exec(compile(cell, "<timed exec>", "exec"), namespace := {"asc": asc})
        return namespace

    assert "<timed exec>" not in linecache.cache
    assert on_chip(time_magic("@asc.jit\ndef f(n):\n    return n + 1\n")["f"], 2) == [3]
