"""What `why` costs on a large matmul, as a ratio to the launch's own time in the same run.

python benchmarks/debugger.py [--size 2048] [--target dav-2201] [--clock cpu]
"""

import functools

import click
import numpy as np
from speed import CLOCKS, timed, with_peak_growth

import ascdsl as asc
import matmul


@click.command()
@click.option("--size", default=2048)
@click.option("--target", default="dav-2201")
@click.option("--clock", type=click.Choice(list(CLOCKS)), default="wall")
def main(size, target, clock):
    a, b = matmul.random_halves(size, size, 1), matmul.random_halves(size, size, 2)
    launch = functools.partial(matmul.run, a, b)

    def ask(row, column):
        story = asc.debug(launch).why("c", (row, column))
        depth = np.arange(size)
        assert story.inputs == {"a": {*row * size + depth}, "b": {*column * size + depth}}
        return str(story)

    def best(job):
        return min(timed(job, CLOCKS[clock])[1] for _ in range(3))

    with asc.options(target=target):
        launch()
        _, growth = with_peak_growth(lambda: ask(0, 0))
        own = best(launch)
        elements = (0, 0), (size // 2, size // 3), (size - 1, size - 1)
        slowest = max(best(functools.partial(ask, *each)) for each in elements)
    print(f"the launch alone: {own:.2f} s")
    print(f"debug and why, for the slowest of three elements: {slowest / own:.1f} x (target 10)")
    print(f"their memory: {growth / 2**30:.2f} GiB (target 1)")


if __name__ == "__main__":
    main()
