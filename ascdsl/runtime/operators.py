"""AICPU operators: numpy functions whose outputs may have shapes that depend on the data."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Generic, ParamSpec, TypeVar

import attrs
import numpy as np

from ascdsl.language.builder import compiling
from ascdsl.runtime import launcher
from ascdsl.runtime.arguments import as_array
from ascdsl.runtime.fingerprints import fingerprint
from ascdsl.runtime.streams import Stream, checked_stream
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.steps import NDArray

_Params = ParamSpec("_Params")
_Result = TypeVar("_Result")


class Operator(Generic[_Params, _Result]):
    """Calling it runs one task and returns its outputs. `operator[stream](...)` names a stream."""

    def __init__(self, body: Callable[_Params, _Result]) -> None:
        if not callable(body):
            raise TypeError(f"@asc.aicpu marks a function, not {body!r}")
        functools.update_wrapper(self, body, updated=())
        self.body = body
        self.name: str = getattr(body, "__name__", type(body).__name__)

    def __call__(self, *args: _Params.args, **kwargs: _Params.kwargs) -> _Result:
        return self[None](*args, **kwargs)

    def __getitem__(self, stream: Stream | None) -> Callable[_Params, _Result]:
        if compiling():
            raise Fault(Kind.TYPE, f"{self.name} runs on the AICPU; call it from the host")
        queue = checked_stream(stream)

        def call(*args: Any, **kwargs: Any) -> Any:
            return launcher.run(_OperatorTask(self, args, kwargs), queue)

        return call


def aicpu(body: Callable[_Params, _Result]) -> Operator[_Params, _Result]:
    """Turns a numpy function into an operator.

    Its array arguments are the inputs, which it may only read; the others are attributes. It
    returns None, an array, or a tuple of arrays.
    """
    return Operator(body)


def _packed(shapes: list[tuple[int, ...]]) -> bytes:
    """Shapes as they cross between host and device: each a rank, then its sizes."""
    return np.array([n for shape in shapes for n in (len(shape), *shape)], np.int64).tobytes()


def _unpacked(packed: bytes) -> list[tuple[int, ...]]:
    words = iter(np.frombuffer(packed, np.int64).tolist())
    return [tuple([next(words) for _ in range(rank)]) for rank in words]


@attrs.frozen
class _Plan:
    """What is worked out once for an operator, its dtypes and its attributes."""

    inputs: tuple[int | str, ...]
    """The positions and keywords of the arrays among the arguments."""


class _OperatorTask(launcher.Task[Any]):
    unit = "aicpu"

    def __init__(
        self, operator: Operator[Any, Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> None:
        self.name, self._operator = operator.name, operator
        self._args, self._kwargs = args, kwargs

    def find(self) -> None:
        self._given: dict[int | str, Any] = dict([*enumerate(self._args), *self._kwargs.items()])
        arrays = {key: as_array(str(key), value) for key, value in self._given.items()}
        self._arrays = {key: array for key, array in arrays.items() if array is not None}
        dtypes = tuple((key, array.dtype) for key, array in self._arrays.items())
        attributes = fingerprint(*(item for item in self._given.items() if arrays[item[0]] is None))
        key = self._operator, dtypes, attributes
        self._plan, self.cached = launcher.TASKS.find(key, self._make_plan)

    def _make_plan(self) -> _Plan:
        try:
            inspect.signature(self._operator.body).bind(*self._args, **self._kwargs)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        except ValueError:
            pass  # a function written in C may not state its signature
        for key, array in self._arrays.items():
            if array.dtype.hasobject:
                raise TypeError(f"argument {key} of {self.name} holds Python objects, not numbers")
        return _Plan(tuple(self._arrays))

    def update_shape(self) -> None:
        self._shapes = [self._arrays[key].shape for key in self._plan.inputs]

    def shape_to_device(self) -> None:
        self._device_shapes = _packed(self._shapes)

    def update_args(self) -> None:
        """The device sees each input as a run of elements that it may not write."""
        self._buffers = [self._arrays[key].ravel().view() for key in self._plan.inputs]
        for buffer in self._buffers:
            buffer.flags.writeable = False

    def launch(self) -> None:
        shaped = map(np.reshape, self._buffers, _unpacked(self._device_shapes))
        given = self._given | dict(zip(self._plan.inputs, shaped, strict=True))
        args = [given.pop(position) for position in range(len(self._args))]
        self._returned = self._operator.body(*args, **{str(k): v for k, v in given.items()})
        outputs = self._outputs()
        self._device_shapes = _packed([output.shape for output in outputs])
        self._buffers = [self._own(output) for output in outputs]

    def _outputs(self) -> list[NDArray]:
        returned = () if self._returned is None else self._returned
        several = returned if isinstance(returned, tuple | list) else [returned]
        outputs = [np.asarray(output) for output in several]
        for position, output in enumerate(outputs):
            if output.dtype.hasobject:
                raise TypeError(
                    f"output {position} of {self.name} is a {type(several[position]).__name__}; "
                    "an operator returns arrays or numbers"
                )
        return outputs

    @staticmethod
    def _own(output: NDArray) -> NDArray:
        """An output never shares memory with an input, whose views are read-only."""
        return output.ravel() if output.flags.writeable else output.flatten()

    def shape_to_host(self) -> None:
        self._shapes = _unpacked(self._device_shapes)

    def update_output_shape(self) -> Any:
        outputs = list(map(np.reshape, self._buffers, self._shapes))
        if isinstance(self._returned, tuple | list):
            return getattr(self._returned, "_make", type(self._returned))(outputs)
        return outputs[0] if outputs else None
