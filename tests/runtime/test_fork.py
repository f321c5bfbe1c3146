"""A forked child can launch kernels, whatever another thread was doing at that moment."""

import functools
import os
import signal
import threading
import time

import numpy as np
import pytest

import ascdsl as asc
from ascdsl.frontend.kernels import COMPILING
from ascdsl.runtime import launcher

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
STREAM = asc.Stream()


@asc.jit
def store(out, value: asc.ConstExpr[int]):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(out)
    tensor.set_value(0, value)


def launches(value):
    out = np.zeros(16, np.int32)
    store[1, STREAM](out, value)
    return out[0] == value


def succeeds_in_a_child(task, while_inside):
    """Forks while another thread is in the function that `while_inside` is given."""
    inside = threading.Event()
    thread = threading.Thread(target=while_inside, args=(lambda: (inside.set(), time.sleep(0.2)),))
    thread.start()
    inside.wait()
    if not (child := os.fork()):
        try:
            signal.alarm(20)
            os._exit(not task())
        finally:
            os._exit(1)
    thread.join()
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("lock", [COMPILING, launcher.TASKS._lock, STREAM.turn])
def test_a_lock_of_another_thread_does_not_hang_the_child(lock):
    def hold(pause):
        with lock:
            pause()

    assert launches(1)
    assert succeeds_in_a_child(lambda: launches(2), hold)
    assert launches(3)


def test_nor_does_a_cached_property():
    class Slow:
        def __init__(self, work):
            self.work = work

        @functools.cached_property
        def value(self):
            return self.work()

    assert succeeds_in_a_child(lambda: Slow(lambda: True).value, lambda pause: Slow(pause).value)
