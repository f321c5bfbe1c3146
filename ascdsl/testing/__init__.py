"""Hypothesis strategies and assertions for your own kernels' tests.

Most of these take a `trial`: a function without arguments that launches one or more kernels.
"""

from ascdsl.testing.assertions import (
    assert_clean,
    assert_finds,
    assert_schedule_independent,
    assert_sync_needed,
)
from ascdsl.testing.mutants import Mutant, sync_mutants
from ascdsl.testing.strategies import Tiled, schedules, shapes, sizes, tilings, trip_counts

__all__ = [
    "Mutant",
    "Tiled",
    "assert_clean",
    "assert_finds",
    "assert_schedule_independent",
    "assert_sync_needed",
    "schedules",
    "shapes",
    "sizes",
    "sync_mutants",
    "tilings",
    "trip_counts",
]
