"""Prints docs/reference/findings.md."""

from ascdsl.explanations import manual

print(manual(), end="")
