"""Scalars, tensors, flags and the core's place in the launch."""

__all__: list[str] = []
