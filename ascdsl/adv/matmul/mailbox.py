"""How the vector cores of a block have their cube core multiply for them.

A cube core can wait only for both of its vector cores at once, so they talk in rounds. Each
vector core writes a message to its slot in the workspace and sets a flag; the cube core serves
both and sets another. A vector core with nothing more to ask answers each round with `_RESTING`
or `_DONE` until the other has nothing either.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ascdsl.adv.matmul.shapes import BlockTiling
from ascdsl.adv.matmul.worker import Option, Request, Worker, tensor_at
from ascdsl.language import core
from ascdsl.language.builder import get_target, requested_kind
from ascdsl.language.core import GlobalAddress, GlobalTensor, HardEvent, PipeID
from ascdsl.language.scalars import Bool, Int
from ascdsl.queues.resources import resources
from ascdsl.runtime import jit
from ascdsl_isa.instructions.definition.sync import CROSS_CORE_IDS
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import KernelKind, Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target

# A message starts with one of these, or with the number of the Matmul that asks, from 1.
_DONE, _RESTING = -1, 0
_ASKED, _SERVED, _UB_FREE = 0, 1, 0
_TO_ALL, _TO_ONE = 2, 4
_SLOT_BYTES = 512
_LINE_WORDS = 8
_REQUEST_WORDS = len(Request._fields)
_MESSAGE_WORDS = 1 + _REQUEST_WORDS + len(BlockTiling._fields)


def vector_cores() -> int:
    return 1 if requested_kind() is KernelKind.MIX_1_1 else 2


def cube_reaches_ub() -> bool:
    """Whether Fixpipe can write to UB, and one vector core can say when it may."""
    return get_target().arch == 3510 and vector_cores() == 2


def _staging_bytes(target: Target) -> int:
    return target.usable(Space.UB, KernelKind.VECTOR)


def workspace_bytes(target: Target, cores: int) -> int:
    """Every vector core's slot comes first, then the room for its results."""
    return cores * (_SLOT_BYTES + _staging_bytes(target))


def _slot(workspace: GlobalAddress, vector_core: Int) -> GlobalTensor:
    return tensor_at(workspace.address + vector_core * _SLOT_BYTES, dtypes.int64, "workspace")


def _flush(slot: GlobalTensor, words: int) -> None:
    """Sends out this core's stores, and drops lines that another core may have changed."""
    for word in range(0, words, _LINE_WORDS):
        core.data_cache_clean_and_invalid(core.CacheLine.SINGLE_CACHE_LINE, dst=slot[word])


class Mailbox:
    """A vector core's end."""

    def __init__(self, workspace: GlobalAddress) -> None:
        self._workspace = workspace
        self._slot = _slot(workspace, core.get_block_idx())
        self._unanswered: Any = False

    def staging(self, dtype: DType) -> GlobalTensor:
        """This core's part of the workspace for results on their way to UB."""
        slots = core.get_block_num() * vector_cores() * _SLOT_BYTES
        offset = slots + core.get_block_idx() * _staging_bytes(get_target())
        return tensor_at(self._workspace.address + offset, dtype, "workspace")

    @jit
    def ask(self, number: int, request: Request, tiling: BlockTiling, after_stores: Bool) -> None:
        """The cube core starts after this core's earlier loads, and stores too if so asked."""
        self.wait()
        if after_stores:
            resources().events.order(HardEvent.MTE3_MTE2)
        self._send((number, *request, *tiling))
        if cube_reaches_ub() and request.has(Option.TO_UB):
            core.cross_core_set_flag(_UB_FREE, _TO_ONE, PipeID.PIPE_V)

    @jit
    def wait(self) -> None:
        """Stops the scalar unit until the latest request is carried out."""
        if self._unanswered:
            core.cross_core_wait_flag(_SERVED, _TO_ALL)
            self._unanswered = False

    def rest(self) -> None:
        """Returns once the other vector core needs no more rounds to reach a `sync_all`."""
        self._idle(_RESTING)

    def close(self) -> None:
        self._idle(_DONE)

    @jit
    def _idle(self, word: int) -> None:
        self.wait()
        while True:
            self._send((word,))
            self.wait()
            if self._slot.get_value(0) <= word:
                break

    def _send(self, words: Sequence[Int]) -> None:
        for index, word in enumerate(words):
            self._slot.set_value(index, word)
        _flush(self._slot, len(words))
        core.cross_core_set_flag(_ASKED, _TO_ALL, PipeID.PIPE_MTE2)
        self._unanswered = True


@jit
def serve(workspace: GlobalAddress, workers: Sequence[Worker]) -> None:
    """The cube core's end. It returns when both vector cores are done."""
    first = core.get_block_idx() * vector_cores()
    words = core.array(dtypes.int64, vector_cores())
    busiest: Any = _RESTING
    while busiest != _DONE:
        core.cross_core_wait_flag(_ASKED, _TO_ALL)
        busiest = _DONE
        for sub_block in range(vector_cores()):
            slot = _slot(workspace, first + sub_block)
            words[sub_block] = word = slot.get_value(0)
            busiest = max(busiest, word)
            if word > _RESTING:
                _serve_request(slot, word, sub_block, workers)
            _flush(slot, _MESSAGE_WORDS)
        for sub_block in range(vector_cores()):
            if words[sub_block] <= _RESTING:
                slot = _slot(workspace, first + sub_block)
                slot.set_value(0, busiest)
                _flush(slot, 1)
        core.cross_core_set_flag(_SERVED, _TO_ALL, PipeID.PIPE_FIX)
    for worker in workers:
        worker.close()


@jit
def _serve_request(
    slot: GlobalTensor, number: Int, sub_block: Int, workers: Sequence[Worker]
) -> None:
    words = [slot.get_value(index) for index in range(1, _MESSAGE_WORDS)]
    request, tiling = Request(*words[:_REQUEST_WORDS]), BlockTiling(*words[_REQUEST_WORDS:])
    if cube_reaches_ub() and request.has(Option.TO_UB):
        flag_id = _UB_FREE + sub_block * CROSS_CORE_IDS
        core.cross_core_wait_flag(flag_id, _TO_ONE, PipeID.PIPE_FIX)
    for index, worker in enumerate(workers, start=1):
        if number == index:
            for other in workers:
                if other is not worker:
                    other.close()
            worker.run(request, tiling, sub_block)
