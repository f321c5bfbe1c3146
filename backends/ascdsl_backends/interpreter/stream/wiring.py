"""The arrays that compiled code issues into."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ascdsl_backends.interpreter.bytecode.operations import Bytecode
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.poll_records import Change, LoggedWrite, Poller, PollHead
from ascdsl_backends.interpreter.stream.records import (
    Buffer,
    CatalogHead,
    Channel,
    Core,
    Edge,
    Extent,
    Head,
    IssuedOp,
    Link,
    LoggedAccess,
    Placement,
    Relocation,
    Row,
    SiteLayout,
    Token,
)


class Order(NamedTuple):
    """The state of the pipes, flags and counters, and the batch that they release rows into."""

    head: Array[Head]
    cores: Array[Core]
    ops: Array[IssuedOp]
    block_words: Array[np.uint64]
    """The unit flags that operations concern, as bits."""
    queues: Array[Array[Array[Row]]]
    """Rows that are issued but not released, by core, pipe and rank."""
    channels: Array[Array[Channel]]
    nodes: Array[Link]
    tokens: Array[Token]
    full_blocks: Array[Array[np.uint64]]
    """Per group, a bit for each unit flag."""
    block_tokens: Array[Array[int]]
    """Per group and unit flag, 1 + the token of the row that last flipped it."""
    rows: Array[Row]
    edges: Array[Edge]
    cuts: Array[int]
    accesses: Array[LoggedAccess]
    """It has no room unless the launch is being debugged."""
    polls: Array[PollHead]
    pollers: Array[Poller]
    writes: Array[Array[LoggedWrite]]
    """Two rings: the latest small writes to GM, and the latest large ones."""
    changes: Array[Change]
    """A direct-mapped table, by address."""


class Lookup(NamedTuple):
    """What turns a site's words into a row."""

    sites: Array[SiteLayout]
    keys: Array[int]
    slots: Array[Array[int]]
    key: Array[int]
    """The key being looked up. If it is new, the site's places follow it."""
    catalog: Array[CatalogHead]
    templates: Array[Bytecode]
    registers: Array[int]
    """Those of the templates."""
    extents: Array[Extent]
    relocations: Array[Relocation]
    placements: Array[Placement]
    buckets: Array[int]
    """A hash table of the placements."""
    buffers: Array[Buffer]
    offsets: Array[Array[Array[int]]]
    sizes: Array[int]
    poisoned: Array[int]
    """For each on-chip buffer, by its offset / 512: the bytes below this have been prepared."""
    activity: Array[Array[Array[Array[int]]]]
    """Per core, pipe and direction, the 32-byte blocks of UB touched since the pipe drained."""
    runs: Array[Array[int]]
    """Per core, a small cache of the rows that further scalar accesses may extend."""
