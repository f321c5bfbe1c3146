"""Prints docs/findings.md."""

from ascdsl.explanations import manual

print(manual(), end="")
