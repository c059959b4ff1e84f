"""`gpuline explain`: planted causes, properties that always hold, and real traces."""

import gzip
import json
import random
import shlex

import pytest
from simulated import DEFAULT_STREAM, PAGEABLE, PINNED, Program
from support import (
    BUILD,
    CORPUS,
    EPOCH_US,
    TWO_STREAMS,
    needs_corpus,
    needs_cuda,
    pick,
    replay,
    run,
    spans,
    summary,
    write_trace,
)

STEPS = 20


def explain(*args):
    return json.loads(run("explain", "--json", *args).out)


def time_of(report, cause):
    return sum(finding["ns"] for finding in report["findings"] if finding["cause"] == cause)


def host_sync(p, fixed):
    p.launch(1000)
    if not fixed:
        p.sync()
    p.compute(400)


def launch_bound(p, fixed):
    for _ in range(1 if fixed else 10):
        p.launch(50 if fixed else 5)
        p.compute(41)


def host_busy(p, fixed):
    p.launch(100)
    p.compute(50 if fixed else 500)


def allocation(p, fixed):
    p.launch(10)
    if not fixed:
        p.call("Malloc", 400)


def copying(fixed, p, **planted):
    p.launch(1000)
    p.copy(400, **({} if fixed else planted))


def held_copy(fixed, p, **planted):
    """The kernel before it has ended, so nothing hides a copy that holds the host."""
    p.copy(400, **({} if fixed else planted))
    p.launch(1000)
    p.compute(1000)


def event_wait(p, fixed):
    if not fixed:
        p.wait_for(14, 13)
    p.copy(400)
    p.wait_for(13, 14)
    p.launch(1000)


# Each loses 400 us a step.
PLANTED = {
    "host-sync": host_sync,
    "launch-bound": launch_bound,
    "host-busy": host_busy,
    "allocation": allocation,
    "same-stream": lambda p, fixed: copying(fixed, p, stream=13),
    "default-stream": lambda p, fixed: copying(fixed, p, stream=DEFAULT_STREAM),
    "pageable-memory": lambda p, fixed: held_copy(fixed, p, memory=PAGEABLE),
    "synchronous-call": lambda p, fixed: held_copy(fixed, p, blocking=True),
    "event-wait": event_wait,
}


def planted(cause, fixed=False):
    return Program().steps(STEPS, lambda p, _: PLANTED[cause](p, fixed))


@needs_cuda
@pytest.mark.records
@pytest.mark.parametrize("cause", PLANTED)
def test_a_cause_planted_in_cuda_comes_first_and_saves_what_its_fix_does(cause, tmp_path):
    standin = BUILD / "tests" / "cupti-toolkit" / "libcupti.so.13"
    before, after = planted(cause), planted(cause, fixed=True)
    first = explain(replay(tmp_path, standin, before.script()))["findings"][0]
    assert first["cause"] == cause
    assert first["ns"] == pytest.approx(STEPS * 400_000, rel=0.1)
    assert time_of(explain(replay(tmp_path, standin, after.script())), cause) < first["ns"] / 10
    assert first["saving_ns"] == pytest.approx(before.length_ns - after.length_ns, rel=0.1)


def random_program(seed):
    chance, p = random.Random(seed), Program()
    for _ in range(300):
        us, stream = chance.choice([0, 1, 30, 150, 2000]), chance.choice([7, 13, 14, 15])
        action = chance.randrange(9)
        if action < 3:
            p.launch(us, stream, f"k{chance.randrange(4)}")
        elif action < 5:
            p.copy(us, stream, chance.choice([PAGEABLE, PINNED]), chance.random() < 0.2)
        elif action == 5:
            p.sync()
        elif action == 6:
            p.wait_for(stream, 13)
        else:
            p.compute(us) if action == 7 else p.call("Malloc", us)
    # Real clocks disagree, and real traces lose calls.
    p.work = [
        (engine, start + shift, end + shift, stream, name, number if chance.random() < 0.9 else 0)
        for engine, start, end, stream, name, number in p.work
        for shift in [chance.randrange(-40, 40) * (seed % 2)]
    ]
    return p


def assert_adds_up(*args):
    report, totals = explain("--critical-path", "--top", 10**6, *args), summary(*args)
    for device, total in zip(report["devices"], totals["devices"], strict=True):
        assert sum(device["idle_causes"].values()) == device["idle_ns"] == total["idle_ns"]
        assert sum(device["window"]["idle_causes"].values()) == device["window"]["idle_ns"]
        assert sum(device["copy_causes"].values()) == device["copying_ns"] - total["overlap_ns"]
        assert min(*device["idle_causes"].values(), *device["copy_causes"].values()) >= 0
    times = [finding["ns"] for finding in report["findings"]]
    assert times == sorted(times, reverse=True)
    windows = [device["window"] for device in report["devices"]]
    idle_ns = sum(finding["ns"] for finding in report["findings"] if finding["of"] == "idle")
    assert idle_ns == sum(window["idle_ns"] + window["not_recorded_ns"] for window in windows)
    assert all(0 <= finding["startup_ns"] <= finding["ns"] for finding in report["findings"])
    path = report["critical_path"]
    assert sum(name["ns"] for name in path["names"]) == (path["end_ns"] or 0) - (path["start_ns"] or 0)
    return report


@pytest.mark.parametrize("seed", range(12))
def test_causes_add_up_and_are_never_negative(seed, tmp_path):
    trace = random_program(seed).write(tmp_path / "random.json")
    assert_adds_up(trace)
    assert_adds_up(trace, "--from", f"{seed + 3}ms", "--to", f"{2 * seed + 20}ms", "--memory", "4M")
    assert (
        explain(trace, "--what-if", "k=1x")["what_if"]["new_length_ns"]
        == explain(trace, "--what-if", "k=2x")["what_if"]["length_ns"]
    )


def test_the_text_names_the_call_its_region_a_fix_and_a_command_that_works(tmp_path):
    p = Program("hip")
    for _ in range(10):
        p.launch(1000)
        before = p.now
        p.sync()
        p.regions.append(("loss\x1b[2J", before, p.now))
        p.compute(400)
    trace = p.write(tmp_path / "it's.json")
    text = run("explain", trace, "--width", 200).out
    assert "waited in hipDeviceSynchronize under loss\\x1b[2J, 9 times" in text
    assert "hipStreamWaitEvent" in text
    assert len(text.splitlines()) < 24
    evidence = explain(trace)["findings"][0]["evidence"][0]
    _, verb, *words = shlex.split(evidence["command"])
    assert verb == "view"
    assert "hipDeviceSynchronize" in run("list", *words).out


def two_stages(gemm=1000, prepare=600, waits=True):
    def body(p, _):
        p.launch(gemm, name="gemm")
        p.copy(300)
        if waits:
            p.sync()
        p.compute(prepare)
        p.launch(100, name="tail")

    return Program().steps(10, body)


@pytest.mark.parametrize(
    ("question", "change"),
    [
        ("gemm=2x", {"gemm": 500}),
        ("gemm=10x", {"gemm": 100}),
        ("gemm=0.5x", {"gemm": 2000}),
        ("prepare=2x", {"prepare": 300}),
        ("Synchronize=gone", {"waits": False}),
    ],
)
def test_a_what_if_predicts_the_changed_program(question, change, tmp_path):
    before = two_stages()
    what_if = explain(before.write(tmp_path / "t.json"), "--what-if", question)["what_if"]
    true_ns = before.length_ns - two_stages(**change).length_ns
    assert what_if["length_ns"] - what_if["new_length_ns"] == pytest.approx(true_ns, rel=0.03)


def test_the_critical_path_leaves_out_what_was_hidden(tmp_path):
    path = explain(two_stages().write(tmp_path / "t.json"), "--critical-path")["critical_path"]
    times = {name["name"]: name["ns"] for name in path["names"]}
    assert pick(times, "gemm", "prepare") == (10_000_000, 6_000_000)
    assert not any("Memcpy HtoD" in name for name in times)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--what-if", "gemm"), "as in gemm=2x"),
        (("--what-if", "nonesuch=2x"), "nothing with a time has such a name"),
        (("--step", "nonesuch"), "no region has such a name"),
        (("--pid", "5"), "no GPU jobs"),
    ],
)
def test_wrong_usage(flags, complaint):
    assert complaint in run("explain", TWO_STREAMS, *flags, status=2).err


@needs_corpus
def test_the_awkward_files():
    def findings(name):
        return explain(CORPUS / "awkward" / name)["findings"]

    assert pick(findings("why-same-stream.json")[0], "cause", "ns") == ("same-stream", 8_000_000)
    assert pick(findings("why-pageable.json")[0], "cause", "ns") == ("pageable-memory", 8_000_000)
    assert not [finding for finding in findings("why-fine.json") if finding["of"] == "copy"]
    (late,) = [finding for finding in findings("late-rank") if finding["cause"] == "late-rank"]
    assert pick(late, "rank", "count") == (1, 12)
    assert late["ns"] == pytest.approx(120e6, rel=0.01)


@needs_corpus
def test_a_real_before_and_after():
    before, after = (
        explain(CORPUS / "nvprof" / f"v12-tegra-{name}.prof") for name in ("no-streams", "streams")
    )
    assert before["findings"][0]["cause"] == "pageable-memory"
    assert time_of(after, "pageable-memory") == 0
    assert (
        0
        < before["devices"][0]["span_ns"] - after["devices"][0]["span_ns"]
        <= before["findings"][0]["saving_ns"]
    )


# Their calls are there, but not what the gaps waited for; see docs/explain.md.
INCOMPLETE = ("2rank", "4rank-merged", "mtia", "mi300x-graph")
REAL = [*CORPUS.glob("chrome-json/kineto-*"), *CORPUS.glob("nsys/*.sqlite")]


@needs_corpus
@pytest.mark.parametrize("path", sorted(REAL), ids=lambda path: path.name)
def test_real_traces_add_up_and_leave_little_unknown(path, tmp_path):
    run("convert", path, "-o", tmp_path / "t.gpuline")
    devices = assert_adds_up(tmp_path / "t.gpuline")["devices"]
    if not any(word in path.name for word in INCOMPLETE):
        assert sum(d["idle_causes"]["unknown"] for d in devices) <= sum(d["idle_ns"] for d in devices) / 20


@needs_corpus
@pytest.mark.parametrize(
    "name",
    [
        "2021-small",
        "a100-alexnet",
        "a100-event-sync",
        "a100-nccl",
        "b200",
        "h100-bert",
        "mi250-rocm6.2",
        "v100-epoch-ns",
    ],
)
def test_time_blamed_on_the_host_is_time_before_the_next_launch_in_the_raw_events(name):
    (path,) = CORPUS.glob(f"chrome-json/kineto-{name}.json*")
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    events = [
        e for e in json.loads(text)["traceEvents"] if e.get("ph") == "X" and "correlation" in e.get("args", {})
    ]
    work = [e for e in events if e["cat"].lower() in ("kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset")]
    issued = {
        e["args"]["correlation"]: e["ts"] + e["dur"]
        for e in events
        if e["cat"].lower() in ("runtime", "cuda_runtime", "cuda_driver")
    }
    work.sort(key=lambda e: e["ts"])
    busy_until, host_us, idle_us = work[0]["ts"], 0, 0
    for e in work:
        idle_us += max(e["ts"] - busy_until, 0)
        host_us += max(min(issued.get(e["args"]["correlation"], 0), e["ts"]) - busy_until, 0)
        busy_until = max(busy_until, e["ts"] + e["dur"])
    (device,) = explain(path)["devices"]
    certain = sum(pick(device["idle_causes"], "host-sync", "host-busy", "host-blocked", "allocation"))
    slack = idle_us * 10  # a hundredth, for the doubles
    assert certain - slack <= 1000 * host_us <= certain + device["idle_causes"]["launch-bound"] + slack


@needs_corpus
def test_the_figures_that_holistic_trace_analysis_publishes():
    """Its tests have 42.382% idle. It rounds inward to microseconds, and drops what has no stream."""
    path = CORPUS / "chrome-json" / "kineto-mtia.json.gz"
    work = [row for row in spans(path, "--absolute", "--kind", "kernel,copy") if "stream" in row["args"]]
    times = sorted((-(-row["start_ns"] // 1000), row["end_ns"] // 1000) for row in work)
    until, idle = times[0][0], 0
    for begin, end in times:
        idle, until = idle + max(begin - until, 0), max(until, end)
    assert 100 * idle / (until - times[0][0]) == pytest.approx(42.382, abs=0.01)
    (device,) = explain(path)["devices"]
    assert round(100 * device["idle_ns"] / device["span_ns"], 2) == 42.25


def fixes_of(report):
    return [report["findings"][fix["finding"]] for fix in report["fixes"]]


def test_what_ifs_apply_together(tmp_path):
    before = two_stages()
    trace = before.write(tmp_path / "t.json")
    what_if = explain(trace, "--what-if", "gemm=2x", "--what-if", "prepare=2x")["what_if"]
    true_ns = before.length_ns - two_stages(gemm=500, prepare=300).length_ns
    assert what_if["length_ns"] - what_if["new_length_ns"] == pytest.approx(true_ns, rel=0.01)
    assert [question["matches"] for question in what_if["questions"]] == [10, 10]


def test_a_range_inside_a_gap_has_its_finding(tmp_path):
    p = Program()
    p.launch(100)
    p.compute(60_000, "load")
    p.launch(100)
    report = explain(p.write(tmp_path / "t.json"), "--from", "10ms", "--to", "30ms")
    (finding,) = report["findings"]
    assert pick(finding, "cause", "ns", "saving_ns") == ("host-busy", 20_000_000, 20_000_000)
    assert finding["evidence"][0]["region"] == "load"
    assert pick(report["devices"][0]["window"], "from_ns", "to_ns", "idle_ns") == (10**7, 3 * 10**7, 2 * 10**7)


def test_a_step_counts_the_time_before_its_first_operation(tmp_path):
    def body(p, _):
        p.compute(6000, "preprocess")
        p.launch(4000)
        p.sync()

    report = explain(Program().steps(1, body).write(tmp_path / "t.json"))
    (device,) = report["devices"]
    assert device["idle_ns"] == 0
    assert device["window"]["idle_ns"] == pytest.approx(6_000_000, rel=0.01)
    assert fixes_of(report)[0]["evidence"][0]["region"] == "preprocess"


@pytest.mark.parametrize("polls", [True, False])
def test_a_host_that_spins_is_waiting(polls, tmp_path):
    def body(p, _):
        p.launch(5000, name="gemm")
        while polls and p.now < p.free[13]:
            p.call("EventQuery", 2)
            p.now += 18
        p.now = max(p.now, p.free[13] + 2)
        p.call("EventQuery" if polls else "EventRecord", 2)

    trace = Program().steps(5, body).write(tmp_path / "t.json")
    report = explain(trace, "--critical-path", "--what-if", "gemm=2x")
    assert report["bound"]["by"] == "kernels"
    assert report["critical_path"]["device_ns"] == 25_000_000
    assert report["what_if"]["length_ns"] - report["what_if"]["new_length_ns"] == 12_500_000


def test_a_slow_launch_is_the_hosts_time_on_the_path_and_in_the_finding(tmp_path):
    p = Program()
    p.launch(100)
    p.work.append(("kernel", p.now + 30_000, p.now + 30_100, 13, "late", len(p.calls) + 1))
    p.call("LaunchKernel", 30_020)
    report = explain(p.write(tmp_path / "t.json"), "--critical-path")
    assert pick(report["critical_path"]["names"][0], "kind", "name") == ("api", "cudaLaunchKernel")
    assert "loading or compiling" in fixes_of(report)[0]["advice"]


def test_a_first_use_is_start_up_in_a_run_with_no_steps(tmp_path):
    p = Program()
    p.launch(100, name="fill")
    for first in (True, False):
        p.call("Free", 500_000 if first else 5)
        p.launch(1000, name="conv")
        p.sync()
    report = explain(p.write(tmp_path / "t.json"))
    assert report["findings"][0]["cause"] == "allocation"
    assert report["findings"][0]["startup_ns"] > 499_000_000
    assert "allocation" not in [finding["cause"] for finding in fixes_of(report)]


def test_evidence_is_one_stretch_of_its_own_cause(tmp_path):
    p = Program()
    p.launch(10)
    p.compute(1000, "load")
    p.call("Malloc", 50_000)
    p.compute(2000, "load")
    p.launch(10)
    busy = next(f for f in explain(p.write(tmp_path / "t.json"))["findings"] if f["cause"] == "host-busy")
    assert busy["evidence"][0]["end_ns"] - busy["evidence"][0]["start_ns"] == 2_000_000


def test_copies_save_no_more_than_the_kernels_can_hide(tmp_path):
    def body(p, _):
        p.copy(4000, stream=13)
        p.launch(100)

    report = explain(Program().steps(10, body).write(tmp_path / "t.json"))
    assert report["bound"]["by"] == "copies"
    assert pick(report["findings"][0], "cause", "saving_per_step_ns") == ("same-stream", 100_000)
    assert "copy less" in report["findings"][0]["advice"]


def test_a_long_run_is_sampled_and_its_one_stall_counts_once(tmp_path):
    def body(p, step):
        p.launch(100)
        p.compute(300)
        if step == 4321:
            p.sync()
            p.call("Malloc", 700_000)

    run("convert", Program().steps(12_000, body).write(tmp_path / "t.json"), "-o", tmp_path / "t.gpuline")
    flags = ("--critical-path", "--what-if", "prepare=2x")
    whole, sampled = (explain(tmp_path / "t.gpuline", *flags, "--memory", size) for size in ("1G", "16M"))
    assert (whole["replay"]["sampled"], sampled["replay"]["sampled"]) == (False, True)
    for exact, estimate in zip(whole["findings"], sampled["findings"], strict=True):
        assert pick(estimate, "cause", "ns", "saving_per_step_ns") == pick(
            exact, "cause", "ns", "saving_per_step_ns"
        )
        assert estimate["saving_ns"] == pytest.approx(exact["saving_ns"], rel=0.01)
    assert sampled["critical_path"] == whole["critical_path"]
    assert sampled["what_if"]["new_length_ns"] == pytest.approx(whole["what_if"]["new_length_ns"], rel=1e-3)
    assert "from a sample" in run("explain", tmp_path / "t.gpuline", "--memory", "16M", "--width", 200).out


@needs_corpus
@pytest.mark.parametrize(
    ("name", "bound", "cause", "words"),
    [
        ("chrome-json/kineto-2021-v100-resnet50.json.gz", "host", "host-busy", "num_workers"),
        ("chrome-json/kineto-mi300x-resnet.json.gz", "communication", "exposed-communication", "exchanges"),
        ("ml/timesformer-h100.json.gz", "host", "host-busy", "faster"),
        ("ml/four-ranks-mi300.json.gz", "host", "launch-bound", "Launch less"),
        ("nsys/2026.2-h100-2gpu-nvtx.sqlite", "copies", "same-stream", "copy less"),
    ],
)
def test_the_first_fix_of_a_real_trace(name, bound, cause, words):
    report = explain(CORPUS / name)
    assert (report["bound"]["by"], fixes_of(report)[0]["cause"]) == (bound, cause)
    assert words in fixes_of(report)[0]["advice"]


@needs_corpus
def test_the_late_rank_of_four_is_launch_bound():
    findings = explain(CORPUS / "ml" / "four-ranks-mi300.json.gz")["findings"]
    late, *others = [finding for finding in findings if finding["cause"] == "late-rank"]
    assert sum(other["ns"] for other in others) < late["ns"] / 10
    assert late["count"] <= 21
    assert (late["rank"], late["evidence"][0]["because"]) == (3, "launch-bound")
    assert "less work" not in late["advice"]


def test_python_frames_give_the_line_and_no_name_asks_for_stacks(tmp_path):
    p = Program()
    for _ in range(3):
        p.launch(100)
        p.compute(5000, "train/loader.py(88): decode_batch")
    events = json.loads(p.write(tmp_path / "t.json").read_text())["traceEvents"]
    for event in events:
        event["cat"] = event["cat"].replace("user_annotation", "python_function")
    (first, *_) = fixes_of(explain(write_trace(tmp_path / "frames.json", events)))
    source = {"function": "decode_batch", "file": "train/loader.py", "line": 88}
    assert pick(first["evidence"][0], "source", "stack") == (source, [source])
    assert "--stacks" not in first["advice"]
    calls = [event for event in events if event["cat"] != "python_function"]
    (first, *_) = fixes_of(explain(write_trace(tmp_path / "bare.json", calls)))
    assert first["evidence"][0]["source"] is None
    assert "--stacks" in first["advice"]


def test_a_thread_that_waits_for_its_loader_thread_blames_that(tmp_path):
    p, decodes = Program(), []
    for batch in range(1, 9):
        decodes.append(((batch - 1) * 5000 + 1000, batch * 5000 + 995))
        p.compute(batch * 5000 + 1000 - p.now, "get_batch")
        p.launch(2000)
        p.sync()
    events = json.loads(p.write(tmp_path / "t.json").read_text())["traceEvents"]
    events += [events[0] | {"name": "decode", "tid": 51, "ts": EPOCH_US + a, "dur": b - a} for a, b in decodes]
    report = explain(write_trace(tmp_path / "t.json", events), "--what-if", "decode=10x")
    (fix,) = fixes_of(report)
    assert (fix["cause"], fix["evidence"][0]["region"]) == ("host-blocked", "decode")
    assert report["what_if"]["new_length_ns"] == pytest.approx(8 * 2_000_000, rel=0.05)


def test_two_late_ranks_are_both_named_and_fixed_together(tmp_path):
    extra_us = {1: 6000, 3: 5500}
    for rank in range(4):
        p = Program()
        for step in range(6):
            start = p.now = 1000 + step * 7100
            p.compute(1000 + extra_us.get(rank, 0), f"load {'more' if rank in extra_us else 'little'}")
            p.launch(start + 7080 - p.now - 7, name="ncclDevKernel_AllReduce_Sum_f32_RING_LL")
            p.sync()
            p.regions.append((f"step {step}", start, p.now))
        trace = json.loads(p.write(tmp_path / f"{rank}.json").read_text())
        trace["distributedInfo"] = {"rank": rank, "world_size": 4}
        (tmp_path / f"{rank}.json").write_text(json.dumps(trace))
    report = explain(tmp_path)
    assert {f["rank"] for f in report["findings"] if f["cause"] == "late-rank"} == {1, 3}
    (fix,) = [fix for fix in report["fixes"] if fix["all_ranks"]]
    assert fix["saving_per_step_ns"] == pytest.approx(6_000_000, rel=0.02)


def test_one_long_delay_among_many_short_ones_is_said_to_be_one(tmp_path):
    for rank in range(2):
        p, start = Program(), 1000
        for step in range(20):
            late_us = 500_000 if step == 10 else 500
            p.now = start
            p.compute(1000 + rank * late_us, "load")
            p.launch(start + 1080 + late_us - p.now - 7, name="ncclDevKernel_AllReduce_Sum_f32_RING_LL")
            p.sync()
            p.regions.append((f"step {step}", start, p.now))
            start += 1100 + late_us
        trace = json.loads(p.write(tmp_path / f"{rank}.json").read_text())
        trace["distributedInfo"] = {"rank": rank, "world_size": 2}
        (tmp_path / f"{rank}.json").write_text(json.dumps(trace))
    (late,) = [finding for finding in explain(tmp_path)["findings"] if finding["cause"] == "late-rank"]
    assert (late["rank"], late["count"]) == (1, 20)
    assert "one of those cost the most" in late["evidence"][0]["message"]


def test_a_range_that_ends_in_a_gap_has_a_path_and_a_what_if(tmp_path):
    p = Program()
    p.launch(100)
    p.compute(60_000, "load")
    p.launch(100)
    flags = ("--from", "10ms", "--to", "30ms", "--critical-path", "--what-if", "load=2x")
    report = explain(p.write(tmp_path / "t.json"), *flags)
    assert report["critical_path"]["names"] == [{"kind": "region", "name": "load", "ns": 20_000_000}]
    assert pick(report["what_if"], "length_ns", "new_length_ns") == (20_000_000, 10_000_000)


def test_a_stall_in_few_steps_fails_the_baseline(tmp_path):
    def body(p, step, stall_us):
        p.compute(stall_us if step % 10 == 5 else 0)
        p.launch(1000)
        p.sync()

    before, after = (
        Program().steps(50, lambda p, step, us=us: body(p, step, us)).write(tmp_path / f"{us}.json")
        for us in (0, 20_000)
    )
    assert "FAIL  baseline step" in run("check", after, "--baseline", before, status=1).out


@needs_corpus
def test_fixes_are_in_the_order_of_their_stated_savings_and_no_evidence_reads_alike():
    # One slow step gives host-busy the larger total.
    report = explain(CORPUS / "ml" / "resnet50-4-workers.json.gz")
    causes = [report["findings"][fix["finding"]]["cause"] for fix in report["fixes"]]
    assert causes == ["launch-bound", "pageable-memory", "host-busy"]
    savings = [fix["saving_per_step_ns"] for fix in report["fixes"]]
    assert savings == sorted(savings, reverse=True)
    messages = [each["message"] for finding in report["findings"] for each in finding["evidence"]]
    assert len(set(messages)) == len(messages)
