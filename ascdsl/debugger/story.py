"""The answers of `why` and `first_nonfinite`."""

from __future__ import annotations

import functools
import linecache
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from ascdsl.debugger.wording import described, number, shortened, slices, subscript
from ascdsl_backends.debugger.elements import Elements, StoryStep
from ascdsl_backends.debugger.stories import Trail
from ascdsl_backends.report.formatting import counted
from ascdsl_isa.diagnostics import Location

_GROUPS_SHOWN = 60


class Story:
    """How one element came about. It prints as the chain of instructions, newest first."""

    def __init__(self, element: Elements, trail: Trail, launches: Sequence[str], note: str = ""):
        self.value = element.values[0]
        self.steps: list[StoryStep] = trail.steps
        """Each has its instruction, location, launch, core, loops, results and operands."""
        self.exact = not trail.doubts
        """If this is false, `inputs` may hold elements that the result does not depend on."""
        self._element, self._trail, self._launches, self._note = element, trail, launches, note

    @property
    def locations(self) -> list[Location]:
        """One for each step, newest first."""
        return [step.location for step in self.steps]

    @functools.cached_property
    def inputs(self) -> dict[str, set[int]]:
        """By parameter name, the flat indices of the elements that the result depends on.

        If launches read different arrays under one name, a later one's key is "x (launch 2)".
        """
        return {name: set(each.indices.tolist()) for name, each in self._inputs.items()}

    @functools.cached_property
    def _inputs(self) -> dict[str, Elements]:
        found: dict[str, Elements] = {}
        hosts: dict[str, int] = {}
        for each in self._trail.inputs:
            elements, name = each.elements, each.elements.name
            if hosts.setdefault(name, each.host) != each.host:
                name = f"{name} (launch {each.launch.number})"
            if earlier := found.get(name):
                joined = np.concatenate([earlier.indices, elements.indices])
                indices, first = np.unique(joined, return_index=True)
                values = np.concatenate([earlier.values, elements.values])[first]
                elements = attrs.evolve(elements, indices=indices, values=values)
            found[name] = attrs.evolve(elements, name=name)
        return found

    def __str__(self) -> str:
        return "\n".join(self._lines())

    __repr__ = __str__

    def _lines(self) -> Iterator[str]:
        yield described(self._element) + self._note
        if not any(step.results for step in self.steps):
            yield "  Nothing wrote this element in a kernel, so it holds what the host left there."
            yield from ["  These reads decided that:"] * bool(self.steps)
        if not self.steps:
            return
        groups: dict[object, list[StoryStep]] = {}
        for step in self.steps:
            place = attrs.evolve(step.location, note="", inside=())
            groups.setdefault((step.launch, place, step.instruction), []).append(step)
        for steps in list(groups.values())[:_GROUPS_SHOWN]:
            yield from self._step_lines(steps[0])
            if len(steps) > 1:
                yield f"      and {counted(len(steps) - 1, 'earlier run')}{_spread(steps[1:])}"
        if len(groups) > _GROUPS_SHOWN:
            yield f"  ... and {counted(len(groups) - _GROUPS_SHOWN, 'more line')}; see story.steps"
        for each in self._trail.unwritten:
            yield f"Nothing wrote {subscript(each.name, each.indices, each.shape)} in {each.space}."
        yield "Inputs:" if self._inputs else "It depends on no input element."
        yield from (f"  {described(each)}" for each in self._inputs.values())
        for doubt in sorted(self._trail.doubts):
            yield f"The result may not depend on all of these, because {doubt}."

    def _step_lines(self, step: StoryStep) -> Iterator[str]:
        place = step.location
        launch = f", in launch {step.launch} ({self._launches[step.launch - 1]})"
        yield (
            f"  {place.file}:{place.line}: {step.instruction} {place.note}"
            + launch * (len(self._launches) > 1)
        )
        if source := linecache.getline(place.file, place.line).strip():
            yield f"    | {source}"
        yield from (f"      wrote {described(each)}" for each in step.results)
        verb = "from " if step.results else "read "
        yield from (f"      {verb} {described(each)}" for each in step.operands)
        yield from (f"      from  the scalar {number(each)}" for each in step.scalars)


def _spread(steps: Sequence[StoryStep]) -> str:
    cores = list(dict.fromkeys(step.core for step in steps))
    parts = [f"on {shortened(cores)}"]
    for name in steps[0].loops:
        counts = np.unique([step.loops[name] for step in steps if name in step.loops])
        parts.append(f"{name} = {shortened(slices(counts))}")
    return f", {', '.join(parts)}"


class Nonfinite:
    """Where a NaN or an infinity was made from finite numbers, or came in."""

    def __init__(self, story: Story, trail: Trail, element: Elements) -> None:
        self.story = story
        """The way from there to the array, newest first."""
        self.index = int(element.indices[0])
        """The flat index of the array's element."""
        self.step = step = story.steps[-1] if story.steps else None
        self.instruction = step.instruction if step else None
        self.location = step.location if step else None
        self.file = step.location.file if step else None
        self.line = step.location.line if step else None
        self.operands = list(step.operands) if step else []
        """What that instruction has read, each with its name, indices and values."""
        self._trail, self._element = trail, element

    def __str__(self) -> str:
        head, step = described(self._element), self.step
        if step is None:
            return f"{head}, and nothing wrote this element."
        if self._trail.unwritten:
            blank = self._trail.unwritten[0]
            place = subscript(blank.name, blank.indices, blank.shape)
            cause = f"came from {place}, which nothing wrote, read"
        elif self._trail.inputs:
            cause = f"came in as {described(self._trail.inputs[0].elements)}, read"
        else:
            cause = "was made"
        lines = [f"{head}. It {cause} by {step.instruction}:", str(step.location)]
        lines += [f"      wrote {described(each)}" for each in step.results]
        lines += [f"      from  {described(each)}" for each in step.operands]
        return "\n".join(lines + [f"      from  the scalar {number(n)}" for n in step.scalars])

    __repr__ = __str__
