"""Flags, mutexes, counters and unit flags: when a row may pass, and whom it releases."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.records import (
    BY_UNIT_FLAG,
    COUNTER_CHANNELS,
    PAIR_CHANNELS,
    UNIT_FLAG_WORDS,
    Channel,
    Core,
    Edge,
    Head,
    IssuedOp,
    Link,
    Row,
    Token,
)
from ascdsl_backends.interpreter.stream.wiring import Order
from ascdsl_isa.machine.core import Pipe, Unit

_AIC, _M, _FIX = int(Unit.AIC), int(Pipe.M), int(Pipe.FIX)
_ONE = np.uint64(1)


@inlined
def new_token(head: Head, tokens: Array[Token], row: Row) -> int:
    index: int = head.free_token
    if index >= 0:
        head.free_token = tokens[index].next
    else:
        index = head.tokens
        head.tokens += 1
    token = tokens[index]
    token.core, token.pipe, token.rank, token.op = row.core, row.pipe, row.rank, row.op
    token.holders = 0
    row.token = index
    return index


@inlined
def let_go(head: Head, tokens: Array[Token], index: int) -> None:
    tokens[index].holders -= 1
    if tokens[index].holders == 0:
        tokens[index].next = head.free_token
        head.free_token = index


@inner
def deliver(
    head: Head, nodes: Array[Link], tokens: Array[Token], channel: Channel, token: int, last: bool
) -> None:
    """Appends a token to a channel's latest delivery, which `last` completes."""
    if head.free_node > 0:
        index = head.free_node
        head.free_node = nodes[index].next
    else:
        head.nodes += 1
        index = head.nodes
    nodes[index].next, nodes[index].token, nodes[index].ends_delivery = 0, token, last
    tokens[token].holders += 1
    if channel.head == 0:
        channel.head = index
    else:
        nodes[channel.tail].next = index
    channel.tail = index
    channel.delivered += last


@inlined
def _take(head: Head, nodes: Array[Link], channel: Channel) -> int:
    """Removes a channel's oldest token. The caller now holds it."""
    index = channel.head
    channel.head = nodes[index].next
    channel.consumed += nodes[index].ends_delivery
    nodes[index].next = head.free_node
    head.free_node = index
    token: int = nodes[index].token
    return token


@inlined
def follow(head: Head, edges: Array[Edge], tokens: Array[Token], token: int, cause: int) -> None:
    edge, source = edges[head.edges], tokens[token]
    edge.core, edge.pipe, edge.rank, edge.op = source.core, source.pipe, source.rank, source.op
    edge.token, edge.cause = token, cause
    head.edges += 1


@inlined
def consume(order: Order, channel: Channel, ticket: int, cause: int) -> None:
    head = order.head[0]
    while channel.consumed < ticket and head.edges < len(order.edges):
        token = _take(head, order.nodes, channel)
        follow(head, order.edges, order.tokens, token, cause)
        let_go(head, order.tokens, token)


@inner
def gather(order: Order, row: Row, op: IssuedOp) -> None:
    """Records a cross-core set. Once every sender has made one, each receiver counts it."""
    head, core = order.head[0], order.cores[row.core]
    token = new_token(head, order.tokens, row)
    deliver(head, order.nodes, order.tokens, order.channels[row.core, op.channel], token, True)
    senders, receivers, counter = _participants(head, order.cores, row.core, op.mode, op.flag_id)
    if op.mode == 0 and head.blocks > head.groups:
        return  # some blocks cannot start until others have ended
    last = -1
    for sender in range(senders[0], senders[1]):
        if order.cores[sender].unit == core.unit:
            last = sender
            if order.channels[sender, op.channel].head == 0:
                return
    for sender in range(senders[0], senders[1]):
        if order.cores[sender].unit == core.unit:
            token = _take(head, order.nodes, order.channels[sender, op.channel])
            for receiver in range(receivers[0], receivers[1]):
                if op.mode != 0 or order.cores[receiver].unit == core.unit:
                    channel = order.channels[receiver, counter]
                    deliver(head, order.nodes, order.tokens, channel, token, sender == last)
            let_go(head, order.tokens, token)
    if op.mode == 0:
        order.cuts[head.cuts] = head.rows + 1
        head.cuts += 1


@inlined
def _participants(
    head: Head, cores: Array[Core], index: int, mode: int, flag_id: int
) -> tuple[tuple[int, int], tuple[int, int], int]:
    """The range of cores whose kind must set, the range that is signalled, and their channel."""
    first = cores[index].group * head.cores_per_group
    end = first + head.cores_per_group
    vectors = first + (cores[first].unit == _AIC)
    on_cube = cores[index].unit == _AIC
    if mode == 0:
        return (0, len(cores)), (0, len(cores)), COUNTER_CHANNELS + flag_id
    if mode == 4 and on_cube:
        peer = min(vectors + flag_id // 16, end)
        return (index, index + 1), (peer, min(peer + 1, end)), PAIR_CHANNELS + flag_id % 16
    if mode == 4:
        counter = PAIR_CHANNELS + flag_id % 16 + 16 * cores[index].sub_block
        return (index, index + 1), (first, vectors), counter
    if mode == 1:
        return (first, end), (end if on_cube else vectors, end), COUNTER_CHANNELS + flag_id
    return (first, end), (vectors, end) if on_cube else (first, vectors), COUNTER_CHANNELS + flag_id


@inlined
def unit_flags_allow(full: Array[np.uint64], block_words: Array[np.uint64], op: IssuedOp) -> bool:
    wanted = ~np.uint64(0) if op.needs_full else np.uint64(0)
    wrong = np.uint64(0)
    for word in range(UNIT_FLAG_WORDS):
        wrong |= (full[word] ^ wanted) & block_words[op.first_block_word + word]
    return bool(wrong == 0)


@inner
def pass_unit_flags(order: Order, row: Row, op: IssuedOp) -> None:
    """Follows the latest row that flipped one of the blocks, and flips them if asked."""
    head, core = order.head[0], order.cores[row.core]
    other = _FIX if row.pipe == _M else _M
    if not op.flips and core.unit_flag_seen[row.pipe] == core.unit_flag_flipped[other]:
        return
    owners, blocks = order.block_tokens[core.group], order.block_words[op.first_block_word :]
    latest = -1
    for block in range(len(owners)):
        if blocks[block >> 6] >> np.uint64(block & 63) & _ONE and owners[block]:
            source = order.tokens[owners[block] - 1]
            if source.pipe == other and source.rank > core.unit_flag_seen[row.pipe]:
                latest, core.unit_flag_seen[row.pipe] = owners[block] - 1, source.rank
    if latest >= 0:
        follow(head, order.edges, order.tokens, latest, BY_UNIT_FLAG)
    if op.flips:
        token = new_token(head, order.tokens, row)
        core.unit_flag_flipped[row.pipe] = row.rank
        for block in range(len(owners)):
            if blocks[block >> 6] >> np.uint64(block & 63) & _ONE:
                if owners[block]:
                    let_go(head, order.tokens, owners[block] - 1)
                owners[block] = token + 1
                order.tokens[token].holders += 1
        for word in range(UNIT_FLAG_WORDS):
            order.full_blocks[core.group, word] ^= blocks[word]
