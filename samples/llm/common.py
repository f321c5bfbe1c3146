"""What the samples in this folder share: bfloat16 data, and the comparison with numpy."""

import click
import ml_dtypes
import numpy as np

import ascdsl as asc

BF16 = ml_dtypes.bfloat16
target_option = click.option(
    "--target", type=click.Choice(["dav-2201", "dav-3510"]), help="The chip."
)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32).astype(BF16)


def floats(array):
    return np.asarray(array, np.float32)


def pitch(array):
    """The distance in elements from one row to the next, which is wider than a row in a slice."""
    return array.strides[0] // array.itemsize


def vector_cores(tasks):
    """The blocks to launch: one for each vector core, unless there are fewer tasks."""
    return max(min(2 * asc.get_target().cube_cores, tasks), 1)


def close(got, want, rtol=2**-7, atol=2**-9):
    """By default, within about two steps of bfloat16."""
    return np.allclose(floats(got), want, rtol, atol)


def conclude(report, options, matches):
    print(report)
    verdict(options, matches)


def verdict(options, matches):
    if not options.numerics:
        print("Numerics are off, so the result is not verified.")
    elif matches():
        print("The result matches numpy.")
    else:
        raise click.ClickException("the result differs from numpy's")
