"""The text form of a Program. `parse_program(format_program(p))` is `p` again."""

from ascdsl_isa.text.parser import parse_program, read_program
from ascdsl_isa.text.printer import format_program

__all__ = ["format_program", "parse_program", "read_program"]
