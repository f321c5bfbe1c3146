"""What one compilation has read from the host, which decides how long its Program is valid."""

from __future__ import annotations

import sys
import types
from collections.abc import Iterable
from typing import Any

from ascdsl.frontend import packages
from ascdsl.frontend.bytecode import Summary
from ascdsl.frontend.heap import Heap
from ascdsl.frontend.objects import Variable

_REFLECTION = frozenset(["__dict__", "attrgetter", "getattr", "getmembers", "vars"])
_STREAMS = frozenset(["stderr", "stdin", "stdout"])


class Reads:
    def __init__(self) -> None:
        self.variables: dict[tuple[int, str], Variable] = {}
        """Global variables, and the attributes of modules."""
        self.repeatable = True
        """Whether the same values are sure to give the same Program. A file's text is not one."""

    def note(self, namespace: dict[str, Any], name: str) -> Variable:
        key = id(namespace), name
        if key not in self.variables:
            self.variables[key] = Variable(namespace, name)
        return self.variables[key]

    def note_attribute(self, module: types.ModuleType, name: str) -> None:
        self.note(vars(module), name)
        self.repeatable &= name != "__dict__" and (module is not sys or name != "modules")


class Modules:
    """Plain code may read any attribute that it names, of any module that it has seen."""

    def __init__(self, reads: Reads, heap: Heap) -> None:
        self._reads, self._heap = reads, heap
        self._modules: dict[int, types.ModuleType] = {}
        self._names: set[str] = set()
        self._sets_attributes = False

    def see(self, found: Iterable[Any]) -> None:
        self._modules |= {id(each): each for each in found if isinstance(each, types.ModuleType)}

    def run(self, code: Summary) -> None:
        self._names |= code.names
        self._sets_attributes |= code.sets_attributes
        for imported in code.imports:
            names = [imported.partition(".")[0], imported]
            if not imported or imported not in sys.modules:  # a relative import
                names = [name for name in sys.modules if name.rpartition(".")[2] in code.names]
            for name in names:
                self._reads.note(sys.modules, name)
                self.see([sys.modules.get(name)])

    def attributes(self) -> list[Any]:
        """Notes and adopts the attributes, and returns their values."""
        values = []
        pending = list(self._modules.values())
        for module in pending:
            if packages.package(module.__name__) in packages.OURS | packages.REPORTING:
                continue
            for name in self._readable(module):
                variable = self._reads.note(vars(module), name)
                values.append(value := vars(module).get(name))
                if isinstance(value, types.ModuleType) and id(value) not in self._modules:
                    self._modules[id(value)] = value
                    pending.append(value)
                self._heap.adopt(variable if self._sets_attributes else value, copied=False)
        return values

    def _readable(self, module: types.ModuleType) -> list[str]:
        """In a fixed order, which the Program may depend on."""
        if module.__name__ == "numpy" and "random" in self._names:
            module.random  # noqa: B018  # numpy loads it when it is first used
        if module is sys:
            self._reads.repeatable &= "modules" not in self._names
            return sorted(self._names & vars(sys).keys() - {"modules", *_STREAMS})
        if module.__name__.partition(".")[0] in sys.stdlib_module_names | packages.PURE:
            return sorted(self._names & vars(module).keys())
        everything = vars(module) if self._names & _REFLECTION else ()
        return sorted(name for name in {*self._names, *everything} if not name.startswith("__"))
