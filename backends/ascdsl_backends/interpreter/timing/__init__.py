"""The clock: when each row of a Stream starts and ends, and what that adds up to."""

from ascdsl_backends.interpreter.timing.clock import Clock
from ascdsl_backends.interpreter.timing.profile import Profile

__all__ = ["Clock", "Profile"]
