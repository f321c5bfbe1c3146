"""Finds races, deadlocks, flag misuse and uninitialised data in a Stream."""

from ascdsl_backends.interpreter.check.checker import Checker
from ascdsl_backends.interpreter.check.deadlock import explain_deadlock

__all__ = ["Checker", "explain_deadlock"]
