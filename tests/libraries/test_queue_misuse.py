"""Every misuse is tried in Python, and again on its twin in queues.asc."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import HardEvent, TPosition, half
from library_rig import Misuses, expect_fault, tensor
from twins import in_python

CASES = Misuses()
"""Each body gets a pipe, a queue of depth 1 with two buffers, and a 3."""
fails = CASES.fails


@asc.jit
def kernel(x, three, body: asc.ConstExpr):
    pipe, queue = asc.TPipe(), asc.TQue(TPosition.VECIN, 1)
    pipe.init_buffer(queue, 2, 64)
    body(pipe, queue, three, tensor(x))


@fails("deadlock", "queue has no free buffer: 2 of 2")
def no_free(pipe, queue, three, x):
    for _ in range(three):
        tile = queue.alloc_tensor(half)  # here
        queue.enque(tile)
        queue.deque(half)


@fails("deadlock", "queue is empty")
def empty_deque(pipe, queue, three, x):
    queue.deque(half)  # here


@fails("deadlock", "queue is empty")
def empty_deque_at_run_time(pipe, queue, three, x):
    queue.enque(queue.alloc_tensor(half))
    for _ in range(three):
        queue.free_tensor(queue.deque(half))  # here


@fails("limit", "its depth is 1")
def full_queue(pipe, queue, three, x):
    for _ in range(three):
        queue.enque(queue.alloc_tensor(half))  # here


@fails("flag", "MTE2_V")
def tensor_left_in_the_queue(pipe, queue, three, x):
    queue.enque(queue.alloc_tensor(half))  # here


@fails("bounds", "big needs 196608 bytes of UB, but only 196480 of its 196608")
def too_little_ub(pipe, queue, three, x):
    big = asc.TQue(TPosition.VECOUT)
    pipe.init_buffer(big, 2, three * 32768)  # here


@fails("bounds", "stranger is not one of the buffers of queue")
def foreign_tensor(pipe, queue, three, x):
    other = asc.TQue(TPosition.VECOUT)
    pipe.init_buffer(other, 1, 64)
    stranger = other.alloc_tensor(half)
    queue.free_tensor(stranger)  # here


@fails("bounds", "not one of the buffers")
def tensor_at_the_same_address_of_another_buffer(pipe, queue, three, x):
    queue.alloc_tensor(half)
    queue.enque(asc.LocalTensor(half, TPosition.A1, 0, 32))  # here


@fails("flag", "already freed")
def double_free(pipe, queue, three, x):
    tile = queue.alloc_tensor(half)
    queue.free_tensor(tile)
    queue.free_tensor(tile)  # here


@fails("flag", "waits in")
def free_while_queued(pipe, queue, three, x):
    tile = queue.alloc_tensor(half)
    queue.enque(tile)
    queue.free_tensor(tile)  # here


@fails("bounds", "bytes 0 to 96 of")
def copy_past_the_buffer(pipe, queue, three, x):
    tile = queue.alloc_tensor(half)
    asc.data_copy(tile, x, 16 * three)  # here


@fails("race", "MTE2")
def no_enque(pipe, queue, three, x):
    tile = queue.alloc_tensor(half)
    asc.data_copy(tile, x, 32)  # here
    asc.add(tile, tile, tile, 32)  # here
    queue.free_tensor(tile)


@fails("uninitialized", "bare has no memory")
def no_init_buffer(pipe, queue, three, x):
    bare = asc.TQue(TPosition.VECIN)
    bare.alloc_tensor(half)  # here


@fails("uninitialized", "after each reset")
def use_after_reset(pipe, queue, three, x):
    pipe.reset()
    queue.alloc_tensor(half)  # here


@fails("limit", "all 8 ids of V_MTE2")
def too_many_buffers_at_one_position(pipe, queue, three, x):
    other = asc.TQue(TPosition.VECIN)
    pipe.init_buffer(other, 8, 32)
    queue.free_tensor(queue.alloc_tensor(half))
    for _ in range(8):
        other.free_tensor(other.alloc_tensor(half))  # here


@fails("range", "cannot have 0 buffers")
def no_buffers(pipe, queue, three, x):
    pipe.init_buffer(asc.TQue(TPosition.VECIN), three - 3, 32)  # here


@fails("range", "is -1; give a positive")
def negative_length(pipe, queue, three, x):
    pipe.init_buffer(asc.TBuf(TPosition.VECCALC), 2 - three)  # here


@fails("bounds", "48 half elements from byte 0 do not fit the 64 bytes of scratch")
def more_than_a_tbuf_holds(pipe, queue, three, x):
    scratch = asc.TBuf(TPosition.VECCALC)
    pipe.init_buffer(scratch, 64)
    scratch.get(half, 16 * three)  # here


@fails("bounds", "is not one of the buffers of scratch")
def foreign_tensor_to_a_tbuf(pipe, queue, three, x):
    scratch, tile = asc.TBuf(TPosition.VECCALC), queue.alloc_tensor(half)
    pipe.init_buffer(scratch, 64)
    scratch.free_tensor(scratch.alloc_tensor(half))
    scratch.free_tensor(tile)  # here


@fails("bounds", "0 of the 64 in pool")
def more_than_a_pool_holds(pipe, queue, three, x):
    pool = asc.TBufPool(TPosition.VECCALC, 4)
    pipe.init_buf_pool(pool, 64)
    pool.init_buffer(asc.TQue(TPosition.VECIN), three, 32)  # here


@fails("flag", "id 3 of V_S is not allocated")
def release_of_a_free_id(pipe, queue, three, x):
    pipe.release_event_id(three, HardEvent.V_S)  # here


@fails("type", "takes a dtype")
def in_place_with_a_depth(pipe, queue, three, x):
    queue.alloc_tensor(asc.LocalTensor(half))  # here


@fails("type", "no queue leads from GM to GM")
def queue_in_gm(pipe, queue, three, x):
    asc.TQue(TPosition.GM)  # here


@fails("type", "depth must be a constant")
def run_time_depth(pipe, queue, three, x):
    asc.TQue(TPosition.VECIN, three)  # here


@pytest.mark.parametrize(("body", "kind", "text"), CASES)
def test_misuse_is_reported_at_the_users_line(launch, body, kind, text):
    x = np.zeros(64, np.float16)
    if launch is in_python:
        expect_fault(kind, text, lambda: kernel[1](x, 3, body))
    elif body.__name__ != "run_time_depth":  # C++ has no way to write it
        expect_fault(kind, text, lambda: launch(body, x, 3))
