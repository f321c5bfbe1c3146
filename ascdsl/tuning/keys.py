"""The key under which a launch is stored: a digest of all that its time and findings depend on."""

from __future__ import annotations

import functools
import hashlib
from pathlib import Path

import numpy as np
from numpy.lib.array_utils import byte_bounds

import ascdsl_backends
import ascdsl_isa
from ascdsl.runtime.kernels import KernelLaunch
from ascdsl_backends.settings import rules_of
from ascdsl_backends.uses import Use
from ascdsl_isa.allowances import kinds_allowed_at
from ascdsl_isa.instructions.scalar_unit import GetValue
from ascdsl_isa.machine.core import Space
from ascdsl_isa.program.ir import Program, issues
from ascdsl_isa.program.traversal import pointer_roots, refs, storage_in


def launch_key(launch: KernelLaunch) -> str:
    facts = [_simulator(), launch.target.fingerprint, launch.blocks, rules_of(launch.settings)]
    if isinstance(launch.program, Program):
        code, steering = _identity(launch.program), _steering(launch.program)
    else:  # C++ may read any argument that holds data
        code = launch.program.identity()
        steering = {n for n in launch.arguments if launch.uses.get(n, Use.PLAIN).starts_defined}
    digest = hashlib.sha256(f"{facts}{launch.uses}\n{code}".encode())
    arrays = [each for each in launch.arguments.values() if isinstance(each, np.ndarray)]
    for name, given in launch.arguments.items():
        if not isinstance(given, np.ndarray):
            digest.update(f"{name}={given!r};".encode())
            continue
        overlaps = [
            (position, byte_bounds(other)[0] - byte_bounds(given)[0])
            for position, other in enumerate(arrays)
            if np.may_share_memory(other, given)
        ]
        digest.update(f"{name}:{given.nbytes},{given.flags.writeable},{overlaps};".encode())
        if not given.flags.c_contiguous:
            digest.update(f"{given.shape},{given.strides};".encode())
        if name in steering:
            digest.update(np.ascontiguousarray(given).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _identity(program: Program) -> str:
    from ascdsl_isa.text import format_program

    frames = dict.fromkeys(f for each in issues(program.body) for f in each.site.user_frames)
    allowed = [sorted(kinds_allowed_at(frame)) for frame in (*program.site.frames, *frames)]
    return f"{allowed}\n{format_program(program)}"


def _steering(program: Program) -> set[str]:
    """The arguments that the scalar unit may see. An output may hold anything beforehand."""
    if not any(issubclass(issue.instruction, GetValue) for issue in issues(program.body)):
        return set()
    roots = pointer_roots(program)
    positions: set[int] = set()
    for issue in issues(program.body):
        for ref in (ref for operand, ref in refs(issue) if operand.reads and ref.space is Space.GM):
            bases = storage_in(*(candidate.base for candidate in ref.candidates))
            found = {position for base in bases for position in roots.get(base, ())}
            positions |= found or set(range(len(program.parameters)))
    return {program.parameters[position].register.name for position in positions}


@functools.cache
def _simulator() -> str:
    """Another release, or an edited model, may give other times."""
    digest = hashlib.sha256()
    for package in (ascdsl_isa, ascdsl_backends):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
