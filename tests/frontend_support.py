"""Helpers for tests of the language."""

import itertools
import linecache
import textwrap

import numpy as np
import pytest

import ascdsl as asc

_cells = itertools.count()


def run_cell(source, **names):
    """Runs source as a notebook does: under a made-up file name that linecache knows."""
    source = textwrap.dedent(source)
    file = f"<cell {next(_cells)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace = {"asc": asc, "__name__": "__main__", **names}
    exec(compile(source, file, "exec", dont_inherit=True), namespace)
    return namespace


@asc.jit
def storing(out, function: asc.ConstExpr, args):
    results = asc.GlobalTensor()
    results.set_global_buffer(out)
    returned = function(*args)
    values = returned if isinstance(returned, tuple | list) else [returned]
    for index, value in enumerate(values):
        results.set_value(index + 1, value)
    results.set_value(0, len(values))


def on_chip(function, *args, dtype=np.int64):
    """What a @jit helper returns when its arguments are run-time values, as a list."""
    out = np.zeros(64, dtype)
    with asc.options(timing=False):
        storing[1](out, function, args)
    return out[1 : 1 + int(out[0])].tolist()


def on_host(function, *args):
    returned = function(*args)
    return list(returned) if isinstance(returned, tuple | list) else [returned]


def finding(action, *args, **kwargs):
    """The first diagnostic of the KernelError that the call raises."""
    with pytest.raises(asc.KernelError) as caught:
        action(*args, **kwargs)
    return caught.value.diagnostics[0]


def source_of(diagnostic):
    place = diagnostic.locations[0]
    return linecache.getline(place.file, place.line).strip()
