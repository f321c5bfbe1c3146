"""The hash table that finds an operation by its key, and the templates that add missing ones."""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import load64, mixed
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.records import (
    KEY_LENGTH,
    SiteLayout,
)
from ascdsl_backends.interpreter.stream.wiring import Lookup, Order
from ascdsl_backends.interpreter.symbolic.running import APPENDED, run_template

_HASH_MASK = (1 << 31) - 1


@inlined
def _hash_of(words: Array[int], first: int) -> int:
    hashed = 0
    for word in range(first, first + words[first + KEY_LENGTH]):
        hashed = mixed(hashed, words[word])
    return hashed & _HASH_MASK


@inlined
def has_key(order: Order, lookup: Lookup, number: int) -> bool:
    key, first, same = lookup.key, order.ops[number].first_key, 0
    while same < key[KEY_LENGTH] and lookup.keys[first + same] == key[same]:
        same += 1
    return same == key[KEY_LENGTH]


@inner
def probe(order: Order, lookup: Lookup) -> int:
    """The operation that has `lookup.key`, or -1."""
    hashed, mask = _hash_of(lookup.key, 0), len(lookup.slots) - 1
    slot = hashed & mask
    while lookup.slots[slot, 1]:
        if lookup.slots[slot, 0] == hashed and has_key(order, lookup, lookup.slots[slot, 1] - 1):
            return lookup.slots[slot, 1] - 1
        slot = (slot + 1) & mask
    return -1


@inner
def provide(order: Order, lookup: Lookup, layout: SiteLayout) -> bool:
    """After a probe has failed. Returns whether it is worth another one."""
    catalog, mask = lookup.catalog[0], len(lookup.slots) - 1
    if catalog.indexed == load64(catalog.count_at):
        catalog.outcome = 0
        if layout.template and catalog.indexed < order.head[0].max_operations:
            code, registers = lookup.templates, lookup.registers
            catalog.outcome = run_template(code, registers, lookup.key, layout.template)
        if catalog.outcome != APPENDED:
            return False
        layout.instances += 1
    while catalog.indexed < load64(catalog.count_at):
        op = order.ops[catalog.indexed]
        catalog.indexed += 1
        if op.keyed:
            hashed = _hash_of(lookup.keys, op.first_key)
            slot = hashed & mask
            while lookup.slots[slot, 1]:
                slot = (slot + 1) & mask
            lookup.slots[slot, 0], lookup.slots[slot, 1] = hashed, catalog.indexed
    return True
