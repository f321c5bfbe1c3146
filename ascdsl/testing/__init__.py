"""Hypothesis strategies and assertions for your own kernels' tests.

Most of these take a `trial`: a function without arguments that launches one or more kernels.
"""

from ascdsl import exports
from ascdsl.testing.assertions import (
    assert_clean as assert_clean,
    assert_finds as assert_finds,
    assert_schedule_independent as assert_schedule_independent,
    assert_sync_needed as assert_sync_needed,
)
from ascdsl.testing.closeness import assert_close as assert_close
from ascdsl.testing.mutants import Mutant as Mutant, sync_mutants as sync_mutants
from ascdsl.testing.strategies import (
    Tiled as Tiled,
    schedules as schedules,
    shapes as shapes,
    sizes as sizes,
    tilings as tilings,
    trip_counts as trip_counts,
)

exports.declare(globals())
