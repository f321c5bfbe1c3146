"""Compiles passes with LLVM, and keeps the machine code on disk.

numba would take a second for each. LLVM alone, given vector code that needs no optimiser, takes
some milliseconds.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import hashlib
from pathlib import Path

import numpy as np
from llvmlite import binding

from ascdsl_backends.cache import keep
from ascdsl_backends.interpreter.formulas.loops import Signature, write_pass
from ascdsl_backends.interpreter.native import code_cache, processor
from ascdsl_backends.locks import lock_that_delays_fork
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.dtypes import DType, half

_COMPILING = lock_that_delays_fork()
_FEATURES = ",".join(f"+{name}" for name in sorted(processor.FEATURES))
_MODEL = processor.NAME if processor.CONVERTS_HALVES else ""
_DIGEST_BYTES = 32
_loaded: dict[str, int] = {}


@functools.lru_cache(maxsize=4096)
def compiled(signature: Signature) -> int:
    """The address of the pass's function, or 0 if it would do nothing."""
    with np.errstate(all="ignore"):
        written = write_pass(signature, converts_halves=processor.CONVERTS_HALVES)
    if written is None:
        return 0
    body, writer = written
    facts = body, binding.llvm_version_info, binding.get_process_triple(), _MODEL, _FEATURES
    name = f"formula_{hashlib.sha256(repr(facts).encode()).hexdigest()[:32]}"
    with _COMPILING:
        if name not in _loaded:
            for symbol, (ufunc, dtype) in writer.symbols.items():
                _publish(symbol, ufunc, dtype)
            head = f"define i64 @{name}(ptr %layout, ptr %bases) nounwind {{"
            code = _stored(name) or _compile(name, [*writer.declarations, head, body, "}"])
            engine = _engine()
            engine.add_object_file(binding.ObjectFileRef.from_data(code))
            engine.finalize_object()
            _loaded[name] = engine.get_function_address(name)
        return _loaded[name]


def _place(folder: Path, name: str) -> Path:
    return folder.with_name("formulas") / f"{name}.o"


@functools.cache
def _prune_once(folder: Path) -> None:
    code_cache.prune(folder)


def _stored(name: str) -> bytes | None:
    for folder in code_cache.folders():
        with contextlib.suppress(OSError):
            content = (place := _place(folder, name)).read_bytes()
            digest, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
            if hashlib.sha256(code).digest() == digest:
                code_cache.mark_as_used(place)
                return code
    return None


def _compile(name: str, lines: list[str]) -> bytes:
    module = binding.parse_assembly("\n".join(lines), binding.create_context())
    module.triple, module.data_layout = _machine().triple, str(_machine().target_data)
    module.verify()
    code: bytes = _machine().emit_object(module)
    place = _place(code_cache.folders()[0], name)
    keep(place, lambda file: file.write(hashlib.sha256(code).digest() + code))
    _prune_once(place.parent)
    return code


def _new_machine() -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(_MODEL, _FEATURES, opt=1, jit=True)


_machine = functools.cache(_new_machine)


@functools.cache
def _engine() -> binding.ExecutionEngine:
    empty = binding.parse_assembly("", binding.create_context())
    return binding.create_mcjit_compiler(empty, _new_machine())


class _Ufunc(ctypes.Structure):
    """The start of PyUFuncObject, from numpy's C API."""

    _fields_ = (
        ("head", ctypes.c_char * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_size_t)),
        ("data", ctypes.c_size_t),
    )


@functools.cache
def _publish(symbol: str, ufunc: np.ufunc, dtype: DType) -> NDArray | None:
    """Lets compiled code reach numpy's own loop, or a table of its results, which this keeps."""
    if dtype is half:
        with np.errstate(all="ignore"):
            table: NDArray = ufunc(np.arange(1 << 16, dtype=np.uint16).view(np.float16))
        binding.add_symbol(symbol, table.ctypes.data)
        return table
    loops, index = _Ufunc.from_address(id(ufunc)), ufunc.types.index("f->f")
    binding.add_symbol(symbol, loops.functions[index])
    binding.add_symbol(f"{symbol}_data", loops.data + index * ctypes.sizeof(ctypes.c_size_t))
    return None
