"""Inserted sync: gives a kernel the flags and barriers that its buffers need within each core."""

from ascdsl_backends.insert_sync.inserting import insert_sync
from ascdsl_backends.insert_sync.placement import placing_parameters

__all__ = ["insert_sync", "placing_parameters"]
