"""Checks a Catalog's templates against the Python that they stand for."""

import numpy as np

from ascdsl_backends.interpreter.native.compiler import entry
from ascdsl_backends.interpreter.stream.catalog import Catalog
from ascdsl_backends.interpreter.stream.records import KEY_SITE, KEY_WORDS
from ascdsl_backends.interpreter.symbolic.running import APPENDED, run_template


@entry
def run(code, registers, inputs, start):
    return run_template(code, registers, inputs, start)


def taken_back(tables, counts):
    """The bytes that each table has gained, which it then loses again."""
    gained = []
    for table, count in zip(tables, counts, strict=True):
        new = table.array[count : table.count].view(np.uint8)
        gained.append(new.tobytes())
        new[:], table.count = 0, count
    return gained


def agrees(catalog, key):
    """Whether a template takes the key. If one does, it must append what Python would."""
    templates, counts = catalog.templates, catalog.templates.counts()
    start = catalog.site_records.array[key[KEY_SITE]].template
    arrays = templates.code.array, templates.registers.array, np.array(key, np.int64)
    if not start or run(*arrays, start) != APPENDED:
        assert templates.counts() == counts
        return False
    model = catalog.ops.array[catalog.ops.count - 1].model
    from_template = taken_back(templates.tables, counts)
    elaborated = catalog._elaborator.entry(key)
    operation, expected = elaborated.operation, catalog.entries[model].operation
    assert not (operation.warnings or [*operation.instruction.findings(catalog.target)])
    assert (operation.pipe, operation.sync) == (expected.pipe, expected.sync)
    catalog._add(elaborated, key, model)
    assert from_template == taken_back(templates.tables, counts), operation.instruction
    return True


def varied(key, random):
    """The key with a few of its numbers changed, by little or by much."""
    key = list(key)
    for _ in range(random.choice([1, 1, 2, 3]) if key[KEY_WORDS:] else 0):
        at, unit = random.randrange(KEY_WORDS, len(key)), random.choice([1, 1, 8, 16, 32, 64, 512])
        changed = key[at] + unit * random.randint(-4, 4)
        key[at] = random.choice([changed, changed, changed, key[at] // 2, 2 * key[at], 0, 1])
        key[at] = max(min(key[at], 2**63 - 1), -(2**63))
    return key


def vary_every_operation(monkeypatch, random, tries):
    """Every operation is now traced, and its template is tried on other numbers.

    Returns a list that gains the mnemonic for each try that a template takes.
    """
    define, taken = Catalog.define, []

    def define_and_vary(catalog, *arguments):
        key = catalog._elaborator.with_places(catalog.key)
        define(catalog, *arguments)
        mnemonic = catalog.sites[key[KEY_SITE]].issue.instruction.mnemonic
        taken.extend(mnemonic for _ in range(tries) if agrees(catalog, varied(key, random)))

    monkeypatch.setattr(Catalog, "_is_hot", lambda *arguments: True)
    monkeypatch.setattr(Catalog, "define", define_and_vary)
    return taken
