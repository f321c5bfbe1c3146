"""Register vectors on dav-3510."""

__all__: list[str] = []
