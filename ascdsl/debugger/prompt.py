"""The prompt of `ascdsl debug`. Its commands are pdb's, where pdb has one."""

from __future__ import annotations

import ast
import cmd
import linecache
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascdsl.debugger.cursor import Cursor, Place
from ascdsl.debugger.lines import Lines, is_file
from ascdsl.debugger.questions import explain, first_nonfinite
from ascdsl.debugger.snapshot import Snapshot
from ascdsl.debugger.subjects import Subject, as_left, subject_of
from ascdsl.debugger.traps import Breakpoint, Trap, Watchpoint
from ascdsl_backends.debugger.launches import RecordedLaunch
from ascdsl_backends.debugger.stops import Stop
from ascdsl_backends.debugger.variables import Located

_BREAK = re.compile(r"(?:([^,\[]+?):)?(\w+)(?:\s*(?:,|\bif\b)\s*(.+))?")
_LINES_AROUND = 5


class Prompt(cmd.Cmd):
    prompt = "(ascdsl) "
    doc_header = "Commands (type help COMMAND). Any other input is printed as an expression."

    def __init__(self, launches: Sequence[RecordedLaunch]) -> None:
        super().__init__()
        self.use_rawinput = sys.stdin.isatty()
        self._launches = launches
        self._cursor = Cursor(Lines(launches))
        self._traps: dict[int, Trap] = {}
        self._traps_made = 0
        self._temporary: set[int] = set()
        self._levels_up = 0
        """How many calls above the present line the user is looking."""

    def run(self) -> None:
        self._guarded(self._open)
        while True:
            try:
                self.cmdloop()
                return
            except KeyboardInterrupt:
                self._say("\nInterrupted. Type quit to leave.")

    def precmd(self, line: str) -> str:
        if not self.use_rawinput:  # so that a script's output reads like a session
            self._say("" if line == "EOF" else line)
        return line.removeprefix("\ufeff")

    def onecmd(self, line: str) -> bool:
        return not line.lstrip().startswith("#") and bool(self._guarded(super().onecmd, line))

    def emptyline(self) -> bool:
        return self.use_rawinput and super().emptyline()

    def default(self, line: str) -> None:
        self.do_print(line.removeprefix("!"))

    def get_names(self) -> list[str]:
        """Help lists each command once."""
        return [name for name in dir(self) if getattr(getattr(self, name), "__name__", "") == name]

    # Moving

    def do_step(self, text: str) -> None:
        """s(tep) [N]: Goes to the next line, also into a helper."""
        self._go(1, text, lambda place: True)

    def do_next(self, text: str) -> None:
        """n(ext) [N]: Goes to the next line of this function."""
        self._go(1, text, self._no_deeper(0))

    def do_return(self, text: str) -> None:
        """r(eturn): Goes on until this function has returned."""
        self._go(1, text, self._no_deeper(1))

    def do_until(self, text: str) -> None:
        """unt(il) [LINE]: Goes on to that line or a later one. Alone, it leaves a loop's end."""
        cursor, is_here, is_above = self._cursor, self._no_deeper(0), self._no_deeper(1)
        line = _count(text) if text else self._stop().frame.line + 1
        self._go(
            1, "", lambda at: is_above(at) or (is_here(at) and cursor.stop(at).frame.line >= line)
        )

    def do_up(self, text: str) -> None:
        """u(p) [N]: Looks at the caller. Its scalars are shown as they were before the call."""
        self._look(self._levels_up + _count(text))

    def do_down(self, text: str) -> None:
        """d(own) [N]: Looks at the function that this one has called."""
        self._look(self._levels_up - _count(text))

    def do_back(self, text: str) -> None:
        """back [N]: Goes back to the line that ran before this one."""
        self._go(-1, text, lambda place: True)

    def do_continue(self, text: str) -> None:
        """c(ontinue) [N]: Goes on to a breakpoint or a watchpoint, core after core."""
        self._go(1, text, lambda place: False)

    def do_reverse(self, text: str) -> None:
        """reverse [N], rc: Goes back to a breakpoint or a watchpoint."""
        self._go(-1, text, lambda place: False)

    def do_restart(self, text: str) -> None:
        """restart: Goes to the first line of the first launch."""
        self._move(Place(0, 0))

    def do_core(self, text: str) -> None:
        """core N, core AIV N: Goes to the same run of this line on another core."""
        cursor = self._cursor
        if not text:
            self._say(", ".join(cursor.lines.cores([cursor.launch], None)))
            return
        found = cursor.lines.cores([cursor.launch], text)
        unit = cursor.stop(cursor.place).path.core[:3]
        name = max(found, key=lambda each: each.startswith(unit))
        self._move(cursor.same_run_on(cursor.threads.index(found[name][0])))

    def do_launch(self, text: str) -> None:
        """launch [N]: Goes to the start of a launch, or lists the launches."""
        if not text:
            for each in self._launches:
                self._say(f"{each.number}: {each.name}[{each.tape.launch.blocks}]")
            return
        (chosen,) = self._cursor.lines.chosen(_count(text))
        self._move(Place([launch for launch, _ in self._cursor.threads].index(chosen), 0))

    def do_finding(self, text: str) -> None:
        """finding [N]: Goes to a place that the findings point at. They count from 1."""
        places = [
            (launch, finding, location)
            for launch in self._launches
            for finding in (launch.tape.error.diagnostics if launch.tape.error else ())
            for location in finding.locations
        ]
        if not 1 <= (wanted := _count(text)) <= len(places):
            raise ValueError(f"the findings point at {len(places)} places")
        launch, finding, location = places[wanted - 1]
        self._say(str(finding))
        self._move(self._cursor.place_of(launch, location) or self._cursor.place)

    # Traps

    def do_break(self, text: str) -> None:
        """b(reak) [FILE:]LINE[, CONDITION]: Stops before a line runs. Alone, it lists the stops.

        The name of a function stands for its first line.
        """
        if not text:
            for number, trap in self._traps.items():
                self._say(f"{number}: {type(trap).__name__.lower()} {trap}")
            return
        if not (given := _BREAK.fullmatch(text)):
            raise ValueError("write break LINE, break FUNCTION, or break FILE:LINE, CONDITION")
        file, where, condition = given[1] or self._stop().frame.file, given[2], given[3] or ""
        file, line = (file, int(where)) if where.isdecimal() else self._cursor.start_of(where)
        compile(condition or "True", "the condition", "eval")
        if not any(each.has_line(line, lambda f: is_file(file, f)) for each in self._launches):
            raise ValueError(f"no core can stop at line {line} of {file}; choose another line")
        self._add(Breakpoint(file, line, condition, self._evaluate), "at")

    def do_tbreak(self, text: str) -> None:
        """tbreak [FILE:]LINE[, CONDITION]: Sets a breakpoint that is removed when it is reached."""
        self.do_break(text)
        if text:
            self._temporary.add(self._traps_made)

    def do_watch(self, text: str) -> None:
        """watch TENSOR[INDEX]: Stops after a line that changes an element, a slice or a tensor."""
        name, index = self._subscripted(text, ...)
        layout = self._tensor(name).layout
        flat = layout.shape if isinstance(index, tuple) else (layout.size,)
        indices = np.arange(layout.size).reshape(flat)[index]
        self._add(Watchpoint(text, self._cursor.launch, layout, np.unique(indices)), "on")

    def do_clear(self, text: str) -> None:
        """cl(ear) [N]: Removes a breakpoint or a watchpoint, or all of them."""
        if not text:
            self._traps.clear()
        elif self._traps.pop(_count(text), None) is None:
            raise ValueError(f"there is no breakpoint {text}; break lists them")

    # Looking

    def do_print(self, text: str) -> None:
        """p(rint) EXPRESSION: It may use np, core, and matrix("TENSOR", rows, columns)."""
        self._say(str(self._evaluate(text, self._cursor.place)))

    def do_locals(self, text: str) -> None:
        """locals: Lists the scalars and tensors that this line can see."""
        self._say(repr(self._snapshot(self._cursor.place)))

    def do_list(self, text: str) -> None:
        """l(ist) [LINE]: Shows the source around this line."""
        frame = self._stop().frame
        middle = _count(text) if text else frame.line
        for line in range(max(middle - _LINES_AROUND, 1), middle + _LINES_AROUND + 1):
            if source := linecache.getline(frame.file, line):
                self._say(f"{line:4} {'->' if line == frame.line else '  '} {source}".rstrip())

    def do_where(self, text: str) -> None:
        """w(here): Shows this line, and the calls that led to it."""
        for frame in self._stop().site.user_frames[:0:-1]:
            self._say(f"  {frame} in {frame.function}")
        self._show_place()

    def do_why(self, text: str) -> None:
        """why TENSOR[INDEX]: Follows an element back to the inputs.

        An argument is taken as the trial left it, and any other tensor as it is at this line.
        """
        name, index = self._subscripted(text, None)
        if index is None:
            raise ValueError(f"name one element, as in why {name}[0]")
        self._say(str(explain(self._subject(name), index)))

    def do_nonfinite(self, text: str) -> None:
        """nonfinite TENSOR: Shows where its first NaN or infinity was made."""
        found = first_nonfinite(self._subject(text))
        self._say(f"{text} has no NaN and no infinity." if found is None else str(found))

    def do_quit(self, text: str) -> bool:
        """q(uit): Leaves the debugger."""
        return True

    do_s, do_n, do_r, do_rc, do_b, do_cl = (
        do_step,
        do_next,
        do_return,
        do_reverse,
        do_break,
        do_clear,
    )
    do_c = do_cont = do_continue
    do_p = do_pp = do_print
    do_w = do_bt = do_where
    do_q = do_exit = do_EOF = do_quit
    do_l = do_ll = do_list
    do_u, do_d, do_unt = do_up, do_down, do_until

    def _open(self) -> None:
        if any(each.tape.error for each in self._launches):
            self.do_finding("")
        elif any(each.calls_breakpoint for each in self._launches) and not self._stop().breaks:
            self.do_continue("")
        else:
            self._show_place()

    def _go(self, step: int, text: str, arrived: Callable[[Place], bool]) -> None:
        cursor, self._levels_up = self._cursor, 0
        for _ in range(_count(text)):
            place, messages = cursor.end if step > 0 else Place(0, 0), None
            can_stop = self._traps or any(each.calls_breakpoint for each in self._launches)
            for each in cursor.onward(step):
                if (messages := self._sprung(each)) is not None or arrived(each):
                    place = each
                    break
                if not can_stop and each.thread != cursor.place.thread:
                    break
            cursor.place = place
        for message in messages or ():
            self._say(message)
        self._show_place()

    def _sprung(self, place: Place) -> list[str] | None:
        said = {n: trap.springs(self._cursor, place) for n, trap in self._traps.items()}
        found = [
            f"{type(self._traps[n]).__name__} {n}" + f": {text}" * bool(text)
            for n, text in said.items()
            if text is not None
        ]
        for number in (n for n in self._temporary if said.get(n) is not None):
            del self._traps[number]
        breaks = self._cursor.stop(place).breaks
        return found if found or breaks else None

    def _no_deeper(self, levels: int) -> Callable[[Place], bool]:
        cursor, depth = self._cursor, len(self._stop().site.user_frames) - levels
        return lambda at: cursor.is_an_end(at) or len(cursor.stop(at).site.user_frames) <= depth

    def _move(self, place: Place) -> None:
        self._cursor.place, self._levels_up = place, 0
        self._show_place()

    def _look(self, levels_up: int) -> None:
        if not 0 <= levels_up < len(self._cursor.stop(self._cursor.place).site.user_frames):
            raise ValueError("there is no call in that direction; where lists the calls")
        self._levels_up = levels_up
        self._show_place()

    def _show_place(self) -> None:
        cursor, stop = self._cursor, self._stop()
        launch = f", in launch {cursor.launch.number}" * (len(self._launches) > 1)
        if cursor.is_an_end(cursor.place):
            whole = cursor.place == cursor.end
            self._say("The trial has ended." if whole else f"{stop.path.core} has ended{launch}.")
            return
        loops = "".join(f", {name} = {count}" for name, count in stop.loops.items())
        self._say(f"> {stop.frame} in {stop.frame.function}, on {stop.path.core}{loops}{launch}")
        self._say(f"-> {linecache.getline(stop.frame.file, stop.frame.line).strip()}")

    def _stop(self) -> Stop:
        return self._cursor.caller(self._cursor.place, self._levels_up)

    def _add(self, trap: Trap, word: str) -> None:
        self._traps_made += 1
        self._traps[self._traps_made] = trap
        self._say(f"{type(trap).__name__} {self._traps_made} {word} {trap}")

    def _snapshot(self, place: Place) -> Snapshot:
        return Snapshot(self._cursor.caller(place, self._levels_up), self._cursor.position(place))

    def _evaluate(self, text: str, place: Place) -> Any:
        snapshot, tree = self._snapshot(place), ast.parse(text.strip(), "the expression", "eval")
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        given = {"np": np, "core": int(snapshot.core[4:]), "matrix": snapshot.matrix}
        given |= {name: snapshot[name] for name in used.intersection(snapshot)}
        try:
            return eval(compile(tree, "the expression", "eval"), given)
        except NameError as error:
            return snapshot[error.name or ""]  # this says which names there are

    def _subscripted(self, text: str, default: Any) -> tuple[str, Any]:
        """The tensor and the index in `tile[3]` or `tile 3`."""
        name, index = text, ""
        if found := re.fullmatch(r"(.+)\[([^][]+)\]|([\w.]+)[\s,]+(.+)", text):
            name, index = (part for part in found.groups() if part)
        if not name:
            raise ValueError("name a tensor and an element, as in y[0]")
        return name, self._evaluate(f"np.s_[{index}]", self._cursor.place) if index else default

    def _tensor(self, name: str) -> Located:
        found = self._snapshot(self._cursor.place).unread(name)
        if not isinstance(found, Located):
            raise TypeError(f"{name} is not a tensor")
        return found

    def _subject(self, name: str) -> Subject:
        cursor = self._cursor
        for layout in (each for each in cursor.launch.arguments if each.name == name):
            return as_left(self._launches, cursor.launch, layout)
        others = (each.name for launch in self._launches for each in launch.arguments)
        if name in others and name not in self._snapshot(cursor.place):
            return subject_of(self._launches, name)
        tensor, launches = self._tensor(name), self._launches[: cursor.launch.number]
        position = cursor.position(cursor.place)
        return Subject(launches, tensor.layout, None, position, tensor.space.name)

    def _guarded(self, action: Callable[..., object], *arguments: str) -> object:
        try:
            return action(*arguments)
        except Exception as error:  # an expression may raise anything
            self._say(f"*** {error}")
            return None

    def _say(self, text: str) -> None:
        self.stdout.write(f"{text}\n")


def _count(text: str) -> int:
    if not (text or "1").isdecimal() or not int(text or "1"):
        raise ValueError(f"this takes a number from 1 on, not {text}")
    return int(text or "1")
