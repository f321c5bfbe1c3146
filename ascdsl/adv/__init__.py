"""The high-level Matmul, written in the DSL."""

__all__: list[str] = []
