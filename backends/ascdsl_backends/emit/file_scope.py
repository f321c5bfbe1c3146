"""What a file's kernels need above them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable

import attrs

from ascdsl_backends.emit.names import Names
from ascdsl_isa.machine.target import Target

OWN_NAME = "\0"
"""Stands in a definition for the name that it will get."""


@attrs.define
class FileScope:
    target: Target
    names: Names = attrs.Factory(Names)
    headers: set[str] = attrs.Factory(set)
    helpers: defaultdict[str, set[str]] = attrs.Factory(lambda: defaultdict(set))
    """The arithmetic helpers that are in use, by namespace."""
    definitions: list[str] = attrs.Factory(list)
    """Each comes after those that it uses."""
    versions: defaultdict[str, dict[str, int]] = attrs.Factory(lambda: defaultdict(dict))
    """For each of the user's helpers, the functions that it has become, with their lines."""
    _named: dict[Hashable, str] = attrs.field(factory=dict, init=False)

    def defined(self, name: str, text: str, key: Hashable = None) -> str:
        """Adds a definition, unless one with the same text or key is there, and names it."""
        if (key := key or text) not in self._named:
            self._named[key] = self.names.fresh(name)
            self.definitions.append(text.replace(OWN_NAME, self._named[key]))
        return self._named[key]

    def constant(self, kind: str, values: Iterable[str]) -> str:
        """A template argument that is an object has to be a constexpr of the file."""
        text = f"constexpr auto {OWN_NAME} = {kind}{{{', '.join(values)}}};"
        return self.defined("k" + kind.rpartition("::")[2], text)
