"""The part of pyasc's device runtime that a launch script calls."""

from __future__ import annotations

from ascdsl.runtime import Stream
from ascdsl.runtime.streams import CURRENT_STREAM

__all__ = ["current_device", "current_stream", "device_count", "is_model", "synchronize"]


def current_stream() -> Stream | None:
    """The stream of the enclosing `with asc.Stream():`, for `kernel[blocks, stream]`."""
    return CURRENT_STREAM.get()


def synchronize(stream_handle: Stream | None = None) -> None:
    """A launch returns when it is done, so this waits only for other threads' launches."""
    if stream := stream_handle or current_stream():
        stream.synchronize()


def current_device() -> int:
    """Returns 0, which is the one modelled device."""
    return 0


def device_count() -> int:
    """Returns 1, because there is one modelled device."""
    return 1


def is_model() -> bool:
    """Returns True, because kernels always run on the model."""
    return True
