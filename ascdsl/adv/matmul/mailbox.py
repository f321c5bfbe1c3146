"""How the vector cores of a block have their cube core multiply for them.

Each vector core writes its messages to a slot in the workspace. The cube core polls the slots, and
answers each message with a cross-core flag. So neither vector core ever waits for the other.

An access to GM is the dearest thing that a scalar unit does. So both ends keep the words of the
latest message, and only those that change are sent. The first word says which they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ascdsl.adv.matmul.feed import tensor_at
from ascdsl.adv.matmul.shapes import BlockTiling
from ascdsl.adv.matmul.tscm import COPY, carry_out_copy
from ascdsl.adv.matmul.worker import Option, Request, Worker
from ascdsl.language import copy, core
from ascdsl.language.builder import get_target, requested_kind, require
from ascdsl.language.core import GlobalAddress, GlobalTensor, HardEvent, LocalTensor, PipeID
from ascdsl.language.core.compile_time import static_range
from ascdsl.language.scalars import Bool, Int, round_up
from ascdsl.queues.resources import resources
from ascdsl.runtime import jit
from ascdsl_isa.diagnostics import Kind
from ascdsl_isa.instructions.definition.sync import CROSS_CORE_IDS
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import KernelKind, Unit
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType

_TO_ALL, _TO_ONE = 2, 4
_SERVED, _UB_FREE = 1, 0
"""Ids in mode 4."""
_SLOT_BYTES = 512
_LINE_WORDS = 8
WORKSPACE_BYTES = 16 << 20
"""Every vector core's slot comes first, and then its room for data."""

_HEAD = {"changed": 16, "turn": 1, "number": 3, "atomic": 2, "options": 16}
"""The fields of the first word, with their bits. `turn` makes each differ from the one before."""
_BODY = (
    *({name: 64} for name in ("a", "b", "c", "bias")),
    {"m": 32, "n": 32},
    {"k": 32, "a_pitch": 32},
    {"b_pitch": 32, "c_pitch": 32},
    {"scale": 64},
    {"base_m": 16, "base_n": 16, "base_k": 16, "a_buffers": 2, "b_buffers": 2, "l0_buffers": 2},
    {"a_steps": 16, "b_steps": 16, "l0c_buffers": 2, "l1_start": 24},
    {"a_companion": 64},
    {"b_companion": 64},
    {"a_companion_pitch": 32, "b_companion_pitch": 32},
)
"""What changes from tile to tile shares a cache line with the first word."""
_DONE = -1


def vector_cores() -> int:
    return 1 if requested_kind() is KernelKind.MIX_1_1 else 2


def cube_reaches_ub() -> bool:
    """Whether Fixpipe can write to UB, and the cube core can talk with one vector core alone."""
    return get_target().arch == 3510 and vector_cores() == 2


def _staging_bytes() -> int:
    """One vector core's room for results, from its start up, and operands, from its end down."""
    return (WORKSPACE_BYTES // get_target().cores(Unit.AIV) // _SLOT_BYTES - 1) * _SLOT_BYTES


def _slot(workspace: GlobalAddress, vector_core: Int) -> GlobalTensor:
    return tensor_at(workspace.address + vector_core * _SLOT_BYTES, dtypes.int64, "workspace")


def _flush(line: GlobalTensor) -> None:
    """Sends out this core's stores, and drops what another core may have changed."""
    core.data_cache_clean_and_invalid(core.CacheLine.SINGLE_CACHE_LINE, dst=line)


def _packed(fields: dict[str, int], values: dict[str, Any]) -> Any:
    word, shift = 0, 0
    for name, bits in fields.items():
        word, shift = word | values[name] << shift, shift + bits
    return word


def _unpacked(fields: dict[str, int], word: Any) -> dict[str, Any]:
    values, shift = {}, 0
    for name, bits in fields.items():
        values[name] = word if bits == 64 else word >> shift & (1 << bits) - 1
        shift += bits
    return values


def _reaches_second_line(changed: Any) -> Any:
    return changed >= 1 << _LINE_WORDS - 1


class Mailbox:
    """A vector core's end."""

    def __init__(self, workspace: GlobalAddress) -> None:
        self._workspace = workspace
        self._slot = _slot(workspace, core.get_block_idx())
        self._sent = core.array(dtypes.int64, len(_BODY))
        self._turn: Any = 0
        self._unanswered: Any = True
        """The first answer says that the cube core has cleared the slot."""
        self._staged: Any = 0

    def staging(self, dtype: DType, count: Int = 0) -> GlobalTensor:
        """This core's part of the workspace, for `count` elements on their way to UB."""
        size = self._staged + count * dtype.sizeof()
        require(
            size <= _staging_bytes(),
            Kind.BOUNDS,
            f"the operands that come from UB and the result that goes there need {size} bytes of "
            f"the workspace, and a core has {_staging_bytes()}; use smaller tensors, and give each "
            "operand its largest tensor first",
        )
        cores = core.get_block_num() * vector_cores()
        offset = cores * _SLOT_BYTES + core.get_block_idx() * _staging_bytes()
        return tensor_at(self._workspace.address + offset, dtype, "workspace")

    def reserve(self, size: Int) -> Any:
        """The GM address of `size` more bytes for operands."""
        self._staged += round_up(size, BLOCK_BYTES)
        return self.staging(dtypes.uint8).address + _staging_bytes() - self._staged

    def stage(self, address: Int, tensor: LocalTensor) -> None:
        """Copies an operand from UB to where the cube core can read it."""
        self.wait()
        resources().events.order(HardEvent.V_MTE3)
        params = copy.DataCopyExtParams(1, tensor.dtype.bytes(tensor.get_size()))
        given = tensor.reinterpret_cast(dtypes.uint8)
        copy.data_copy_pad(tensor_at(address, dtypes.uint8, "workspace"), given, params)

    @jit
    def ask(self, number: int, request: Request, tiling: BlockTiling, after_stores: Bool) -> None:
        """The cube core starts after this core's earlier loads, and stores too if so asked."""
        self.wait()
        values, changed = request._asdict() | tiling._asdict(), 0
        for index, fields in enumerate(_BODY):
            word = _packed(fields, values)
            if word != self._sent[index]:
                self._sent[index] = word
                self._slot.set_value(1 + index, word)
                changed |= 1 << index
        if _reaches_second_line(changed):
            _flush(self._slot[_LINE_WORDS])
        resources().events.order(HardEvent.MTE2_S)
        if after_stores:
            resources().events.order(HardEvent.MTE3_S)
        self._turn ^= 1
        self._post(
            _packed(_HEAD, values | {"changed": changed, "turn": self._turn, "number": number})
        )
        self._unanswered = True
        if cube_reaches_ub() and request.has(Option.TO_UB):
            core.cross_core_set_flag(_UB_FREE, _TO_ONE, PipeID.PIPE_V)

    @jit
    def wait(self) -> None:
        """Stops the scalar unit until the latest request is carried out."""
        if self._unanswered:
            if cube_reaches_ub():
                core.cross_core_wait_flag(_SERVED, _TO_ONE)
            else:
                core.cross_core_wait_flag(core.get_sub_block_idx(), _TO_ALL)
            self._unanswered = False

    def close(self) -> None:
        self.wait()
        self._post(_DONE)

    def _post(self, head: Int) -> None:
        self._slot.set_value(0, head)
        _flush(self._slot)


def _answer(sub_block: Int) -> None:
    """In mode 2 both vector cores get the signal, so each has an id that the other ignores."""
    if cube_reaches_ub():
        core.cross_core_set_flag(_SERVED + sub_block * CROSS_CORE_IDS, _TO_ONE, PipeID.PIPE_FIX)
    else:
        core.cross_core_set_flag(sub_block, _TO_ALL, PipeID.PIPE_FIX)


@jit
def serve(workspace: GlobalAddress, workers: Sequence[Worker]) -> None:
    """The cube core's end. It returns when its vector cores are done."""
    cores = vector_cores()
    first = core.get_block_idx() * cores
    for sub_block in range(cores):
        slot = _slot(workspace, first + sub_block)
        slot.set_value(0, 0)
        _flush(slot)
        _answer(sub_block)
    heads, words = core.array(dtypes.int64, cores), core.array(dtypes.int64, cores * len(_BODY))
    clients, arrived, sub_block = cores, 0, cores - 1
    while clients:
        sub_block, head = _poll(workspace, first, heads, sub_block)
        heads[sub_block] = head
        if head == _DONE:
            clients -= 1
            continue
        _receive(_slot(workspace, first + sub_block), head, words, sub_block * len(_BODY))
        shared = _is_shared(head, workers)
        arrived = (arrived + 1) % cores if shared else arrived
        if not (shared and arrived):
            asker = 0 if shared else sub_block
            askers = cores if shared else 1
            _carry_out(heads[asker], words, asker, askers, workers)
            for each in range(asker, asker + askers):
                _answer(each)
    for worker in workers:
        worker.close()


@jit
def _poll(workspace: GlobalAddress, first: Int, heads: Any, latest: Int) -> tuple[Any, Any]:
    """Waits for a new first word. The core that was served last is looked at last."""
    cores = vector_cores()
    while True:
        for step in static_range(1, cores + 1):
            sub_block = (latest + step) % cores
            slot = _slot(workspace, first + sub_block)
            _flush(slot)
            head = slot.get_value(0)
            if head != heads[sub_block]:
                return sub_block, head


@jit
def _receive(slot: GlobalTensor, head: Int, words: Any, start: Int) -> None:
    changed = _unpacked(_HEAD, head)["changed"]
    if _reaches_second_line(changed):
        _flush(slot[_LINE_WORDS])
    for index in range(len(_BODY)):
        if changed >> index & 1:
            words[start + index] = slot.get_value(1 + index)


def reads_l1(workers: Sequence[Worker]) -> bool:
    return any(worker.reads_l1 for worker in workers)


def _is_shared(head: Int, workers: Sequence[Worker]) -> Any:
    """Whether it waits until both vector cores have asked, and then runs once."""
    number, shared = _unpacked(_HEAD, head)["number"], False
    for index, worker in enumerate(workers, start=1):
        if worker.shared:
            shared |= number == index
    return shared


def _message(head: Int, words: Any, sub_block: Int) -> tuple[Any, Request, BlockTiling]:
    values = _unpacked(_HEAD, head)
    for index, fields in enumerate(_BODY):
        values |= _unpacked(fields, words[sub_block * len(_BODY) + index])
    request = Request(*(values[name] for name in Request._fields))
    return values["number"], request, BlockTiling(*(values[name] for name in BlockTiling._fields))


@jit
def _carry_out(
    head: Int, words: Any, sub_block: Int, askers: Int, workers: Sequence[Worker]
) -> None:
    number, request, tiling = _message(head, words, sub_block)
    if cube_reaches_ub() and request.has(Option.TO_UB):
        for each in range(sub_block, sub_block + askers):
            core.cross_core_wait_flag(_UB_FREE + each * CROSS_CORE_IDS, _TO_ONE, PipeID.PIPE_FIX)
    if reads_l1(workers) and number == COPY:
        carry_out_copy(request)
    for index, worker in enumerate(workers, start=1):
        if number == index:
            for other in workers:
                if other is not worker:
                    other.close()
            worker.run(request, tiling, sub_block)
