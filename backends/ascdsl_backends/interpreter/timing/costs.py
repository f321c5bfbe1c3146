"""What each operation costs, derived once from its steps and the target's rates."""

from __future__ import annotations

import collections
import math
from typing import Any

import attrs
import numpy as np

from ascdsl_backends.interpreter.native.tables import Array, Table
from ascdsl_backends.interpreter.stream.catalog import Catalog
from ascdsl_backends.interpreter.stream.entries import Entry
from ascdsl_backends.interpreter.timing import records
from ascdsl_backends.interpreter.timing.banks import BankTables
from ascdsl_backends.interpreter.timing.records import Chip, Cost, Walk
from ascdsl_backends.interpreter.timing.vector_unit import (
    extra_latency,
    least_cycles,
    vector_cost,
    volume_of,
)
from ascdsl_isa.diagnostics import Site
from ascdsl_isa.instructions.definition import sync
from ascdsl_isa.instructions.definition.operation import Operation
from ascdsl_isa.instructions.definition.regions import MAX_AXES, Region
from ascdsl_isa.instructions.definition.steps import Move, VectorWork
from ascdsl_isa.instructions.scalar_unit import ScalarAccess
from ascdsl_isa.machine.core import Pipe, Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import FRACTAL, ceil_div, round_up
from ascdsl_isa.machine.rates import Rates
from ascdsl_isa.machine.target import Target

_Fields = dict[str, Any]
_FLOAT_MANTISSA = 23


class Costs:
    """One Cost record per entry of a Catalog."""

    def __init__(self, catalog: Catalog) -> None:
        self.target = catalog.target
        self.chip = _chip(catalog.target)
        self.costs: Table[Cost] = catalog.table(Cost)
        self.walks: Table[Walk] = catalog.table(Walk)
        self.banks = BankTables(catalog.target.rates.banks, catalog.table)
        self.sites: dict[tuple[Site, str], int] = {}
        self.lines: dict[tuple[Site, Pipe], int] = {}

    def add(self, entry: Entry) -> None:
        operation, rates = entry.operation, self.target.rates
        fields: _Fields = {"issue": rates.scalar.issue_cycles, "kind": _plain_kind(operation)}
        statement = entry.site, operation.instruction.mnemonic
        fields["site"] = self.sites.setdefault(statement, len(self.sites))
        fields["line"] = self.lines.setdefault((entry.site, operation.pipe), len(self.lines))
        if operation.pipe is Pipe.S:
            fields |= _on_scalar_unit(operation, rates)
        elif operation.pipe is Pipe.M and operation.steps:
            fields |= _multiply(operation, rates)
        elif work := self._vector(operation):
            fields |= work
        elif bursts := _bursts(operation):
            fields |= _copy(operation, rates) | self._add_walks(bursts)
            rearranges = fields.get("source") is Space.GM and any(map(_rearranges, operation.steps))
            fields["latency"] = rearranges * rates.copies.nd_to_nz_latency_cycles
        elif operation.footprint:
            fields |= _copy(operation, rates)
        # The cycles of BankWork are rounded row by row.
        times = {"issue", "latency", *(() if fields.get("works") else ("cycles", "bank_cycles"))}
        for time in fields.keys() & times:
            fields[time] = nearest_grain(fields[time])
        self.costs.append(**fields)

    def _vector(self, operation: Operation) -> _Fields:
        rates, first = self.target.rates, self.banks.works.count
        parts, latency = [], rates.vector.startup_cycles
        for work in operation.instruction.vector_work(self.target):
            if isinstance(work, VectorWork) and work.repeats > 0:
                least = least_cycles(work, rates)
                self.banks.add(work.repeats, least, work.reads, work.writes)
                parts.append(volume_of(work, least))
                latency += extra_latency(work, rates.vector, first=len(parts) == 1)
            else:
                parts.append(vector_cost(work, self.target))
        if not parts:
            return {}
        return {
            "kind": records.WORK,
            "first_work": first,
            "works": self.banks.works.count - first,
            "cycles": rates.vector.issue_cycles + sum(part.cycles for part in parts),
            "latency": latency,
            "bank_cycles": sum(part.bank_cycles for part in parts),
            "peak_cycles": sum(part.peak_cycles for part in parts),
            "vector_elements": sum(part.elements for part in parts),
            "ub_read_bytes": sum(part.read_bytes for part in parts),
            "ub_write_bytes": sum(part.write_bytes for part in parts),
        }

    def _add_walks(self, bursts: list[Region]) -> _Fields:
        first = self.walks.count
        for region in bursts:
            axes = [*reversed(region.axes), *[(1, 0)] * MAX_AXES][:MAX_AXES]
            counts, pitches = zip(*axes, strict=True)
            self.walks.append(
                start=region.start,
                run=region.run,
                outer=math.prod(counts[1:]),
                counts=counts,
                pitches=pitches,
            )
        return {
            "kind": records.GM_COPY,
            "first_walk": first,
            "walks": len(bursts),
            "bypass_l2": any(region.tensor and region.tensor.bypass_l2 for region in bursts),
        }


def nearest_grain(cycles: float) -> float:
    return round(cycles * records.GRAIN) / records.GRAIN


def _plain_kind(operation: Operation) -> int:
    match operation.sync:
        case sync.Flag(wait=False) | sync.CrossCore(wait=False) | sync.Mutex(lock=False):
            return records.SIGNAL
        case sync.Flag() | sync.CrossCore() | sync.Mutex() | sync.Drain():
            return records.WAIT
        case sync.Fence():
            return records.FENCE
        case _:
            return records.MARK


def _on_scalar_unit(operation: Operation, rates: Rates) -> _Fields:
    instruction = operation.instruction
    if isinstance(instruction, ScalarAccess):
        in_gm = any(tensor.space is Space.GM for tensor in instruction.tensors())
        kind = records.GM_ACCESS if in_gm else records.WORK
        return {"kind": kind, "issue": 0, "cycles": rates.scalar.access_cycles}
    if isinstance(operation.sync, sync.Flush):
        return {"kind": records.WORK, "cycles": rates.copies.store_latency_cycles}
    return {} if instruction.ascendc else {"issue": 0}


def _multiply(operation: Operation, rates: Rates) -> _Fields:
    cycles, macs = rates.cube.issue_cycles, 0
    for step in operation.products:
        rounded = step.mantissa_bits < _FLOAT_MANTISSA and step.a.dtype.bits == 32
        k_per_cycle = rates.cube.k_per_cycle["hf32" if rounded else f"bits{step.a.dtype.bits}"]
        c0 = step.a.dtype.c0
        fractals = ceil_div(step.m, FRACTAL) * ceil_div(step.n, FRACTAL)
        cycles += fractals * round_up(step.k, c0) / k_per_cycle
        macs += step.m * step.n * step.k
    latency = rates.cube.startup_cycles
    return {"kind": records.WORK, "cycles": cycles, "latency": latency, "macs": macs}


def _bursts(operation: Operation) -> list[Region]:
    """Its regions of GM, with those joined whose runs touch or overlap."""
    regions = [each.region for each in operation.footprint if each.region.space is Space.GM]
    joined: list[Region] = []
    for region in sorted(regions, key=lambda region: (region.axes, region.start)):
        last = joined[-1] if joined else None
        if last and last.axes == region.axes and region.start <= last.start + last.run:
            run = max(last.run, region.start + region.run - last.start)
            joined[-1] = attrs.evolve(last, run=run).merged()
        else:
            joined.append(region)
    return joined


def _copy(operation: Operation, rates: Rates) -> _Fields:
    """Steps on one path add up. Padding is written on the way, and two UBs fill side by side."""
    sizes: dict[tuple[Space, Space, int], int] = collections.defaultdict(int)
    from_l0c: dict[int, int] = collections.defaultdict(int)
    for step in operation.steps:
        source = max(step.reads, key=_is_data, default=None)
        for written in step.writes[:1]:
            if source and (source.space is not written.space or operation.pipe is Pipe.V):
                sizes[source.space, written.space, written.sub_block] += written.size
                if source.space is Space.L0C:
                    from_l0c[written.sub_block] += source.size // source.dtype.sizeof()
    on_chip = rates.on_chip
    latency = rates.vector.startup_cycles if operation.pipe is Pipe.V else on_chip.startup_cycles
    fields: _Fields = {"kind": records.WORK, "latency": latency}
    if not sizes:
        filled = sum(access.region.size for access in operation.footprint if access.writes)
        return fields | {"cycles": on_chip.issue_cycles + filled / rates.bytes_per_cycle["FILL"]}

    sides: dict[int, float] = collections.defaultdict(float)
    for (origin, destination, side), size in sizes.items():
        rate = rates.bytes_per_cycle[f"{origin.name}_{destination.name}"]
        if origin is Space.GM and any(map(_rearranges, operation.steps)):
            rate = min(rate, rates.copies.nd_to_nz_bytes_per_cycle)
        sides[side] += size / rate
    cycles = max(
        *sides.values(), max(from_l0c.values(), default=0) / on_chip.l0c_elements_per_cycle
    )
    origin, destination, _ = max(sizes, key=sizes.__getitem__)
    return fields | {
        "kind": records.L1_READ if origin is Space.L1 else records.WORK,
        "cycles": cycles + (0 if Space.GM in (origin, destination) else on_chip.issue_cycles),
        "source": origin,
        "destination": destination,
        "bytes": sum(sizes.values()),
        "atomic": any(access.atomic for access in operation.footprint),
    }


def _is_data(region: Region) -> tuple[bool, int]:
    """Orders a step's inputs so that what it copies beats its parameters."""
    return region.space is not Space.FB, region.size


def _rearranges(step: object) -> bool:
    """Whether a copy scatters each burst in pieces of one block or less, as ND to NZ does."""
    if not isinstance(step, Move) or step.src.run > BLOCK_BYTES:
        return False
    return any(
        count > 1 and pitch == step.src.run != other
        for (count, pitch), (_, other) in zip(step.src.axes, step.dst.axes, strict=True)
    )


def _chip(target: Target) -> Array[Chip]:
    rates, copies = target.rates, target.rates.copies
    per_cycle = 1e6 / target.clock_mhz
    chip = Table(Chip, 1)
    chip.append(
        depth=target.queue_depth,
        operation_cycles=nearest_grain(rates.scalar.operation_cycles),
        operand_operations=rates.scalar.operand_operations,
        flag_cycles=nearest_grain(rates.scalar.flag_cycles),
        cross_core_flag_cycles=nearest_grain(rates.scalar.cross_core_flag_cycles),
        cache_line_bytes=rates.scalar.cache_line_bytes,
        l1_read_delay=rates.on_chip.l1_read_delay,
        l1_write_delay=rates.on_chip.l1_write_delay,
        requests=np.array([copies.cube_requests, copies.vector_requests]),
        l2_lines=rates.l2.size_bytes // records.LINE_BYTES,
        fill_bytes=rates.l2.fill_bytes,
        l2_bytes_per_cycle=rates.l2.tb_per_s * per_cycle,
        write_back_lag=rates.l2.write_back_lag_cycles,
        l2_latency=rates.l2.latency_cycles,
        l2_loaded=rates.l2.loaded_cycles,
        hbm_read_bytes_per_cycle=rates.hbm.read_tb_per_s * per_cycle,
        hbm_write_bytes_per_cycle=rates.hbm.write_tb_per_s * per_cycle,
        hbm_latency=rates.hbm.latency_cycles,
        hbm_loaded=rates.hbm.loaded_cycles,
        **{
            name: value
            for name, value in attrs.asdict(copies).items()
            if name in chip.array.dtype.names
        },
    )
    return chip.array
