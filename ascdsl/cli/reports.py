"""The files that `ascdsl run` writes about its launches."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ascdsl.cli.outputs import OutputPath, Staging

if TYPE_CHECKING:
    from ascdsl_backends.report import Report

JSON_VERSION = 1

REPORT_OPTIONS = {
    "json": click.option("--json", metavar="F", type=OutputPath(), help="Write the times as JSON."),
}


def write_reports(files: Staging, reports: Sequence[Report], paths: Mapping[str, Path]) -> None:
    if "json" in paths:
        document = {"version": JSON_VERSION, "launches": [_as_json(each) for each in reports]}
        files.write_text(paths["json"], json.dumps(document, indent=2, ensure_ascii=False) + "\n")


def _as_json(report: Report) -> dict[str, Any]:
    return {
        "kernel": report.name,
        "target": report.target.name,
        "blocks": report.blocks,
        "task_us": report.task_us,
        "rows": report.rows(),
        "warnings": [str(warning) for warning in report.warnings],
    }
