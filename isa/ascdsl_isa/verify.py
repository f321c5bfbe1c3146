"""The released import path of `verify`."""

from ascdsl_isa.program.verify import verify

__all__ = ["verify"]
