"""Watches the plain Python that runs while a kernel is compiled.

The compiler does not read such code: it calls it. Python's profiling hook tells it which functions
run, and so which globals they can read and change, and whether they reach outside the process.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Any

from ascdsl.frontend import identity, objects, packages
from ascdsl.frontend.bytecode import Summary, summary
from ascdsl.frontend.functions import Closure, Function
from ascdsl.frontend.heap import Heap
from ascdsl.frontend.joins import Choice, Unset
from ascdsl.frontend.reads import Modules, Reads
from ascdsl.language import messages
from ascdsl.language.context import Context, is_users
from ascdsl.language.core.compile_time import static_range
from ascdsl.language.scalars import refusal
from ascdsl_isa.diagnostics import Fault, Kind

MAX_UNROLL = 4096

_CONTAINERS = (tuple, list, dict, str, range, static_range)
SIMPLE: set[type] = {Function, Closure}
"""The classes met so far whose instances run none of the user's plain code."""


def is_simple(value: Any, depth: int = 3) -> bool:
    """Whether it is a constant, one of our own objects, or a container of such."""
    cls = type(value)
    if cls in SIMPLE:
        return True
    if cls is types.MethodType:
        return is_simple(value.__func__, depth) and is_simple(value.__self__, depth)
    if cls is slice:
        return all(map(is_simple, (value.start, value.stop, value.step)))
    if cls in (tuple, list, dict, types.BuiltinMethodType):
        return depth > 0 and all(is_simple(part, depth - 1) for part in objects.parts(value))
    if cls is types.FunctionType:
        return packages.package(value.__globals__.get("__name__")) in packages.OURS
    if cls is functools.partial:
        return is_simple((value.func, *value.args, *value.keywords.values()), depth)
    if isinstance(value, types.ModuleType):
        return packages.is_known(value.__name__)
    if isinstance(value, type):
        return packages.is_known_class(value)
    ours = packages.package(cls.__module__) in packages.OURS and not hasattr(cls, "__next__")
    if ours or (packages.is_known_class(cls) and objects.access(cls) is None):
        SIMPLE.add(cls)
    return cls in SIMPLE


def check_unrolled(count: int) -> None:
    if count > MAX_UNROLL:
        raise Fault(
            Kind.LIMIT,
            f"this unrolls more than {MAX_UNROLL} items; a `for` over range() is not unrolled",
        )


def _iterates(value: Any) -> bool:
    return hasattr(type(value), "__next__")


def _is_users_function(value: Any) -> bool:
    return isinstance(value, types.FunctionType) and is_users(value.__code__.co_filename)


class Monitor:
    def __init__(self, context: Context, heap: Heap) -> None:
        self.context, self.heap = context, heap
        self.reads = Reads()
        self.modules = Modules(self.reads, heap)
        self.always = False
        """A library has been handed something of the user's, so any call may run plain code."""
        self.cached: set[types.CodeType | None] = set()
        """The functions whose results `functools.cache` keeps."""
        self.notebooks: dict[int, types.CodeType] = {}
        """By id, each container that one function uses only as its memo or its log."""
        self._running: list[_Run | None] = []

    def run(self, action: Callable[..., Any], *operands: Any) -> Any:
        """`action(*operands)`, where plain code runs only if an operand's class has it."""
        if SIMPLE.issuperset(map(type, operands)) or all(map(is_simple, operands)):
            return action(*operands)
        used = [each for each in operands if not objects.is_tracked(each) or _iterates(each)]
        return self._watched(used, action, operands)

    def call(self, function: Any, action: Callable[..., Any], *operands: Any) -> Any:
        """`action(*operands)`, which calls `function` and so may use all that the operands hold."""
        inner = getattr(function, "__func__", function)
        if isinstance(inner, type) and _is_users_function(getattr(inner, "__del__", None)):
            raise refusal(
                f"a kernel cannot make a {inner.__name__}, since its __del__ would not run; "
                "use `with`, or call a method at the end"
            )
        ours = packages.package(getattr(inner, "__module__", None)) in packages.OURS
        if not ours and packages.is_native(inner if isinstance(inner, type) else type(inner)):
            self.check_native(inner)
            if not isinstance(inner, types.FunctionType):
                identity.refuse_reading_text(function, operands)
                self.reads.repeatable &= types.ModuleType not in map(type, operands)
        if not (self.always and ours) and is_simple(function) and all(map(is_simple, operands)):
            return action(*operands)
        if ours and not self.always:
            self.always = any(map(_is_users_function, self.heap.reachable(*operands)))
        return self._watched([function, *operands], action, operands)

    def iterable(self, source: Any) -> Any:
        """A container as it is, and otherwise its iterator."""
        identity.refuse_text(source if isinstance(source, str) else None)
        if type(source) in _CONTAINERS:
            self.heap.refuse_lost([source])
            return source
        return self.run(iter, source)

    def items(self, source: Any, step: Callable[[Any], Any] = next) -> Iterator[Any]:
        """Each item is fetched when its turn comes, so the loop sees what its body changes."""
        yield from self.steps(self.iterable(source), step)

    def steps(self, source: Any, step: Callable[[Any], Any] = next) -> Iterator[Any]:
        """The items of what `iterable` has returned. Python, too, calls `__iter__` only once."""
        if isinstance(source, Sized):
            check_unrolled(len(source))
        direct = type(source) in _CONTAINERS
        iterator = iter(source) if direct else source
        for count in itertools.count(1):
            try:
                item = step(iterator) if direct else self.run(step, iterator)
            except StopIteration:
                return
            check_unrolled(count)
            yield item

    def lose(self, iterator: Any) -> None:
        """Any later use of it is refused."""
        self.heap.reachable(iterator)  # the heap keeps it alive, and so keeps its id
        self.heap.lost[id(iterator)] = _place(self.context)

    def check_native(self, function: Any) -> None:
        if isinstance(function, types.FunctionType | objects.CACHED_FUNCTION):
            return
        predictable = packages.is_predictable(function)
        self.reads.repeatable &= predictable and not packages.reads_files(function)
        if not predictable and self.context.conditional:
            raise refusal(
                f"{getattr(function, '__name__', 'this')}() would run once, while the kernel is "
                "compiled, and not each time that this run-time branch or loop runs; call it "
                "before the branch or loop, or on the host"
            )

    def _watched(self, used: Sequence[Any], action: Callable[..., Any], operands: Any) -> Any:
        run = _Run(self)
        run.use(used)
        earlier, self.context.refused = self.context.refused, None
        try:
            with self._hooked(run):
                result = action(*operands)
            run.check_outcome(result, operands)
            self.heap.refuse_recomputed()
        finally:
            self.context.refused = earlier
            run.note_changes()
        return result

    def paused(self) -> contextlib.AbstractContextManager[None]:
        """For the time that plain code has called back into the compiler."""
        return self._hooked(None) if any(self._running[-1:]) else contextlib.nullcontext()

    @contextlib.contextmanager
    def _hooked(self, run: _Run | None) -> Iterator[None]:
        outer: Any = sys.getprofile()
        tracer = sys.gettrace()
        self._running.append(run)
        sys.setprofile(run.event if run else None)
        try:
            yield
        finally:
            sys.setprofile(outer if callable(outer) else None)
            if hasattr(outer, "enable"):  # cProfile installs itself
                outer.enable()
            if sys.gettrace() is _no_tracing:
                sys.settrace(tracer)
            self._running.pop()


def _no_tracing(*_: object) -> None:
    """A frame's own trace function is called only while there is a global one."""


class _Run:
    """One operation of the kernel that may run plain code."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._context, self._heap = monitor, monitor.context, monitor.heap
        self._witnesses: dict[int, tuple[Any, Any]] = {}
        self._frames: dict[types.FrameType, list[tuple[Any, objects.Contents]]] = {}
        """The running functions that are watched, each with its memos and logs as they were."""
        self._codes: dict[types.CodeType, Summary] = {}
        self._unwatched: types.FrameType | None = None
        """Nothing below this frame matters, since it imports, reports or interrupts."""
        self._first_text = len(self._context.formatted)
        self._prints = self._sees_choices = False

    def use(self, roots: Iterable[Any]) -> None:
        found = self._heap.reachable(*roots)
        self._heap.refuse_lost(found)
        self._monitor.modules.see(found)
        for obj in found:
            if objects.is_opaque(obj) and id(obj) not in self._witnesses:
                self._witnesses[id(obj)] = obj, objects.witness(obj)
            elif isinstance(obj, objects.CACHED_FUNCTION):
                self._monitor.cached.add(getattr(obj.__wrapped__, "__code__", None))
            self._sees_choices |= isinstance(obj, Choice | Unset)

    def event(self, frame: types.FrameType, event: str, argument: Any) -> None:
        if self._unwatched is not None:
            if event == "return" and frame is self._unwatched:
                self._unwatched = None
                # A logger's level, which may change, can decide what the kernel prints.
                self._monitor.reads.repeatable &= not isinstance(argument, int)
                for code in self._codes.values():
                    self._use_modules(code)
        elif event == "call":
            self._enter(frame)
        elif event == "return":
            if frame in self._frames:
                self._leave(frame, argument)
        elif event == "c_call":
            if frame in self._frames:
                self._prints |= argument is print
                self._monitor.check_native(argument)
            elif argument is open and _package(frame) not in packages.OURS:
                self._monitor.reads.repeatable = False

    def _enter(self, frame: types.FrameType) -> None:
        package, called_by_user = _package(frame), frame.f_back in self._frames
        if package in packages.OURS:
            if called_by_user and len(self._context.formatted) > self._first_text:
                self._prints |= any(
                    map(messages.holds_value, identity.strings_in(frame.f_locals.values()))
                )
        elif package in packages.REPORTING or "<frozen importlib" in frame.f_code.co_filename:
            self._unwatched = frame
            self._prints |= package in packages.REPORTING
        elif _handles_signal(frame):
            self._unwatched = frame
        elif package not in packages.PURE or package == "random":
            caller = frame.f_back and frame.f_back.f_globals.get("__package__")
            if called_by_user or caller == __package__ or package not in sys.stdlib_module_names:
                self._watch(frame)

    def _watch(self, frame: types.FrameType) -> None:
        code, namespace = summary(frame.f_code), frame.f_globals
        notebooks = [namespace[name] for name in code.loads if self._is_notebook(frame, code, name)]
        if not self._frames or frame.f_code not in self._codes:
            self.use(frame.f_locals.values())
        self._frames[frame] = [(each, objects.contents(each)) for each in notebooks]
        if frame.f_code not in self._codes:
            self._codes[frame.f_code] = code
            self._use_globals(code, namespace, notebooks)
            self._use_modules(code)
        harmless = all(test.operands[1:] == (("constant", None),) for test in code.tests.values())
        if code.tests and (self._sees_choices or not harmless or sys.gettrace() is None):
            frame.f_trace, frame.f_trace_opcodes, frame.f_trace_lines = self._step, True, False
            sys.settrace(_no_tracing)

    def _step(self, frame: types.FrameType, event: str, _: object) -> Any:
        if event == "opcode" and (test := summary(frame.f_code).tests.get(frame.f_lasti)):
            identity.refuse_test(test, frame, self._heap)
        return frame.f_trace

    def _use_globals(self, code: Summary, namespace: dict[str, Any], notebooks: list[Any]) -> None:
        reads = self._monitor.reads
        values: list[Any] = []
        for name in code.stores:
            self._heap.adopt(reads.note(namespace, name), copied=False)
        for name in code.loads:
            value: Any = namespace.get(name)
            is_notebook = any(value is each for each in notebooks)
            if not is_notebook or isinstance(value, dict):
                reads.note(namespace, name)
                values += value.values() if is_notebook else [value]
        for value in values:
            self._heap.adopt(value, copied=False)
        self.use(values)

    def _use_modules(self, code: Summary) -> None:
        self._monitor.modules.run(code)
        self.use(self._monitor.modules.attributes())

    def _is_notebook(self, frame: types.FrameType, code: Summary, name: str) -> bool:
        """Whether a global may be a memo or a log. It can then grow under run-time control."""
        value = frame.f_globals.get(name)
        if type(value) is dict:
            fits = code.sets_items and "len" not in code.loads
            fits &= self._monitor.notebooks.get(id(value), frame.f_code) is frame.f_code
        else:
            fits = type(value) in objects.CONTAINERS and name in code.only_appended
        return fits and not self._heap.has_adopted(value)

    def _leave(self, frame: types.FrameType, result: Any) -> None:
        for container, before in self._frames.pop(frame):
            now = objects.contents(container)
            if isinstance(container, dict) and not _has_memoised(before, now, result):
                self._heap.adopt_as(container, before)
            elif len(now) > len(before):
                self._monitor.notebooks[id(container)] = frame.f_code
                self._heap.adopt(result, copied=False)
                if self._context.conditional:
                    self._heap.lost[id(container)] = _place(self._context)
        if frame.f_code in self._monitor.cached:
            self._heap.adopt(result, copied=False)
        if isinstance(result, types.ModuleType):
            self._monitor.modules.see([result])
            self.use(self._monitor.modules.attributes())

    def check_outcome(self, result: Any, operands: Sequence[Any]) -> None:
        """Refuses what the code has hidden: a refusal that it caught, or text that it read."""
        if self._context.refused and any(code.co_exceptiontable for code in self._codes):
            raise self._context.refused
        reads_text = any(code.examines_text for code in self._codes.values())
        if self._context.formatted and reads_text and not self._prints:
            given = messages.values_in(identity.strings_in(operands))
            made = range(self._first_text, len(self._context.formatted))
            if unseen := {*given, *made} - self._context.shown:
                stored = self._heap.reachable(result, *operands)
                held = [part for obj in stored for part in objects.parts(obj)]
                if unseen - messages.values_in(identity.strings_in([result, *held])):
                    raise identity.text_refusal()

    def note_changes(self) -> None:
        for obj, earlier in self._witnesses.values():
            if objects.witness(obj) != earlier:
                self._heap.note_change(obj, _place(self._context))


def _place(context: Context) -> str:
    where = context.site().locate()
    return f"{where.file.rpartition(os.sep)[2]}:{where.line}"


def _package(frame: types.FrameType) -> str:
    return packages.package(frame.f_globals.get("__name__"))


def _handles_signal(frame: types.FrameType) -> bool:
    """A handler is given the frame that it interrupts."""
    return any(each is frame.f_back for each in frame.f_locals.values())


def _has_memoised(before: objects.Contents, now: objects.Contents, result: Any) -> bool:
    """Whether a function has left a dict alone, or has only added the result that it returns."""
    items = list(now.items())
    kept, added = dict(items[: len(before)]), items[len(before) :]
    is_result = not isinstance(result, bool | None) and any(each is result for _, each in added)
    return objects.same(before, kept) and (is_result or not added)
