"""Every sync mutant of every sample is reported, or shown harmless by the oracle."""

import attrs
import pytest

import ascdsl as asc
from ascdsl.runtime.kernels import interpret
from ascdsl_backends.insert_sync.mutations import mutations
from ascdsl_isa.program.ir import issues
from oracle import judge
from sample_launches import ONLY_ON_3510, POLLING, RUNS, launch_of


def is_reported(launch, program):
    settings = attrs.evolve(launch.settings, numerics=False, timing=False)
    try:
        interpret(attrs.evolve(launch, program=program, settings=settings))
    except asc.KernelError:
        return True
    return False


def live_mutants(launch):
    """The libraries inline much that a launch never reaches. A change there changes nothing."""
    profile = interpret(launch).profile
    tallied = zip(profile.entries, profile.tallies, strict=True)
    ran = {entry.site for entry, tally in tallied if tally["count"]}
    for mutant in mutations(launch.program):
        kept = set(map(id, issues(mutant.program.body)))
        gone = {issue.site for issue in issues(launch.program.body) if id(issue) not in kept}
        if ran & {mutant.site, *gone}:
            yield mutant


@pytest.mark.parametrize("sample", [each for each in RUNS if each not in POLLING])
def test_a_mutant_that_is_not_reported_is_harmless(sample):
    launch = launch_of(sample, "dav-3510" if sample in ONLY_ON_3510 else "dav-2201")
    mutants = list(live_mutants(launch))
    survivors = [mutant for mutant in mutants if not is_reported(launch, mutant.program)]
    assert len(survivors) < len(mutants)
    for mutant in survivors:
        verdict = judge(mutant.program, launch.blocks, launch.arguments, launch.target)
        assert verdict.harmless, f"{mutant.description} at {mutant.site.locate()}"
