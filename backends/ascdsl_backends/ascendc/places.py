"""From return addresses in the user's program to sites, and to the names of what they made."""

from __future__ import annotations

import contextlib
import linecache
import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from ascdsl_backends.ascendc.build import Executable
from ascdsl_backends.ascendc.toolchain import find_tool
from ascdsl_isa.diagnostics import Frame, Site

_INNERMOST_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)")
_NAMED = re.compile(
    r"""(?:InitBuf\w+|aclrtMalloc)\s*\( (?:[^,]*&)? [\s(]* (?:this->)? (\w+)
      | (\w+) (?:\[[^]]*\])? \s*\.\s*SetGlobalBuffer
      | (\w+) (?:\[[^]]*\])? \s*=(?!=|.*ByPassDCache)
      | (?<!-)> \s* (\w+) \s* [({;,]""",
    re.VERBOSE,
)
_LONGEST_STATEMENT = 4


class Places:
    def __init__(self, symboliser: subprocess.Popen[bytes], library: Path) -> None:
        self._symboliser = symboliser
        self._library = str(library)
        self._chains: dict[int, list[int]] = {}
        self._frames: dict[int, Frame | None] = {}
        self._sites: dict[int, Site] = {}

    def add(self, place: int, addresses: list[int]) -> None:
        self._chains[place] = addresses

    def site(self, place: int) -> Site:
        if place not in self._sites:
            self._sites[place] = self.site_of(self._chains[place])
        return self._sites[place]

    def site_of(self, addresses: Iterable[int]) -> Site:
        """The user's frames up to the kernel or `main`."""
        frames: list[Frame] = []
        for address in addresses:
            if address not in self._frames:
                self._frames[address] = self._frame(address)
            if frame := self._frames[address]:
                if frames and frame.function.startswith("ascdsl::Launch::operator"):
                    frames = frames[:-1] or frames  # the last is the rewritten launch's lambda
                    break
                if not frame.library and frame not in frames:  # a recursion is listed once
                    frames.append(frame)
        return Site(tuple(frames))

    def name(self, place: int) -> str:
        """The variable that the statement at a place sets up, as far as its text shows."""
        if not place or not self.site(place).frames:
            return "a register"
        frame = self.site(place).user_frames[0]
        statement = ""
        for line in range(frame.line, max(frame.line - _LONGEST_STATEMENT, 0), -1):
            text = linecache.getline(frame.file, line).partition("//")[0].strip()
            if statement and not text.endswith(("=", "(", ",")):
                break
            statement = f"{text} {statement}"
        if statement.count(";") < 2 and (found := _NAMED.search(statement)):
            return "".join(found.groups(""))
        return f"the memory from line {frame.line}"

    def _frame(self, address: int) -> Frame | None:
        ask, answers = self._symboliser.stdin, self._symboliser.stdout
        assert ask is not None and answers is not None
        ask.write(b"%#x\n" % max(address - 1, 0))
        ask.flush()
        function, where = (os.fsdecode(answers.readline()).rstrip("\n") for _ in range(2))
        found = re.fullmatch(r"(.+):([1-9]\d*)( \(discriminator \d+\))?", where)
        if not found:
            return None
        count = 1
        while count:
            function, count = _INNERMOST_BRACKETS.subn("", function)
        name = "".join(function.replace(" const", "").split()[-1:]).removeprefix("::")
        library = found[1].startswith((self._library, "/usr/"))
        return Frame(os.path.normpath(found[1]), int(found[2]), function=name, library=library)


@contextlib.contextmanager
def places_in(executable: Executable) -> Iterator[Places]:
    tool = find_tool("addr2line", remedy="install binutils")
    command = [tool, "-f", "-C", "-e", str(executable.path)]
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    # In a session of its own, it survives a Ctrl-C that Python survives.
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=nothing, start_new_session=True
    ) as symboliser:
        owner = os.getpid()
        try:
            yield Places(symboliser, executable.library)
        finally:
            if os.getpid() == owner:  # a forked copy of this process would keep its input open
                symboliser.kill()
