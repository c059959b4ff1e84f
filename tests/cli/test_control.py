"""When capture is on: record --paused with start and stop, and the same for ranks on other hosts."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support import BUILD, GPULINE, REPLAY, needs_cuda, notes, record, run, spans, start, summary
from test_coverage import NOT_RECORDED, holes
from test_launcher import NOBODY, needs_root

pytestmark = pytest.mark.records
PUPPET = (BUILD / "tests" / "annotation_cases", "obeys")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Run:
    """A recorded program that does what each line says, and answers once it has."""

    def __init__(self, trace, *flags, program=PUPPET, env=None):
        command = [str(word) for word in (GPULINE, "record", "-o", trace, *flags, "--", *program)]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | (env or {})
        )

    def do(self, *lines):
        print(*lines, "echo", sep="\n", file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "echo\n"

    def __enter__(self):
        self.do()
        return self

    def __exit__(self, *failure):
        self.process.stdin.close()
        self.process.stdout.close()
        self.process.wait(timeout=60)


def names(trace):
    return [span["name"] for span in spans(trace)]


def pauses(trace, folder):
    return [(begin, end) for cause, begin, end in holes(trace, folder) if cause == NOT_RECORDED]


@pytest.fixture
def elsewhere(tmp_path):
    """A launcher of ranks whose one rank cannot reach the pool, as on another host."""
    (tmp_path / "srun").write_text('#!/bin/sh\nGPULINE_POOL=/proc/0/fd/0 exec "$@"\n')
    (tmp_path / "srun").chmod(0o755)
    return (tmp_path / "srun", *PUPPET)


def test_only_what_begins_between_start_and_stop_is_recorded(tmp_path):
    trace = tmp_path / "run.gpuline"
    with Run(trace, "--paused") as program:
        program.do("early", "+outer")
        run("start", trace)
        program.do("first", "+across", "*many")
        run("stop", trace)
        run("stop", trace)
        program.do("between", "+hidden")
        run("start", trace)
        run("start", trace)
        program.do("second", "*many", "-", "-", "-")
        run("stop", trace)
        program.do("late")
    rows = {span["name"]: span for span in spans(trace, "--name", "^[^m]")}
    assert (list(rows), summary(trace)["events"], notes(summary(trace))) == (
        ["first", "across", "second"],
        20003,
        {},
    )
    middle, last = pauses(trace, tmp_path)[-2:]
    assert rows["first"]["end_ns"] < middle[0] < middle[1] < rows["second"]["start_ns"]
    assert rows["second"]["end_ns"] < rows["across"]["end_ns"] < last[0]
    assert list(tmp_path.glob("*.control")) == []


def test_with_a_duration_each_start_ends_by_itself(tmp_path):
    trace = tmp_path / "run.gpuline"
    with Run(trace, "--paused", "--duration", "1ms") as program:
        for count in ("1", "2"):
            run("start", trace)
            wait_for(lambda: Path(f"{trace}.control").read_text().split() == ["paused", count])  # noqa: B023
            program.do("after")
    assert names(trace) == []


def test_top_says_when_capture_is_off(tmp_path):
    trace = tmp_path / "run.gpuline"
    with Run(trace, "--paused") as program:
        wait_for(lambda: "Paused" in run("top", "--once", trace).out)
        run("start", trace)
        program.do("first")
        wait_for(lambda: "Paused" not in run("top", "--once", trace).out)
        run("stop", trace)
        wait_for(lambda: "Capture is off now" in run("top", "--once", trace).out)
    assert "Capture is off" not in run("summary", trace).out


def test_a_run_that_is_never_started_says_so(tmp_path):
    trace, result = record(tmp_path, *PUPPET, flags=["--paused"], input=b"unseen\n")
    assert f"paused until gpuline start {trace}" in result.err and "before gpuline start was run" in result.err
    assert names(trace) == []


def test_what_cannot_be_controlled_is_refused(tmp_path):
    trace = tmp_path / "run.gpuline"
    assert "cannot go with --delay" in run("record", "--paused", "--delay", "1s", "true", status=2).err
    assert "name one run" in run("start", status=2).err
    with Run(trace):
        assert "no run of gpuline record --paused" in run("stop", trace, status=3).err
    Path(f"{trace}.control").write_text("the user's own\n")
    assert "File exists" in run("record", "--paused", "-o", trace, "true", status=3).err
    assert Path(f"{trace}.control").read_text() == "the user's own\n"


def test_a_killed_launcher_gives_no_answer_and_its_name_can_be_used_again(tmp_path):
    trace = tmp_path / "run.gpuline"
    with Run(trace, "--paused") as program:
        program.process.send_signal(signal.SIGKILL)
    assert "was probably killed" in run("start", trace, status=3).err
    with Run(trace, "--paused") as program:
        run("start", trace)
        program.do("again")
    assert names(trace) == ["again"]


def test_a_deleted_control_file_is_made_again(tmp_path):
    trace = tmp_path / "run.gpuline"
    with Run(trace, "--paused") as program:
        Path(f"{trace}.control").unlink()
        wait_for(Path(f"{trace}.control").exists)
        run("start", trace)
        program.do("seen")
    assert names(trace) == ["seen"]


@needs_root
def test_another_user_cannot_control_it():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        theirs = shutil.copy(GPULINE, folder)
        with Run(folder / "run.gpuline", "--paused") as program:
            refusal = start(*NOBODY, theirs, "start", folder / "run.gpuline", status=3)
            program.do("unseen")
        assert "only the user who started a run" in refusal.err and names(folder / "run.gpuline") == []


def test_one_order_reaches_ranks_with_launchers_of_their_own(tmp_path):
    trace = tmp_path / "job[1].gpuline"
    with contextlib.ExitStack() as stack:
        ranks = [
            stack.enter_context(Run(trace, "--paused", env={"PMI_RANK": rank, "PMI_SIZE": "3"}))
            for rank in "02"
        ]
        other = stack.enter_context(Run(tmp_path / "job[1]-rank2b.gpuline", "--paused"))
        run("start", trace)
        for program in (*ranks, other):
            program.do("step")
    assert [names(tmp_path / f"job[1]{end}.gpuline") for end in ("", "-rank2", "-rank2b")] == [
        ["step"],
        ["step"],
        [],
    ]


def is_kept(program, folder, name):
    """Whether a rank records a region now. Its pool is read with its recording, so there is no lag."""
    program.do(name)
    (recording,) = folder.glob("*.ranks-*/*.recording")
    return name in names(recording)


def test_start_and_stop_reach_a_rank_on_another_host(tmp_path, elsewhere):
    trace, probes = (
        tmp_path / "run.gpuline",
        (f"probe {letter * size}" for size in range(1, 999) for letter in "ab"),
    )
    with Run(trace, "--paused", program=elsewhere) as program:
        program.do("early")
        for order, name in (("start", "first"), ("stop", "between"), ("start", "second")):
            run(order, trace)
            wait_for(lambda: is_kept(program, tmp_path, next(probes)) == (order == "start"))  # noqa: B023
            program.do(name)
    first, second = spans(trace, "--name", "^[^p]")
    assert (first["name"], second["name"], notes(summary(trace))) == ("first", "second", {})
    assert (
        sum(first["end_ns"] < begin < end < second["start_ns"] for begin, end in pauses(trace, tmp_path)) >= 1
    )


def test_a_capture_range_reaches_it(tmp_path, elsewhere):
    script = b"early\n+step\ninside\n-\nlate\n"
    trace, _ = record(tmp_path, *elsewhere, flags=["--capture-range", "step"], input=script)
    assert (names(trace), notes(summary(trace))) == (["step", "inside"], {})
    trace, _ = record(tmp_path, *elsewhere, flags=["--capture-range", "absent"], input=script)
    assert (names(trace), notes(summary(trace))["never-captured"]) == ([], 1)


def test_a_delay_reaches_it(tmp_path, elsewhere):
    trace, result = record(tmp_path, *elsewhere, flags=["--delay", "100min"], input=b"early\n")
    assert names(trace) == [] and "never-captured" in result.err
    with Run(trace, "--delay", "100ms", program=elsewhere) as program:
        wait_for(lambda: is_kept(program, tmp_path, "probe"))
    assert set(names(trace)) == {"probe"}


def test_a_duration_counts_from_the_launch_and_not_from_the_ranks_start(tmp_path, elsewhere):
    late = (elsewhere[0], "sh", "-c", 'sleep 0.3; exec env "$@"', "sh", *PUPPET)
    trace, _ = record(tmp_path, *late, flags=["--duration", "250ms"], input=b"late\n")
    assert names(trace) == []
    trace, _ = record(tmp_path, *late, flags=["--duration", "100min"], input=b"in time\n")
    assert names(trace) == ["in time"]


@needs_cuda
def test_a_device_is_not_idle_from_a_start_to_its_next_recorded_work(tmp_path):
    """What was launched in the pause may still be running then."""
    trace = tmp_path / "run.gpuline"
    with Run(
        trace, "--paused", program=(REPLAY, BUILD / "tests" / "cupti-toolkit" / "libcupti.so.13")
    ) as program:
        program.do("init")
        for number in (1, 2):
            run("start", trace)
            program.do(f"push name=step {number}\npop")
            launches = iter(range(1000 * number, 1000 * number + 999))

            def launch_is_kept(ids=launches):
                id = next(ids)
                program.do(
                    f"call id={id} name=cudaLaunchKernel_v7000", f"kernel id={id} stream=7 name=k{id // 1000}"
                )
                time.sleep(0.1)
                return f"k{id // 1000}" in names(f"{trace}.recording")

            wait_for(launch_is_kept)
            run("stop", trace)
    kernels = spans(trace, "--kind", "kernel")
    resumed = next(kernel for kernel in kernels if kernel["name"] == "k2")
    step = spans(trace, "--name", "step 2|step$")[-1]
    assert any(
        begin < step["start_ns"] and end == resumed["start_ns"] for begin, end in pauses(trace, tmp_path)
    )
