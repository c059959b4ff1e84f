"""A run that is still going: reading it by its -o name, and from its end."""

import contextlib
import json
import os
import signal
import subprocess
import time

import pytest
from support import BUILD, GPULINE, counts, notes, region, run, spans, summary, write_trace

CASES = BUILD / "tests" / "live_cases"


def until(condition):
    deadline = time.monotonic() + 100
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


class Run:
    """gpuline record, on a program that does what it is told."""

    def __init__(self, folder, *flags, command=(CASES,)):
        self.trace = folder / "run.gpuline"
        self.recording = folder / "run.gpuline.recording"
        flags = flags if "--last" in flags else ("--no-drop", *flags)
        self.process = subprocess.Popen(
            [GPULINE, "record", "-q", "-o", self.trace, *flags, "--", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            env=os.environ | {"GPULINE_KEEP_RECORDING": "1"},
        )

    def tell(self, *lines):
        print(*lines, sep="\n", file=self.process.stdin, flush=True)

    def do(self, *lines):
        self.tell(*lines)
        assert [self.process.stdout.readline().strip() for _ in lines] == list(lines)

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(timeout=120) == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.stdout.close()


@pytest.mark.records
def test_a_run_is_read_by_its_name_while_it_goes_on_though_an_earlier_trace_has_that_name(tmp_path):
    run("convert", write_trace(tmp_path / "a.json", [region("earlier", 1, 1)]), "-o", tmp_path / "run.gpuline")
    with Run(tmp_path) as going:
        going.do("begin outer", "regions 3")
        until(lambda: counts(spans(going.trace)) == {"outer": 1, "region": 3})
        assert notes(summary(going.trace)) == {"run-not-over": 1}
        said = run("summary", going.trace).err
        assert "still going" in said and "kill" not in said
        going.do("end")
        going.finish()
    assert (summary(going.trace)["events"], notes(summary(going.trace))) == (4, {})


@pytest.mark.records
def test_several_runs_are_read_as_far_as_they_had_come_when_the_command_began(tmp_path):
    """The command is held at a pipe, which is its first file."""
    os.mkfifo(pipe := tmp_path / "pipe")
    first = write_trace(tmp_path / "a.json", [region("first", 1, 1)])
    with Run(tmp_path) as going:
        going.do("regions 3")
        until(lambda: summary(going.trace)["events"] == 3)
        command = [
            "taskset",
            "-c",
            str(min(os.sched_getaffinity(0))),
            GPULINE,
            "summary",
            "--json",
            pipe,
            going.trace,
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as reading:
            with open(pipe, "w") as held:
                going.do("regions 5")
                until(lambda: summary(going.trace)["events"] == 8)
                held.write(first.read_text())
            assert json.load(reading.stdout)["events"] == 1 + 3


@pytest.mark.records
def test_every_command_reads_a_run_that_is_going(tmp_path):
    with Run(tmp_path) as going:
        going.do("begin outer", "mixed 1 3000")
        until(lambda: summary(going.trace)["events"] > 1000)
        for verb, *words in (
            *([verb] for verb in ("summary", "explain", "ops", "tree", "timeline", "list", "frames", "jobs")),
            *([verb] for verb in ("memory", "collectives")),
            ["diff", going.trace],
            ["check", "--baseline", going.trace],
            ["sql", "SELECT count(*) FROM spans"],
            ["convert", "-o", tmp_path / "a.html"],
            ["convert", "-o", tmp_path / "a.gpuline"],
        ):
            result = run(verb, going.trace, *words)
            assert "still going" in result.out + result.err and "kill" not in result.out + result.err, verb


@pytest.mark.records
def test_top_does_not_end_on_an_earlier_trace_when_its_run_is_killed(tmp_path):
    run("convert", write_trace(tmp_path / "a.json", [region("earlier", 1, 1)]), "-o", tmp_path / "run.gpuline")
    with Run(tmp_path) as going:
        going.do("regions 3")
        until(lambda: summary(going.trace)["events"] == 3)
        with subprocess.Popen([GPULINE, "top", going.trace], stdout=subprocess.PIPE, text=True) as top:
            until(lambda: "region" in top.stdout.readline())
            os.killpg(going.process.pid, signal.SIGKILL)
            last_screen = top.stdout.read().split("The last")[-1]
    assert "has ended" in last_screen and "region" in last_screen and "earlier" not in last_screen


@pytest.mark.records
def test_a_capture_of_each_step_leaves_the_steps_whole(tmp_path):
    with Run(tmp_path, "--capture-range", "step") as going:
        for _ in range(6):
            going.do("begin step", "regions 100", "end")
            time.sleep(0.02)
        going.finish()
    steps = json.loads(run("explain", "--json", going.trace).out)["steps"]
    assert (steps["count"], steps["cut"]) == (6, 0)
    assert all(step["length_ns"] == step["host_ns"] for step in steps["list"])


@pytest.mark.records
def test_a_killed_run_is_read_by_its_name_though_an_earlier_trace_has_that_name(tmp_path):
    run("convert", write_trace(tmp_path / "a.json", [region("earlier", 1, 1)]), "-o", tmp_path / "run.gpuline")
    with Run(tmp_path) as going:
        going.do("regions 3")
        until(lambda: summary(going.trace)["events"] == 3)
    until(lambda: "truncated" in notes(summary(going.trace)))
    assert counts(spans(going.trace)) == {"region": 3}
    run("convert", tmp_path / "a.json", "-o", going.trace)
    assert counts(spans(going.trace)) == {"earlier": 1}


@pytest.mark.records
def test_a_killed_run_is_not_said_to_go_on(tmp_path):
    with Run(tmp_path) as going:
        going.do("regions 3")
        until(lambda: summary(going.trace)["events"] == 3)
    until(lambda: notes(summary(going.trace)) == {"truncated": 1})


def test_times_below_zero_count_from_the_end(tmp_path):
    path = write_trace(tmp_path / "a.json", [region(name, 1000 * i + 5, 1000) for i, name in enumerate("abcd")])

    def names(*flags):
        return "".join(span["name"] for span in spans(path, *flags))

    assert names("--from", "-1.5ms") == "cd"
    assert names("--to", "-3ms") == "a"
    assert names("--from", "-3ms", "--to", "-1ms") == "bc"
    assert names("--from", "1ms", "--to", "-2ms") == "b"
    assert names("--from", "-1ms", "--to", "4ms") == "d"
    assert names("--from", "-10s") == "abcd"
    assert "ends at 4" in run("list", path, "--from", "3ms", "--to", "-2ms", status=2).err
    assert "must be before" in run("list", path, "--from", "-1ms", "--to", "-2ms", status=2).err


@pytest.mark.records
def test_only_the_end_of_a_long_run_is_read_and_it_keeps_its_times_and_open_regions(tmp_path):
    def last_second():
        return json.loads(run("list", "--json", "--from", "-1s", going.trace).out)

    def has_only(*names):
        listed = last_second()
        return [span["name"] for span in listed["spans"]] == list(names) and listed

    with Run(tmp_path) as going:
        going.do("begin outer", "begin busy", "regions 9000000")
        while going.recording.stat().st_size < 33 << 20:
            going.do("regions 500000")
        going.do("end")
        time.sleep(2.5)  # so that those lie before what is read
        going.do("begin late")
        listed = until(lambda: has_only("outer", "late"))
        assert notes(listed) == {"run-not-over": 1, "only-the-end": 1}
        going.finish()
    stored = spans(going.trace, "--from", "-1ms")
    assert [span["name"] for span in stored] == ["outer", "late"]
    outer, late = (span["start_ns"] for span in listed["spans"])
    # A start before what is read comes from fewer readings of the clock.
    assert (stored[0]["start_ns"], stored[1]["start_ns"]) == (0, late) and 0 <= outer < 10_000
