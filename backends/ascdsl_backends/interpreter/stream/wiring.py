"""The arrays that compiled code issues into."""

from __future__ import annotations

from typing import NamedTuple

from ascdsl_backends.interpreter.native.tables import Records


class Order(NamedTuple):
    """The state of the pipes, flags and counters, and the batch that they release rows into."""

    head: Records
    cores: Records
    ops: Records
    queues: Records
    """Rows that are issued but not released, by core, pipe and rank."""
    channels: Records
    nodes: Records
    tokens: Records
    full_blocks: Records
    """Per group, a bit for each unit flag."""
    block_tokens: Records
    """Per group and unit flag, 1 + the token of the row that last flipped it."""
    rows: Records
    edges: Records
    cuts: Records


class Lookup(NamedTuple):
    """What turns a site's words into a row."""

    sites: Records
    keys: Records
    slots: Records
    key: Records
    """The key being looked up."""
    extents: Records
    buffers: Records
    offsets: Records
    sizes: Records
    poisoned: Records
    """For each on-chip buffer, by its offset / 512: the bytes below this have been prepared."""
    activity: Records
    """Per core, pipe and direction, the 32-byte blocks of UB touched since the pipe drained."""
    defined: Records
    runs: Records
    """Per core, a small cache of the rows that further scalar accesses may extend."""
