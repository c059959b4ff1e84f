"""Runs that stand still, in a long kernel, on the host or behind one rank, as they are read meanwhile."""

import json
import os
import signal
import subprocess

import pytest
from planted import ENVIRONMENT, LIBRARIES, MPIRUN
from support import ROOT, pick, run
from test_live import Run, until
from test_top import top
from test_view import Server
from test_view_findings import ask

pytestmark = pytest.mark.records
DUE = "work that was launched has not been seen to finish"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("standstill") / "cases"
    source = ROOT / "tests" / "programs" / "standstill_cases.c"
    libraries = (f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lgpuline", "-lOpenCL")
    subprocess.run(["mpicc.openmpi", source, f"-I{ROOT / 'include'}", *libraries, "-o", path], check=True)
    return path


def said(*words):
    return " ".join(run(*words).out.split())


def wait_until_only(going, name):
    """Until the region fills the last seconds, so that what came before it is not among them."""

    def is_alone():
        report = going.recording.exists() and top(going.trace, "--from", "-2.5s")
        return (
            report and report["from_ns"] and report["events"] == 1 and report["top_regions"][0]["name"] == name
        )

    until(is_alone)


def test_a_running_kernel_is_not_idle_time_and_a_stalled_host_is(tmp_path, program):
    with Run(tmp_path, command=(program, "kernel")) as going:
        wait_until_only(going, "evaluate")
        for words in (("top", "--once"), ("explain",)):
            text = said(*words, going.trace, "--from", "-300ms")
            assert DUE in text and "host-busy" not in text and " 0% " not in text and "idle 100%" not in text
        assert top(going.trace)["work_due_ns"] > 10**9
        assert "not been seen to finish" in said("summary", going.trace)
        drawn = said("timeline", going.trace).split()
        assert drawn[:5] == [*drawn[9:11], "from", "0", "ns,"]
        with Server(going.trace, "--from", "-1s") as server:
            assert ask(server, "trace")["idle_tracks"] == []

        going.tell("")
        wait_until_only(going, "checkpoint")
        text = said("top", "--once", going.trace, "--from", "-300ms")
        assert "host-busy: The host was busy in checkpoint" in text and " 0% " in text and DUE not in text
        going.finish()
    assert DUE not in said("explain", going.trace)


def test_the_kernel_in_which_a_program_is_killed_is_not_idle_time(tmp_path, program):
    with Run(tmp_path, command=(program, "kernel")) as going:
        wait_until_only(going, "evaluate")
        rows = json.loads(run("sql", "--json", going.trace, "SELECT pid FROM spans LIMIT 1").out)["rows"]
        os.kill(rows[0]["pid"], signal.SIGKILL)
        going.process.wait(timeout=120)
    text = said("explain", going.trace, "--from", "-1s")
    assert DUE in text and "host-busy" not in text


def test_the_rank_that_the_others_still_wait_for_is_named(tmp_path, program, monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    with Run(tmp_path, "--trace", "mpi", command=(*MPIRUN, "-n", "3", program, "rank")) as going:
        until(
            lambda: (
                going.recording.exists()
                and "Rank 0 is in no long call, and" in said("top", "--once", going.trace)
            )
        )
        until(lambda: pick(top(going.trace), "slowest_rank", "waiting_ranks") == (0, 2))
        for words in (("top", "--once"), ("explain",)):
            text = said(*words, going.trace, "--from", "-300ms")
            assert "has been in MPI_Barrier for the last" in text and "1 more is waiting in MPI" in text
            assert "Rank 0 is in no long call, and has been in read_input" in text and "No rank" not in text
        calls = json.loads(run("explain", "--json", going.trace).out)["communication"]
        assert [pick(call, "count", "unmatched") for call in calls] == [(5, 2)]
        going.finish()
    assert "has been in" not in said("explain", going.trace)
