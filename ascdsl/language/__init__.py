"""The names that kernels use."""
