"""The answer of `at`: what one core can see at one moment."""

from __future__ import annotations

import functools
import re
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ascdsl_backends.debugger.stops import Stop
from ascdsl_backends.debugger.variables import Located, Scope
from ascdsl_isa.diagnostics import suggestion
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, four_bit_values
from ascdsl_isa.machine.granules import FRACTAL, ceil_div

_LAYOUTS = ("Nz", "Zz", "Zn", "Nn")


class UnknownName(KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class Snapshot(Mapping[str, Any]):
    """Scalars and tensors by name. A tensor is a copy of its elements, as a numpy array."""

    def __init__(
        self, stop: Stop, position: int | None = None, inner: Mapping[str, NDArray] | None = None
    ) -> None:
        self.file, self.line = stop.frame.file, stop.frame.line
        self.core = stop.path.core
        self.launch = stop.path.launch.number
        self.loops = dict(stop.loops)
        self._recorded, self._scope, self._inner = stop.path.launch, Scope(stop), inner or {}
        self._position = stop.position if position is None else position

    def __getitem__(self, name: str) -> Any:
        """A field is named as in the kernel: `"self.tile"` or `"slots[1]"`."""
        return self._inner[name] if name in self._inner else self._read(self._find(name))

    def __contains__(self, name: object) -> bool:
        try:
            self.unread(str(name))
        except KeyError:
            return False
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._inner, *self._scope.names()]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def matrix(self, name: str, rows: int, columns: int, layout: str | None = None) -> NDArray:
        """The matrix that a tensor's fractals hold, if they lie back to back from its start.

        In `layout`, the capital is the order of the fractals and the small letter the order inside
        one: Z is row by row, and N column by column. The default is what the cube expects there.
        """
        tensor = self._find(name)
        if not isinstance(tensor, Located):
            raise TypeError(f"{name} is not a tensor, so it holds no matrix")
        usual = {Space.L0A: "Zz" if self._recorded.tape.launch.target.arch == 2201 else "Nz"}
        layout = (layout or (usual | {Space.L0B: "Zn"}).get(tensor.space, "Nz")).capitalize()
        if layout not in _LAYOUTS:
            raise ValueError(f"the layout is {layout!r}; give one of {', '.join(_LAYOUTS)}")
        data, c0 = self._read(tensor).ravel(), BLOCK_BYTES // tensor.layout.dtype.itemsize
        if tensor.dtype and tensor.dtype.bits == 4:
            data = four_bit_values(data, tensor.dtype)
            c0 *= 2
        c0 = FRACTAL if tensor.space is Space.L0C else c0
        high, wide = (FRACTAL, c0) if layout[1] == "z" else (c0, FRACTAL)
        down, across = ceil_div(rows, high), ceil_div(columns, wide)
        if min(rows, columns) < 1 or down * across * high * wide > len(data):
            raise ValueError(
                f"{name} has {len(data)} elements, which do not hold a matrix of "
                f"{rows} x {columns} in fractals of {high} x {wide}"
            )
        row, column = np.ogrid[:rows, :columns]
        (i, r), (j, c) = np.divmod(row, high), np.divmod(column, wide)
        fractal = i * across + j if layout[0] == "Z" else j * down + i
        within = r * wide + c if layout[1] == "z" else c * high + r
        return np.asarray(data[fractal * high * wide + within])

    def __repr__(self) -> str:
        where = [
            f"{self.file}:{self.line} on {self.core}",
            *(f"{k} = {n}" for k, n in self.loops.items()),
        ]
        lines = [f"  {name} = {summary(self.unread(name))}" for name in self]
        return "\n".join([", ".join(where), *lines])

    def unread(self, name: str) -> Any:
        """As `[name]`, but a tensor only says where it lies."""
        return self._inner[name] if name in self._inner else self._find(name)

    def _find(self, name: str) -> Any:
        first, *parts = re.findall(r"[^.[\]]+", str(name)) or [""]
        try:
            if name in self._scope.names():
                return self._scope.find(name)
            return functools.reduce(_part, parts, self._scope.find(first))
        except (LookupError, AttributeError):
            remedy = suggestion(str(name), self) or f"; there are {', '.join(self)}"
            raise UnknownName(f"line {self.line} has no {name}{remedy}") from None

    def _read(self, found: Any) -> Any:
        match found:
            case Located(layout=layout):
                player = self._recorded.player
                player.seek(self._position)
                held = player.read(layout.bytes_of(np.arange(layout.size)))
                return held.view(layout.dtype).reshape(layout.shape)
            case types.SimpleNamespace():
                return types.SimpleNamespace(**self._read(vars(found)))
            case dict():
                return {key: self._read(each) for key, each in found.items()}
            case list():
                return [self._read(each) for each in found]
        return found


def _part(whole: Any, part: str) -> Any:
    return whole[int(part)] if type(whole) is list and part.isdecimal() else getattr(whole, part)


def summary(found: Any) -> str:
    """One line, which leaves out a tensor's elements."""
    match found:
        case Located(layout=layout, space=space):
            return f"<{' x '.join(map(str, layout.shape))} {layout.dtype} in {space.name}>"
        case np.ndarray():
            return f"<{found.size} {found.dtype}>"
        case types.SimpleNamespace():
            return f"<an object with {', '.join(vars(found))}>"
        case list():
            return f"[{', '.join(map(summary, found))}]"
        case dict():
            return f"{{{', '.join(f'{key!r}: {summary(each)}' for key, each in found.items())}}}"
    return repr(found)
