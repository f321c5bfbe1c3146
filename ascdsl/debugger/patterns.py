"""Says in words which elements of an array are wrong."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ascdsl.debugger.wording import shortened, slices, subscript
from ascdsl_backends.debugger.elements import Layout
from ascdsl_backends.debugger.writers import Writers
from ascdsl_backends.report.formatting import counted
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.granules import REPEAT_BYTES

_FEW_RANGES = 3
_REPEAT_SIZES = REPEAT_BYTES, REPEAT_BYTES // 2
"""The bytes that one repeat leaves, also after a cast to a narrower type."""


def patterns(wrong: NDArray, layout: Layout, writers: Writers) -> Iterator[str]:
    """`wrong` has a boolean for each element. Each sentence is true of all the wrong ones."""
    yield from _by_index(wrong, layout)
    written = writers.store_of >= 0
    if len(missed := np.flatnonzero(wrong & ~written)):
        which = "any of them" if len(missed) == wrong.sum() else f"{len(missed):,} of them"
        yield f"Nothing wrote {which}: {subscript(layout.name, missed, layout.shape)}."
        yield from _after_stores(wrong & ~written, writers)
    if (wrong & written).any():
        store_of, wrong = writers.store_of[written], wrong[written]
        spoiled = np.zeros(len(writers.stores), np.bool_)
        spoiled[store_of[wrong]] = True
        visible = np.unique(store_of)
        yield from _by_core(writers, visible, spoiled, bool(wrong[spoiled[store_of]].all()))
        yield from _by_turn(writers, visible, spoiled)
        among = spoiled[store_of]
        yield from _by_place(writers.place[written][among], wrong[among], layout.dtype.itemsize)


def _by_index(wrong: NDArray, layout: Layout) -> Iterator[str]:
    indices = np.flatnonzero(wrong)
    edges = np.flatnonzero(np.diff(wrong, prepend=False, append=False))
    firsts, lengths = edges[::2], edges[1::2] - edges[::2]
    if len(indices) == len(wrong):
        yield "Every element is wrong."
        return
    named = subscript(layout.name, indices, layout.shape)
    if len(firsts) > 1 and np.ptp(lengths) == 0 and np.ptp(np.diff(firsts)) == 0:
        period = firsts[1] - firsts[0]
        yield f"They are {counted(lengths[0], 'element')} in every {period}: {named}."
    else:
        yield f"They are {named}."
    if len(layout.shape) == 2 and ".flat" in named:
        table = wrong.reshape(layout.shape)
        for word, used in (("rows", table.any(axis=1)), ("columns", table.any(axis=0))):
            if not used.all():
                yield f"They lie in {word} {shortened(slices(np.flatnonzero(used)))}."


def _after_stores(missed: NDArray, writers: Writers) -> Iterator[str]:
    before = np.flatnonzero(missed[1:] & ~missed[:-1])
    if len(before) > 1 and (writers.store_of[before] >= 0).all():
        yield "Each of these gaps follows the end of a store, so a tail may have been left out."


def _by_core(writers: Writers, visible: NDArray, spoiled: NDArray, whole: bool) -> Iterator[str]:
    cores = dict.fromkeys(writers.stores[each].core for each in visible.tolist())
    guilty = list(dict.fromkeys(writers.stores[each].core for each in np.flatnonzero(spoiled)))
    if len(guilty) == len(cores):
        yield from ["Every core wrote some of them."] * (len(cores) > 1)
        return
    own = [each for each in visible.tolist() if writers.stores[each].core in guilty]
    share = "one core's share" if len(guilty) == 1 else f"the shares of {len(guilty)} cores"
    verb = "are all of" if whole and spoiled[own].all() else "lie in"
    yield f"They {verb} {share}: {shortened(guilty)}, of {len(cores)} cores."


def _by_turn(writers: Writers, visible: NDArray, spoiled: NDArray) -> Iterator[str]:
    """A tile is one store. Only the cores that wrote something wrong count."""
    by_core: dict[object, list[int]] = {}
    for each in visible.tolist():
        by_core.setdefault((writers.stores[each].launch, writers.stores[each].core), []).append(
            each
        )
    tiles = [spoiled[each] for each in by_core.values() if spoiled[each].any()]
    bad = np.concatenate(tiles)
    turn = np.concatenate([np.arange(len(each)) for each in tiles])
    left = np.concatenate([np.arange(len(each))[::-1] for each in tiles])
    each = "each core" if len(tiles) > 1 else "that core"
    kinds = {
        f"the last tile of {each}, which is its tail": left == 0,
        f"the first tile of {each}": turn == 0,
        "every second tile, from the second on": turn % 2 == 1,
        "every second tile, from the first on": turn % 2 == 0,
        f"every tile of {each} but the first": turn > 0,
        f"every tile of {each} but the last": left > 0,
    }
    if bad.all():
        yield from ["Every tile has some of them."] * (len(bad) == len(visible) > len(tiles))
    elif fitting := [words for words, chosen in kinds.items() if (chosen == bad).all()]:
        yield f"They lie in {fitting[0]}."
    else:
        yield f"They lie in {bad.sum():,} of the {counted(len(visible), 'tile')} that were stored."


def _by_place(places: NDArray, wrong: NDArray, size: int) -> Iterator[str]:
    """Within the stores that wrote something wrong."""
    seen, bad = np.unique(places), np.unique(places[wrong])
    if len(bad) == len(seen):
        return
    first, where = int(bad[0]), "Within a tile"
    mostly = len(bad) >= 0.9 * np.count_nonzero(seen >= first)
    if mostly and first * size in _REPEAT_SIZES and len(seen) >= 2 * first:
        yield f"{where}, all but the first repeat is wrong: the first {first} elements are right."
    elif mostly and first:
        yield f"{where}, the first {first} elements are right and the tail after them is wrong."
    elif len(pieces := slices(bad)) <= _FEW_RANGES or 2 * len(bad) <= len(seen):
        yield f"{where}, only these elements are wrong: {shortened(pieces)}."


def store_lines(wrong: NDArray, writers: Writers) -> Iterator[str]:
    counts = np.bincount(writers.store_of[wrong & (writers.store_of >= 0)])
    groups: dict[object, list[int]] = {}
    for index in np.flatnonzero(counts).tolist():
        groups.setdefault(writers.stores[index][:3], []).append(index)
    several = len({each.launch for each in writers.stores}) > 1
    for indices in groups.values():
        store = writers.stores[indices[0]]
        cores = shortened(list(dict.fromkeys(writers.stores[each].core for each in indices)))
        yield (
            f"{store.location.file}:{store.location.line}: {store.instruction} wrote "
            f"{counts[indices].sum():,} of them in {counted(len(indices), 'store')}, on {cores}"
            + f", in launch {store.launch}"
            * several
        )
