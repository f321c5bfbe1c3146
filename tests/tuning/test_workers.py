"""Local processes and a Dask cluster give the same search, also when a worker dies."""

import os
import signal
import socket
import subprocess
import sys
import threading

import distributed
import pytest
from click.testing import CliRunner

import ascdsl as asc
from ascdsl.cli import main
from ascdsl.tuning.trials import TrialRequest
from ascdsl.tuning.workers import started
from tunable import SPACE, trial


def times(result):
    return [(each.config, each.task_us) for each in result.trials if each.task_us]


def dying_once(marker):
    here = os.getpid()

    def fragile(tile, cores):
        if (tile, cores) == (256, 4) and os.getpid() != here and not marker.exists():
            marker.touch()
            os._exit(1)
        return trial(tile, cores)

    return fragile


@pytest.fixture(scope="module")
def expected():
    return times(asc.tune(trial, SPACE, workers=0, store=False))


def test_local_workers_survive_a_death(tmp_path, expected):
    result = asc.tune(dying_once(tmp_path / "died"), SPACE, workers=2, store=False)
    assert (tmp_path / "died").exists()
    assert times(result) == expected


def test_a_candidate_that_always_kills_its_worker_is_rejected():
    def fatal(cores):
        return trial(256, cores) if cores == 1 else os._exit(1)

    result = asc.tune(fatal, {"cores": [1, 2]}, workers=1, store=False)
    assert [each.kind for each in result.trials] == [None, "crash"]


def test_no_process_outlives_a_search_that_is_killed():
    script = """
import os, signal, time
import ascdsl as asc
search = os.getpid()
def trial(seconds):
    os.kill(search, signal.SIGKILL)
    time.sleep(seconds)
asc.tune(trial, {"seconds": [90]}, workers=1, store=False)
"""
    # The output only ends once every process that inherited it has gone.
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert ended.returncode == -signal.SIGKILL


def test_a_dask_cluster_survives_a_death(tmp_path, expected):
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as cluster:
        fragile = dying_once(tmp_path / "died")
        result = asc.tune(fragile, SPACE, scheduler=cluster.scheduler_address, store=False)
    assert (tmp_path / "died").exists()
    assert times(result) == expected


def test_a_cluster_without_workers_is_waited_for_aloud(capsys):
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster,
        started(TrialRequest(trial, asc.get_target(), {}), None, cluster.scheduler_address),
    ):
        assert "no workers" in capsys.readouterr().err


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("ascdsl.tuning.workers._SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*unheard.getsockname())
        with pytest.raises(asc.TuningError, match=address):
            asc.tune(trial, SPACE, scheduler=address, store=False)


def test_a_trial_that_cannot_travel_says_how_to_run_it():
    lock = threading.Lock()
    with pytest.raises(asc.TuningError, match="workers=0"):
        asc.tune(lambda tile: lock and trial(tile, 1), {"tile": [64]}, store=False)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["-P", "cores=2"], 0, "matches the reference"),
        (["-P", "flaw=race"], 1, "6 rejected (race)"),
        (["-P", "cores=2", "-P", "flaw=None,(4,6)"], 0, "6 of 6 candidates"),
        (["-P", "cores="], 2, "cores has no candidates"),
    ],
)
def test_the_command(tmp_path, monkeypatch, flags, status, words):
    monkeypatch.chdir(tmp_path)
    source = "from tunable import SPACE, X, trial\ndef reference(): return {'y': 2 * X}\n"
    (tmp_path / "search.py").write_text(source)
    fixed = ["--workers", "0", "--store", "trials", "--json", "out.json", "--plot", "out.png"]
    result = CliRunner().invoke(main, ["tune", "search.py", *fixed, *flags])
    assert result.exit_code == status
    assert words in result.output
    assert (tmp_path / "out.json").exists() == (tmp_path / "out.png").exists() == (status == 0)
