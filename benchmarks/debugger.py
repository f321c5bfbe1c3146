"""What `why` costs on a large matmul, as a ratio to the launch's own time in the same run.

python benchmarks/debugger.py [--size 2048] [--target dav-2201]
"""

import click
import numpy as np
from speed import best_seconds, matmul, peak_growth, show

import ascdsl as asc


@click.command()
@click.option("--size", default=2048)
@click.option("--target", default="dav-2201")
def main(size, target):
    a, b = matmul.random_halves(size, size, 1), matmul.random_halves(size, size, 2)

    def launch():
        return matmul.run(a, b)

    def ask(row, column):
        story = asc.debug(launch).why("c", (row, column))
        depth = np.arange(size)
        assert story.inputs == {"a": {*row * size + depth}, "b": {*column * size + depth}}
        return str(story)

    with asc.options(target=target):
        launch()
        own = best_seconds(launch, 5)
        print(f"the launch takes {own:.2f} s")
        show("memory for debug and why", peak_growth(lambda: ask(0, 0)) / 2**30, "GiB", 1)
        elements = [(0, 0), (size // 2, size // 3), (size - 1, size - 1)]
        slowest = max(best_seconds(lambda at=at: ask(*at), 3) for at in elements)
        show("debug and why, for the slowest element", slowest / own, "x launch", 10)
        show("debug alone", best_seconds(lambda: asc.debug(launch), 5) / own, "x launch", 10)


if __name__ == "__main__":
    main()
