"""TPipe and its queues and buffers, written in the DSL."""

from ascdsl.queues.buffer import TBuf
from ascdsl.queues.pipe import TBufPool, TPipe, get_tpipe_ptr
from ascdsl.queues.queue import TQue, TQueBind

__all__ = ["TBuf", "TBufPool", "TPipe", "TQue", "TQueBind", "get_tpipe_ptr"]
