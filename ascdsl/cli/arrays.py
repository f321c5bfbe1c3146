"""The data files of an `.isa` program: raw `.bin`, or numpy's `.npy`."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ascdsl.cli.failures import WrongCall, accessing
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.dtypes import DType

Shape: TypeAlias = tuple[int, ...]


def _is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def load_array(path: Path, name: str, dtype: DType) -> NDArray:
    with accessing(path, "read"):
        if _is_npy(path):
            return _load_npy(path, name, dtype)
        data = np.fromfile(path, np.uint8)
    if data[: len(np.lib.format.MAGIC_PREFIX)].tobytes() == np.lib.format.MAGIC_PREFIX:
        raise WrongCall(f"{path} has numpy's header, but is not called .npy; rename it")
    if not data.size or data.size % dtype.sizeof():
        raise WrongCall(
            f"{path} has {data.size} bytes, but {name} needs a whole number of {dtype} elements, "
            f"{dtype.sizeof()} bytes each"
        )
    return data.view(dtype.numpy)


def _mapped(path: Path) -> NDArray:
    try:
        with warnings.catch_warnings(action="ignore"):
            mapped: NDArray = np.lib.format.open_memmap(path, "r")  # checks the file's size too
    except OSError:
        raise
    except Exception as error:  # numpy parses the header as Python, which fails in many ways
        reason = error if isinstance(error, ValueError) else "its header is damaged"
        raise WrongCall(
            f"{path} is not a whole .npy file of numbers: {reason}; write it again with numpy.save"
        ) from None
    return mapped


def _load_npy(path: Path, name: str, dtype: DType) -> NDArray:
    mapped = _mapped(path)
    array = np.array(mapped, mapped.dtype.newbyteorder("="), order="C")
    # A .npy file has no name for bfloat16 or fp8, and keeps only their size.
    nameless = array.dtype == np.dtype(f"V{dtype.sizeof()}") and dtype.numpy.isbuiltin != 1
    if array.dtype != dtype.numpy and not nameless:
        raise WrongCall(
            f"{path} holds {array.dtype}, but {name} points to {dtype}; "
            f"save the array with astype({dtype.numpy.name})"
        )
    return array.view(dtype.numpy)


def save_array(path: Path, array: NDArray) -> None:
    with path.open("wb") as file:
        if _is_npy(path):
            np.save(file, array if array.dtype.isbuiltin == 1 else array.view(f"V{array.itemsize}"))
        else:
            file.write(array.reshape(-1).view(np.uint8).data)


def likely_shape(count: int, path: Path, inputs: Iterable[NDArray]) -> Shape:
    """That of the file being replaced, or the one that all inputs share, if it has this size."""
    shapes = {array.shape for array in inputs}
    candidates = list(shapes) if len(shapes) == 1 else []
    if _is_npy(path):
        with contextlib.suppress(OSError, WrongCall):
            candidates.insert(0, _mapped(path).shape)
    return next((shape for shape in candidates if math.prod(shape) == count), (count,))
