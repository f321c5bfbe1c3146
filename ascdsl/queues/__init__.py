"""TPipe and its queues and buffers, written in the DSL."""

from ascdsl import exports
from ascdsl.queues.buffer import TBuf as TBuf
from ascdsl.queues.pipe import (
    TBufPool as TBufPool,
    TPipe as TPipe,
    get_tpipe_ptr as get_tpipe_ptr,
    pop_stack_buffer as pop_stack_buffer,
)
from ascdsl.queues.queue import TQue as TQue, TQueBind as TQueBind

exports.declare(globals())
