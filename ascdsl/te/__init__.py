"""The Tensor API of dav-3510, written in the DSL."""

__all__: list[str] = []
