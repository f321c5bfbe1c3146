"""Searching a kernel's parameters in modelled time."""

__all__: list[str] = []
