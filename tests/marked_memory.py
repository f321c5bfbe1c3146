"""Runs lines of the text form on memory whose every byte the test has chosen.

An *image* holds the first bytes of each buffer, end to end. One launch runs the lines once on each
of many images, and leaves in each image what the lines left in the buffers.
"""

import contextlib
import itertools
import re

import numpy as np

from ascdsl_backends.interpreter import driver
from ascdsl_backends.settings import Settings
from ascdsl_isa.instructions.definition.instruction import Instruction, instruction
from ascdsl_isa.instructions.definition.operands import destination, number, source
from ascdsl_isa.instructions.definition.steps import Move
from ascdsl_isa.machine.core import BOTH_UNITS, Pipe, Space
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program.instruction_set import INSTRUCTIONS
from ascdsl_isa.text import parse_program


@contextlib.contextmanager
def backdoor():
    """Adds `move_bytes` to the ISA. No real copy can fill L0C, or read L0A."""

    @instruction("move_bytes", "")
    class MoveBytes(Instruction):
        dst: object = destination(*Space)
        src: object = source(*Space)
        size: int = number(0, 1 << 20)

        def pipe(self, target):
            return Pipe.MTE2

        def units(self, target):
            return BOTH_UNITS

        def steps(self, target):
            yield Move(self.dst.region(self.size), self.src.region(self.size))

    try:
        yield
    finally:
        del INSTRUCTIONS["move_bytes"]


class Bench:
    """`tensors` gives the buffer, address and size of each tensor that the lines may name."""

    def __init__(self, lines, tensors, target, unit, function=""):
        sizes = {Space.GM: 0}
        for space, address, size in tensors.values():
            sizes[space] = max(sizes.get(space, 0), address + size)
        ends = list(itertools.accumulate(sizes.values()))
        self.starts, self.size = dict(zip(sizes, [0, *ends], strict=False)), ends[-1]
        image = f"images + trial * {self.size}"
        declared = [
            f"tensor {name}: half in {space.name} at {address}"
            + (f" + {image}" if space is Space.GM else "")
            + f" size {size}"
            for name, (space, address, size) in tensors.items()
        ]
        before, after = [f"tensor image: half in GM at {image}"], []
        for space in list(sizes)[1:]:
            whole, kept = f"all_{space.name}", f"image + {self.starts[space]}"
            before.append(f"tensor {whole}: half in {space.name} at 0")
            before.append(f"move_bytes({whole}, {kept}, {sizes[space]})")
            after.append(f"move_bytes({kept}, {whole}, {sizes[space]})")
        barrier = "pipe_barrier(PIPE_ALL)"
        on_chip = [each for each in declared if " in UB " in each]
        head = f"for {target} on mix_1_1 {{"
        text = [
            "ascdsl-isa 1",
            *([f"function f() {head}", *on_chip, function, "}"] if function else []),
            f"kernel k(images: *uint8, trials: int) {head}",
            f"if is_{unit} {{; init_soc_state(); for trial in range(trials) {{",
            *(*declared, *before, barrier, lines, barrier, *after, barrier),
            "}; }; }",
        ]
        with backdoor():
            self.program = parse_program(re.sub(r";\s*", "\n", "\n".join(text)) + "\n", "bench.isa")

    def arguments(self, images):
        return {"images": images.ravel(), "trials": len(images)}

    def run(self, images):
        results = np.array(images, np.uint8)
        target, settings = load_target(self.program.target), Settings(timing=False, check=False)
        driver.run(self.program, target, 1, self.arguments(results), settings)
        return results
