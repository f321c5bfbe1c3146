"""Locks that survive `os.fork`, which copies a lock but not the thread that holds it."""

from __future__ import annotations

import functools
import gc
import logging  # noqa: F401  Its fork hook must be older than ours, or it would run first.
import os
import sys
import threading
import weakref

_LOCKS: weakref.WeakSet[Lock] = weakref.WeakSet()
_AWAITED: list[threading.RLock] = []


class Lock:
    """A reentrant lock that is free in a forked child, unless the forking thread holds it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _LOCKS.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def _free_if_abandoned(self) -> None:
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = threading.RLock()


def lock_that_delays_fork() -> threading.RLock:
    """For work that a child must not inherit half done. Nest these in the order of their making."""
    _AWAITED.append(threading.RLock())
    return _AWAITED[-1]


_forking = threading.local()


def _before_fork() -> None:
    _forking.held, _forking.alone = [], threading.active_count() == 1
    for lock in _AWAITED:
        lock.acquire()
        _forking.held.append(lock)


def _after_fork() -> None:
    for lock in _forking.held:
        lock.release()


def _in_child() -> None:
    _after_fork()
    for lock in _LOCKS:
        lock._free_if_abandoned()
    if sys.version_info < (3, 12) and not _forking.alone:  # there each of these hides a lock
        for each in gc.get_objects():
            if type(each) is functools.cached_property:
                vars(each)["lock"] = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
