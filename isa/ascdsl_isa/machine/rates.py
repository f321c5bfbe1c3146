"""How fast a chip is. The target files give each figure's meaning, unit and source."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, TypeAlias

import attrs

Cost: TypeAlias = Annotated[float, "may be zero"]
"""Every other number in a target is positive."""
PowerOfTwo: TypeAlias = Annotated[int, "power of two"]


@attrs.frozen
class LaunchRates:
    one_block_us: Cost
    all_blocks_us: Cost
    system_counter_mhz: float
    reports_slowest_core: bool


@attrs.frozen
class ScalarRates:
    operation_cycles: Cost
    operand_operations: int
    fetch_cycles: Cost
    fetch_growth: Cost
    issue_cycles: Cost
    access_cycles: Cost
    cache_bytes: PowerOfTwo
    cache_line_bytes: PowerOfTwo
    flag_cycles: Cost
    cross_core_flag_cycles: Cost


@attrs.frozen
class CubeRates:
    startup_cycles: Cost
    issue_cycles: Cost
    k_per_cycle: Mapping[str, float]


@attrs.frozen
class OnChipRates:
    startup_cycles: Cost
    issue_cycles: Cost
    l1_write_delay: Cost
    l1_read_delay: Cost
    l0c_elements_per_cycle: float


@attrs.frozen
class CopyRates:
    issue_cycles: Cost
    request_cycles: Cost
    cube_requests: float
    vector_requests: float
    nd_to_nz_bytes_per_cycle: float
    nd_to_nz_latency_cycles: Cost
    store_latency_cycles: Cost
    alignment_bytes: PowerOfTwo
    misaligned_extra_bytes: Cost
    misaligned_port_share: float
    same_address_cycles: Cost


@attrs.frozen
class L2Rates:
    size_bytes: int
    fill_bytes: PowerOfTwo
    peak_tb_per_s: float
    tb_per_s: float
    write_back_lag_cycles: Cost
    latency_cycles: Cost
    loaded_cycles: Cost


@attrs.frozen
class HbmRates:
    peak_tb_per_s: float
    read_tb_per_s: float
    write_tb_per_s: float
    latency_cycles: Cost
    loaded_cycles: Cost


@attrs.frozen
class VectorRates:
    startup_cycles: Cost
    issue_cycles: Cost
    repeat_cycles_16: Mapping[str, float]
    repeat_cycles_32: Mapping[str, float]
    arithmetic_ports: int
    load_ports: int
    dispatch_width: float
    window: float
    loop_cycles: Cost
    trip_cycles: Cost
    latency_cycles: Mapping[str, float]


@attrs.frozen
class BankRates:
    groups: PowerOfTwo
    bank_bytes: PowerOfTwo
    banks_per_group: int
    reads_per_group: int
    accesses_per_group: int
    read_write_cycles: Cost


@attrs.frozen
class Rates:
    launch: LaunchRates
    scalar: ScalarRates
    cube: CubeRates
    on_chip: OnChipRates
    bytes_per_cycle: Mapping[str, float]
    copies: CopyRates
    l2: L2Rates
    hbm: HbmRates
    vector: VectorRates
    banks: BankRates
