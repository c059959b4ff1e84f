"""`top`, on planted programs while they run."""

import json
import os
import pty
import select
import signal
import subprocess

import pytest
from planted import ENVIRONMENT, MPIRUN, build
from support import GPULINE, ROOT, pick, run, summary
from test_live import Run, until

BEFORE = ROOT / "docs" / "examples" / "before.json"
MANY_STEPS = "1000"


def top(trace, *flags):
    return json.loads(run("top", "--once", "--json", trace, *flags).out)


def seen_with(key, going):
    def look():
        report = going.recording.exists() and top(going.trace)
        return report and report["to_ns"] > 2 * 10**9 and report[key] is not None and report

    return until(look)


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


@pytest.mark.records
def test_it_names_the_present_cause_and_the_step_time(tmp_path):
    command = (build("opencl", tmp_path), "host-blocked", "planted", MANY_STEPS)
    with Run(tmp_path, "--trace", "opencl,io", command=command) as going:
        report = seen_with("step_ns", going)
        screen = run("top", "--once", "--ascii", going.trace).out
    assert pick(report, "running", "cause", "slowest_rank") == (True, "host-blocked", None)
    assert report["gpu"]["kernels"] > 0 and "load" in report["message"]
    assert "still going" in screen and "Waiting  host-blocked: " in screen
    assert report["top_kernels"][0]["name"] in screen


@pytest.mark.records
def test_it_names_the_slowest_rank(tmp_path):
    command = (*MPIRUN, "-n", "3", build("mpi", tmp_path), "nonblocking", "planted", MANY_STEPS)
    with Run(tmp_path, "--trace", "mpi", command=command) as going:
        report = seen_with("step_ns", going)
        going.process.terminate()
        going.process.wait(timeout=120)
    assert pick(report, "slowest_rank", "cause") == (2, "late-rank")


@pytest.mark.records
def test_a_quiet_program_is_shown_as_quiet_and_the_screen_ends_with_the_run(tmp_path):
    with Run(tmp_path) as going:
        going.do("regions 7")
        until(lambda: top(going.trace)["events"] == 7)
        until(lambda: top(going.trace, "--from", "-1s")["events"] == 0)
        ours, theirs = pty.openpty()
        with subprocess.Popen([GPULINE, "top", going.trace], stdout=theirs) as watcher:
            os.close(theirs)
            shown = bytearray()

            def shows(text, times):
                if select.select([ours], [], [], 0)[0]:
                    shown.extend(os.read(ours, 65536))
                return shown.count(text) >= times

            until(lambda: shows(b"\x1b[H\x1b[J", 2))
            going.finish()
            until(lambda: shows(b"of a run that has ended", 1))
            assert watcher.wait(timeout=120) == 0
        os.close(ours)


@pytest.mark.records
def test_it_says_so_if_nothing_has_been_recorded(tmp_path):
    with Run(tmp_path, "--paused") as going:
        going.do("begin hangs")
        until(lambda: "Capture is off" in run("top", "--once", going.trace).out)
        run("start", going.trace)
        until(lambda: "Capture is off" not in run("top", "--once", going.trace).out)
        assert "would save much" not in run("top", "--once", going.trace).out


@pytest.mark.records
def test_the_time_after_a_flight_recorders_snapshot_is_unknown(tmp_path):
    with Run(tmp_path, "--last", "60s") as going:
        going.do("regions 3")
        going.process.send_signal(signal.SIGUSR1)
        until(lambda: top(going.trace, "--from", "-600s")["events"] == 3)
        assert "flight recorder" in run("top", "--once", "--from", "-600s", going.trace).out


@pytest.mark.records
def test_it_follows_several_launchers_until_the_last_has_ended(tmp_path):
    (tmp_path / "other").mkdir()
    with Run(tmp_path) as first, Run(tmp_path / "other") as second:
        first.do("regions 3")
        second.do("regions 4")
        both = (first.recording, second.recording, "--from", "-600s")
        until(lambda: top(*both)["events"] == 7)
        assert top(first.trace, *both)["events"] == 7
        assert "read twice" in run("summary", first.trace, first.recording, status=2).err
        with subprocess.Popen([GPULINE, "top", *both], stdout=subprocess.PIPE, text=True) as watcher:
            assert "still going" in until(lambda: watcher.stdout.readline().strip())
            first.finish()
            assert top(*both)["running"]
            second.finish()
            last_screen = watcher.stdout.read().split("The last")[-1]
    assert watcher.returncode == 0 and "has ended" in last_screen and " 7  region" in last_screen


def test_a_time_below_zero_counts_from_the_end_on_the_sources_clock_too():
    assert (
        summary(BEFORE, "--from", "-30ms", "--absolute")["events"]
        == summary(BEFORE, "--from", "-30ms")["events"]
    )


def test_a_finished_trace_has_the_figures_of_summary():
    report = top(BEFORE, "--from", "-30ms", "--top", "10")
    whole = summary(BEFORE, "--from", report["from_ns"], "--to", report["to_ns"])
    assert {key: report[key] for key in whole} == whole
    why = json.loads(run("explain", "--json", BEFORE, "--from", "-30ms").out)
    assert pick(report, "running", "cause") == (False, why["findings"][why["fixes"][0]["finding"]]["cause"])
    assert "counts back" in run("top", BEFORE, "--from", "1s", status=2).err
    assert "no-such.gpuline" in run("top", "no-such.gpuline", status=3).err
