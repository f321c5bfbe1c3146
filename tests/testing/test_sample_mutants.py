"""Every sync mutant of every sample is reported, or shown harmless by the oracle."""

import attrs
import pytest

import ascdsl as asc
from ascdsl.runtime.kernels import interpret
from ascdsl_backends.autoflags.mutations import mutations
from oracle import judge
from sample_launches import RUNS, launch_of

ONLY_ON_3510 = {"batched_bias", "mx_matmul"}


def is_reported(launch, program):
    settings = attrs.evolve(launch.settings, numerics=False, timing=False)
    try:
        interpret(attrs.evolve(launch, program=program, settings=settings))
    except asc.KernelError:
        return True
    return False


@pytest.mark.parametrize("sample", RUNS)
def test_a_mutant_that_is_not_reported_is_harmless(sample):
    launch = launch_of(sample, "dav-3510" if sample in ONLY_ON_3510 else "dav-2201")
    mutants = list(mutations(launch.program))
    survivors = [mutant for mutant in mutants if not is_reported(launch, mutant.program)]
    assert len(survivors) < len(mutants)
    for mutant in survivors:
        verdict = judge(mutant.program, launch.blocks, launch.arguments, launch.target)
        assert verdict.harmless, f"{mutant.description} at {mutant.site.locate()}"
