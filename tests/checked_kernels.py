"""Runs small kernels in the text form, and collects what the checker says about them."""

import re

import numpy as np

from ascdsl_backends.interpreter import driver
from ascdsl_backends.settings import Settings
from ascdsl_isa.diagnostics import KernelError
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program.verify import verify
from ascdsl_isa.text import parse_program

TENSORS = """\
tensor x: half in GM at x_at
tensor y: half in GM at y_at
tensor z: float32 in GM at z_at
"""
VECTOR_TENSORS = "tensor ub: half in UB at 0 size 65536\n"
CUBE_TENSORS = """\
tensor l1: half in L1 at 0 size 65536
tensor a: half in L0A at 0 size 32768
tensor b: half in L0B at 0 size 32768
tensor c: float32 in L0C at 0 size 65536
"""
OPERANDS = """data_copy(l1, x, count=2048); MTE2 > MTE1
load_data_2d(a, l1, repeat_times=8, src_stride=1); load_data_2d(b, l1, repeat_times=8, src_stride=1)
MTE1 > M"""
"""Lines that leave L0A and L0B ready for an Mmad."""
ELEMENTS = 1 << 15


def program(body, kind="vector", target="dav-2201", auto_sync=True):
    """Semicolons part the lines of `body`. `A > B` stands for a flag pair from A to B."""
    body = re.sub(r"\b([A-Z]\w*) > ([A-Z]\w*)", r"set \1_\2 0; wait \1_\2 0", body)
    body = re.sub(r"\b(set|wait) ([A-Z]\w+) ([^;\n#]+)", r"\1_flag(\2, event_id=\3)", body)
    text = (
        "ascdsl-isa 1\n"
        f"kernel k(x_at: *half, y_at: *half, z_at: *float32) for {target} on {kind} "
        f"{'' if auto_sync else 'no_auto_sync'} {{\n{TENSORS}"
        + (VECTOR_TENSORS if kind != "cube" else "")
        + (CUBE_TENSORS if kind != "vector" else "")
        + "init_soc_state()\n"
        + re.sub(r";\s*", "\n", body)
        + "\n}\n"
    )
    parsed = parse_program(text, "k.isa")
    verify(parsed, load_target(target))
    return parsed


def arguments():
    x = (np.arange(ELEMENTS) % 7).astype(np.float16)
    return {"x_at": x, "y_at": np.ones_like(x), "z_at": np.zeros(ELEMENTS, np.float32)}


def launch(parsed, blocks=1, given=None, **settings):
    """The errors of a launch, or if there are none its warnings."""
    target, settings = load_target(parsed.target), Settings(timing=False, **settings)
    try:
        return list(driver.run(parsed, target, blocks, given or arguments(), settings).warnings)
    except KernelError as error:
        return list(error.diagnostics)


def findings(body, kind="vector", blocks=1, target="dav-2201", auto_sync=True, **settings):
    return launch(program(body, kind, target, auto_sync), blocks, **settings)


def errors(body, kind="vector", blocks=1, **options):
    return [each for each in findings(body, kind, blocks, **options) if not each.warning]


def assert_one(found, kind, *words):
    """There is just one finding. It is of this kind, and says all these things."""
    assert [each.kind for each in found] == [kind], "\n".join(map(str, found))
    for each in words:
        assert each in str(found[0])
