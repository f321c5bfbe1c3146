"""Tile schedulers, tiling engines and matmuls of any shape."""

__all__: list[str] = []
