"""Which candidates to try. The choice depends only on the seed and the times, so it can resume."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ascdsl.tuning.results import Config, Trial, TuningError

Evaluate: TypeAlias = Callable[[list[Config]], list[Trial]]
_Point: TypeAlias = tuple[int, ...]

_ROUNDS = 12
_SMALLEST_ROUND = 4


class SearchSpace:
    def __init__(self, given: Mapping[str, Iterable[Any]]) -> None:
        if not isinstance(given, Mapping) or not given:
            raise TuningError(
                f"the space is {given!r}; map each parameter to its candidates, as in "
                '{"tile": [128, 256]}'
            )
        self.values = {name: _candidates(name, values) for name, values in given.items()}
        self.size = math.prod(map(len, self.values.values()))

    def config(self, point: _Point) -> Config:
        return {
            name: values[at] for (name, values), at in zip(self.values.items(), point, strict=True)
        }


def _candidates(name: str, values: Iterable[Any]) -> Sequence[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TuningError(
            f"the space gives {name} {values!r}; give it a list, such as [{values!r}]"
        )
    distinct = values if isinstance(values, range) else list({repr(v): v for v in values}.values())
    if not distinct:
        raise TuningError(f"the space is empty, because {name} has no candidates; give it some")
    return sorted(distinct) if isinstance(distinct, list) and _is_numeric(distinct) else distinct


def _is_numeric(values: Sequence[Any]) -> bool:
    return isinstance(values, range) or all(isinstance(each, numbers.Real) for each in values)


def search(space: SearchSpace, budget: int, seed: int, evaluate: Evaluate) -> list[Trial]:
    if space.size <= budget:
        everything = itertools.product(*(range(len(values)) for values in space.values.values()))
        return evaluate([space.config(point) for point in everything])
    from ascdsl.tuning.guide import Guide  # optuna is slow to import

    guide = Guide(
        {name: (len(v), _is_numeric(v)) for name, v in space.values.items()}, seed, budget
    )
    trials: list[Trial] = []
    while len(trials) < budget:
        count = min(max(budget // _ROUNDS, _SMALLEST_ROUND), budget - len(trials))
        points = [guide.propose() for _ in range(count)]
        found = evaluate([space.config(point) for point in points])
        for point, trial in zip(points, found, strict=True):
            guide.learn(point, trial.task_us or math.inf)
        trials += found
    return trials
