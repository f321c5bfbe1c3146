"""On generated kernels, sound and broken, the checker says what the oracle says."""

import collections
import itertools
import random

import numpy as np
import pytest

from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.target import TARGET_NAMES
from checked_kernels import arguments, launch, program
from marked_memory import backdoor
from oracle import judge, precedes


def _stages(stages, slots, trips):
    """A loop in which each stage fills a slot for the next. A stage is (pipe, its lines)."""
    links = list(itertools.pairwise(pipe for pipe, _ in stages))
    frees = [f"{b}_{a} {slot}" for a, b in links for slot in range(slots)]
    lines = [*(f"set {flag}" for flag in frees), f"for i in range({trips}) {{", f"s = i % {slots}"]
    for pipe, work in stages:
        others = [b if a == pipe else a for a, b in links if pipe in (a, b)]
        lines += [f"wait {other}_{pipe} s" for other in others]
        lines += work
        lines += [f"set {pipe}_{other} s" for other in others]
    return [*lines, "}", *(f"wait {flag}" for flag in frees)]


def vector_pipeline(draw, slots):
    trips, pitch = draw.randint(0, 7), draw.choice([256, 256, 256, 224])
    at = f"block_idx * 2048 + i * {pitch}"
    if draw.random() < 0.5:
        loads = [f"data_copy(ub + s * 256, x + {at}, count=128)"]
    else:  # two interleaved halves
        loads = [
            f"data_copy_blocks(ub + s * 256 + {half}, x + {at}, block_count=4, block_len=1, "
            "dst_stride=1)"
            for half in (0, 32)
        ]
    total, tile = "ub + 1024 + s * 256", "ub + s * 256"
    work = [f"adds({total}, {tile}, scalar=1, count=128)", "pipe_barrier(PIPE_V)"]
    work += [f"add({total}, {total}, {tile}, count=128)"]
    store = [f"data_copy({draw.choice('xy')} + {at}, ub + 1024 + s * 256, count=128)"]
    return "vector", _stages([("MTE2", loads), ("V", work), ("MTE3", store)], slots, trips)


def cube_pipeline(draw, slots):
    stages = [
        ("MTE2", ["data_copy(l1 + s * 1024, x + i * 1024, count=512)"]),
        ("MTE1", [f"load_data_2d({side} + s * 512, l1 + s * 1024 + {at}, src_stride=1)"
                  for side, at in (("a", 0), ("b", 512))]),
    ]  # fmt: skip
    mmad = "mmad(c + s * 1024, a + s * 512, b + s * 512, m=16, n=16, k=16, unit_flag={})"
    fixpipe = (
        "fixpipe(z + block_idx * 8192 + i * 64, c + s * 1024, n_size=16, m_size=16, "
        "src_stride=16, dst_stride=128, unit_flag={})"
    )
    if draw.random() < 0.5:
        stages += [("M", [mmad.format(0)]), ("FIX", [fixpipe.format(0)])]
    else:
        stages += [("M", [mmad.format(3), fixpipe.format(draw.choice([3, 3, 3, 0]))])]
    return "cube", _stages(stages, slots, draw.randint(0, 7))


def mixed_pipeline(draw, slots):
    trips, slot = draw.choice([1, 2, 5, 19]), f"i % {slots} * 1024"
    return "mix_1_2", [
        "if is_aic {", "data_copy(l1, x, count=256)", "MTE2 > MTE1",
        "load_data_2d(a, l1)", "load_data_2d(b, l1)", "MTE1 > M",
        "mmad(c, a, b, m=16, n=16, k=16)", "M > FIX",
        f"for i in range({trips}) {{",
        f"if i >= {slots} {{", "cross_core_wait_flag(mode=2, on=PIPE_FIX, flag_id=1)", "}",
        f"fixpipe(z + block_idx * 4096 + {slot}, c, n_size=16, m_size=16, src_stride=16, "
        "dst_stride=16)",
        "cross_core_set_flag(mode=2, on=PIPE_FIX, flag_id=0)",
        "}", "} else {",
        f"for i in range({trips}) {{",
        "cross_core_wait_flag(mode=2, on=PIPE_MTE2, flag_id=0)",
        f"data_copy(ub + i * 512, z + block_idx // 2 * 4096 + {slot} + sub_block_idx * 512 "
        "as half, count=256)",
        f"if i + {slots} < {trips} {{", "cross_core_set_flag(mode=2, on=PIPE_MTE2, flag_id=1)", "}",
        "}", "}",
    ]  # fmt: skip


def mutated(draw, lines):
    """Drops a line or all uses of a pair of pipes, shifts an id, or moves a line."""
    lines = list(lines)
    at = draw.choice([i for i, line in enumerate(lines) if _is_sync(line)])
    line, how = lines[at], draw.randrange(5)
    if how == 0:
        del lines[at]
    elif how == 1 and line.startswith(("set ", "wait ")):
        lines = [each for each in lines if f" {line.split()[1]} " not in each]
    elif how == 1:
        lines = [each for each in lines if line[-10:] not in each]
    elif how == 2:
        lines[at] = line.replace(" s", " 0").replace("PIPE_MTE2", "PIPE_MTE3")
    else:
        lines.insert(max(at + draw.choice([-3, -2, -1, 1, 2, 3]), 0), lines.pop(at))
        if "s" in line.split() and not _in_loop(lines, line):
            return mutated(draw, lines[: lines.index(line)] + lines[lines.index(line) + 1 :])
    return lines


def _is_sync(line):
    return line.startswith(("set ", "wait ", "pipe_barrier", "cross_core")) or " > " in line


def _in_loop(lines, line):
    first = next(i for i, each in enumerate(lines) if each.startswith("s = "))
    return first < lines.index(line) < lines.index("}")


def tangle(draw, target):
    """Random accesses to a few hundred bytes, under random synchronisation of every kind."""
    pipes, lines, open_flags = ["S", "V", "MTE2", "MTE3"], [], []

    def ub():
        return f"ub + {32 * draw.randrange(24)}"

    def gm():
        return f"y + block_idx * {stride} + {32 * draw.randrange(24)}"

    def blocks():
        count, length, gaps = draw.randint(1, 3), draw.randint(1, 2), draw.choices(range(4), k=2)
        return (
            f"block_count={count}, block_len={length}, src_stride={gaps[0]}, dst_stride={gaps[1]}"
        )

    stride = draw.choice([4096, 4096, 512])
    for _ in range(draw.randint(2, 7)):
        lines.append(draw.choice([
            f"data_copy_blocks({ub()}, {gm()}, {blocks()})",
            f"data_copy_blocks({gm()}, {ub()}, {blocks()})",
            f"data_copy_blocks({ub()} + 2048, {ub()}, {blocks()})",
            f"duplicate({ub()}, scalar=1, count={draw.randint(1, 80)})",
            f"v = get_value({ub()})",
            f"v = get_value({gm()})",
            f"set_value({ub()}, 1)",
            f"set_value({gm()}, 1)",
            f"for j in range(4) {{; set_value({ub()} + j * {draw.choice([2, 64])}, 1); }}",
        ]))  # fmt: skip
        for _ in range(draw.randint(0, 3)):
            source, destination = draw.sample(pipes, 2)
            flag, piped = f"{source}_{destination} {len(open_flags) % 6}", draw.choice(pipes[1:])
            choices = [
                f"{source} > {destination}",
                f"pipe_barrier(PIPE_{draw.choice([*pipes[1:], 'ALL'])})",
                f"flush_cache({gm()}, entire={draw.choice(['true', 'false'])})",
                f"cross_core_set_flag(mode=0, on=PIPE_{piped}, flag_id=3); "
                f"cross_core_wait_flag(on=PIPE_{destination}, flag_id=3)",
                f"wait {flag}",  # held until the set that comes later
            ]
            if target == "dav-3510":
                choices.append(f"lock(PIPE_{piped}, mutex_id=1); unlock(PIPE_{piped}, mutex_id=1)")
            lines.append(draw.choice(choices))
            if lines[-1].startswith("wait"):
                open_flags.append(flag)
            if open_flags and draw.random() < 0.6:
                lines.append(f"set {open_flags.pop()}")
    lines += [f"set {flag}" for flag in open_flags]
    return [f"for i in range({draw.randint(1, 3)}) {{", *lines, "}"]


def unexplained(verdict, found):
    """The oracle's races that no finding names, and that no documented rule leaves out."""
    named = [{at.line for at in each.locations} for each in found if each.kind == "race"]
    explained = {race for race in verdict.races if any(race.lines <= lines for lines in named)}
    left = verdict.races - explained
    while newly := {race for race in left if is_behind(race, explained)}:
        explained, left = explained | newly, left - newly
    return sorted({tuple(sorted(race.lines)) for race in left})


def is_behind(race, explained):
    """Whether another race, in the same buffer, stands for this one until it is fixed."""
    in_gm = race.memory == (Space.GM,)
    for a, b in itertools.permutations(race.events):
        for other in explained:
            if other.memory[0] is not race.memory[0]:
                continue
            if same_pipe(a, b) and b.line in other.lines and not same_pipe(*other.events):
                return True  # a missing flag also breaks the round trip that ordered the pipe
            if b in other.events and other.memory == race.memory:
                (c,) = other.events - {b}
                if (same_pipe(a, c) and a.bit < c.bit) or (in_gm and precedes(a, c)):
                    return True  # only the latest access is compared with b
    return False


def same_pipe(a, b):
    return a.core is b.core and a.pipe is b.pipe


def depends_on_leftovers(lines, kind, blocks, target, auto_sync):
    """Whether the results change with what an earlier kernel has left in the buffers."""
    buffers = {"vector": ["ub"], "cube": ["l1", "a", "b", "c"]}
    fills = [f"move_bytes({name}, left, 16384)" for name in buffers.get(kind, ["ub"])]
    first = ["tensor left: half in GM at z_at + 98304", *fills, "pipe_barrier(PIPE_ALL)"]
    with backdoor():
        parsed = program("\n".join(first + lines), kind, target, auto_sync)
    results = set()
    for mark in (0x41, 0x46):
        given = arguments()
        leftovers = given["z_at"].view(np.uint8)[98304:]
        leftovers[:] = mark
        assert not launch(parsed, blocks, given, check=False)
        leftovers[:] = 0
        results.add(b"".join(array.tobytes() for array in given.values()))
    return len(results) > 1


def is_advice(finding):
    """The warnings that are about no fault which the oracle knows."""
    return any(words in finding.message for words in ("is unnecessary", "accumulates onto"))


def assert_agreement(draw, lines, kind, target, seed):
    """Returns the kinds of fault that the kernel has."""
    auto_sync, blocks, schedule = draw.random() < 0.5, draw.randint(1, 2), draw.choice([None, seed])
    parsed = program("\n".join(lines), kind, target, auto_sync)
    verdict = judge(parsed, blocks, arguments())
    # Under `strict`, the warnings are listed beside the errors.
    found = launch(parsed, blocks, schedule=schedule, strict=True)
    found = [each for each in found if not is_advice(each)]
    story = "\n".join([*lines, *map(str, found)])
    kinds = {each.kind for each in found}
    assert kinds - {"uninitialized"} == verdict.kinds, story

    racing = {race.lines for race in verdict.races}
    stale = {frozenset(event.line for event in pair) for pair in verdict.stale}
    for each in found:
        if each.kind == "race":
            pair = frozenset(at.line for at in each.locations[:2])
            assert pair in racing | (stale if "stale" in each.message else set()), story
            assert all(any(at.line in pair for pair in racing | stale) for at in each.locations)
    assert not unexplained(verdict, found), story
    blamed = {at.line for each in found for at in each.locations}
    assert {use.line for _, use in verdict.stale} <= blamed, story

    if not (verdict.races or verdict.stale or verdict.deadlock):
        varies = depends_on_leftovers(lines, kind, blocks, target, auto_sync)
        assert ("uninitialized" in kinds) == varies, story
    return kinds


@pytest.mark.parametrize("slots", [1, 2, 3])
@pytest.mark.parametrize("pipeline", [vector_pipeline, cube_pipeline, mixed_pipeline])
def test_pipelines_and_their_mutants(pipeline, slots, cases=12):
    seen = set()
    for case in range(cases):
        draw = random.Random(f"{case} {slots}")
        kind, lines = pipeline(draw, slots)
        if case % 5:
            lines = mutated(draw, lines)
        seen |= assert_agreement(draw, lines, kind, draw.choice(TARGET_NAMES), case) or {"clean"}
    assert seen >= {"clean", "race"}


@pytest.mark.parametrize("target", TARGET_NAMES)
def test_tangles(target, cases=40):
    seen = collections.Counter()
    for case in range(cases):
        draw = random.Random(f"{case} {target}")
        lines = tangle(draw, target)
        if case % 3 == 0:  # in order, so that undefined data is the only fault
            lines = [f"{line}; pipe_barrier(PIPE_ALL)" for line in lines if not _is_sync(line)]
        seen.update(assert_agreement(draw, lines, "vector", target, case) or {"clean"})
    assert min(seen["clean"], seen["race"], seen["uninitialized"]) >= cases / 20, seen


def test_a_race_that_the_checker_left_out_is_noticed():
    lines = (
        "data_copy(ub, x, count=16); data_copy(y, ub, count=16); data_copy(ub + 64, y, count=16)"
    )
    parsed = program(lines)
    verdict, found = judge(parsed, 1, arguments()), launch(parsed)
    assert (len(found), unexplained(verdict, found)) == (2, [])
    assert len(unexplained(verdict, found[:1])) == len(unexplained(verdict, found[1:])) == 1


@pytest.mark.parametrize("slots", [1, 2, 3])
@pytest.mark.parametrize("pipeline", [vector_pipeline, cube_pipeline])
def test_a_clean_kernel_gives_the_same_bits_under_every_schedule(pipeline, slots):
    draws = (random.Random(case) for case in itertools.count())
    built = (pipeline(draw, slots) for draw in draws)
    programs = (
        program("\n".join(lines), kind) for kind, lines in built if "range(7)" in str(lines)
    )
    parsed = next(each for each in programs if judge(each, 2, arguments()).harmless)
    results = set()
    for schedule in (None, *range(6)):
        given = arguments()
        assert not [
            each for each in launch(parsed, 2, given, schedule=schedule) if not each.warning
        ]
        results.add(b"".join(array.tobytes() for array in given.values()))
    assert len(results) == 1
    assert results != {b"".join(map(np.ndarray.tobytes, arguments().values()))}
