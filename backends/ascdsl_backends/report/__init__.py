"""What a launch reports."""

from ascdsl_backends.report.report import Report

__all__ = ["Report"]
