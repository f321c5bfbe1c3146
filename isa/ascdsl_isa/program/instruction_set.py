"""Every instruction by mnemonic. A definition enrols itself when its module is imported."""

import importlib
import pkgutil

from ascdsl_isa import instructions
from ascdsl_isa.instructions.definition.instruction import INSTRUCTIONS
from ascdsl_isa.program import vector_function  # noqa: F401

for _family in pkgutil.walk_packages(instructions.__path__, f"{instructions.__name__}."):
    importlib.import_module(_family.name)

__all__ = ["INSTRUCTIONS"]
