"""`ascdsl compile --emit torch`."""

from __future__ import annotations

import copy
import types
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ascdsl.cli.failures import WrongCall, accessing
from ascdsl.cli.outputs import staging
from ascdsl.cli.parameters import check_names
from ascdsl.pytorch.extension import Specialisation, extension_files, widened
from ascdsl.pytorch.schema import Schema
from ascdsl.pytorch.simulated import REGISTERED, Simulation, import_torch
from ascdsl.runtime.arguments import NOT_GIVEN, as_array
from ascdsl.runtime.kernels import Kernel
from ascdsl_backends.text_files import write_text
from ascdsl_isa.machine.dtypes import dtype_of

_NAMESPACE = "ascdsl_ops"
_SIGNATURE = b"written by ascdsl"


def write_extension(
    module: types.ModuleType,
    kernel: Kernel[Any, Any],
    defines: Sequence[Mapping[str, Any]],
    name: str | None,
    example_names: Sequence[str],
    folder: Path,
) -> None:
    """`defines` has the dtypes and constants of each specialisation. An example adds its own."""
    functions = {key: each for key, each in vars(module).items() if callable(each)}
    check_names("--example", example_names, functions, f"{module.__file__} has no function")
    examples = {key: _arguments_from(key, functions[key]()) for key in example_names}
    registered = next((s for s in REGISTERED.values() if _is_for(s, kernel, name)), None)
    shown = _dtypes_in(next(iter(examples.values()), {}), kernel)
    try:
        name = name or f"{_NAMESPACE}::{kernel.name}"
        schema = registered or Schema.of(kernel, name, {**shown, **defines[0]})
        wanted = [{**defines[0], **_choices(schema, *each)} for each in examples.items()]
        made = [Specialisation.of(schema, each) for each in wanted or defines]
    except (TypeError, ValueError) as error:
        raise WrongCall(f"{error} (see -D and --example in ascdsl compile --help)") from None
    versions = list({str(each): each for each in made}.values())
    schema = registered or widened(schema, versions)
    files = extension_files(schema, versions)
    results = [_simulated(schema, *each) for each in examples.items()]
    _refuse_strangers(folder, files)

    def write(draft: Path) -> None:
        draft.mkdir()
        for file, text in files.items():
            write_text(draft / file, text)
        if results:
            import_torch("--example").save(results, draft / "examples.pt")

    with staging() as drafts:
        drafts.write(folder, write)


def _is_for(schema: Schema, kernel: Kernel[Any, Any], name: str | None) -> bool:
    return schema.kernel is kernel and name in (None, schema.name)


def _arguments_from(function: str, returned: object) -> dict[str, Any]:
    if not isinstance(returned, dict):
        raise WrongCall(
            f"--example {function}: it returns a {type(returned).__name__}; return a dict of the "
            "operator's arguments by name, with blocks"
        )
    return returned


def _dtypes_in(example: Mapping[str, Any], kernel: Kernel[Any, Any]) -> dict[str, Any]:
    """The tensors' dtypes and the constants, and the types of the other numbers."""
    found: dict[str, Any] = {}
    for key in example.keys() & kernel.signature.parameters.keys():
        if (array := as_array(key, value := example[key])) is not None:
            found[key] = dtype_of(array.dtype)
        elif isinstance(value, int | float):
            found[key] = value if key in kernel.constants else type(value)
    return found


def _choices(schema: Schema, function: str, example: Mapping[str, Any]) -> dict[str, Any]:
    flag, arguments = f"--example {function}:", {each.keyword: each for each in schema.arguments}
    check_names(flag, example, [*arguments, schema.blocks], f"{schema.name} has no argument")
    needed = [key for key, each in arguments.items() if each.default is NOT_GIVEN]
    if missing := [key for key in (*needed, schema.blocks) if key not in example]:
        raise WrongCall(f"{flag} its dict lacks {', '.join(missing)}")
    choices = {}
    for key, each in arguments.items():
        value = example.get(key, each.default)
        if each.is_tensor and value is not None:
            if not isinstance(value, import_torch("--example").Tensor):
                raise WrongCall(f"{flag} {key} is a {type(value).__name__}; give a CPU tensor")
            held = dtype_of(as_array(key, value).dtype)  # type: ignore[union-attr]
            choices[each.name] = each.dtype or held
        elif each.is_tensor or each.constant:
            choices[each.name] = value
    return choices


def _simulated(schema: Schema, function: str, example: dict[str, Any]) -> dict[str, Any]:
    before = copy.deepcopy(example)
    Simulation(schema)(**example)
    written = [each.keyword for each in schema.arguments if each.mutated]
    results = {key: example[key] for key in written if example.get(key) is not None}
    return {"name": function, "arguments": before, "results": results}


def _refuse_strangers(folder: Path, files: Mapping[str, str]) -> None:
    """The user named only the folder, so only our own earlier files may be overwritten."""
    for path in (folder / each for each in files):
        with accessing(path, "read"):
            if path.exists() and _SIGNATURE not in path.read_bytes().partition(b"\n")[0].lower():
                raise WrongCall(f"this would overwrite {path}; write to another folder")
