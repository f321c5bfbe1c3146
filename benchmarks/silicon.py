"""Models every kernel that the vendor measured, and prints the errors.

    python benchmarks/silicon.py --csv modelled.csv --plot docs/images/timing.svg

The rates were fitted to all the tables but validation.csv, so only its errors validate the model.
"""

import csv
import io
from pathlib import Path
from statistics import median

import click
from matplotlib import rc_context
from matplotlib.figure import Figure
from silicon_cases import PIPES, TIMES, read_rows

import ascdsl as asc
from ascdsl_isa.machine.target import TARGET_NAMES

KEYS = ("sample", "case", "target", "unit", "cores")
BUSY_SHARE = 0.1


def model(rows):
    """Each row's modelled times. The two rows of a mixed kernel share one launch."""
    reports = {}
    for row in rows:
        if (launch := (row.sample, row.case, row.target)) not in reports:
            reports[launch] = row.launch()
        times = row.times(reports[launch])
        print(describe(row, times), flush=True)
        yield row, times


def error(row, times, column):
    return times[column] / row.measured[column] - 1


def busy_pipes(row):
    least = BUSY_SHARE * row.measured.get("task_us", 0)
    return [pipe for pipe in PIPES if row.measured.get(pipe, 0) > least]


def describe(row, times):
    known = [*row.measured.keys() & {"task_us"}, *busy_pipes(row)]
    figures = [f"{c[:-3]} {times[c]:.1f} us ({error(row, times, c):+.1%})" for c in known]
    return f"{row.name:34} {row.target} {row.unit}  {', '.join(figures)}"


def summarise_tasks(title, results):
    if tasks := [abs(error(row, times, "task_us")) for row, times in results]:
        print(
            f"{title}, {len(tasks)} rows: median error {median(tasks):.1%}, worst {max(tasks):.1%}"
        )


def summarise(results):
    summarise_tasks("Task time", results)
    pipes = [abs(error(row, times, pipe)) for row, times in results for pipe in busy_pipes(row)]
    # Many rows give only some pipes. The busiest is known if it takes most of the time.
    known = [
        max(PIPES, key=times.get) == busiest
        for row, times in results
        if (busiest := max(busy_pipes(row), key=row.measured.get, default=None))
        and row.measured[busiest] > row.measured["task_us"] / 2
    ]
    print(
        f"Pipes busy over {BUSY_SHARE:.0%}, {len(pipes)} figures: median error {median(pipes):.1%}"
    )
    print(f"Busiest pipe: right in {sum(known)} of the {len(known)} rows that show it")


def table(results):
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*KEYS, *TIMES, "source"])
    for row, times in results:
        figures = (f"{times[column]:.3f}" if times[column] else "" for column in TIMES)
        writer.writerow([*(getattr(row, key) for key in KEYS), *figures, "ascdsl"])
    return text.getvalue()


def plot(results, path):
    figure = Figure(figsize=(9, 4), layout="constrained")
    direct, relative = figure.subplots(1, 2)
    for target, marker in zip(TARGET_NAMES, "o^", strict=True):
        chosen = [(row, times) for row, times in results if row.target == target]
        measured = [row.measured["task_us"] for row, _ in chosen]
        style = {"marker": marker, "linestyle": "", "alpha": 0.7, "label": target}
        direct.loglog(measured, [times["task_us"] for _, times in chosen], **style)
        relative.semilogx(measured, [100 * error(*each, "task_us") for each in chosen], **style)
    direct.axline((1e2, 1e2), (1e6, 1e6), color="grey", linewidth=0.7)
    direct.set(xlabel="measured task time (us)", ylabel="modelled task time (us)")
    direct.legend()
    relative.axhline(0, color="grey", linewidth=0.7)
    relative.set(xlabel="measured task time (us)", ylabel="error (%)", ylim=(-15, 15))
    figure.suptitle("The validation rows, to which nothing was fitted")
    with rc_context({"svg.hashsalt": "ascdsl", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def in_a_folder(context, parameter, path):
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}")
    return path


OUTPUT = {
    "type": click.Path(dir_okay=False, writable=True, path_type=Path),
    "callback": in_a_folder,
}


@click.command(help=__doc__)
@click.option("--csv", "csv_path", **OUTPUT, help="Write the modelled times here.")
@click.option("--plot", "plot_path", **OUTPUT, help="Draw modelled against measured, as SVG.")
@click.option("--only", default="", help='Just the rows whose name holds this, such as "gelu".')
def main(csv_path, plot_path, only):
    results = {}
    for name in ("cycles", "calibration", "validation"):
        print(f"\n{name}.csv")
        results[name] = list(model(row for row in read_rows(name) if only in row.name))
        if results[name] and name != "cycles":
            summarise(results[name])
    for state in ("cold", "steady"):
        print(f"\nlibrary, with L2 {state}")
        with asc.options(l2=state):
            library = list(model(row for row in read_rows("library") if only in row.name))
        summarise_tasks("Matmuls under 100 us", [r for r in library if r[0].is_short_matmul])
        summarise_tasks("Adds over 40 us", [r for r in library if r[0].is_large_add])
    if csv_path:
        csv_path.write_text(table(results["calibration"] + results["validation"]), encoding="utf-8")
    if plot_path:
        plot(results["validation"], plot_path)


if __name__ == "__main__":
    main()
