"""TPipe and its queues and buffers, written in the DSL."""

__all__: list[str] = []
