"""The processor that numba compiles for: this one, unless numba's own settings name another."""

from __future__ import annotations

import platform

import numba
from llvmlite import binding


def _features() -> frozenset[str]:
    listed = numba.config.CPU_FEATURES
    if listed is None:
        try:
            listed = binding.get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM cannot ask every processor
            listed = ""
    present = {each[1:] for each in listed.split(",") if each.startswith("+")}
    if not numba.config.ENABLE_AVX:
        present = {each for each in present if not each.startswith(("avx", "f16c"))}
    return frozenset(present)


NAME: str = numba.config.CPU_NAME or binding.get_host_cpu_name()
FEATURES = _features()
CONVERTS_HALVES = {"avx", "f16c"} <= FEATURES or platform.machine() in ("aarch64", "arm64")
"""Elsewhere LLVM would call a support library for it, which numba does not link."""
MASKS_STORES = "avx512bw" in FEATURES
"""It has a store of chosen lanes, for every width."""
VECTOR_BYTES = 64 if MASKS_STORES else 32
