"""Kernel traces in each form, and each driver's events as its header prints them."""

import json
import random
import re
import struct
from collections import Counter

import pytest
import trace_dat
from support import CORPUS, counts, links, needs_corpus, notes, pick, run, spans, start, summary

STAGES = ("submit_ns", "run_ns", "start_ns", "end_ns")


def text_trace(folder, script):
    """Each line is: microseconds, NAME-PID, and the event."""
    lines = ["# tracer: nop"]
    for line in script.strip().splitlines():
        time, task, event = line.split(None, 2)
        lines.append(f"{task:>22} [000] ..... {int(time) // 10**6}.{int(time) % 10**6:06}: {event}")
    (folder / "trace.txt").write_text("\n".join(lines) + "\n")
    return folder / "trace.txt"


def jobs(*args):
    return json.loads(run("jobs", "--json", "--absolute", *args).out)["jobs"]


def frames(*args):
    return json.loads(run("frames", "--json", *args).out)


def brief(job):
    return (job["ring"], job["pid"], *(job[stage] and job[stage] // 1000 for stage in STAGES))


def scheduler(event, fence, number=1, ring="gfx"):
    return f"{event}: entity=00000000aa, id={number}, fence={fence}, ring={ring}, job count:0, hw job count:0"


def amdgpu(event, seqno):
    return f"{event}: sched_job={seqno}, timeline=gfx, context=30, seqno={seqno}, ring_name=gfx, num_ibs=1"


DRIVERS = {
    "amdgpu and the scheduler count once": (
        f"""10 a-5 {amdgpu("amdgpu_cs_ioctl", 1900)}
        11 a-5 {scheduler("drm_sched_job", "f1")}
        20 gfx-2 {scheduler("drm_run_job", "f1")}
        21 gfx-2 {amdgpu("amdgpu_sched_run_job", 1900)}
        50 <idle>-0 drm_sched_process_job: fence=f1 signaled
        51 <idle>-0 dma_fence_signaled: driver=drm_sched timeline=gfx context=30 seqno=1900""",
        [("gfx", 5, 10, 20, 20, 50)],
    ),
    "amdgpu since 6.17": (
        """10 a-5 amdgpu_cs_ioctl: timeline=gfx, fence=30:7, ring_name=gfx, num_ibs=1
        11 a-5 drm_sched_job_queue: dev=0000:03:00.0, fence=30:7, ring=gfx, job count:0, hw job count:0, client_id:5
        20 k-2 drm_sched_job_run: dev=0000:03:00.0, fence=30:7, ring=gfx, job count:0, hw job count:0, client_id:5
        21 k-2 amdgpu_sched_run_job: timeline=gfx, fence=30:7, ring_name=gfx, num_ibs=1
        50 <idle>-0 drm_sched_job_done: fence=30:7 signaled""",
        [("gfx", 5, 10, 20, 20, 50)],
    ),
    "a pointer is reused, once after a lost end": (
        f"""10 a-5 {scheduler("drm_sched_job", "f1")}
        11 b-6 {scheduler("drm_sched_job", "f2", 2)}
        20 k-2 {scheduler("drm_run_job", "f1")}
        21 k-2 {scheduler("drm_run_job", "f2", 2)}
        50 k-2 drm_sched_process_job: fence=f1 signaled
        60 b-6 {scheduler("drm_sched_job", "f1", 3)}
        61 k-2 {scheduler("drm_run_job", "f1", 3)}
        70 a-5 {scheduler("drm_sched_job", "f2", 4)}
        71 k-2 {scheduler("drm_run_job", "f2", 4)}
        80 k-2 drm_sched_process_job: fence=f1 signaled
        95 k-2 drm_sched_process_job: fence=f2 signaled""",
        [
            ("gfx", 5, 10, 20, 20, 50),
            ("gfx", 6, 11, 21, None, None),
            ("gfx", 6, 60, 61, 61, 80),
            ("gfx", 5, 70, 71, 80, 95),
        ],
    ),
    "i915 merges and preempts": (
        """10 a-5 i915_request_add: dev=0, engine=2:1, ctx=9, seqno=2, tail=8
        11 a-5 i915_request_add: dev=0, engine=2:1, ctx=9, seqno=4, tail=16
        12 a-5 i915_request_in: dev=0, engine=2:1, ctx=9, seqno=2, prio=0, port=0
        13 a-5 i915_request_in: dev=0, engine=2:1, ctx=9, seqno=4, prio=0, port=0
        20 a-5 i915_request_out: dev=0, engine=2:1, ctx=9, seqno=4, completed?=0
        30 a-5 i915_request_in: dev=0, engine=2:1, ctx=9, seqno=4, prio=0, port=0
        40 a-5 i915_request_out: dev=0, engine=2:1, ctx=9, seqno=4, completed?=1""",
        [("vcs1", 5, 10, 12, 12, 40), ("vcs1", 5, 11, 13, 40, 40)],
    ),
    "i915 without its low-level events": (
        """10 a-5 i915_request_add: dev=0, ring=0, ctx=9, seqno=1, global=0
        30 <idle>-0 intel_engine_notify: dev=0, ring=0, seqno=77, waiters=1
        90 a-5 i915_request_retire: dev=0, ring=0, ctx=9, seqno=1, global=77""",
        [("ring0", 5, 10, None, None, 30)],
    ),
    "xe": (
        """10 a-5 xe_sched_job_exec: dev=0000:00:02.0, fence=00000000a1, seqno=3, lrc_seqno=3, guc_id=7, batch_addr=0x10
        20 k-2 xe_sched_job_run: dev=0000:00:02.0, fence=00000000a1, seqno=3, lrc_seqno=3, guc_id=7, batch_addr=0x10
        50 k-2 xe_hw_fence_signal: dev=0000:00:02.0, ctx=0x0000000000000009, fence=00000000a1, seqno=3""",
        [("guc7", 5, 10, 20, 20, 50)],
    ),
    "msm": (
        """10 a-5 msm_gpu_submit: id=4 pid=5 ring=1 bos=3 cmds=1
        20 k-2 msm_gpu_submit_flush: id=4 pid=5 ring=1:99 ticks=1234
        50 k-2 msm_gpu_submit_retired: id=4 pid=5 ring=1:99 elapsed=29000 ns mhz=300 start=1 end=2""",
        [("ring1", 5, 10, 20, 20, 50)],
    ),
    "kgsl": (
        """10 a-5 adreno_cmdbatch_queued: ctx=12 ctx_prio=0 ts=8 queued=1 flags=none
        20 k-2 adreno_cmdbatch_submitted: ctx=12 ctx_prio=0 ts=8 inflight=1 flags=none rb_id=2 r/w=0/1, q_inflight=1
        50 k-2 adreno_cmdbatch_retired: ctx=12 ctx_prio=0 ts=8 inflight=1 recovery=none rb_id=2, r/w=1/1""",
        [("rb2", 5, 10, 20, 20, 50)],
    ),
    "v3d and the scheduler count once": (
        f"""9 a-5 v3d_submit_csd_ioctl: dev=1, CFG5 0x00060005, CFG6 0x00140000
        10 a-5 {scheduler("drm_sched_job", "f1", ring="v3d_csd")}
        20 k-2 {scheduler("drm_run_job", "f1", ring="v3d_csd")}
        21 k-2 v3d_submit_csd: dev=1, seqno=1
        50 k-2 v3d_csd_irq: dev=1, seqno=1
        51 k-2 drm_sched_process_job: fence=f1 signaled""",
        [("v3d_csd", 5, 10, 20, 20, 50)],
    ),
    "virtio-gpu": (
        """10 a-5 virtio_gpu_cmd_queue: vdev=0 vq=0 name=control type=0x207 flags=0x1 fence_id=8 ctx_id=2 num_free=9 seqno=4
        50 k-2 virtio_gpu_cmd_response: vdev=0 vq=0 name=control type=0x1100 flags=0x1 fence_id=8 ctx_id=2 num_free=9 seqno=4""",
        [("control", 5, 10, 10, 10, 50)],
    ),
}


@pytest.mark.parametrize(("script", "expected"), DRIVERS.values(), ids=DRIVERS)
def test_each_drivers_jobs(script, expected, tmp_path):
    assert [brief(job) for job in jobs(text_trace(tmp_path, script))] == expected


def test_one_chain_of_links_from_a_region_to_the_thread_that_woke(tmp_path):
    trace = text_trace(
        tmp_path,
        """1 a-5 tracing_mark_write: B|5|draw
        2 a-5 drm_sched_job_queue: dev=d, fence=30:1, ring=gfx, job count:0, hw job count:0, client_id:5
        3 a-5 tracing_mark_write: E|5
        4 b-6 drm_sched_job_queue: dev=d, fence=32:1, ring=copy, job count:0, hw job count:0, client_id:6
        5 b-6 drm_sched_job_add_dep: fence=32:1 depends on fence=30:1
        6 a-5 dma_fence_wait_start: driver=drm_sched timeline=gfx context=30 seqno=1
        7 a-5 sched_switch: prev_comm=a prev_pid=5 prev_prio=120 prev_state=S ==> next_comm=swapper/0 next_pid=0 next_prio=120
        8 <idle>-0 drm_sched_job_run: dev=d, fence=30:1, ring=gfx, job count:0, hw job count:0, client_id:5
        20 <idle>-0 drm_sched_job_done: fence=30:1 signaled
        21 <idle>-0 sched_waking: comm=a pid=5 prio=120 target_cpu=000
        23 <idle>-0 sched_switch: prev_comm=swapper/0 prev_pid=0 prev_prio=120 prev_state=R ==> next_comm=a next_pid=5 next_prio=120
        24 a-5 dma_fence_wait_end: driver=drm_sched timeline=gfx context=30 seqno=1""",
    )
    assert links(trace) == [
        ("launch", "a", "a"),
        ("launch", "b", "b"),
        ("launch", "draw", "a"),
        ("wait", "a", "b"),
        ("wait", "a", "running"),
        ("wait", "a", "wait for fence"),
    ]
    assert {job["process"]: job["call"] for job in jobs(trace)} == {"a": "draw", "b": None}
    (running,) = spans(trace, "--name", "running", "--absolute")
    assert running["args"] == {"cpu": 0, "after": "sleep", "by": "a fence", "queued_ns": 21000}


def test_markers(tmp_path):
    trace = text_trace(
        tmp_path,
        """1000 a-5 tracing_mark_write: S|5|load|7
        2000 a-5 tracing_mark_write: C|5|heap|1.5
        3000 b-6 tracing_mark_write: F|5|load|7
        4000 a-5 tracing_mark_write: decode (begin_ctx=3)
        5000 a-5 tracing_mark_write: (end_ctx=3)
        8000 a-5 tracing_mark_write: upload (duration=-1.5)
        9000 a-5 tracing_mark_write: blit (lduration=250 tid=6)
        9500 a-5 tracing_mark_write: just words""",
    )
    found = [
        row
        for row in spans(trace, "--absolute", "--kind", "region,mark,counter")
        if row["category"] == "marker"
    ]
    assert [pick(row, "kind", "name", "start_ns", "duration_ns", "value") for row in found] == [
        ("region", "load", 1_000_000, 2_000_000, None),
        ("counter", "heap", 2_000_000, 0, 1.5),
        ("region", "decode", 4_000_000, 1_000_000, None),
        ("region", "upload", 6_500_000, 1_500_000, None),
        ("region", "blit", 9_000_000, 250, None),
        ("mark", "just words", 9_500_000, 0, None),
    ]
    assert found[4]["track"] == "b-6"


@pytest.mark.parametrize(
    "line",
    [
        "   my [2] app-12 [003] d..2.  7.000001: sched_waking: comm=b c pid=6 prio=120 target_cpu=001",
        "my [2] app-12 (   11) [003] d..2  7.000001: sched_waking: comm=b c pid=6 prio=120 target_cpu=001",
        "gpu:       my [2] app-12 [003]  7.000001000: sched_waking: b c:6 [120] CPU:001",
        "  my [2] app 11/12 [003]  7.000001: sched:sched_waking: comm=b c pid=6 prio=120 target_cpu=001",
        "  my [2] app 12 [003]  7.000001:  1 sched:sched_waking: comm=b c pid=6 prio=120 target_cpu=001",
    ],
)
def test_each_tools_lines(line):
    (row,) = json.loads(run("list", "--json", "--absolute", "-", input=f"{line}\r\n".encode()).out)["spans"]
    assert pick(row, "name", "start_ns", "track") == ("sched_waking", 7_000_001_000, "my [2] app-12 events")
    assert pick(row["args"], "comm", "pid", "cpu") == ("b c", 6, 3)


def test_losses_and_strange_lines_are_noted(tmp_path):
    trace = text_trace(tmp_path, "1 a-5 irq: number=3")
    trace.write_text(trace.read_text() + "CPU:1 [LOST 42 EVENTS]\nCPU:0 [8 EVENTS DROPPED]\nwhat is this\n")
    assert notes(summary(trace)) == {"lost-events": 50, "skipped-line": 1}


def test_filters_on_fields(tmp_path):
    trace = text_trace(tmp_path, "\n".join(f"{i} a-5 tick: n={i} word=w{i}" for i in range(1, 13)))
    for tests, expected in {
        "n>9": 3,
        "n>=9 && n<11": 2,
        "word~w1": 4,
        "n!=3": 11,
        "n=3": 1,
        "m": 0,
        "word>1": 0,
    }.items():
        assert len(spans(trace, "--where", tests)) == expected, tests


@pytest.fixture
def desktop(tmp_path):
    def write(order, long_bytes):
        machine, path = trace_dat.Machine(order, long_bytes), tmp_path / f"{ord(order)}-{long_bytes}.dat"
        cores = [list(trace_dat.desktop(machine, cpu, 20_000_000)) for cpu in range(2)]
        cores[0].append((5_000_000_000, 1000, "print", (0, "long " * 60)))
        trace_dat.write(path, machine, [list(trace_dat.pages(machine, core)) for core in cores])
        return path

    return write


def test_every_byte_order_and_word_size_reads_as_trace_cmd_prints_it(desktop, tmp_path):
    def events(path):
        return [pick(row, "start_ns", "end_ns", "name", "track") for row in spans(path, "--absolute")]

    (tmp_path / "report").write_text(start("trace-cmd", "report", "-t", desktop("<", 8)).out)
    expected = events(tmp_path / "report")
    assert len(expected) > 500
    for order, long_bytes in (("<", 8), ("<", 4), (">", 8), (">", 4)):
        assert events(desktop(order, long_bytes)) == expected
    for compression in ("none", "zstd"):
        start(
            "trace-cmd",
            "convert",
            "--file-version",
            7,
            "--compression",
            compression,
            "-i",
            desktop("<", 8),
            "-o",
            tmp_path / "7.dat",
        )
        assert events(tmp_path / "7.dat") == expected


def test_a_cut_or_damaged_file_never_crashes_or_loses_events_silently(desktop):
    whole = desktop("<", 8).read_bytes()
    total, chance = summary("-", input=whole)["events"], random.Random(6)
    for size in chance.sample(range(len(whole) - 4096), 25):
        result = run("summary", "--json", "-", input=whole[:size], status=None)
        assert (
            result.returncode == 3 or json.loads(result.out)["events"] == total or notes(json.loads(result.out))
        )
        damaged = whole[:size] + struct.pack("I", chance.getrandbits(32)) + whole[size + 4 :]
        assert run("summary", "-", input=damaged, status=None).returncode in (0, 3)


def switch(previous, state, following):
    fields = "{0}comm={1} {0}pid={2} {0}prio=120"
    return f"sched_switch: {fields.format('prev_', *previous.split('-'))} prev_state={state} ==> {fields.format('next_', *following.split('-'))}"


def job(task, fence, submit, end):
    fields = f"dev=d, fence={fence}, ring=gfx"
    return [
        (submit, f"{task} drm_sched_job_queue: {fields}"),
        (submit, f"k-2 drm_sched_job_run: {fields}"),
        (end, f"k-2 drm_sched_job_done: fence={fence} signaled"),
    ]


def wait(begin, end):
    return [
        (time, f"game-5 dma_fence_wait_{edge}: driver=x timeline=y context=1 seqno=1")
        for time, edge in ((begin, "start"), (end, "end"))
    ]


@pytest.mark.parametrize(
    ("events", "cause", "culprit"),
    [
        ([], "unknown", None),
        (
            [(1, f"hog-6 {switch('hog-6', 'S', 'game-5')}"), (155, f"game-5 {switch('game-5', 'S', 'hog-6')}")],
            "own-cpu",
            None,
        ),
        ([*job("game-5", "1:1", 101, 138), *wait(102, 139)], "own-gpu", None),
        (
            [*job("hog-6", "3:1", 100, 136), *job("game-5", "1:1", 101, 138), *wait(102, 139)],
            "other-process",
            "hog",
        ),
        (wait(102, 139), "fence", None),
        (
            [
                (102, f"game-5 {switch('game-5', 'R+', 'hog-6')}"),
                (139, f"hog-6 {switch('hog-6', 'S', 'game-5')}"),
            ],
            "preempted",
            "hog-6",
        ),
        (
            [
                (102, f"game-5 {switch('game-5', 'S', 'hog-6')}"),
                (139, f"hog-6 {switch('hog-6', 'S', 'game-5')}"),
            ],
            "asleep",
            None,
        ),
    ],
)
def test_the_planted_cause_of_a_late_frame(events, cause, culprit, tmp_path):
    boundaries = [(ms, "game-5 tracing_mark_write: frame") for ms in (*range(10, 101, 10), 140, 150)]
    vblanks = [(ms, "<idle>-0 drm_vblank_event: crtc=0, seq=1") for ms in range(5, 160, 10)]
    timed = sorted([*boundaries, *vblanks, *events], key=lambda event: event[0])
    trace = text_trace(tmp_path, "\n".join(f"{ms * 1000} {event}" for ms, event in timed))
    report = frames(trace)
    assert pick(report["series"][0], "frames", "late", "missed_vblanks", "median_ns") == (11, 1, 3, 10**7)
    assert [pick(frame, "cause", "culprit") for frame in report["frames"] if frame["late"]] == [
        (cause, culprit)
    ]
    assert "3 vblanks missed" in run("frames", trace).out


def test_with_no_vblanks_none_are_said_to_be_missed(tmp_path):
    trace = text_trace(tmp_path, "\n".join(f"{i * 10000} a-5 tracing_mark_write: frame {i}" for i in range(5)))
    text = run("frames", trace).out
    assert "No vblanks were recorded" in text and not re.search(r"\d vblanks? missed", text)
    assert frames(trace)["series"][0]["missed_vblanks"] is None


def test_the_text_timeline_tells_processes_and_queues_apart(tmp_path):
    events = sorted([*job("hog-6", "3:1", 10, 70), *job("game-5", "1:1", 20, 100)], key=lambda event: event[0])
    trace = text_trace(tmp_path, "\n".join(f"{time} {event}" for time, event in events))
    text = run("timeline", trace).out
    assert re.search(r"gfx +1+2+ ", text) and re.search(r"gfx queue +\.?=+", text)
    assert "1 hog   2 game" in text


def ring_totals(path):
    totals = {}
    for each in jobs(path):
        if None not in pick(each, *STAGES):
            submit, ran, started, end = pick(each, *STAGES)
            totals.setdefault(each["ring"], Counter()).update(
                {
                    "jobs": 1,
                    "queued": ran - submit,
                    "behind": started - ran,
                    "ran": end - started,
                    f"{each['process']}-{each['pid']}": 1,
                }
            )
    return totals


@needs_corpus
def test_the_corpus_table_of_jobs():
    rows = re.findall(
        r"^\| `(\S+)` \| (\w+) \| (\d+) \| (\d+) \| (\d+) \| (\d+) \| (.*) \|$",
        (CORPUS / "ftrace" / "README.md").read_text(),
        re.M,
    )
    assert len(rows) == 5
    for name, ring, *figures, threads in rows:
        expected = dict(zip(("jobs", "queued", "behind", "ran"), map(int, figures), strict=True))
        expected |= {thread: int(count) for thread, count in re.findall(r"(\S+) \((\d+)\)", threads)}
        assert dict(ring_totals(CORPUS / "ftrace" / name)[ring]) == expected


@needs_corpus
def test_the_five_forms_of_one_capture_and_its_round_trips(tmp_path):
    forms = sorted((CORPUS / "ftrace").glob("amdgpu*"))
    assert len(forms) == 5
    run("convert", forms[0], "-o", tmp_path / "a.json")
    run("convert", forms[0], "-o", tmp_path / "a.gpuline", "--memory", "4M")
    expected = jobs(forms[0])
    for form in [*forms[1:], tmp_path / "a.json", tmp_path / "a.gpuline"]:
        assert jobs(form) == expected
    raw = [row for row in spans(forms[-1]) if row["category"] == "ftrace"]
    assert (len(raw), counts(raw)["print"]) == (53507, 6027)
    assert counts([row for row in raw if row["name"] == "drm_vblank_event"], "track") == {
        "vblank 0": 34,
        "vblank 1": 213,
    }
    assert "late-core" in notes(summary(forms[-1]))


@needs_corpus
def test_the_corpus_counts():
    def finished(name, *flags):
        return [row for row in spans(CORPUS / "ftrace" / name, *flags) if not row["unfinished"]]

    for name, count in (("sched-arm64.dat.xz", 757), ("thermal-32bit.dat.xz", 525)):
        assert counts(finished(name), "category")["ftrace"] == count
    for name, count in (("android-atrace-markers.txt", 463), ("android-surfaceflinger.txt", 70)):
        assert len([row for row in finished(name, "--kind", "region") if "async" not in row["track"]]) == count
    for name, count in (("i915-no-lowlevel.txt", 198), ("kgsl-excerpt.txt", 6), ("v3d-excerpt.txt", 5)):
        assert len(jobs(CORPUS / "ftrace" / name)) == count
    assert len(finished("i915-no-lowlevel.txt", "--kind", "sync")) == 45
    two_gpus = CORPUS / "awkward" / "sched-6.17-two-gpus.txt"
    assert [(each["pid"], each["end_ns"] - each["start_ns"]) for each in jobs(two_gpus)] == [
        (700, 10**6),
        (800, 10**6),
    ]
    assert json.loads(run("frames", "--json", two_gpus).out)["vblanks"] is None


@needs_corpus
@pytest.mark.parametrize("stem", ["linux-6.1-v6", "linux-6.12-v7"])
def test_the_guest_recordings(stem):
    folder = CORPUS / "ftrace-guest"
    section = (folder / "README.md").read_text().split(f"## {stem}")[1].split("\n## ")[0]
    shares = json.loads(run("jobs", "--json", folder / f"{stem}.dat").out)["shares"]
    table = re.findall(
        r"^\| (\w+) \| (\d+) \| (\w+) \| (\d+) \| \d+ \| \S+ \| (\S+) \| \S+ \| (\S+) \|", section, re.M
    )
    assert sorted(table) == sorted(
        (
            *map(str, pick(share, "process", "pid", "ring", "jobs")),
            *(f"{share[key] / 1e6:.3f}" for key in ("executing_ns", "software_queue_ns")),
        )
        for share in shares
    )
    log = [line.split("\t") for line in (folder / f"{stem}.jobs.tsv").read_text().splitlines()[1:]]
    for form in folder.glob(f"{stem}*.[dt][ax]t"):
        found = sorted(
            [str(value) for value in pick(each, "pid", "process", "ring", "context", "seqno")]
            for each in jobs(form)
        )
        assert found == sorted(row[:5] for row in log)
