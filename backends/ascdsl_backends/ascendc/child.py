"""The user's program, running as a child process."""

from __future__ import annotations

import contextlib
import json
import mmap
import os
import select
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ascdsl_backends.ascendc import protocol
from ascdsl_backends.ascendc.places import Places
from ascdsl_backends.ascendc.project import UnusableSetup
from ascdsl_isa.diagnostics import Diagnostic, KernelError, Kind, Site
from ascdsl_isa.instructions.definition.steps import NDArray

_POLL_SECONDS = 0.2


class Child:
    serve_host: Callable[[dict[str, Any]], None]
    """Carries out a call of the host code into a library."""

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        bell: socket.socket,
        log: BinaryIO,
        shared: NDArray,
        places: Places,
    ) -> None:
        self.bell = bell
        self.shared = shared
        self.places = places
        self._process = process
        self._log = log
        self._forms: list[dict[str, Any]] = []

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def command(self, command: int) -> None:
        """Hands over to the program. If it has been killed, `handed_over` will say so."""
        with contextlib.suppress(ConnectionError):
            self.bell.send(bytes([command]))

    def handed_over(self) -> bool:
        """Waits until it hands back, or ends."""
        # A process that the program started may keep the socket open, so that is not enough.
        while not select.select([self.bell], [], [], _POLL_SECONDS)[0]:
            if self._process.poll() is not None:
                return False
        with contextlib.suppress(ConnectionError):
            return bool(self.bell.recv(1))
        return False

    def next_launch(self) -> dict[str, Any] | None:
        """Lets the host code run until it launches a kernel, or ends."""
        while message := self._read_log() if self.handed_over() else None:
            if "host_call" not in message:
                break
            self.serve_host(message)
            self.command(protocol.TURN)
        return message

    def form(self, number: int) -> dict[str, Any]:
        if number >= len(self._forms):
            self._read_log()
        return self._forms[number]

    def status(self) -> int:
        """Waits for its end. Raises KernelError if that was a crash or a fault."""
        status = self._process.wait()
        match self._read_log():
            case {"host_fault": number}:
                form = self._forms[number]
                site = self.places.site(form["place"])
                raise KernelError([_finding(Kind(form["fault"]), form["message"], site)])
            case {"on_chip": 1, "frames": frames}:
                message = (
                    "ascdsl does not model scalar access through a pointer into UB; use a "
                    "LocalTensor's GetValue and SetValue, or load the element with DIST_BRC"
                )
                raise KernelError([_finding(Kind.TYPE, message, self.places.site_of(frames))])
            case {"signal": number, "frames": frames, "in_kernel": in_kernel, "device": device}:
                kind, message = _crash(signal.Signals(number), in_kernel, device)
                raise KernelError([_finding(kind, message, self.places.site_of(frames))])
        if status < 0:
            message = f"the program was killed by {signal.strsignal(-status)} (signal {-status})"
            raise KernelError([Diagnostic(Kind.LIMIT, message)])
        return status

    def _read_log(self) -> dict[str, Any] | None:
        """Takes in the new chains and forms, and returns the latest other message."""
        latest = None
        for line in self._log:
            message = json.loads(line.decode(errors="replace"))
            if "chain" in message:
                self.places.add(message["chain"], message["frames"])
            elif "form" in message:
                self._forms.append(message)
            else:
                latest = message
        return latest


def _finding(kind: Kind, message: str, site: Site) -> Diagnostic:
    return Diagnostic(kind, message, (site.locate(),) if site.frames else ())


def _crash(cause: signal.Signals, in_kernel: int, device: int) -> tuple[Kind, str]:
    if cause is signal.SIGVTALRM:
        return Kind.LIMIT, (
            "the kernel has run for a long time without issuing an instruction; fix the loop's "
            "condition, or raise the option max_steps"
        )
    if device and in_kernel:
        return Kind.TYPE, (
            "ascdsl models a plain pointer into GM only for reading, within an allocation that "
            "the kernel does not write; use a GlobalTensor's GetValue and SetValue"
        )
    if device:
        return Kind.BOUNDS, "the host touches device memory, which crashes; use aclrtMemcpy"
    kind = Kind.BOUNDS if cause in (signal.SIGSEGV, signal.SIGBUS) else Kind.RANGE
    part = "a kernel" if in_kernel else "its host code"
    return kind, f"the program crashed in {part}: {signal.strsignal(cause)} ({cause.name})"


@contextlib.contextmanager
def started(program: Path, name: str, arguments: Sequence[str], places: Places) -> Iterator[Child]:
    """On leaving, the program and any process that it has started are gone."""
    with contextlib.ExitStack() as stack:
        memory = stack.enter_context(open(os.memfd_create("ascdsl"), "r+b"))  # noqa: PTH123
        try:
            memory.truncate(protocol.SHARED_BYTES)
            shared = np.frombuffer(mmap.mmap(memory.fileno(), 0), np.uint8)
        except OSError as error:
            raise UnusableSetup(
                f"cannot reserve address space for device memory ({error.strerror}); remove the "
                "limits ulimit -v and ulimit -f"
            ) from None
        log = stack.enter_context(tempfile.NamedTemporaryFile("ab", prefix="ascdsl-", delete=False))
        reader = stack.enter_context(Path(log.name).open("rb"))
        Path(log.name).unlink()
        bell, far_end = map(stack.enter_context, socket.socketpair())
        files = [each.fileno() for each in (memory, log, far_end)]
        process = subprocess.Popen(
            [name, *arguments],
            executable=program,
            pass_fds=files,
            env=os.environ | {protocol.FILES_VARIABLE: " ".join(map(str, files))},
            start_new_session=True,
        )
        stack.callback(_end, process, os.getpid())
        far_end.close()
        yield Child(process, bell, reader, shared, places)


def _end(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() != owner:  # this is a forked copy of the process that started it
        return
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
