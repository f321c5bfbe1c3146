"""Optuna's tree-structured Parzen estimator, kept from proposing a candidate twice."""

from __future__ import annotations

import random
from collections.abc import Mapping

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

Point = tuple[int, ...]
"""For each parameter, the position of its value among its candidates."""


class Guide:
    def __init__(self, axes: Mapping[str, tuple[int, bool]], seed: int, budget: int) -> None:
        """Each axis has a number of candidates, which may be in a meaningful order."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.sizes = [size for size, _ in axes.values()]
        self.axes: dict[str, BaseDistribution] = {
            name: IntDistribution(0, size - 1) if ordered else CategoricalDistribution(range(size))
            for name, (size, ordered) in axes.items()
        }
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(budget // 4, 1))
        self.study = optuna.create_study(sampler=sampler)
        self.random = random.Random(seed)
        self.proposed: set[Point] = set()

    def propose(self) -> Point:
        """If the estimator repeats itself, a neighbour of its choice is taken."""
        asked = self.study.ask(self.axes)
        point = tuple(asked.params[name] for name in self.axes)
        self.study.tell(asked, state=optuna.trial.TrialState.FAIL)  # `learn` adds what was run
        while point in self.proposed:
            moved = self.random.randrange(len(point))
            point = (*point[:moved], self.random.randrange(self.sizes[moved]), *point[moved + 1 :])
        self.proposed.add(point)
        return point

    def learn(self, point: Point, task_us: float) -> None:
        params = dict(zip(self.axes, point, strict=True))
        tried = optuna.trial.create_trial(params=params, distributions=self.axes, value=task_us)
        self.study.add_trial(tried)
