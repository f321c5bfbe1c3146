"""What a search found, as a table, as JSON and as a plot."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from ascdsl_backends.text_files import encodable

if TYPE_CHECKING:
    from ascdsl_backends.report import Report

Config: TypeAlias = dict[str, Any]

FORMAT, VERSION = "ascdsl-tuning", 1
MODEL_ERROR = 0.06
"""The error of a kernel whose kind is not known."""
_ROWS_SHOWN = 15


class TuningError(ValueError):
    """The search could not start, or found no legal candidate."""

    def __init__(self, message: str, trials: tuple[Trial, ...] = ()) -> None:
        super().__init__(message)
        self.trials = trials


@attrs.frozen
class Trial:
    """One candidate. A rejected one has a `reason` instead of a time."""

    config: Config
    task_us: float | None = None
    kind: str | None = None
    """Why it was rejected: a finding's kind, "error", "crash" or "mismatch"."""
    reason: str | None = None
    stored: bool = False
    """An earlier search had already run its launches."""


def _ranked(trials: Iterable[Trial]) -> tuple[Trial, ...]:
    return tuple(sorted(trials, key=lambda trial: trial.task_us or math.inf))


@attrs.frozen
class TuningResult:
    """The trials of a search, with the fastest first. It prints as a table."""

    trials: tuple[Trial, ...] = attrs.field(converter=_ranked)
    """Fastest first, then the rejected."""
    candidates: int
    """The size of the whole space."""
    target: str
    verified: bool = False
    """The winner's results were compared with a reference."""
    report: Report | None = attrs.field(default=None, eq=False)
    """Of the winner's run with numerics."""
    model_error: float = MODEL_ERROR
    """Times closer than this fraction may come in either order on the chip. It is the error that
    the winner's report gives."""

    @property
    def best(self) -> Config:
        """The parameters of the fastest trial."""
        return self.trials[0].config

    @property
    def ties(self) -> tuple[Trial, ...]:
        """The winner, and every trial that is slower by less than the model's error."""
        return tuple(each for each in self._legal if self._loss(each) < self.model_error)

    @property
    def _legal(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.task_us is not None]

    def _loss(self, trial: Trial) -> float:
        return (trial.task_us or 0) / (self.trials[0].task_us or 1) - 1

    def table(self, rows: int | None = _ROWS_SHOWN) -> str:
        """The ranking, and one example of each kind of rejection. None shows everything."""
        legal, ties = self._legal, len(self.ties)
        cells = [["rank", *self.best, "task_us", "vs best", ""]]
        for rank, trial in enumerate(legal[:rows], start=1):
            note = "best" if rank == 1 else "tie" if rank <= ties else ""
            values = [str(value) for value in trial.config.values()]
            cells.append(
                [str(rank), *values, f"{trial.task_us:.3f}", f"{self._loss(trial):+.1%}", note]
            )
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            f"{len(self.trials)} of {self.candidates} candidates tried on {self.target}: "
            f"{len(legal)} legal, {sum(each.stored for each in self.trials)} from the store",
            *("  ".join(map(str.rjust, line, widths)).rstrip() for line in cells),
            *(
                [f"... and {len(legal) - len(cells) + 1} slower"]
                if len(legal) >= len(cells)
                else []
            ),
            "These times are predictions. A tie is within the model's error for this kind of "
            f"kernel ({self.model_error:.0%}) of the best, so only the chip can rank it.",
            "The winner ran with numerics"
            + (" and matches the reference." if self.verified else "."),
        ]
        return "\n".join(lines + rejections(self.trials, each=rows is None))

    def __str__(self) -> str:
        return self.table()

    def to_json(self) -> str:
        """A value that JSON cannot hold, such as an enum, is stored as its `str`."""
        fields = attrs.asdict(self, recurse=False, filter=lambda field, _: field.name != "report")
        fields["trials"] = [attrs.asdict(trial, recurse=False) for trial in self.trials]
        head = {"format": FORMAT, "version": VERSION, "best": self.best}
        return (
            encodable(json.dumps(head | fields, indent=1, default=_plain, ensure_ascii=False))
            + "\n"
        )

    @classmethod
    def from_json(cls, text: str) -> TuningResult:
        """Reads what `to_json` has written."""
        data = json.loads(text)
        if not isinstance(data, dict) or (data.get("format"), data.get("version")) != (
            FORMAT,
            VERSION,
        ):
            raise ValueError(
                f"this is not {FORMAT} JSON of version {VERSION}; upgrade ascdsl if it is newer"
            )
        try:
            trials = [Trial(**trial) for trial in data["trials"]]
            error_of_model = float(data.get("model_error", MODEL_ERROR))
            return cls(
                trials, data["candidates"], data["target"], data["verified"], None, error_of_model
            )
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"this {FORMAT} JSON is damaged: {error!r}") from None

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draws the ranking, and the times at each value of each parameter, as .svg or .png."""
        from ascdsl.tuning.plotting import draw  # matplotlib is slow to import

        times = [(trial.config, trial.task_us) for trial in self.trials if trial.task_us]
        draw(times, self.model_error).savefig(path)


def spelled(config: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in config.items())


def rejections(trials: tuple[Trial, ...], *, each: bool = False) -> list[str]:
    by_kind: dict[str, list[Trial]] = {}
    for trial in trials:
        if trial.kind:
            by_kind.setdefault(trial.kind, []).append(trial)
    lines = []
    for kind, rejected in by_kind.items():
        lines.append(
            f"{len(rejected)} rejected ({kind}){'' if each or len(rejected) == 1 else ', such as'}:"
        )
        lines += [f"  {spelled(t.config)}: {t.reason}" for t in rejected[: None if each else 1]]
    return lines


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
