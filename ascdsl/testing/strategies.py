"""Shapes that favour the cases in which pipelines break, and that shrink to the smallest."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from hypothesis import strategies as st

_SHARE = 64
"""How many draws stand for each of the four kinds of tail."""


class Tiled(NamedTuple):
    """A shape, and the size of a tile for each of its dimensions."""

    shape: tuple[int, ...]
    tiles: tuple[int, ...]


def trip_counts(*, min_trips: int = 0, max_trips: int = 5) -> st.SearchStrategy[int]:
    """Small numbers of iterations, which include 0, 1, and odd and even counts."""
    return st.integers(min_trips, max_trips)


def sizes(
    tile: int, *, multiple_of: int = 1, min_size: int = 0, max_trips: int = 5
) -> st.SearchStrategy[int]:
    """Some whole tiles and a tail, which is usually empty, one unit long or one unit short."""
    if multiple_of < 1 or tile < 1 or tile % multiple_of:
        raise ValueError(
            f"tile ({tile}) must be a positive multiple of multiple_of ({multiple_of})"
        )
    smallest = -(-min_size // multiple_of) * multiple_of
    tails = st.integers(0, 4 * _SHARE - 1).map(functools.partial(_tail, tile // multiple_of))
    return st.builds(
        lambda trips, tail: max(trips * tile + tail * multiple_of, smallest),
        trip_counts(max_trips=max_trips),
        tails,
    )


def _tail(units: int, draw: int) -> int:
    """Never falls as `draw` rises, so that shrinking the draw finds the shortest tail."""
    kind, within = divmod(draw, _SHARE)
    return min((0, 1, 1 + within * (units - 1) // _SHARE, units - 1)[kind], units - 1)


def shapes(
    *tiles: int, multiple_of: int = 1, min_size: int = 1, max_trips: int = 3
) -> st.SearchStrategy[tuple[int, ...]]:
    """One size for each tile."""
    each = functools.partial(sizes, multiple_of=multiple_of, min_size=min_size, max_trips=max_trips)
    return st.tuples(*map(each, tiles))


def tilings(
    *candidates: Sequence[int], multiple_of: int = 1, min_size: int = 1, max_trips: int = 3
) -> st.SearchStrategy[Tiled]:
    """For each dimension, a tile from its candidates, and a difficult size for that tile."""

    def shaped(tiles: tuple[int, ...]) -> st.SearchStrategy[Tiled]:
        drawn = shapes(*tiles, multiple_of=multiple_of, min_size=min_size, max_trips=max_trips)
        return drawn.map(lambda shape: Tiled(shape, tiles))

    return st.tuples(*(st.sampled_from(sorted(each)) for each in candidates)).flatmap(shaped)


def schedules() -> st.SearchStrategy[int]:
    """Values for `asc.options(schedule=...)`. Each picks a legal order of pipes and cores."""
    return st.integers(0, 2**32 - 1)
