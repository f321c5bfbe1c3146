"""Fits the rates that the target files mark as fitted.

    python benchmarks/silicon_fit.py dav-2201

It minimises the logarithmic errors of the task, MTE2 and MTE3 times by Gauss-Newton steps from the
target file's values. Large errors count less than their squares, and a weak pull towards round
first estimates holds the rates that the rows hardly constrain. It never reads validation.csv. It
prints the rates, and changes no file.
"""

import attrs
import click
import numpy as np
from silicon_cases import read_rows

from ascdsl.runtime.kernels import intercepting, interpret
from ascdsl_isa.machine.target import TARGET_NAMES, load_target

ESTIMATES = {
    "launch.all_blocks_us": (None, 1),
    "copies.nd_to_nz_latency_cycles": (200, 100),
    "copies.request_cycles": (2, 2),
    "copies.cube_requests": (128, 256),
    "copies.vector_requests": (128, 256),
    "on_chip.l1_write_delay": (0.5, 0.5),
    "copies.same_address_cycles": (20, None),
    "l2.tb_per_s": (4.9, None),
    "l2.loaded_cycles": (250, 250),
    "l2.write_back_lag_cycles": (200, 400),
    "hbm.read_tb_per_s": (1.5, 1.5),
    "hbm.write_tb_per_s": (1, 1),
    "hbm.latency_cycles": (350, 350),
    "hbm.loaded_cycles": (500, 500),
}
"""For each target in turn. None marks a rate that is not fitted for that target."""

OF_PEAK = {"l2.tb_per_s": 0.98, "hbm.read_tb_per_s": 0.98}
"""A sustained rate stays below this share of the published peak."""

WEIGHTS = {"task_us": 1.0, "mte2_us": 0.4, "mte3_us": 0.1}
LIBRARY_WEIGHT = 0.25  # our kernels only stand for the library's
PULL = 0.03  # a rate that moves by a factor of e counts as an error of 3 %
OUTLIER = 0.04
NUDGE = 0.08
SHRINK = {"matmul case0": 128, "matmul case1": 32, "data_copy ub_1": 32}
SCALAR_ROW = "add case0"


def with_rates(target, values):
    for key, value in values.items():
        table, name = key.split(".")
        changed = attrs.evolve(getattr(target.rates, table), **{name: value})
        target = attrs.evolve(target, rates=attrs.evolve(target.rates, **{table: changed}))
    return target


class Trial:
    """One measured row. A smaller copy of it stands in, scaled to agree at the start."""

    def __init__(self, row):
        self.row = row
        self.columns = [column for column in WEIGHTS if column in row.measured]
        self.weights = np.array([WEIGHTS[column] for column in self.columns])
        self.weights *= LIBRARY_WEIGHT if row.sample.startswith("library") else 1
        self.shrink = SHRINK.get(row.name, 4 if row.name.startswith(("matmul", "quant")) else 1)
        with intercepting(lambda launch, _: launch):
            self.small, self.full = row.launch(self.shrink), row.launch()
        self.offset = 0.0

    def errors(self, values, *, full=False):
        launch = self.full if full else self.small
        if launch is self.small and self.row.cores == 1:  # what fits in L2 must stay the same
            values = values | {"l2.size_bytes": launch.target.rates.l2.size_bytes // self.shrink}
        report = interpret(attrs.evolve(launch, target=with_rates(launch.target, values)))
        times, scale = self.row.times(report), 1 if full else self.shrink
        times["task_us"] -= report.profile.launch_us * (1 - 1 / scale)
        ratios = [scale * times[column] / self.row.measured[column] for column in self.columns]
        return np.log(ratios) + (0 if full else self.offset)

    def anchor(self, values):
        if self.shrink > 1:
            self.offset += self.errors(values, full=True) - self.errors(values)


class Fit:
    def __init__(self, name):
        column, rates = TARGET_NAMES.index(name), attrs.asdict(load_target(name).rates)
        self.keys = [key for key, each in ESTIMATES.items() if each[column]]
        self.estimates = np.log([ESTIMATES[key][column] for key in self.keys])
        self.start = np.log([rates[key.split(".")[0]][key.split(".")[1]] for key in self.keys])
        rows = [row for row in read_rows("calibration") if row.target == name]
        if name == "dav-2201":
            rows += [row for row in read_rows("library") if row.is_short_matmul]
        # Of a mixed kernel's two rows, that of the vector cores shows more of the copies.
        launches = {row.name: row for row in rows if row.name != SCALAR_ROW}
        self.trials = [Trial(row) for row in launches.values()]
        peaks = {key: OF_PEAK[key] * rates[key.split(".")[0]]["peak_tb_per_s"] for key in OF_PEAK}
        self.highest = np.log([peaks.get(key, np.inf) for key in self.keys])
        for trial in self.trials:
            trial.anchor(self.values(self.start))

    def values(self, point):
        return dict(zip(self.keys, np.exp(point).tolist(), strict=True))

    def residuals(self, point, trials):
        return np.concatenate([each.errors(self.values(point)) * each.weights for each in trials])

    def slopes(self, point, trials):
        """For each trial, how its residuals change with each rate."""
        nudged = point + NUDGE * np.eye(len(point))
        return {
            trial: np.transpose([self.residuals(each, [trial]) for each in nudged]) / NUDGE
            - self.residuals(point, [trial])[:, None] / NUDGE
            for trial in trials
        }

    def improve(self, point, slopes, trials, steps):
        """Takes steps along fixed slopes, each shortened until it lowers the loss."""
        errors = self.residuals(point, trials)
        for _ in range(steps):
            trust = np.sqrt(OUTLIER / np.maximum(np.abs(errors), OUTLIER))
            matrix = np.vstack([slopes[trial] for trial in trials]) * trust[:, None]
            matrix = np.vstack([matrix, PULL * np.eye(len(point))])
            wanted = np.concatenate([errors * trust, PULL * (point - self.estimates)])
            held = (point >= self.highest - 1e-3) & (np.linalg.lstsq(matrix, wanted)[0] < 0)
            step = np.clip(np.linalg.lstsq(matrix * ~held, wanted)[0], -0.3, 0.3)
            for length in (0.8, 0.3):
                moved = np.minimum(point - length * step, self.highest)
                after = self.residuals(moved, trials)
                if self.loss(moved, after) < self.loss(point, errors):
                    point, errors = moved, after
                    break
            else:
                break
        return point

    def loss(self, point, errors):
        """Huber's."""
        small = np.minimum(np.abs(errors), OUTLIER)
        pulls = PULL * (point - self.estimates)
        return small @ (2 * np.abs(errors) - small) + pulls @ pulls

    def task_errors(self, point, trials):
        return {each.row.name: np.expm1(each.errors(self.values(point))[0]) for each in trials}


def show(title, errors):
    sizes = np.abs(list(errors.values()))
    print(f"{title}: median {np.median(sizes):.1%}, worst {sizes.max():.1%}")
    print("  " + ", ".join(f"{name} {error:+.1%}" for name, error in errors.items()), flush=True)


@click.command()
@click.argument("target", type=click.Choice(TARGET_NAMES))
@click.option("--rounds", type=click.IntRange(1), default=1, help="Times to measure the slopes.")
@click.option("--leave-out/--no-leave-out", default=False, help="Refit without each sample.")
def main(target, rounds, leave_out):
    fit = Fit(target)
    point = fit.start
    for _ in range(rounds):
        slopes = fit.slopes(point, fit.trials)
        point = fit.improve(point, slopes, fit.trials, steps=3)
    for key, value in fit.values(point).items():
        print(f"rates.{key} = {value:.3g}")
    show("Task time, fitted", fit.task_errors(point, fit.trials))

    unseen = {}
    for sample in sorted({trial.row.sample for trial in fit.trials}) if leave_out else ():
        left_out = [trial for trial in fit.trials if trial.row.sample == sample]
        rest = [trial for trial in fit.trials if trial not in left_out]
        unseen |= fit.task_errors(fit.improve(point, slopes, rest, steps=3), left_out)
    if unseen:
        show("Task time, each sample left out of the fit", unseen)


if __name__ == "__main__":
    main()
