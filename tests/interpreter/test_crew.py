"""The threads of a launch."""

import functools
import threading

import pytest

from ascdsl_backends.interpreter.crew import Crew


@pytest.fixture
def crew():
    yield (made := Crew(2))
    made.shut_down()


def occupy_the_worker(crew):
    """Returns what sets it free."""
    started, released = threading.Event(), threading.Event()
    crew.start(lambda: (started.set(), released.wait(60)))
    assert started.wait(60)
    return released.set


def test_a_thread_that_awaits_a_job_runs_those_in_python_first(crew):
    release, done = occupy_the_worker(crew), []
    first = crew.start(functools.partial(done.append, "compiled"))
    crew.start(functools.partial(done.append, "python"), in_python=True)
    first()
    release()
    assert done == ["python", "compiled"]


def test_jobs_may_await_jobs_of_their_own(crew):
    leaves = []

    def split(depth):
        if not depth:
            leaves.append(threading.get_ident())
        for finish in [
            crew.start(functools.partial(split, depth - 1)) for _ in range(3 * bool(depth))
        ]:
            finish()

    split(3)
    assert len(leaves) == 27
    assert len(set(leaves)) <= crew.size


def fail(error):
    raise error


def test_an_error_goes_to_whoever_awaits_its_job(crew):
    release = occupy_the_worker(crew)
    failing, later = crew.start(functools.partial(fail, ValueError)), crew.start(lambda: None)
    later()
    release()
    with pytest.raises(ValueError):
        failing()


def test_ctrl_c_in_another_job_is_raised_at_once(crew):
    release = occupy_the_worker(crew)
    crew.start(functools.partial(fail, KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        crew.start(lambda: None)()
    release()
