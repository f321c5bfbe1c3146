"""A matmul of any shape on all cores, and a picture of which core takes which tile.

python samples/blaze/blaze_matmul.py --shape 2100 2350 512 --picture tiles.png
"""

from pathlib import Path

import click
import numpy as np

import ascdsl as asc


def tiling_for(m, n, k, groups=1, **form):
    """What `asc.blaze.matmul` chooses when it is given no tiling."""
    engine = asc.blaze.MatmulTilingSwat(**form)
    engine.set_problem_size(m, n, k, groups)
    return engine.do_tiling()


def noise(shape, dtype, seed):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(dtype)


def conclude(c, report, expected):
    """Prints the report, and compares C with what `expected()` returns."""
    print(report)
    with asc.options() as options:
        if not options.numerics:
            print("Numerics are off, so the result is not verified.")
        elif np.allclose(c.astype(np.float32), expected(), rtol=8e-3, atol=1e-3):
            print("The result matches numpy.")
        else:
            raise click.ClickException("the result differs from numpy's")


def save(figure, path):
    try:
        figure.savefig(path)
    except (OSError, ValueError) as error:
        raise click.BadParameter(str(error), param_hint="--picture") from None


target_option = click.option("--target", type=click.Choice(["dav-2201", "dav-3510"]))
picture_option = click.option(
    "--picture", type=click.Path(dir_okay=False, path_type=Path), help="A .png or .svg to write."
)


@click.command(help=__doc__)
@click.option("--shape", type=click.IntRange(1), nargs=3, default=(2100, 2350, 512), help="M N K")
@click.option("--bfloat16", is_flag=True, help="Instead of half.")
@click.option("--trans-a", is_flag=True, help="Store A as [K, M].")
@click.option("--trans-b", is_flag=True, help="Store B as [N, K].")
@target_option
@picture_option
def main(shape, bfloat16, target, picture, **transposes):
    (m, n, k), dtype = shape, asc.bfloat16 if bfloat16 else asc.half
    a, b = noise((m, k), dtype.numpy, 1), noise((k, n), dtype.numpy, 2)
    bias = noise(n, np.float32, 3)
    stored = a.T if transposes["trans_a"] else a, b.T if transposes["trans_b"] else b
    with asc.options(target=target):
        tiling = tiling_for(m, n, k, dtype=dtype, bias=True, **transposes)
        c, report = asc.blaze.matmul(*stored, bias=bias, tiling=tiling, **transposes)
    print(tiling)
    conclude(c, report, lambda: a.astype(np.float32) @ b.astype(np.float32) + bias)
    if picture:
        save(asc.blaze.draw_tiles(tiling), picture)


if __name__ == "__main__":
    main()
