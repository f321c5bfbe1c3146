"""Writes verified Programs as AscendC."""

from ascdsl_backends.emit.dispatch import Variant
from ascdsl_backends.emit.files import emit_ascendc, emit_cmake, emit_variants

__all__ = ["Variant", "emit_ascendc", "emit_cmake", "emit_variants"]
