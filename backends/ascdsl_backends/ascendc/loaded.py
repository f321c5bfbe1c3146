"""A loaded kernel as a launch runs it. Its program waits in a child process between launches."""

from __future__ import annotations

import atexit
import collections
import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np

from ascdsl_backends.ascendc import protocol
from ascdsl_backends.ascendc.build import Builder, Executable
from ascdsl_backends.ascendc.launches import Process, Request, running
from ascdsl_backends.ascendc.toolchain import digest
from ascdsl_backends.interpreter.stream.memory import GmBuffer, place_arguments
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT
from ascdsl_backends.locks import Lock
from ascdsl_backends.report import Report
from ascdsl_backends.settings import Settings
from ascdsl_backends.uses import Use
from ascdsl_isa.diagnostics import Diagnostic, KernelError, Kind, Site
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import KernelKind
from ascdsl_isa.machine.granules import round_up

_MOST_WAITING = 8
"""Each process costs this one 2 TiB of its address space."""

Argument: TypeAlias = str | bytes
"""The name of the array that a pointer points at, or the bytes of anything else."""


@attrs.frozen(eq=False)
class Build:
    builder: Builder
    executable: Executable

    def contents(self) -> list[dict[str, Any]]:
        """What the program says of its kernels and structs."""
        with _borrowed(self) as server:
            return server.contents


@attrs.frozen(eq=False)
class LoadedKernel:
    """Takes the place of a Program in a launch."""

    name: str
    site: Site
    build: Build
    kind: KernelKind | None
    """None if it follows from the source."""
    tiling_key: int
    arguments: tuple[Argument, ...]
    lists: Mapping[str, tuple[str, ...]]
    """The arrays that end with pointers to other arrays, as a list of tensors does."""

    def identity(self) -> str:
        """Differs if anything differs that a launch depends on, apart from its arrays."""
        executable, auto_sync = self.build.executable, self.build.builder.project.auto_sync
        given = self.name, self.kind, self.tiling_key, self.arguments, self.lists
        texts = [each.read_bytes() for each in executable.source.own_files()]  # comments may allow
        return digest((executable.path.name, texts, auto_sync, given))

    def run(
        self,
        blocks: int,
        arguments: Mapping[str, NDArray | int | float],
        settings: Settings,
        uses: Mapping[str, Use],
    ) -> Report:
        """As `driver.run`. The simulator works on the caller's own arrays."""
        arrays = {name: each for name, each in arguments.items() if isinstance(each, np.ndarray)}
        arrays |= {name: arrays[name].copy() for name in self.lists}
        with _borrowed(self.build) as server:
            process = server.process
            buffers, addresses = place_arguments(arrays, uses)
            request = server.begin(self, blocks, buffers)
            allocations = request["allocations"]
            pointers = {
                name: server.base
                + allocations[(address >> BUFFER_SHIFT) - 1][0]
                + address % (1 << BUFFER_SHIFT)
                for name, address in addresses.items()
            }
            for name, members in self.lists.items():
                arrays[name][-len(members) :] = [pointers[each] for each in members]
            server.hand_over(self, pointers, buffers, allocations)
            system = process.device_memory(allocations[len(buffers) :])
            arrays |= system
            uses = {**uses, **dict.fromkeys(system, Use.SCRATCH_ALLOCATION)}
            try:
                return process.launch(request, arrays, uses, settings, self.kind)
            finally:
                if process.has_ended_launch:
                    server.finish()


class _Server:
    def __init__(self, build: Build) -> None:
        self.build, self.owner, self.is_idle = build, os.getpid(), True
        with contextlib.ExitStack() as stack:
            self.process: Process = stack.enter_context(running(build.builder, build.executable))
            greeting = self._next_message()
            self.close = stack.pop_all().close
        self.base: int = greeting["base"]
        self.contents: list[dict[str, Any]] = greeting["contents"][1:]
        self._entries = [each["kernel"] for each in self.contents if "kernel" in each]

    def begin(self, kernel: LoadedKernel, blocks: int, buffers: list[GmBuffer]) -> Request:
        """The layout of a request is described in `runtime/entries.cpp`."""
        self.is_idle = False
        sizes, places = [each.size for each in buffers], _places(kernel)
        head = self._entries.index(kernel.name), min(blocks, 1 << 62), kernel.tiling_key
        words = np.array([*head, len(sizes), *sizes, len(places), *places], np.uint64)
        self._write(protocol.REQUEST_START, words.view(np.uint8))
        self.process.child.command(protocol.START)
        return self._next_message()

    def hand_over(
        self,
        kernel: LoadedKernel,
        pointers: Mapping[str, int],
        buffers: list[GmBuffer],
        allocations: list[list[int]],
    ) -> None:
        """The kernel's plain pointers read these copies, which is how it gets its tiling."""
        for buffer, (start, *_) in zip(buffers, allocations, strict=False):
            if any(each.use.starts_defined for each in buffer.arguments):
                self._write(start, buffer.data)
        for place, each in zip(_places(kernel), kernel.arguments, strict=True):
            given = np.uint64(pointers[each]).tobytes() if isinstance(each, str) else each
            self._write(place, np.frombuffer(given, np.uint8))

    def finish(self) -> None:
        self.process.child.command(protocol.FINISH)
        self.is_idle = self.process.child.handed_over()

    def _write(self, start: int, data: NDArray) -> None:
        self.process.child.shared[start : start + len(data)] = data

    def _next_message(self) -> dict[str, Any]:
        if message := self.process.child.next_launch():
            return message
        status = self.process.child.status()
        raise KernelError([Diagnostic(Kind.RANGE, f"the loaded code exited with status {status}")])


def _places(kernel: LoadedKernel) -> list[int]:
    sizes = [round_up(len(each) if isinstance(each, bytes) else 8, 64) for each in kernel.arguments]
    if sum(sizes) > protocol.ROUTINES_START - protocol.ARGUMENTS_START:
        raise ValueError(f"the arguments of {kernel.name} are too large; pass structs by pointer")
    return [protocol.ARGUMENTS_START + sum(sizes[:at]) for at in range(len(sizes))]


_waiting: collections.deque[_Server] = collections.deque()
_lock = Lock()


@contextlib.contextmanager
def _borrowed(build: Build) -> Iterator[_Server]:
    """A process that nothing else is using. One that is left inside a launch is ended."""
    with _lock:
        own = (each for each in _waiting if each.build is build and each.owner == os.getpid())
        if server := next(own, None):
            _waiting.remove(server)
    if server and not server.process.child.is_alive():
        server.close()
        server = None
    server = server or _Server(build)
    try:
        yield server
    finally:
        if server.is_idle:
            _waiting.append(server)
        else:
            server.close()
        _keep_at_most(_MOST_WAITING)


@atexit.register
def _keep_at_most(count: int = 0) -> None:
    """A forked Python leaves its parent's processes alone."""
    with _lock:
        own = [each for each in _waiting if each.owner == os.getpid()]
        for server in own[: max(len(own) - count, 0)]:
            _waiting.remove(server)
            server.close()
