"""Support for the few loops that numba compiles."""
