"""`ascdsl compile`."""

from __future__ import annotations

import dis
import inspect
import types
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ascdsl.cli.definitions import kernel_arguments
from ascdsl.cli.failures import WrongCall, accessing
from ascdsl.cli.outputs import OutputPath, staging
from ascdsl.cli.parameters import check_names, pairs_option, target_option
from ascdsl.cli.programs import load_program
from ascdsl.cli.scripts import imported
from ascdsl.runtime.kernels import Kernel
from ascdsl.runtime.settings import options
from ascdsl_backends.text_files import encodable
from ascdsl_isa.machine.target import Target

if TYPE_CHECKING:
    from ascdsl_backends.emit import Variant


@click.command("compile")
@click.argument("source", metavar="FILE.py[:KERNEL]")
@pairs_option(
    "-D",
    "definitions",
    value="VALUE",
    help="A ConstExpr's or scalar's value, or a pointer's dtype.",
)
@click.option(
    "--variant",
    "variants",
    metavar="'NAME=VALUE ...'",
    multiple=True,
    help="Definitions for one specialisation. It may be repeated. The AscendC file gets a kernel "
    "for each, and a host function that chooses between them.",
)
@target_option
@click.option(
    "--emit", type=click.Choice(["isa", "ascendc", "torch"]), default="isa", show_default=True
)
@click.option(
    "--host", is_flag=True, help="Add a main to the AscendC, and a CMakeLists.txt beside it."
)
@click.option("--op", metavar="NAMESPACE::NAME", help="The name of the PyTorch operator.")
@click.option(
    "--example",
    "examples",
    metavar="FUNCTION",
    multiple=True,
    help="A function of FILE that returns the operator's arguments. The extension is built for "
    "their dtypes and constants, and tested with them.",
)
@click.option(
    "-o",
    "output",
    metavar="OUT",
    type=OutputPath(folder=None),
    help="Write to this path instead of the terminal. A PyTorch extension is a folder.",
)
def compile_command(
    source: str,
    definitions: dict[str, str],
    variants: tuple[str, ...],
    target: Target | None,
    emit: str,
    host: bool,
    op: str | None,
    examples: tuple[str, ...],
    output: Path | None,
) -> None:
    """Print a kernel as ISA text or as AscendC, or write it as a PyTorch extension.

    A scalar that is given no value stays a run-time parameter. FILE may also be an .isa program.
    """
    from ascdsl_backends.emit import emit_ascendc, emit_cmake, emit_variants
    from ascdsl_isa.text import format_program

    if host and (emit != "ascendc" or output is None):
        raise click.UsageError("--host needs --emit ascendc and -o")
    if (op or examples) and emit != "torch":
        raise click.UsageError("--op and --example need --emit torch")
    if variants and (emit == "isa" or host):
        raise click.UsageError("--variant needs --emit ascendc or --emit torch, and no --host")
    path, name = _split(source)
    wanted = [definitions | _pairs(each) for each in variants] or [definitions]
    if emit == "torch":
        from ascdsl.cli.extension import write_extension

        if output is None or output.is_file() or path.suffix.lower() != ".py":
            raise click.UsageError("--emit torch needs a .py file, and a folder after -o")
        with options(target=target), imported(path) as module:
            kernel = _kernel(module, name, {each.partition(".")[0] for each in wanted[0]})
            defines = [kernel_arguments(kernel, each, module) for each in wanted]
            write_extension(module, kernel, defines, op, examples, output)
        return
    if output is not None and output.is_dir():
        raise click.BadParameter(f"{output} is a directory; name a file", param_hint="-o")
    if output is not None and output.exists() and output.samefile(path):
        raise WrongCall(f"-o {output} is the source file; write somewhere else")
    if path.suffix.lower() == ".isa":
        if definitions or variants or name:
            raise WrongCall(f"{path} is already compiled, so it takes no -D and no :KERNEL")
        program, _ = load_program(path, target)
    else:
        compiled = _compiled(path, name, wanted, target)
        program = compiled[0].program
    if variants:
        try:
            text = emit_variants(compiled)
        except ValueError as error:
            raise WrongCall(f"--variant: {error}") from None
    else:
        text = format_program(program) if emit == "isa" else emit_ascendc(program, main=host)
    if output is None:
        click.echo(encodable(text).encode(), nl=False)
        return
    with staging() as files:
        files.write_text(output, text)
        if host:
            cmake = output.with_name("CMakeLists.txt")
            files.write_text(cmake, _replacing(cmake, emit_cmake(program, output.name)))


def _split(source: str) -> tuple[Path, str]:
    file, colon, name = source.rpartition(":")
    path, name = (Path(file), name) if colon and name.isidentifier() else (Path(source), "")
    with accessing(path, "read"):
        path.open("rb").close()
    if path.suffix.lower() not in (".py", ".isa"):
        raise WrongCall(f"{path} is neither a .py nor an .isa file")
    return path, name


def _replacing(cmake: Path, text: str) -> str:
    """The user did not name this file, so only an earlier one of ours may be overwritten."""
    with accessing(cmake, "read"):
        if cmake.exists() and not cmake.read_bytes().startswith(text.partition("\n")[0].encode()):
            raise WrongCall(f"--host would overwrite {cmake}; write to another folder")
    return text


def _pairs(variant: str) -> dict[str, str]:
    pairs = [word.partition("=") for word in variant.split()]
    if not pairs or not all(name and value for name, _, value in pairs):
        raise WrongCall(f"--variant {variant!r} must list definitions, as in 'x=half TILE=256'")
    return {name: value for name, _, value in pairs}


def _compiled(
    path: Path, name: str, wanted: list[dict[str, str]], target: Target | None
) -> list[Variant]:
    from ascdsl_backends.emit import Variant

    with options(target=target), imported(path) as module:
        kernel = _kernel(module, name, {each.partition(".")[0] for each in wanted[0]})
        given = [kernel_arguments(kernel, each, module) for each in wanted]
        # A constant that only some variants name has its default in the others.
        parameters = kernel.signature.parameters
        named = (key for each in given for key in each if key in kernel.constants)
        defaults = {key: parameters[key].default for key in named}
        try:
            return [Variant(kernel.compile(**each), defaults | each) for each in given]
        except (TypeError, ValueError) as error:
            raise WrongCall(f"{error} (see -D in ascdsl compile --help)") from None


def _kernel(module: types.ModuleType, name: str, defined: Collection[str]) -> Kernel[Any, Any]:
    """The one named, or else the only @asc.jit function that no other calls."""
    kernels = {key: each for key, each in vars(module).items() if isinstance(each, Kernel)}
    if name:
        check_names(f"{module.__file__}:", [name], kernels, "there is no @asc.jit function")
        return kernels[name]
    own = {key: each for key, each in kernels.items() if each.python.__module__ == module.__name__}
    if not own:
        raise WrongCall(f"{module.__file__} defines no @asc.jit function at its top level")
    members = [
        m for cls in vars(module).values() if inspect.isclass(cls) for m in vars(cls).values()
    ]
    callers = [each for each in (*own.values(), *members) if isinstance(each, Kernel)]
    called = {word for each in callers for word in _globals_used(each.python)}
    roots = [key for key in own if key not in called] or list(own)
    fitting = [key for key in roots if set(defined) <= own[key].signature.parameters.keys()]
    if len(choices := fitting or roots) > 1:
        raise WrongCall(
            f"{module.__file__} has the kernels {', '.join(choices)}; "
            f"name one, as in {module.__file__}:{choices[0]}"
        )
    return own[choices[0]]


def _globals_used(function: Any) -> set[str]:
    return {each.argval for each in dis.get_instructions(function) if each.opname == "LOAD_GLOBAL"}
