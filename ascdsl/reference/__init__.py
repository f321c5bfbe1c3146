"""Writes the Python API reference from the code: `python -m ascdsl.reference docs/api`."""
