"""The part of the checker that runs once per row. numba compiles it."""
