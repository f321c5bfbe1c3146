"""AICPU operators whose output shapes depend on the data: unique, nonzero and a token router.

Run it with GE_PROFILING_TO_STD_OUT=1 to see the seven stage times of each task.
"""

from typing import NamedTuple

import numpy as np

import ascdsl as asc


@asc.aicpu
def unique(x):
    """The distinct values in order, and for each element the place of its value among them."""
    values, inverse = np.unique(x, return_inverse=True)
    return values, inverse.astype(np.int32)


@asc.aicpu
def nonzero(x):
    """The coordinates of the elements that are not zero, one row for each."""
    return np.argwhere(x).astype(np.int32)


class Routing(NamedTuple):
    tokens: np.ndarray
    """The token of each routed row. Rows are grouped by expert."""
    weights: np.ndarray
    """The share of each row in its token's result."""
    group_sizes: np.ndarray
    """Rows for each expert."""
    rows: np.ndarray
    """For each token and each of its choices, the row, or -1 if the choice was dropped."""


@asc.aicpu
def route(scores, top_k=2, min_weight=0.0):
    """Sends each token to its `top_k` experts, dropping choices that weigh under `min_weight`."""
    experts = np.argsort(-scores, axis=1, kind="stable")[:, :top_k]
    chosen = np.take_along_axis(scores, experts, axis=1).astype(np.float32)
    weights = np.exp(chosen - chosen[:, :1])
    weights /= weights.sum(axis=1, keepdims=True)

    kept = np.flatnonzero(weights >= min_weight)
    kept = kept[np.argsort(experts.flat[kept], kind="stable")]
    rows = np.full(experts.shape, -1, np.int32)
    rows.flat[kept] = np.arange(len(kept))
    return Routing(
        tokens=(kept // experts.shape[1]).astype(np.int32),
        weights=weights.flat[kept],
        group_sizes=np.bincount(experts.flat[kept], minlength=scores.shape[1]),
        rows=rows,
    )


def main():
    rng = np.random.default_rng(0)
    with asc.Stream() as stream:
        values, _ = unique(rng.integers(0, 50, 64))
        places = nonzero(rng.random((8, 8)) > 0.8)
        routing = route(rng.normal(size=(32, 4)), min_weight=0.2)
    print(f"{len(values)} distinct values, {len(places)} nonzero elements")
    print(f"{len(routing.tokens)} rows for the experts, in groups of {routing.group_sizes}")
    print(stream.report())


if __name__ == "__main__":
    main()
