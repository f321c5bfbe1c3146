"""Hints to the caches and the profiler. They change no result, and the clock does not see them."""

from __future__ import annotations

from ascdsl.language.scalars import Int
from ascdsl.language.tensors import GlobalTensor

__all__ = [
    "data_cache_preload",
    "get_icache_preload_status",
    "icache_preload",
    "metrics_prof_start",
    "metrics_prof_stop",
]


def data_cache_preload(src: GlobalTensor, cache_offset: Int) -> None:
    """Asks the scalar cache to fetch the line at this byte offset."""


def icache_preload(pre_fetch_len: Int) -> None:
    """Asks the instruction cache to fetch this many times 2 KB."""


def get_icache_preload_status() -> int:
    """Returns 0, which means that the preload is complete."""
    return 0


def metrics_prof_start() -> None:
    """Marks where the vendor's profiler starts. A report always covers the whole kernel."""


def metrics_prof_stop() -> None:
    """Marks where the vendor's profiler stops. A report always covers the whole kernel."""
