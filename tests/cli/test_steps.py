"""How steps are found and timed."""

import json
import random
from itertools import pairwise

import pytest
from simulated import PINNED, Program
from support import (
    CORPUS,
    LINK_GPULINE,
    kernel,
    needs_corpus,
    notes,
    pick,
    record,
    region,
    run,
    start,
    write_trace,
)

DECODE = "execute_context_0(0)_generation_8(8)"
PREFILL = "execute_context_1(512)_generation_7(7)"


def explain(*args):
    return json.loads(run("explain", "--json", *args).out)


def steps(*args):
    return explain(*args)["steps"]


def column(found, key):
    """In microseconds."""
    return [step[key] and step[key] / 1000 for step in found["list"]]


def annotated(names, body):
    p = Program()
    for number, name in enumerate(names):
        before = p.now
        body(p, number)
        p.regions.append((name, before, p.now))
    return p


def running_ahead(p, _):
    p.launch(1000)
    p.compute(96)


def launch(number, ts, start_us, dur, tid=1, pid=1, stream=7, name="work"):
    """A call, and the kernel that it launched."""
    call = region("cudaLaunchKernel", ts, 1, tid, pid, cat="cuda_runtime", args={"correlation": number})
    return [call, kernel(name, start_us, dur, stream, 100 + pid, device=pid, stream=stream, correlation=number)]


def test_a_step_lasts_until_its_work_is_done_however_far_the_host_runs_ahead(tmp_path):
    trace = Program().steps(5, running_ahead).write(tmp_path / "t.json")
    found = steps(trace)
    assert column(found, "length_ns") == [1007, 1000, 1000, 1000, 1000]
    assert (column(found, "host_ns"), column(found, "gpu_busy_ns")) == ([100] * 5, [1000] * 5)
    assert column(found, "start_ns")[1:] == column(found, "end_ns")[:-1]
    assert [step["name"] for step in found["list"]] == [f"step {number}" for number in range(5)]
    assert "took 1.000 ms" in run("check", trace, "--max-step", "500us", status=1).out


def test_a_job_in_the_background_leaves_the_steps_their_lengths(tmp_path):
    events = launch(1000, 505, 510, 2000, stream=8, name="background")
    for step in range(40):
        begin = 100 * (step + 1)
        events += [region("step", begin, 20), *launch(step + 1, begin + 1, begin + 10, 50)]
    assert column(steps(write_trace(tmp_path / "t.json", events)), "length_ns") == [60] + [100] * 39


def test_steps_that_end_together_share_their_time(tmp_path):
    """Each fifth launches a job on a second stream, and those go on long after the loop."""
    events = []
    for step in range(40):
        begin = 10 * (step + 1)
        events += [region("step", begin, 8), *launch(step + 1, begin + 1, begin + 2, 1)]
        if step % 5 == 0:
            events += launch(100 + step, begin + 3, 20 + 1000 * step, 5000, stream=8)
    found = steps(write_trace(tmp_path / "t.json", events))
    assert (found["median_ns"], column(found, "length_ns")[5:]) == (1_000_000, [1000] * 35)


def test_steps_whose_work_has_not_run_are_left_out(tmp_path):
    events = []
    for step in range(60):
        call, work = launch(step + 1, 10 * step + 11, 20 + 1000 * step, 1000)
        events += [region("step", 10 * step + 10, 8), call, *([work] if step < 20 else [])]
    found = steps(write_trace(tmp_path / "t.json", events))
    assert (found["count"], found["warm_up"], found["median_ns"]) == (19, 0, 1_000_000)


def test_a_backlog_is_no_background_where_its_last_kernels_are_missing(tmp_path):
    events = []
    for step in range(60):
        begin = 10 * (step + 1)
        events += [region("step", begin, 8), *launch(2 * step + 1, begin + 1, begin + 2, 1, stream=8)]
        events += launch(2 * step + 2, begin + 3, 20 + 1000 * step, 1000) if step < 40 else []
    assert column(steps(write_trace(tmp_path / "t.json", events)), "length_ns")[1:39] == [1000] * 38


@pytest.mark.parametrize("seed", range(6))
def test_steps_own_what_any_thread_of_their_process_launched_on_any_stream(seed, tmp_path):
    """The search along streams, against the definition. Some calls are lost, and another process runs too."""
    chance, events, free, expected, now, end = random.Random(seed), [], {}, [], 10, 10
    for _ in range(30):
        began, work = now, []
        for _ in range(chance.choice([0, 1, 5, 60])):
            now += 2
            pid, stream = chance.choice([(1, 7), (1, 7), (1, 8), (1, 9), (2, 7)])
            begin = max(now, free.get((pid, stream), 0))
            free[pid, stream] = begin + chance.choice([1, 3, 40])
            pair = launch(
                len(events) + 1, now, begin, free[pid, stream] - begin, chance.choice([1, 2]), pid, stream
            )
            is_lost = len(events) > 40 and chance.random() < 0.2
            events += pair[1:] if is_lost else pair
            work += [range(begin, free[pid, stream])] if pid == 1 and not is_lost else []
        now += 200
        events.append(region("step", began, now - began))
        end = max([end, now, *(each.stop for each in work)])
        expected.append((end - 10, len(set().union(*work)) or None))
        now += 3
    found = steps(write_trace(tmp_path / "t.json", events))
    listed = list(zip(column(found, "end_ns"), column(found, "gpu_busy_ns"), strict=True))
    is_stump = expected[-1][1] is None and len(listed) == 29
    assert listed == expected[: len(expected) - is_stump]


@pytest.mark.parametrize("is_recorded", [True, False])
def test_the_first_step_counts_from_the_end_of_the_work_before_it(is_recorded, tmp_path):
    events = [region("step", 1, 100), *launch(1, 10, 5001, 2000)]
    events += [kernel("earlier", 2, 4999, 7, 101, device=1, stream=7, correlation=99)] * is_recorded
    (step,) = steps(write_trace(tmp_path / "t.json", events))["list"]
    assert pick(step, "start_ns", "length_ns", "host_ns") == (5_000_000, 2_000_000, 100_000)


@pytest.mark.parametrize(
    ("name", "phase"),
    [
        (DECODE, "decode"),
        (PREFILL, "prefill"),
        ("execute_32_context_0(sq0sk0sqsq0sqsk0)_generation_32(sq32sk64sqsq32sqsk64)", "decode"),
        ("execute_new_2_cached_30", "prefill"),
        ("step[DECODE bs=32]", "decode"),
        ("step[EXTEND bs=2 toks=64]", "prefill"),
        ("scheduler.run_batch", None),
        ("[pl][profile]run_training_batch", None),
        ("[pl][profile][Strategy]DDPStrategy.validation_step", None),
        ("iteration#mainloop", None),
    ],
)
def test_the_annotations_of_frameworks(name, phase, tmp_path):
    found = steps(annotated([name] * 3, running_ahead).write(tmp_path / "t.json"))
    assert pick(found, "source", "name", "count", "phase") == ("annotations", name, 3, phase)


@pytest.mark.parametrize(("key", "expected"), [("step_num", 4), ("iteration", 4), ("layer", None)])
def test_a_region_of_any_name_is_a_step_if_it_is_numbered_as_one(key, expected, tmp_path):
    events = [region(f"train {i}", 1000 + 100 * i, 90, args={key: str(i)}) for i in range(4)]
    events += [region("load", 1 + i, 1) for i in range(900)]
    assert (steps(write_trace(tmp_path / "t.json", events)) or {}).get("count") == expected


def test_among_nested_loops_the_outer_one_gives_the_steps_unless_it_is_of_epochs(tmp_path):
    events = [region("epoch", 1 + 4000 * i, 4000, args={"iteration": i}) for i in range(2)]
    events += [region("advance", 2 + 1000 * i, 900, args={"iteration": i}) for i in range(8)]
    events += [region("iteration", 3 + 1000 * (i // 5) + 100 * (i % 5), 90) for i in range(40)]
    assert pick(steps(write_trace(tmp_path / "t.json", events)), "name", "count") == ("advance", 8)


def test_steps_at_any_depth_are_one_loop(tmp_path):
    """Each round leaves a region open."""
    events = [region("step", 10 + 100 * i, 90) for i in range(50)]
    events += [{"ph": "B", "name": "open", "pid": 1, "tid": 1, "ts": 5 + 100 * i} for i in range(50)]
    assert pick(steps(write_trace(tmp_path / "t.json", events)), "count", "median_ns") == (50, 100_000)


def serving(path, slow=None):
    def body(p, number):
        p.launch((9000 if number % 4 == 0 else 1000) + 500 * (number == slow), name="attention")
        p.compute(96)

    return annotated([DECODE if number % 4 else PREFILL for number in range(20)], body).write(path)


def test_prefill_and_decode_are_judged_apart(tmp_path):
    trace = serving(tmp_path / "t.json", slow=6)
    found = steps(trace)
    phases = [pick(phase, "phase", "count", "median_ns") for phase in found["phases"]]
    assert phases == [("prefill", 5, 9_000_000), ("decode", 15, 1_000_000)]
    assert pick(found, "warm_up", "median_ns", "slow_count") == (0, 1_000_000, 1)
    assert pick(found["slow"][0], "index", "difference", "difference_ns") == (6, "attention", 500_000)
    assert "15 decode steps of usually 1.000 ms and 5 prefill steps" in run("explain", trace).out
    run("check", trace, "--max-step", "2ms", status=1)
    run("check", trace, "--max-step", "2ms", "--step", "context_0")
    assert steps(trace, "--step", "context_1")["median_ns"] == 9_000_000


def layers(p, count=12, uploads=False):
    p.launch(10, name="embed")
    for _ in range(count):
        if uploads:
            p.copy(20, stream=13, memory=PINNED)
        p.launch(50, name="attention")
        p.launch(80, name="mlp")
    p.launch(10, name="head")
    p.sync()
    return p


@pytest.mark.parametrize("uploads", [False, True])
def test_layers_are_not_steps(uploads, tmp_path):
    p = layers(Program(), uploads=uploads)
    for passes in (1, 2):
        report = explain(p.write(tmp_path / f"{passes}.json"))
        assert report["steps"] is None
        assert "layers" in report["why_no_steps"]
        layers(p, uploads=uploads)
    assert pick(steps(p.write(tmp_path / "3.json")), "source", "name", "count") == ("kernels", "embed", 3)


def test_the_range_is_applied_to_the_steps_of_the_whole_trace(tmp_path):
    trace = Program().steps(6, lambda p, _: layers(p)).write(tmp_path / "t.json")
    whole = steps(trace)["list"]
    assert steps(trace, "--from", whole[1]["start_ns"] + 1, "--to", whole[4]["end_ns"])["list"] == whole[2:5]
    inside = ("--from", whole[2]["start_ns"] + 1000, "--to", whole[2]["end_ns"] - 1000)
    assert steps(trace, *inside) is None
    assert "The range holds no whole step" in run("explain", trace, *inside).out
    assert "no whole step" in run("check", trace, *inside, "--step", "step", "--max-step", "1s", status=1).out


def test_more_steps_than_the_budget_holds_are_noted_and_a_range_reaches_the_rest(tmp_path):
    trace = write_trace(tmp_path / "t.json", [region("step", 1 + 10 * i, 10) for i in range(40_000)])
    report = explain(trace, "--memory", "4M")
    assert "too-many-steps" in notes(report)
    assert report["steps"]["count"] == len(report["steps"]["list"]) + report["steps"]["unlisted"]
    late = explain(trace, "--memory", "4M", "--from", "399ms")
    assert (late["steps"]["count"], notes(late).get("too-many-steps")) == (100, None)


def test_start_up_is_set_apart_and_a_slow_step_says_what_differed(tmp_path):
    def body(p, step):
        p.launch(10, name="first")
        if step == 0:
            p.call("Malloc", 50_000)
        p.launch(3000 if step == 7 else 1000, name="gemm")
        p.sync()

    report = explain(Program().steps(12, body).write(tmp_path / "t.json"))
    assert pick(report["steps"], "source", "count", "warm_up", "slow_count") == ("annotations", 12, 1, 1)
    assert pick(report["steps"]["slow"][0], "index", "difference", "difference_ns") == (7, "gemm", 2_000_000)
    first = report["findings"][0]
    assert (first["cause"], first["startup_ns"], first["saving_per_step_ns"]) == ("allocation", first["ns"], 0)


def test_steps_inside_a_warm_up_are_start_up_however_long(tmp_path):
    events = [region("Warm-up", 1, 500), *(region("step", 2 + 100 * i, 98) for i in range(8))]
    trace = write_trace(tmp_path / "t.json", events)
    assert pick(steps(trace), "count", "warm_up") == (8, 5)
    assert "warm-up" in explain(trace, "--to", "400us")["why_no_steps"]


def test_steps_whose_work_was_lost_are_no_evidence(tmp_path):
    p = Program().steps(10, lambda p, _: (p.launch(900), p.compute(996)))
    del p.work[3:6]
    found = steps(p.write(tmp_path / "t.json"))
    assert column(found, "length_ns")[:6] == [1000, 1000, 1000, None, None, None]
    assert pick(found, "median_ns", "slow_count") == (1_000_000, 0)


def test_the_stump_of_a_step_at_the_end_is_left_out(tmp_path):
    p = Program().steps(3, running_ahead)
    p.compute(5, "step 3")
    assert steps(p.write(tmp_path / "t.json"))["count"] == 3


def ranks(folder, order):
    """One rank's steps are longer. Each runs a kernel on three streams at once, which is slow in step 5."""
    folder.mkdir()
    for rank, pace in enumerate(order):
        events, now = [], 1
        for step in range(9):
            us = pace + 2000 * (step == 5)
            events.append(region("step", now, 20))
            for stream in (7, 8, 9):
                events += launch(10 * step + stream, now + stream, now + 10, us, stream=stream)
            now += us + 10
        write_trace(folder / f"rank{rank}.json", events, distributedInfo={"rank": rank})
    return steps(folder)


def test_ranks_give_the_same_steps_in_any_order_and_a_reason_counts_once(tmp_path):
    found = ranks(tmp_path / "a", [1000, 1001, 1000])
    assert found == ranks(tmp_path / "b", [1001, 1000, 1000])
    assert found["median_ns"] == 1_011_000
    assert pick(found["slow"][0], "index", "difference", "difference_ns") == (5, "work", 2_000_000)


def test_steps_are_found_from_kernels_and_a_trace_with_no_calls_says_what_to_record(tmp_path):
    events = [kernel(name, 1000 * step + 50 * i + 1) for step in range(9) for i, name in enumerate("abbcb")]
    report = explain(write_trace(tmp_path / "t.json", events))
    assert pick(report["steps"], "source", "count", "median_ns") == ("kernels", 9, 1_000_000)
    (finding,) = report["findings"]
    assert pick(finding, "cause", "saving_ns") == ("unknown", None)
    assert "gpuline record" in finding["advice"]


def test_frames_are_the_steps_of_a_game_whose_physics_has_steps_too(tmp_path):
    events = [region("Frame", 1 + 1000 * i, 1000) for i in range(5)]
    events += [region("step", 2 + 1000 * (i // 4) + 20 * (i % 4), 10) for i in range(20)]
    assert pick(steps(write_trace(tmp_path / "t.json", events)), "name", "count") == ("Frame", 5)


FLYING = """
#include <gpuline/gpuline.h>
#include <unistd.h>
int main(void)
{
    for (int i = 0; i < 150; i++) {
        gpuline_begin_iteration("serve", i);
        usleep(4000);
        gpuline_end();
        gpuline_frame();
        if (i == 30)
            gpuline_snapshot();
    }
}
"""


@pytest.mark.records
def test_a_flight_recording_has_its_loop_for_steps_and_none_that_spans_its_gap(tmp_path):
    (tmp_path / "app.c").write_text(FLYING)
    start("cc", tmp_path / "app.c", *LINK_GPULINE, "-o", tmp_path / "app")
    trace, _ = record(tmp_path, tmp_path / "app", flags=("--last", "100ms"))
    found = steps(trace)
    assert found["name"] == "serve"
    longest = max(found["list"], key=lambda step: step["end_ns"] - step["start_ns"])
    assert pick(longest, "length_ns", "is_measured") == (None, False)
    assert found["cut"] >= 1
    assert longest["start_ns"] not in [slow["start_ns"] for slow in found["slow"]]


@needs_corpus
@pytest.mark.parametrize(
    ("name", "count", "median_ms", "busy_ns"),
    [
        ("ml/qwen-h100", 1, None, 31_905_473),
        ("ml/qwen-mi300", 1, None, 29_743_938),
        ("ml/timesformer-h100", 1, 382.5, 158_433_174),
        ("ml/vllm-decode", 1, 10.7, 10_717_708),
        ("ml/vllm-prefill", 1, 156.5, 156_085_793),
        ("ml/resnet50-4-workers", 6, 126.7, None),
        ("chrome-json/kineto-2021-v100-resnet50", 6, 177.4, None),
        ("chrome-json/kineto-mi300x-resnet", 3, 19.0, None),
        ("chrome-json/kineto-mi300x-graph", 1, None, None),
    ],
)
def test_real_steps(name, count, median_ms, busy_ns):
    found = steps(CORPUS / f"{name}.json.gz")
    assert pick(found, "source", "count", "warm_up") == ("annotations", count, 0)
    assert median_ms in (None, round(found["median_ns"] / 1e6, 1))
    assert busy_ns in (None, found["list"][0]["gpu_busy_ns"])


@needs_corpus
def test_a_real_host_that_runs_ahead_and_then_waits():
    found = steps(CORPUS / "chrome-json" / "kineto-v100-overlap.json.gz")
    assert [round(us / 1000) for us in column(found, "length_ns")[1:]] == [117, 115, 123, 117, 116]
    assert found["slow_count"] == 0


@needs_corpus
@pytest.mark.parametrize("name", ["nsys/2026.2-h100-2gpu-nvtx.sqlite", "rocprof/v3-decode"])
def test_real_layers_are_not_steps(name):
    assert steps(CORPUS / name) is None


def test_a_range_does_not_change_the_number_of_a_step(tmp_path):
    starts = [100 * i + (200 if i > 15 else 0) for i in range(21)]
    trace = write_trace(tmp_path / "a.json", [region("step", a, b - a) for a, b in pairwise(starts)])
    for flags, first in (((), 0), (("--from", "1ms"), 10)):
        assert "Step 15, at 1.500 ms" in run("explain", trace, *flags).out
        assert steps(trace, *flags)["first_number"] == first
