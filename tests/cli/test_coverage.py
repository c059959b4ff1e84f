"""Missing events are no evidence: holes, and what each command leaves out for them."""

import csv
import json
import shlex

import pytest
from support import (
    CORPUS,
    EPOCH_US,
    ROOT,
    kernel,
    needs_corpus,
    notes,
    pick,
    region,
    run,
    summary,
    with_ids,
    write_trace,
)
from test_ftrace import frames, job

MS = 10**6
REPORTED = CORPUS / "reported"
AMDGPU = CORPUS / "ftrace" / "amdgpu_trace.zip"


def call(name, us, correlation, dur=5, tid=1):
    return region(name, EPOCH_US + us, dur, tid=tid, cat="cuda_runtime", args={"correlation": correlation})


def work(us, correlation, dur=900):
    return kernel("k", EPOCH_US + us, dur, device=0, stream=7, correlation=correlation)


def rounds(count, lost=()):
    """A launch each millisecond, whose kernel starts 10 us later and takes 900."""
    launches = [call("cudaLaunchKernel", 1000 * i, 10 * (i + 1)) for i in range(count)]
    return launches + [work(1000 * i + 10, 10 * (i + 1)) for i in range(count) if i not in lost]


def holes(trace, folder):
    """(cause, from, to), from the catalog's items in an export; docs/trace-file.md has their numbers."""
    run("convert", trace, "-o", folder / "holes.json")
    events = json.loads((folder / "holes.json").read_text())["traceEvents"]
    items = [event["gpuline"] for event in events if event["ph"] == "M" and "gpuline" in event]
    causes = [int(item[5]) for item in items if item[0] == 11]
    return [(causes[int(item[3])], int(item[4]), int(item[5])) for item in items if item[0] == 12]


DROPPED, NOT_RECORDED, LOST_WORK, EARLIER_CALLS = 1, 3, 4, 5


def test_launches_with_no_work_leave_time_that_is_not_idle(tmp_path):
    trace = write_trace(tmp_path / "t.json", rounds(6, lost=(2, 3)))
    assert holes(trace, tmp_path) == [(LOST_WORK, 2 * MS, 4_010_000)]
    run("convert", trace, "-o", tmp_path / "t.gpuline")
    for form in (trace, tmp_path / "t.gpuline", tmp_path / "holes.json"):
        report = summary(form)
        figures = pick(report["gpu"], "busy_ns", "idle_ns", "not_recorded_ns", "span_ns")
        assert (figures, notes(report)) == ((3_600_000, 290_000, 2_010_000, 5_900_000), {"no-gpu-record": 2})
    assert "not recorded" in run("summary", trace).out


def test_each_of_many_holes_is_found(tmp_path):
    lost = {i for i in range(4001) if i % 4 in (1, 2)}
    gpu = summary(write_trace(tmp_path / "t.json", rounds(4001, lost)))["gpu"]
    assert pick(gpu, "not_recorded_ns", "idle_ns") == (1000 * 2_010_000, 1000 * 190_000)


def test_work_lost_at_the_end_is_said_to_be(tmp_path):
    trace = write_trace(tmp_path / "t.json", rounds(5, lost=(2, 3, 4)))
    assert notes(summary(trace)) == {"no-gpu-record": 3}
    assert "later launches was not recorded" in run("summary", trace).out


@pytest.mark.parametrize(
    "events",
    [
        rounds(6, lost=(2,)),
        [
            *rounds(6, lost=(2, 3)),
            call("cudaStreamBeginCapture", 1950, 25, tid=2),
            call("cudaStreamEndCapture", 3500, 45, tid=2),
        ],
        [*rounds(6), call("cuLaunchKernel", 1001, 21, dur=1), call("cuLaunchKernel", 1003, 22, dur=1)],
    ],
    ids=["alone", "captured", "nested"],
)
def test_launches_that_need_no_work_leave_no_hole(events, tmp_path):
    report = summary(write_trace(tmp_path / "t.json", events))
    assert (report["gpu"]["not_recorded_ns"], notes(report)) == (0, {})


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([call("cudaLaunchKernel", 100, 9), work(50_000, 9)], [(NOT_RECORDED, 0, 50 * MS)]),
        ([call("cudaMemcpyAsync", 100, 9, dur=51_000), work(50_000, 9)], [(NOT_RECORDED, 0, 50 * MS)]),
        ([call("cudaLaunchKernel", 49_990, 9), work(50_000, 9)], []),
        ([call("cudaLaunchKernel", 100, 9, dur=49_890), work(50_000, 9)], []),
        ([call("cudaDeviceSynchronize", 50, 8), call("cudaLaunchKernel", 100, 9), work(50_000, 9)], []),
        (
            [work(300, 3), work(4000, 4), call("cudaLaunchKernel", 100, 9), work(5000, 9)],
            [(NOT_RECORDED, 0, 300_000), (EARLIER_CALLS, 300_000, 4 * MS)],
        ),
        ([call("cudaLaunchKernel", 100, 9), work(110, 9), work(4000, 12)], []),
    ],
    ids=["queued", "copy-waits", "host-late", "slow-launch", "drained", "earlier-calls", "later-call-missing"],
)
def test_work_from_before_the_trace(events, expected, tmp_path):
    trace = write_trace(tmp_path / "t.json", [region("step", EPOCH_US, 60_000), *events])
    assert holes(trace, tmp_path) == expected
    assert summary(trace)["gpu"]["not_recorded_ns"] == 0


@pytest.mark.parametrize("shift_us", [-(10**11), 10**10])
def test_a_kernel_on_another_clock_is_set_aside(shift_us, tmp_path):
    stale = work(1010 + shift_us, 20)
    report = summary(write_trace(tmp_path / "t.json", [stale, *rounds(3, lost=(1,))]))
    assert (report["gpu"]["kernels"], report["gpu"]["span_ns"]) == (2, 2_900_000)
    assert (int(report["origin_ns"]), notes(report)) == (EPOCH_US * 1000, {"other-clock": 1})


def test_a_device_wholly_on_another_clock_keeps_its_kernels(tmp_path):
    events = [call("cudaLaunchKernel", 0, 1), work(-(10**11), 1)]
    report = summary(write_trace(tmp_path / "t.json", events))
    assert (report["gpu"]["kernels"], notes(report)) == (1, {"starts-before-launch": 1})


@pytest.mark.parametrize(("inside", "expected"), [(40, {"overlong-kernel": 1}), (3, {})])
def test_a_kernel_that_swallows_its_stream_is_flagged(inside, expected, tmp_path):
    events = [kernel("long", 1, 1000 * inside + 5000), *(kernel("k", 1000 * i + 9) for i in range(inside))]
    trace = write_trace(tmp_path / "t.json", events)
    run("convert", trace, "-o", tmp_path / "exported.json")
    assert notes(summary(trace)) == notes(summary(tmp_path / "exported.json")) == expected


def kernel_trace(folder, timed):
    """`timed` has milliseconds and an event, or a remark with no task."""
    lines = ["# tracer: nop"]
    for ms, text in sorted(timed, key=lambda event: event[0]):
        task, event = text.split(None, 1)
        line = f"{task:>22} [000] ..... {1 + ms / 1000:.6f}: {event}"
        lines.append(text if task.startswith("CPU:") else line)
    (folder / "trace.txt").write_text("\n".join(lines) + "\n")
    return folder / "trace.txt"


def game(starts, until_ms):
    """A frame and a job of 4 ms from each start, under a display of 100 Hz."""
    events = [(ms, "<idle>-0 drm_vblank_event: crtc=0, seq=1") for ms in range(0, until_ms, 10)]
    for number, ms in enumerate(starts):
        events += [(ms, "game-5 tracing_mark_write: frame"), *job("game-5", f"1:{number}", ms, ms + 4)]
    return events


def test_no_frame_is_late_and_no_ring_idle_for_lost_events(tmp_path):
    kept = [event for event in game(range(1, 300, 10), 300) if not 102 < event[0] < 200]
    trace = kernel_trace(tmp_path, [*kept, (150, "CPU:0 [LOST 49 EVENTS]")])
    (series,) = frames(trace)["series"]
    assert pick(series, "frames", "late", "frames_left_out", "paced") == (19, 0, 1, True)
    assert "1 more left out" in run("frames", trace).out
    report = summary(trace)
    assert pick(report, "shares_over_ns", "jobs_left_out") == ((294 - 99) * MS, 1)
    assert [pick(share, "jobs", "executing_ns") for share in report["shares"]] == [(20, 80 * MS)]
    assert "Left out: 99.00 ms" in run("jobs", trace).out


@pytest.mark.parametrize(
    ("starts", "paced"),
    [
        (range(1, 300, 10), True),
        ([ms + 3 * (ms % 20 == 1) for ms in range(1, 300, 10)], True),
        ([ms for ms in range(1, 300, 10) if ms not in (51, 151)], False),
        (range(1, 300, 11), False),
        (range(1, 300, 8), False),
        (range(1, 300, 20), False),
    ],
    ids=["steady", "jitter", "two-missed", "slower", "faster", "half-rate"],
)
def test_the_display_sets_the_pace_only_of_frames_that_meet_it(starts, paced, tmp_path):
    trace = kernel_trace(tmp_path, game(starts, 300))
    assert frames(trace)["series"][0]["paced"] == ("sets the pace" in run("frames", trace).out) == paced


@pytest.mark.parametrize(
    ("period_us", "wait", "paced"),
    [
        (16_667, "vkQueuePresentKHR", True),
        (16_667, "vkWaitForFences", False),
        (17_200, "vkQueuePresentKHR", False),
    ],
)
def test_without_vblanks_a_pace_needs_a_usual_rate_and_waits_for_the_display(period_us, wait, paced, tmp_path):
    events = [region("frame", 1 + period_us * i, period_us) for i in range(40)]
    events += [region(wait, 5000 + period_us * i, 11_000, cat="cuda_runtime") for i in range(40)]
    assert frames(write_trace(tmp_path / "t.json", events))["series"][0]["paced"] == paced


def test_perfettos_loss_in_an_empty_bundle_ends_at_the_next_event(tmp_path):
    def message(number, body):
        return bytes([number << 3 | 2, len(body)]) + body

    def bundle(*times, lost=False):
        events = [message(2, bytes([8, ns, 16, 5]) + message(3, message(2, b"tick"))) for ns in times]
        return message(1, message(1, bytes([8, 0, 24, lost]) + b"".join(events)))

    trace = tmp_path / "t.pftrace"
    trace.write_bytes(bundle(10, 20) + bundle(lost=True) + bundle(70, 90))
    assert holes(trace, tmp_path) == [(DROPPED, 10, 60)]


def test_a_frame_that_fits_between_its_starts_is_not_late(tmp_path):
    lengths = [2000] * 10 + [6000, 2000, 18_000]
    events = [region("frame", 1 + 16_667 * i, us) for i, us in enumerate(lengths)]
    late = [frame for frame in frames(write_trace(tmp_path / "t.json", events))["frames"] if frame["late"]]
    assert [pick(frame, "duration_ns", "cause") for frame in late] == [(18 * MS, "unknown")]


def test_a_trace_stored_with_no_holes_gets_them_from_its_notes():
    """Core 1 starts 3 ms late, and the 2 ms frame before that is two of which it lost the boundary."""
    (series,) = frames(ROOT / "tests" / "promises" / "version-1-with-late-core.gpuline")["series"]
    assert pick(series, "frames", "late", "frames_left_out") == (4, 0, 3)


def reported_cases():
    if not REPORTED.is_dir():
        return []
    with open(REPORTED / "CASES.tsv") as table:
        rows = csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in rows if row["topic"] == "conclusions" and row["file"].endswith(".json")]


@needs_corpus
@pytest.mark.parametrize("case", with_ids(reported_cases(), lambda case: f"{case['file']} {case['command']}"))
def test_reported_cases(case):
    report = json.loads(run(*shlex.split(case["command"]), REPORTED / case["file"]).out)
    for path, right in json.loads(case["right"]).items():
        value = report
        for key in path.split("."):
            value = len(value) if key == "len" else value[int(key) if key.isdigit() else key]
        assert value > 0 if right == ">0" else value == right, path


@needs_corpus
def test_a_real_capture_with_a_wrapped_core():
    (series,) = frames(AMDGPU)["series"]
    assert pick(series, "late", "missed_vblanks", "paced") == (0, 0, True)
    shares = [share for share in summary(AMDGPU)["shares"] if share["ring"] == "gfx"]
    assert [share["jobs"] for share in shares] == [426, 213]
    assert sum(share["executing_ns"] for share in shares) == 1160221398


@needs_corpus
@pytest.mark.parametrize(
    ("name", "expected_ms"), [("vllm-prefill", [151]), ("timesformer-h100", []), ("vllm-decode-capture", [])]
)
def test_real_traces_that_begin_in_the_middle(name, expected_ms, tmp_path):
    found = holes(CORPUS / "ml" / f"{name}.json.gz", tmp_path)
    assert [(to_ns - from_ns) // MS for _, from_ns, to_ns in found] == expected_ms
