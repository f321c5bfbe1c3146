"""Launching kernels and AICPU operators."""

__all__: list[str] = []
