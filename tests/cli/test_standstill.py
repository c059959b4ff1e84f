"""Runs that stand still, in a long kernel, on the host or behind one rank, as they are read meanwhile."""

import json
import os
import signal
import subprocess

import pytest
from planted import ENVIRONMENT, LIBRARIES, MPIRUN
from support import BUILD, ROOT, needs_cuda, notes, pick, replay, run, spans, summary
from test_coverage import LOST_WORK, holes
from test_cuda import CUPTI
from test_live import Run, until
from test_top import top
from test_view import Server
from test_view_findings import ask, whole

pytestmark = pytest.mark.records
DUE = "work that was launched has not been seen to finish"
NO_WORK = "no work has been recorded on"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("standstill") / "cases"
    source = ROOT / "tests" / "programs" / "standstill_cases.c"
    libraries = (f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lgpuline", "-lOpenCL")
    subprocess.run(["mpicc.openmpi", source, f"-I{ROOT / 'include'}", *libraries, "-o", path], check=True)
    return path


def said(*words):
    return " ".join(run(*words).out.split())


def standstill(command, trace):
    return json.loads(run(command, "--json", trace).out)["standstill"]


def wait_until_only(going, name, calls=0):
    """Until the region fills the last seconds, so that what came before it is not among them."""

    def is_alone():
        report = going.recording.exists() and top(going.trace, "--from", "-2.5s")
        regions = report and report["from_ns"] and [region["name"] for region in report["top_regions"]]
        return regions == [name] and report["events"] == 1 + calls

    until(is_alone)


def test_a_running_kernel_is_not_idle_time_and_a_stalled_host_is(tmp_path, program):
    with Run(tmp_path, command=(program, "kernel")) as going:
        wait_until_only(going, "evaluate", calls=1)
        for words in (("top", "--once"), ("explain",)):
            text = said(*words, going.trace, "--from", "-300ms")
            assert DUE in text and "host-busy" not in text and " 0% " not in text and "idle 100%" not in text
            assert "has been in clFinish for the last" in text
        assert top(going.trace)["work_due_ns"] > 10**9
        assert "not been seen to finish" in said("summary", going.trace)
        drawn = said("timeline", going.trace).split()
        assert drawn[:5] == [*drawn[9:11], "from", "0", "ns,"]
        with Server(going.trace, "--from", "-1s") as server:
            assert ask(server, "trace")["idle_tracks"] == []
            assert ask(server, "trace")["name"] == "run.gpuline"
            assert ask(server, "explain", **whole(server))["standstill"]["gpu_call"] == "clFinish"

        going.tell("")
        wait_until_only(going, "checkpoint")
        text = said("top", "--once", going.trace, "--from", "-300ms")
        assert "host-busy: The host was busy in checkpoint" in text and " 0% " in text and DUE not in text
        going.finish()
    assert DUE not in said("explain", going.trace)
    assert [span["unfinished"] for span in spans(going.trace, "--name", "clFinish")] == [False, False]
    assert standstill("explain", going.trace) is None


def test_the_kernel_in_which_a_program_is_killed_is_not_idle_time(tmp_path, program):
    with Run(tmp_path, command=(program, "kernel")) as going:
        wait_until_only(going, "evaluate", calls=1)
        rows = json.loads(run("sql", "--json", going.trace, "SELECT pid FROM spans LIMIT 1").out)["rows"]
        os.kill(rows[0]["pid"], signal.SIGKILL)
        going.process.wait(timeout=120)
    text = said("explain", going.trace, "--from", "-1s")
    assert DUE in text and "host-busy" not in text and "has been in clFinish" in text


def test_a_kernel_that_runs_on_while_another_queue_finishes_later_work_is_not_idle_time(
    tmp_path, program, monkeypatch
):
    monkeypatch.setenv("POCL_MAX_PTHREAD_COUNT", "2")
    with Run(tmp_path, command=(program, "beside")) as going:
        until(lambda: going.recording.exists() and top(going.trace)["work_due_ns"] > 2 * 10**9)
        # The launch is in the whole run, and not in its end.
        for last in ("-300ms", "-1000s"):
            text = said("top", "--once", going.trace, "--from", last)
            assert DUE in text and "has been in clEnqueueReadBuffer" in text and "no record" not in text
        report = json.loads(run("explain", "--json", going.trace, "--from", "-1s").out)
        assert pick(report["devices"][0]["window"], "idle_ns") == (0,)
        assert report["standstill"]["work_due_ns"] > 2 * 10**9 and DUE in report["standstill"]["messages"][0]
        going.finish()
    assert holes(going.trace, tmp_path) == [] and notes(summary(going.trace)) == {}


def test_a_vulkan_wait_that_has_not_returned_is_shown(tmp_path):
    with Run(tmp_path, command=(BUILD / "tests" / "vulkan_cases", "0", "hang")) as going:
        until(lambda: going.recording.exists() and (top(going.trace)["standstill"] or {}).get("gpu_call"))
        found = until(lambda: (now := standstill("explain", going.trace))["work_due_ns"] and now)
        assert pick(found, "gpu_call", "no_work_ns") == ("vkQueueWaitIdle", 0)


def test_top_names_the_present_cause_and_summary_a_stall_in_no_region(tmp_path, program):
    def waiting():
        return top(going.trace, "--from", "-100s")

    with Run(tmp_path, command=(program, "phases")) as going:
        wait_until_only(going, "checkpoint")
        assert "checkpoint" in waiting()["message"]
        going.tell("")
        report = until(lambda: (now := waiting())["cause_from_ns"] > now["from_ns"] and now)
        assert "load" in report["message"] and report["to_ns"] - report["cause_from_ns"] >= 10**9
        going.tell("")
        until(lambda: standstill("summary", going.trace))
        assert standstill("summary", going.trace)["no_work_ns"] >= 10**9
        assert NO_WORK in said("summary", going.trace)
        until(lambda: NO_WORK in said("top", "--once", going.trace))
        going.finish()
    assert NO_WORK not in said("summary", going.trace)


def launch(number, at_ns):
    return (
        f"call id={number} start={at_ns + 100} end={at_ns + 200} name=cudaLaunchKernel_v7000\n"
        f"kernel id={number} stream=13 start={at_ns + 300} end={at_ns + 1000} name=short\n"
    )


LONG_KERNEL = launch(1, 0) + "call id=2 start=2000 end=3000 name=cudaLaunchKernel_v7000\n" + launch(3, 4000)


@needs_cuda
@pytest.mark.parametrize(
    ("script", "due_from"),
    [
        pytest.param(launch(1, 0), None, id="all has finished"),
        pytest.param(
            launch(1, 0) + "enter function=137 hangs=1\n", "first kernel's end", id="a wait has not returned"
        ),
        pytest.param(launch(1, 0) + "enter function=137\n", None, id="the wait has returned"),
        pytest.param(LONG_KERNEL, "second launch", id="later work has overtaken a launch"),
        pytest.param(
            LONG_KERNEL + "call id=4 start=6000 end=7000 name=cudaDeviceSynchronize_v3020\n",
            None,
            id="that launch had no work",
        ),
        pytest.param(LONG_KERNEL + launch(4, 2 * 10**9), None, id="that launch was long ago"),
    ],
)
def test_cuda_work_that_may_have_been_running_at_a_kill_is_a_hole(tmp_path, script, due_from):
    trace = replay(tmp_path, CUPTI, f"init\n{script}await-flush\nawait-flush\nkill\n", status=-signal.SIGKILL)
    times = {"first kernel's end": spans(trace, "--kind", "kernel")[0]["end_ns"]}
    times["second launch"] = [span["start_ns"] for span in spans(trace, "--name", "cudaLaunchKernel")][:2][-1]
    assert holes(trace, tmp_path) == ([(LOST_WORK, times[due_from], 2**63 - 1)] if due_from else [])
    open_calls = [span["name"] for span in spans(trace) if span["unfinished"]]
    assert open_calls == (["cudaEventSynchronize"] if "hangs" in script else [])


def test_a_rank_that_works_on_is_not_taken_for_the_one_that_hangs(tmp_path, program, monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    with Run(tmp_path, "--trace", "mpi", command=(*MPIRUN, "-n", "3", program, "monitor")) as going:
        until(lambda: going.recording.exists() and top(going.trace)["waiting_ranks"] == 1)
        text = until(lambda: "read_input for" in (text := said("top", "--once", going.trace)) and text)
        assert "Rank 0 is in no long MPI call" in text and "1 other rank is at work" in text
        assert top(going.trace)["slowest_rank"] is None
        going.finish()


def test_the_rank_that_the_others_still_wait_for_is_named(tmp_path, program, monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    with Run(tmp_path, "--trace", "mpi", command=(*MPIRUN, "-n", "3", program, "rank")) as going:
        until(
            lambda: (
                going.recording.exists()
                and "Rank 0 is in no long MPI call, and" in said("top", "--once", going.trace)
            )
        )
        until(lambda: pick(top(going.trace), "slowest_rank", "waiting_ranks") == (0, 2))
        for words in (("top", "--once"), ("explain",)):
            text = said(*words, going.trace, "--from", "-300ms")
            assert "has been in MPI_Barrier for the last" in text and "1 more is waiting in MPI" in text
            assert "Rank 0 is in no long MPI call, and has been in read_input" in text and "No rank" not in text
        calls = json.loads(run("explain", "--json", going.trace).out)["communication"]
        assert [pick(call, "count", "unmatched") for call in calls] == [(5, 2)]
        going.finish()
    assert "has been in" not in said("explain", going.trace)
