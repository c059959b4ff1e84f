"""A flight recorder keeps its windows whole, and nothing else, on every clock."""

import pytest
from support import BUILD, REPLAY, counts, needs_cuda, notes, record, spans, summary

pytestmark = pytest.mark.records
WINDOW = ("--last", "300ms")


def assert_one_whole_window(trace, launch_call):
    rows = spans(trace)
    calls = [row for row in rows if row["name"] == launch_call]
    kernels = [row for row in rows if row["kind"] == "kernel"]
    launched = sorted(row["args"]["correlation"] for row in kernels)
    assert len(launched) > 1 and launched == list(range(launched[0], launched[-1] + 1))
    assert calls and {row["args"]["correlation"] for row in calls} <= set(launched)
    assert set(notes(summary(trace))).isdisjoint({"unfinished", "no-launch-call", "no-gpu-record"})
    # The clock's doubt keeps a little more.
    assert max(row["end_ns"] for row in rows) - min(row["end_ns"] for row in kernels) < 400e6


def test_opencl(tmp_path):
    trace, _ = record(tmp_path, BUILD / "tests" / "opencl_cases", "paced", flags=WINDOW)
    assert_one_whole_window(trace, "clEnqueueNDRangeKernel")


def test_vulkan(tmp_path):
    trace, _ = record(tmp_path, BUILD / "tests" / "vulkan_cases", 3000, flags=WINDOW)
    assert_one_whole_window(trace, "vkQueueSubmit")


@needs_cuda
def test_ranges_that_ended_before_the_window_are_left_out(tmp_path):
    script = (
        "push name=outer\npush name=early\npop\nstart name=early\nend\npush name=into\nsleep ms=1000\npop\n"
        "push name=late\npop\npop\n"
    )
    trace, _ = record(tmp_path, REPLAY, flags=("--last", "800ms"), input=script.encode())
    assert counts(spans(trace)) == {"outer": 1, "into": 1, "late": 1}
    assert set(notes(summary(trace))).isdisjoint({"orphan-end", "unfinished"})


def test_the_time_between_windows_is_said_to_be_missing(tmp_path):
    cases = BUILD / "tests" / "launcher_cases"
    script = f"{cases} plain 3; kill -USR1 $PPID; sleep 1; {cases} plain 50; sleep 1.5; {cases} plain 4"
    trace, _ = record(tmp_path, "sh", "-c", script, flags=("--last", "800ms"))
    assert (counts(spans(trace)), notes(summary(trace))) == ({"r": 7}, {"several-windows": 1})
