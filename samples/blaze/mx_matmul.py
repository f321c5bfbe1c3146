"""A matmul of fp8 or fp4 on dav-3510, in which every 32 elements of K share a power-of-two scale.

python samples/blaze/mx_matmul.py --format fp4 --shape 1000 1500 2048
"""

import click
import ml_dtypes
import numpy as np

import ascdsl as asc
from blaze_matmul import conclude, noise

FORMATS = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "fp4": ml_dtypes.float4_e2m1fn,
}


def quantise(values, dtype):
    """The elements and scales of an array with K last. Each block just fits the type's range."""
    blocks = values.reshape(*values.shape[:-1], values.shape[-1] // 32, 32)
    ratio = np.abs(blocks).max(axis=-1) / float(ml_dtypes.finfo(dtype).max)
    scales = np.exp2(np.ceil(np.log2(np.maximum(ratio, 2.0**-126))))
    elements = (blocks / scales[..., None]).astype(dtype).reshape(values.shape)
    return elements, scales.astype(ml_dtypes.float8_e8m0fnu)


def restored(elements, scales):
    return elements.astype(np.float32) * scales.astype(np.float32).repeat(32, axis=-1)


def quantised_noise(shape, name, seed):
    if shape[-1] % 64:
        raise click.BadParameter(f"K is {shape[-1]}, not a multiple of 64", param_hint="--shape")
    return quantise(noise(shape, np.float32, seed) ** 9, FORMATS[name])


format_option = click.option("--format", "name", type=click.Choice(list(FORMATS)), default="e4m3")


@click.command(help=__doc__)
@click.option("--shape", type=click.IntRange(1), nargs=3, default=(1000, 1500, 2048), help="M N K")
@format_option
def main(shape, name):
    m, n, k = shape
    a, b = quantised_noise((m, k), name, 1), quantised_noise((n, k), name, 2)
    with asc.options(target="dav-3510"):
        c, report = asc.blaze.mx_matmul(*a, *b, trans_b=True)
    conclude(c, report, lambda: restored(*a) @ restored(*b).T)


if __name__ == "__main__":
    main()
