"""Warnings about code that works, but should be written otherwise."""

from __future__ import annotations

import collections
from collections.abc import Mapping

from ascdsl_backends.interpreter.check.tables import Tables
from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_backends.interpreter.stream.entries import Entry
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_backends.interpreter.stream.tensors import UsedTensors
from ascdsl_isa.diagnostics import Diagnostic, Kind
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.definition.sync import Drain, Fence, Flag
from ascdsl_isa.machine.core import Pipe, Space


def needless_sync(
    launch: Launch, tables: Tables, used: list[tuple[Entry, int]], needed: int
) -> list[Diagnostic]:
    """Flag pairs and barriers that ordered no two conflicting accesses.

    Code that did not run might have needed them, so nothing is said unless all of it ran.
    """
    idle = {e.origin: e for e, _ in used if tables.bits.get(e.origin, 0) & ~needed}
    if not idle or any(_orders_vector_work(entry, launch) for entry, _ in used):
        return []
    uses: collections.Counter[IssueSite] = collections.Counter()
    for entry, count in used:
        uses[entry.origin] += count
    working = [site for site in launch.catalog.sites if _touches_memory(site)]
    if not working or not all(uses[site] for site in working):
        return []
    ordered_by_libraries = {
        entry.pipe
        for entry, _ in used
        if isinstance(entry.sync, Fence) and entry.site.locate().inside
    }
    found = []
    for site, entry in idle.items():
        if not _has_come_round(launch, used, uses, entry):
            continue
        rule, locations = entry.sync, [entry.site.locate()]
        if isinstance(rule, Flag):
            if (partner := _plain_partner(tables, used, entry, rule)) is None:
                continue
            what = f"the {rule.source.name}_{rule.destination.name} flag pair"
            locations.append(partner.site.locate("its set"))
        elif isinstance(rule, Drain):
            if tables.sites[site] > tables.sites[working[-1]]:
                continue  # the vendor asks for one at the end
            what = "the barrier on all pipes"
        elif entry.pipe in ordered_by_libraries:
            continue  # the manual does not promise the barriers inside a call
        else:
            what = f"the barrier on {entry.pipe.name}"
        message = (
            f"{what} is unnecessary in this launch: the accesses that it orders share no bytes, "
            "or are already ordered; remove it, or check which pipes it should name"
        )
        found.append(Diagnostic(Kind.FLAG, message, tuple(locations), warning=True))
    return found


def _orders_vector_work(entry: Entry, launch: Launch) -> bool:
    """The manual does not promise what a header does inside a call, so keep the sync around it."""
    implied = entry.model.instruction.implied(launch.target)
    return any(source is Pipe.V for source, _ in (*implied.before, *implied.after))


def _has_come_round(
    launch: Launch, used: list[tuple[Entry, int]], uses: Mapping[IssueSite, int], entry: Entry
) -> bool:
    """Whether the loops that hold this barrier or pair of pipes ran until they reused a buffer."""
    sites, slots = [entry.origin], 1
    if isinstance(entry.sync, Flag):
        event = entry.origin.issue["event"]
        sites = [s for s in launch.catalog.sites if dict(s.issue.operands).get("event") is event]
        slots = len({each.sync for each, _ in used if each.origin in sites}) // 2
    trips = 2 * (slots + 1) * launch.blocks * max(launch.kind.value)
    return all(uses[site] >= (trips if site.loops else 1) for site in sites)


def _touches_memory(site: IssueSite) -> bool:
    operands = site.issue.instruction.operands
    return any(each.role is Role.TENSOR and (each.reads or each.writes) for each in operands)


def _plain_partner(
    tables: Tables, used: list[tuple[Entry, int]], wait: Entry, flag: Flag
) -> Entry | None:
    """The set that a wait pairs with, unless the flag is carried round a loop or shared out."""
    wanted = Flag(flag.source, flag.destination, flag.id, wait=False)
    sets = {entry.origin: entry for entry, _ in used if entry.sync == wanted}
    for site, entry in sets.items():
        distance = tables.sites[wait.origin] - tables.sites[site]
        if site.loops == wait.origin.loops and (distance == 1 or (distance > 0 and len(sets) == 1)):
            return entry
    return None


def reserved_areas(launch: Launch) -> list[Diagnostic]:
    """Tensors that reach into the top of a buffer, which the vendor's toolkit keeps."""
    target = launch.target
    limits = {space: target.usable(space, launch.kind) for space in (Space.UB, Space.L1)}
    found: dict[tuple[str, Space], Diagnostic] = {}
    for tensor in UsedTensors(launch).ending_above(min(limits.values())):
        if tensor.size is None and tensor.entry.site.frames[0].library:
            continue  # a library's use of that very area
        space, end = tensor.space, tensor.base + (tensor.size or 0)
        if end > limits.get(space, end) and (tensor.name, space) not in found:
            message = (
                f"{tensor.name} ends at byte {end} of {space.name}, but the vendor's toolkit "
                f"reserves the bytes from {limits[space]} up on {target.name}, and some of its "
                "calls overwrite them; make the tensor smaller or move it"
            )
            location = tensor.entry.site.locate()
            found[tensor.name, space] = Diagnostic(Kind.BOUNDS, message, (location,), True)
    return list(found.values())
