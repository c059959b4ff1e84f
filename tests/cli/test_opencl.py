"""Recording real programs on PoCL."""

import collections
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from support import BUILD, GPULINE, csv_rows, links, notes, pick, record, run, spans, summary

pytestmark = pytest.mark.records
CASES = BUILD / "tests" / "opencl_cases"
EXAMPLE = BUILD / "bin" / "opencl-overlap"


@pytest.fixture(params=["layer", "preload"])
def way_in(request, tmp_path):
    """An environment that makes gpuline choose each way. Renaming one string takes away the layers."""
    if request.param == "layer":
        return {}
    loader = re.search(r"libOpenCL\S* => (\S+)", subprocess.check_output(["ldd", CASES], text=True))[1]
    (tmp_path / "libOpenCL.so.1").write_bytes(
        Path(loader).read_bytes().replace(b"OPENCL_LAYERS", b"NO_SUCH_THING")
    )
    return {"LD_LIBRARY_PATH": str(tmp_path)}


def counts(trace):
    return pick(summary(trace)["gpu"], "kernels", "copies")


def test_times_equal_the_programs_own_readings(tmp_path, way_in):
    trace, result = record(tmp_path, EXAMPLE, "--times", env=way_in)
    own = sorted(csv_rows(result.out), key=lambda row: int(row["queued_ns"]))
    ours = sorted(spans(trace, "--kind", "kernel,copy", "--absolute"), key=lambda span: span["queued_ns"])
    assert len(own) == len(ours) == 18
    shift = ours[0]["start_ns"] - int(own[0]["start_ns"])
    for theirs, span in zip(own, ours, strict=True):
        assert span["kind"] == theirs["kind"]
        assert all(
            span[key] == int(theirs[key]) + shift for key in ("queued_ns", "submitted_ns", "start_ns", "end_ns")
        )
        assert span["call_start_ns"] <= span["queued_ns"]
    report = summary(trace)
    assert report["clocks"][0]["error_ns"] > 0
    assert report["notes"] == []
    assert "6 kernels" in result.err


def test_one_queue_has_no_overlap(tmp_path):
    trace, _ = record(tmp_path, EXAMPLE, "--one-queue")
    assert pick(summary(trace)["gpu"], "overlap_ns", "peak_concurrency", "copy_bytes") == (0, 1, 12 << 24)


def test_no_profiling_and_no_events(tmp_path, way_in):
    trace, result = record(tmp_path, CASES, "plain", flags=["--quiet"], status=7, env=way_in)
    assert (result.out, result.err) == ("value 5\n", "on standard error\n")
    work = spans(trace, "--kind", "kernel,copy")
    assert [pick(span, "name", "direction", "bytes", "call", "track") for span in work] == [
        ("Write buffer", "HtoD", 4096, "clEnqueueWriteBuffer", "queue 1"),
        *[("add_one", None, None, "clEnqueueNDRangeKernel", "queue 1")] * 5,
        ("Read buffer", "DtoH", 2048, "clEnqueueReadBuffer", "queue 1"),
    ]
    assert pick(work[1]["args"], "global size", "local size") == ([1024, 1, 1], [64, 1, 1])
    assert list(tmp_path.glob("*.recording")) == []


def test_the_program_sees_the_queues_that_it_asked_for(tmp_path, way_in):
    trace, result = record(tmp_path, CASES, "properties", env=way_in)
    assert result.stdout == subprocess.run([CASES, "properties"], capture_output=True, check=True).stdout
    assert counts(trace) == (0, 6)
    assert [span["args"]["error"] for span in spans(trace) if "error" in span["args"]] == [-30]


def test_a_spin_on_an_event_is_one_wait_and_queries_between_other_work_are_none(tmp_path):
    trace, _ = record(tmp_path, CASES, "polls")
    first_copy, second_copy = spans(trace, "--kind", "copy")
    (spin,) = [span for span in spans(trace) if span["name"].startswith("clGetEventInfo")]
    assert spin["role"] == "wait"
    assert spin["end_ns"] < second_copy["call_start_ns"]
    assert ("wait", first_copy["name"], spin["name"]) in links(trace)


def test_out_of_order_queues_and_wait_lists(tmp_path):
    trace, _ = record(tmp_path, CASES, "out-of-order")
    assert [span["name"] for span in spans(trace, "--kind", "kernel,copy")] == [
        "Write buffer",
        "add_one",
        "Read buffer",
    ]
    assert [link[1:] for link in links(trace) if link[0] == "wait"] == [
        ("Read buffer", "clWaitForEvents"),
        ("Write buffer", "clWaitForEvents"),
        ("add_one", "Read buffer"),
        ("clCreateUserEvent", "add_one"),
    ]


def test_each_kind_of_command(tmp_path):
    trace, _ = record(tmp_path, CASES, "every-command")
    commands = [span for span in spans(trace) if span["device"] and span["kind"] != "mark"]
    assert [pick(span, "kind", "name", "bytes") for span in commands] == [
        ("memset", "Fill buffer", 400),
        ("copy", "Copy buffer", 100),
        ("copy", "Write buffer rectangle", 64),
        ("copy", "Write image", 32),
        ("copy", "Copy image to buffer", 32),
        ("sync", "Map buffer", 200),
        ("sync", "Unmap", 200),
        ("sync", "Barrier", None),
        ("kernel", "add_one", None),
    ]


def test_threads_and_devices(tmp_path):
    trace, _ = record(tmp_path, CASES, "threads", env={"POCL_DEVICES": "pthread pthread"})
    report = summary(trace)
    assert [pick(device, "kernels", "copies") for device in report["devices"]] == [(200, 100)] * 2
    launches = collections.Counter(span["track"] for span in spans(trace, "--name", "NDRange"))
    assert (list(launches.values()), report["notes"]) == ([100] * 4, [])


def test_forks(tmp_path):
    trace, _ = record(tmp_path, CASES, "forks")
    assert sorted(collections.Counter(span["pid"] for span in spans(trace, "--kind", "kernel")).values()) == [
        2,
        3,
    ]
    assert (counts(trace), len(summary(trace)["devices"])) == ((5, 1), 1)


def test_exec_under_a_shell_that_closed_its_descriptors(tmp_path):
    trace, _ = record(tmp_path, "bash", "-c", f"exec 3>&- 4>&- 5>&-; cd /; {CASES} execs; exit 3", status=3)
    assert counts(trace) == (7, 2)
    assert all(span["call"] for span in spans(trace, "--kind", "kernel"))


def test_dlopen_and_dlclose(tmp_path, way_in):
    trace, result = record(tmp_path, BUILD / "tests" / "opencl_dlopen", env=way_in)
    assert (counts(trace), result.out) == ((0, 2), "RTLD_NEXT is right\n")


def test_kill_9_of_the_program_loses_nothing_that_it_waited_for(tmp_path):
    trace, _ = record(tmp_path, CASES, "kills-itself", status=-signal.SIGKILL)
    assert (counts(trace), notes(summary(trace))) == ((9, 0), {"killed": 1})


@pytest.mark.parametrize(
    ("number", "send"),
    [
        (signal.SIGINT, os.killpg),
        (signal.SIGINT, os.kill),
        (signal.SIGTERM, os.kill),
        (signal.SIGKILL, os.killpg),
    ],
)
def test_signals_leave_a_readable_trace(number, send, tmp_path):
    trace = tmp_path / "a.gpuline"
    with subprocess.Popen(
        [GPULINE, "record", "-o", trace, "--", CASES, "idles"],
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        send(process.pid, number)
        assert process.wait() == -number
    assert counts(trace) == (4, 0)
    assert [path.name for path in tmp_path.iterdir()] == [
        "a.gpuline.recording" if number == signal.SIGKILL else "a.gpuline"
    ]


def test_an_interrupted_runs_file_is_not_replaced(tmp_path):
    (tmp_path / "recorded.gpuline.recording").write_text("earlier")
    record(tmp_path, "true")
    assert (tmp_path / "recorded.gpuline.recording.1").read_text() == "earlier"


def test_work_that_never_finishes_is_counted_and_does_not_hold_up_exit(tmp_path):
    trace, _ = record(tmp_path, CASES, "leaves-work-pending")
    assert notes(summary(trace))["never-finished"] == 1


@pytest.mark.parametrize("flags", [[], ["--no-drop"]])
def test_a_full_buffer_drops_and_counts_or_waits(flags, tmp_path):
    trace, _ = record(tmp_path, CASES, "floods", flags=["--buffer", "1M", *flags])
    report = summary(trace, "--top", "100")
    calls = next(call["count"] for call in report["top_calls"] if call["name"] == "clSetKernelArg")
    assert calls + notes(report).get("dropped", 0) == 400001
    assert ("dropped" in notes(report)) == (not flags)


def test_a_full_disk_costs_events_but_not_the_program(tmp_path):
    trace, _ = record(
        tmp_path,
        CASES,
        "floods",
        flags=["--buffer", "2M", "--no-drop"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 20, 4 << 20)),
    )
    report = summary(trace)
    assert 10000 < report["events"] < 400000
    assert "write-failed" in notes(report)


def test_a_program_that_cannot_start_leaves_nothing(tmp_path):
    assert "cannot run no-such-program" in record(tmp_path, "no-such-program", status=127)[1].err
    assert (
        "cannot write"
        in run("record", "-o", tmp_path / "absent" / "a.gpuline", "--", "touch", tmp_path / "ran", status=3).err
    )
    assert list(tmp_path.iterdir()) == []


def test_default_names_never_replace_a_file(tmp_path):
    for _ in range(2):
        assert run("record", "cat", cwd=tmp_path, input=b"through").out == "through"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cat-2.gpuline", "cat.gpuline"]
    assert "no-device-work" in notes(summary(tmp_path / "cat.gpuline"))


def test_the_injected_libraries_need_only_libc():
    for library in set((BUILD / "lib").glob("*.so")) - {BUILD / "lib" / "libgpuline-reader.so"}:
        needed = re.findall(r"NEEDED +(\S+)", subprocess.check_output(["objdump", "-p", library], text=True))
        assert [name for name in needed if not name.startswith(("ld-linux", "libgpuline.so", "libc.so"))] == []


def test_clpeak(tmp_path):
    trace, result = record(tmp_path, "clpeak", "--kernel-latency")
    report = summary(trace)
    assert "Kernel launch latency" in result.out
    launches = next(call["count"] for call in report["top_calls"] if call["name"] == "clEnqueueNDRangeKernel")
    assert (report["gpu"]["kernels"], report["notes"]) == (launches, [])
    assert launches > 1000


def test_a_clblast_tuner(tmp_path):
    trace, result = record(tmp_path, "clblast_tuner_xdot", "-n", "4096", "-runs", "2", cwd=tmp_path)
    report = summary(trace)
    assert "Found best result" in result.out
    assert {"Xdot", "XdotEpilogue"} == {top["name"] for top in report["top_kernels"]}
    assert report["gpu"]["kernels"] == len(spans(trace, "--name", "NDRange"))
    assert report["gpu"]["copies"] > 0 and report["notes"] == []
