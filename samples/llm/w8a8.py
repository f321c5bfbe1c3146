"""A linear layer with int8 weights and int8 activations (W8A8), for 1 to 32 tokens.

With so few tokens the time goes into reading the weights. So they are stored as Nz, which plain
copies bring to L1, and Blaze splits K if the columns alone cannot occupy every cube core. The
vector cores apply the scale of each column and of each token, and round to bfloat16.

    python samples/llm/w8a8.py --shape 1536 7168 --tokens 1 --tokens 32
"""

from typing import NamedTuple

import click
import numpy as np

import ascdsl as asc
from common import close, floats, noise, target_option, verdict


class Weights(NamedTuple):
    """A matrix [K, N] as int8, with a scale for each column. Leading axes count experts."""

    values: np.ndarray
    nz: asc.blaze.Nz
    scale: np.ndarray


def quantise(matrix, axis):
    """Returns int8 values, and the scales that take the largest along `axis` to 127."""
    scale = np.abs(floats(matrix)).max(axis=axis, keepdims=True) / 127
    return np.rint(floats(matrix) / scale).astype(np.int8), scale.squeeze(axis)


def make_weights(*shape, seed=0):
    values, scale = quantise(floats(noise(*shape, seed=seed)) * shape[-2] ** -0.5, axis=-2)
    return Weights(values, asc.blaze.to_nz(values), scale)


def run(tokens, token_scale, weights):
    """Returns the bfloat16 result, and the launch's report."""
    return asc.blaze.quant_matmul(tokens, weights.nz, weights.scale, token_scale=token_scale)


def reference(tokens, token_scale, values, scale):
    return (tokens.astype(np.float64) @ values) * scale * token_scale[:, None]


@click.command()
@click.option("--shape", type=click.IntRange(1), nargs=2, default=(1536, 7168), help="N and K.")
@click.option(
    "--tokens", type=click.IntRange(1, 32), multiple=True, default=(1, 2, 4, 8, 16, 32), help="M."
)
@target_option
def main(shape, tokens, target):
    """Times the layer for each number of tokens, and checks the results against numpy's."""
    n, k = shape
    weights, right = make_weights(k, n), True
    print("tokens   time (us)   weights read (GB/s)")
    with asc.options(target=target) as options:
        for m in tokens:
            given = quantise(noise(m, k, seed=m), axis=1)
            c, report = run(*given, weights)
            right &= close(c, reference(*given, weights.values, weights.scale))
            if options.timing:
                print(f"{m:6} {report.task_us:11.1f} {n * k / report.task_us / 1000:21.0f}")
    verdict(options, lambda: right)


if __name__ == "__main__":
    main()
