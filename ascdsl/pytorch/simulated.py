"""`asc.torch_op`, which runs a kernel's operator on the simulator for CPU tensors."""

from __future__ import annotations

import importlib
from collections.abc import Collection, Mapping
from typing import Any

import attrs

from ascdsl.pytorch.schema import Schema
from ascdsl.runtime import marks
from ascdsl.runtime.arguments import as_array
from ascdsl.runtime.kernels import Kernel
from ascdsl_isa.diagnostics import KernelError

REGISTERED: dict[str, Schema] = {}
"""Every operator of this process, by its name."""
_FROM_EXTENSIONS: dict[str, Any] = {}


def torch_op(
    kernel: Kernel[Any, Any],
    name: str,
    *,
    defines: Mapping[str, Any] | None = None,
    mutates: Collection[str] | None = None,
    outputs: Collection[str] = (),
    workspaces: Collection[str] = (),
) -> Any:
    """Registers `kernel` as the PyTorch operator `name`, such as "my_ops::scale", and returns it.

    The operator takes the kernel's arguments and then `blocks=`, and writes its results in place.
    For CPU tensors it runs on the simulator, with every check. `ascdsl compile --emit torch` writes
    the same operator for the card.

    `defines` gives what `kernel.compile` would need: a dtype for a pointer, or a value for a
    constant. `mutates` names the tensors that the kernel writes, which are otherwise found in its
    code. `outputs` and `workspaces` name the tensors to check as `asc.output` and `asc.workspace`.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"torch_op takes an @asc.jit kernel, not a {type(kernel).__name__}")
    torch = import_torch("asc.torch_op")
    schema = Schema.of(kernel, name, defines or {}, mutates)
    for names in (outputs, workspaces):
        schema.check_tensors(names)
    run = Simulation(schema, outputs, workspaces)
    namespace, _, short = name.partition("::")
    loaded = getattr(getattr(torch.ops, namespace), short, None)
    if loaded is None or (name in REGISTERED and name not in _FROM_EXTENSIONS):
        written = [each.keyword for each in schema.arguments if each.mutated]
        define = torch.library.custom_op(
            name, mutates_args=written, device_types="cpu", schema=schema.text
        )
        define(lambda *args, **kwargs: run(*args, **kwargs)).register_fake(_fake)
    else:
        _join(torch, loaded.default, run)
    REGISTERED[name] = schema
    return getattr(getattr(torch.ops, namespace), short).default


def import_torch(user: str) -> Any:
    try:
        return importlib.import_module("torch")
    except ModuleNotFoundError:
        raise ModuleNotFoundError(f"{user} needs PyTorch, which is not installed") from None


def _fake(*args: Any, **kwargs: Any) -> None:
    """The operator makes no tensor, so tracing has nothing to compute."""


def _join(torch: Any, operator: Any, run: Simulation) -> None:
    """Adds the CPU to an operator that a loaded extension has defined."""
    name, wanted = run.schema.name, torch._C.parse_schema(run.schema.name + run.schema.text)
    if str(operator._schema) != str(wanted):
        raise ValueError(
            f"{name} is already defined as {operator._schema}, but this kernel gives {wanted}; "
            "emit and build the extension again, or choose another name"
        )
    library = _FROM_EXTENSIONS[name] = torch.library.Library(name.partition("::")[0], "FRAGMENT")
    library.impl(name, run, "CPU", allow_override=True)


@attrs.frozen
class Simulation:
    """Launches the kernel with an operator's arguments."""

    schema: Schema
    outputs: Collection[str] = ()
    workspaces: Collection[str] = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        arguments = self.schema.arguments
        given = dict(zip((each.keyword for each in arguments), args, strict=False)) | kwargs
        values = dict(self.schema.fixed)
        for each in arguments:
            value = each.for_kernel(given.get(each.keyword, each.default))
            is_tensor = each.is_tensor and value is not None
            values[each.name] = self._array(each.name, value, each.mutated) if is_tensor else value
        try:
            self.schema.kernel[given[self.schema.blocks]](**values)
        except KernelError as error:
            if any("is read-only" in each.message for each in error.diagnostics):
                error.add_note("An operator may write only the tensors in torch_op's mutates=.")
            raise

    def _array(self, name: str, tensor: Any, mutated: bool) -> Any:
        array = as_array(name, tensor)
        assert array is not None
        if not _in_row_order(array.shape, [each // array.itemsize for each in array.strides]):
            raise ValueError(
                f"argument {name} of {self.schema.name} is transposed, stepped or expanded, and "
                "the kernel gets only its address; call .contiguous() on it"
            )
        if not mutated:  # a write that torch has not been told of is then an error at its line
            array = array.view()
            array.flags.writeable = False
        if name in self.outputs:
            return marks.output(array)
        return marks.workspace(array) if name in self.workspaces else array


def _in_row_order(shape: tuple[int, ...], strides: list[int]) -> bool:
    """Whether it is dense, or a slice of a dense tensor. The binding for the card asks the same."""
    reach = 1
    for axis, (size, stride) in enumerate(zip(shape[::-1], strides[::-1], strict=True)):
        if size > 1 and (stride < reach if axis else stride != 1):
            return 0 in shape
        reach += (size - 1) * stride
    return True
