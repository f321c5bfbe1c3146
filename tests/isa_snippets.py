"""Small programs in the text form, with the expected finding marked on its line."""

import re

from ascdsl_isa.diagnostics import KernelError
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program.verify import verify
from ascdsl_isa.text import parse_program


def kernel_text(body, kind="vector", target="dav-2201"):
    """Semicolons part the lines of `body`."""
    return (
        "ascdsl-isa 1\n"
        f"kernel k(x: *half, n: int, scale: float) for {target} on {kind} {{\n"
        "tensor gm: half in GM at x\n"
        "tensor ub: half in UB at 0 size 256\n" + re.sub(r";\s*", "\n", body) + "\n}\n"
    )


def findings(text):
    """Each finding of the parser or the verifier, as (line, kind, message)."""
    try:
        program = parse_program(text, "k.isa")
        verify(program, load_target(program.target))
    except KernelError as error:
        return [(d.locations[0].line, d.kind, d.message) for d in error.diagnostics]
    return []


def assert_refused(text, kind, words):
    """The only finding is on the line marked `# here`."""
    marked = text[: text.index("# here")].count("\n") + 1
    ((line, found_kind, message),) = findings(text)
    assert (line, found_kind) == (marked, kind), message
    assert words in message
