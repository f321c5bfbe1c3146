"""The released import path of `load_target`."""

from ascdsl_isa.machine.target import DEFAULT_TARGET, TARGET_NAMES, Target, load_target

__all__ = ["DEFAULT_TARGET", "TARGET_NAMES", "Target", "load_target"]
