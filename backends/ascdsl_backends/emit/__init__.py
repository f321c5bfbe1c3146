"""Writes a verified Program as static-Tensor AscendC."""

from ascdsl_backends.emit.files import emit_ascendc, emit_cmake

__all__ = ["emit_ascendc", "emit_cmake"]
