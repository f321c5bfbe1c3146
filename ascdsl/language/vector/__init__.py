"""The vector unit."""

__all__: list[str] = []
