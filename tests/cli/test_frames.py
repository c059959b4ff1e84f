"""The frame rate, what limits it and the causes of hitches, on simulated games whose truth is known."""

import json
import random
import re

import pytest
from simulated import PAGEABLE, Program
from support import CORPUS, needs_corpus, pick, region, run, write_trace


def frames(*args):
    return json.loads(run("frames", "--json", *args).out)


def findings(trace):
    return {
        finding["cause"]: finding for finding in json.loads(run("explain", "--json", trace).out)["findings"]
    }


def game(path, body, count=120):
    program = Program()
    for number in range(count):
        start = program.now
        body(program, number)
        program.regions.append(("frame", start, program.now))
    return program.write(path)


def call(program, name, us):
    program.calls.append((name, program.now, program.now + us))
    program.now += us


def draw(program, shadow=1000, lighting=6000):
    program.launch(shadow, name="shadow")
    program.launch(lighting, name="lighting")


def gpu_bound(program, _, lighting=6000):
    draw(program, lighting=lighting)
    program.compute(2000)
    program.sync()


def cpu_bound(program, _):
    draw(program)
    program.compute(12000)
    program.sync()


def in_turn(program, _):
    program.compute(6000)
    draw(program)
    program.sync()


def held_by_present(program, _):
    draw(program, 100, 500)
    call(program, "vkQueuePresentKHR", 23000)


@pytest.mark.parametrize("seed", range(6))
def test_rate_lows_and_jitter_are_those_of_the_times_between_frames(seed, tmp_path):
    chance = random.Random(seed)
    times = [chance.choice((5000, 9000, 9500, 40000)) + chance.randrange(900) for _ in range(500 * seed + 50)]
    starts = [1000 + sum(times[:i]) for i in range(len(times) + 1)]
    # A frame's own length is shorter, as the program rests between frames.
    trace = write_trace(tmp_path / "rests.json", [region("frame", start, 3000) for start in starts])
    series = frames(trace)["series"][0]

    def low(part):
        slowest = sorted(times, reverse=True)[: len(times) // part]
        return pytest.approx(1e6 * len(slowest) / sum(slowest)) if slowest else None

    median = sorted(times)[(len(times) - 1) // 2]
    changes = [abs(b - a) for a, b in zip(times, times[1:], strict=False)]
    assert pick(series, "fps", "low_1_fps", "low_01_fps", "jitter_ns", "stutters") == (
        pytest.approx(1e6 * len(times) / sum(times)),
        low(100),
        low(1000),
        1000 * sum(changes) // len(changes),
        sum(time > 2 * median for time in times),
    )
    assert pick(series, "limited_by", "gpu_busy_ns", "passes", "shown") == (None, None, [], None)


@pytest.mark.parametrize(
    ("body", "limit"), [(gpu_bound, "gpu"), (cpu_bound, "cpu"), (in_turn, "both"), (held_by_present, "waiting")]
)
def test_what_limits_the_rate_is_not_decided_by_one_hitch(body, limit, tmp_path):
    def with_hitch(program, number):
        program.compute(5_000_000 if number == 60 else 0)
        body(program, number)

    series = frames(game(tmp_path / "game.json", with_hitch))["series"][0]
    assert pick(series, "limited_by", "stutters") == (limit, 1)


def reads_back(program):
    program.copy(10, stream=13, memory=PAGEABLE)


def maps(program):
    call(program, "glMapBufferRange", program.free[13] + 20 - program.now)


@pytest.mark.parametrize(("stall", "name"), [(reads_back, "cudaMemcpyAsync"), (maps, "glMapBufferRange")])
def test_a_copy_that_the_gpu_holds_is_a_wait(stall, name, tmp_path):
    def body(program, _):
        program.compute(6000)
        draw(program)
        stall(program)

    series = frames(game(tmp_path / "game.json", body))["series"][0]
    assert pick(series, "limited_by", "host_ns") == ("both", pytest.approx(6_000_000, rel=0.01))
    assert f", mostly in {name}." in series["limit_message"]


def test_a_slow_map_beside_the_gpus_work_is_no_wait(tmp_path):
    def body(program, _):
        draw(program)
        call(program, "glMapBufferRange", 5000)
        program.compute(7000)

    assert pick(frames(game(tmp_path / "game.json", body))["series"][0], "limited_by", "host_ns") == (
        "cpu",
        12_008_000,
    )


def test_with_no_one_limit_the_parts_are_told(tmp_path):
    def body(program, _):
        program.compute(2000)
        draw(program, 1000, 3000)
        program.sync()
        call(program, "vkQueuePresentKHR", 4700)

    text = " ".join(run("frames", game(tmp_path / "game.json", body)).out.split())
    assert "No one thing limits the rate: the thread is outside any wait for 18.7%" in text


def test_a_slow_draw_is_named_with_its_region(tmp_path):
    def body(program, number):
        if number == 20:
            program.regions.append(("water", program.now, program.now + 90000))
            call(program, "glDrawArrays", 90000)
        gpu_bound(program, number)

    late = [frame for frame in frames(game(tmp_path / "game.json", body, 40))["frames"] if frame["late"]]
    assert [frame["message"] for frame in late] == ["held up, in glDrawArrays under water, perhaps to compile"]


def test_a_slow_submit_is_not_taken_for_compiling(tmp_path):
    def body(program, number):
        if number == 20:
            call(program, "vkQueueSubmit", 90000)
        gpu_bound(program, number)

    trace = game(tmp_path / "game.json", body, 40)
    assert [row["message"] for row in frames(trace)["frames"] if row["late"]] == ["held up, in vkQueueSubmit"]
    busy = findings(trace)["host-busy"]
    assert "vkQueueSubmit" in busy["message"] and "compil" not in busy["advice"]


@pytest.mark.parametrize("present_waits", [False, True])
def test_a_wait_while_loading_is_not_blamed_for_later_frames(tmp_path, present_waits):
    def body(program, number):
        if number == 0:
            program.launch(200_000, name="load")
            call(program, "vkQueueWaitIdle", 200_010)
        program.compute(3000)
        program.launch(1000)
        call(program, "vkQueuePresentKHR", 1500 if present_waits else 20)
        program.now += 1000

    waits = findings(game(tmp_path / "game.json", body, 100)).get("host-sync", {"ns": 0})
    assert waits["ns"] < 10_000_000


def test_compilations_in_a_row_are_one_example(tmp_path):
    def body(program, number):
        for _ in range(50 * (number == 20)):
            call(program, "vkCreateComputePipelines", 2000)
            program.now += 5
        gpu_bound(program, number)

    busy = findings(game(tmp_path / "game.json", body, 40))["host-busy"]
    assert "vkCreateComputePipelines under frame, during 1 idle gap" in busy["message"]
    assert busy["evidence"][0]["end_ns"] - busy["evidence"][0]["start_ns"] >= 100_000_000


def test_a_burst_of_allocations_is_not_said_to_be_one(tmp_path):
    def body(program, number):
        for _ in range(50 * (number == 20)):
            call(program, "vkAllocateMemory", 2000)
        gpu_bound(program, number)

    assert "during 1 idle gap" in findings(game(tmp_path / "game.json", body, 40))["allocation"]["message"]


def test_a_first_frame_that_loads_can_be_left_out(tmp_path):
    def body(program, number):
        program.compute(0 if number else 900_000)
        gpu_bound(program, number)

    trace = game(tmp_path / "game.json", body)
    (start,) = re.findall(r"--from (\S+) leaves it out", run("frames", trace).out)
    assert pick(frames(trace, "--from", start)["series"][0], "frames", "stutters") == (119, 0)


def test_the_reasons_add_up_to_the_late_frames(tmp_path):
    def body(program, number):
        if number % 5 == 4:
            call(program, f"load{number}", 50000)
        gpu_bound(program, number)

    assert re.search(r"\n +3  other reasons\n", run("frames", game(tmp_path / "game.json", body, 40)).out)


def test_the_costliest_passes(tmp_path):
    trace = game(tmp_path / "game.json", gpu_bound)
    series = frames(trace)["series"][0]
    assert [pick(each, "name", "count", "per_frame_ns") for each in series["passes"]] == [
        ("lighting", 120, 6_000_000),
        ("shadow", 120, 1_000_000),
    ]
    assert series["gpu_busy_ns"] == 7_000_000
    assert re.search(r"6\.000 ms +85\.7% +120 +kernel +lighting", run("frames", trace).out)


@pytest.mark.parametrize(
    ("name", "cause", "message"),
    [
        ("vkCreateComputePipelines", "compiling", "300.0 ms in 400 pipeline creations"),
        ("vkAllocateMemory", "allocating", "300.0 ms in 400 allocations"),
        ("vkCreateSwapchainKHR", "swapchain", "300.0 ms in 400 swapchain changes"),
        ("cudaModuleLoad", "unknown", "held up, in cudaModuleLoad"),
    ],
)
def test_a_hitch_names_its_calls(name, cause, message, tmp_path):
    def body(program, number):
        for _ in range(400 if number == 20 else 0):
            call(program, name, 750)
        gpu_bound(program, number)

    late = [frame for frame in frames(game(tmp_path / "game.json", body, 40))["frames"] if frame["late"]]
    assert [pick(frame, "cause", "message") for frame in late] == [(cause, message)]


def test_explain_advises_on_compiling(tmp_path):
    def body(program, number):
        for _ in range(400 if number == 20 else 0):
            call(program, "vkCreateComputePipelines", 75)
        gpu_bound(program, number)

    findings = json.loads(run("explain", "--json", game(tmp_path / "game.json", body, 40)).out)["findings"]
    finding = next(each for each in findings if each["cause"] == "host-busy")
    assert finding["message"].startswith("The driver was compiling in vkCreateComputePipelines")
    assert finding["advice"].startswith("Compile while loading")


def test_a_slow_pass_is_the_one_that_grew_and_not_the_largest(tmp_path):
    def body(program, number):
        draw(program, shadow=5900 if number == 20 else 1000)
        program.sync()

    late = [frame for frame in frames(game(tmp_path / "game.json", body, 40))["frames"] if frame["late"]]
    assert [pick(frame, "cause", "within") for frame in late] == [("own-gpu", "shadow")]


def test_compiling_on_other_threads_is_told_but_not_blamed(tmp_path):
    lengths = [310000 if number == 20 else 10000 for number in range(40)]
    events = [region("frame", 1000 + sum(lengths[:i]), length) for i, length in enumerate(lengths)]
    events += [
        region("vkCreateGraphicsPipelines", 201000, 300000, tid=tid, cat="cuda_runtime") for tid in (2, 3)
    ]
    late = [frame for frame in frames(write_trace(tmp_path / "pool.json", events))["frames"] if frame["late"]]
    assert [pick(frame, "cause", "message") for frame in late] == [
        ("unknown", "work or sleep, while other threads spent 300.0 ms in 2 pipeline creations")
    ]


def test_diff_and_check_see_a_new_hitch_and_a_slower_pass(tmp_path):
    def hitching(program, number):
        program.compute(25000 if number == 100 else 0)
        gpu_bound(program, number)

    good = game(tmp_path / "good.json", gpu_bound, 300)
    hitch = game(tmp_path / "hitch.json", hitching, 300)
    slow = game(tmp_path / "slow.json", lambda program, number: gpu_bound(program, number, 9000), 300)

    def verdicts(other):
        report = json.loads(run("diff", "--json", good, other).out)
        assert pick(report["b"], "frames", "limited_by") == (300, "gpu")
        return {row["name"]: row["verdict"] for row in report["frames"]}

    assert set(verdicts(good).values()) == {"noise"}
    assert pick(verdicts(hitch), "rate", "1% low", "GPU") == ("noise", "slower", "noise")
    assert pick(verdicts(slow), "rate", "CPU", "GPU") == ("slower", "noise", "more")
    assert re.search(r"slower +1 +kernel +lighting", run("diff", good, slow).out)

    run("check", good, "--baseline", good, "--min-fps", "140", "--min-low-fps", "140")
    run("check", hitch, "--min-fps", "140")
    assert "FAIL  1% low" in run("check", hitch, "--min-low-fps", "140", status=1).out
    assert "FAIL  baseline frames" in run("check", hitch, "--baseline", good, status=1).out
    assert "The GPU limits" in run("check", slow, "--min-fps", "140", "--width", "300", status=1).out


def test_loading_hides_no_regression_and_is_none(tmp_path):
    def run_of(loading, lighting):
        def body(program, number):
            program.compute(0 if number else loading)
            gpu_bound(program, number, lighting)

        return game(tmp_path / f"{loading}-{lighting}.json", body)

    good = run_of(900_000, 6000)
    assert "FAIL  baseline frames" in run("check", run_of(900_000, 8000), "--baseline", good, status=1).out
    run("check", run_of(2_000_000, 6000), "--baseline", good)


def test_a_run_that_drew_nothing_fails_against_one_that_did(tmp_path):
    program = Program()
    draw(program)
    crashed, good = program.write(tmp_path / "crashed.json"), game(tmp_path / "good.json", gpu_bound)
    assert "120 frames, and this run has none" in run("check", crashed, "--baseline", good, status=1).out


def test_a_limit_on_a_rate_that_the_trace_cannot_give_fails(tmp_path):
    short = game(tmp_path / "short.json", gpu_bound, 50)
    assert "takes 100 frames" in run("check", short, "--min-low-fps", "1", status=1).out
    none = write_trace(tmp_path / "none.json", [region("work", 1, 5)])
    assert "no frames" in run("check", none, "--min-fps", "1", status=1).out
    assert "frames a second" in run("check", short, "--min-fps", "fast", status=2).err


@needs_corpus
def test_jobs_leads_with_the_shares_and_the_whole_jobs():
    lines = run("jobs", CORPUS / "ftrace" / "amdgpu_trace.zip").out.splitlines()
    assert lines[0].startswith("Who held each ring")
    first = lines.index("Jobs") + 2
    assert not any(" - " in line[:44] for line in lines[first : first + 20])
    assert sum(bool(re.match(r" +\d+\.\d{6} ", line)) for line in lines) == 639 + 2 + 142


@needs_corpus
def test_explain_says_whose_jobs_it_chose():
    text = " ".join(run("explain", CORPUS / "ftrace" / "amdgpu_trace.zip").out.split())
    assert "for RenderThread (pid 25155)" in text
    assert "--pid 1150 gives that of amdgpu_cs:0" in text
    device = json.loads(run("explain", "--json", CORPUS / "ftrace" / "kgsl-excerpt.txt").out)["devices"][0]
    # The six jobs cover 1.425 + 0.925 + 1.102 + 0.928 ms of 24.694.
    assert pick(device, "pid", "span_ns", "idle_ns") == (None, 24_694_000, 20_314_000)


@needs_corpus
def test_faster_code_does_not_save_the_sleep_beside_it():
    report = json.loads(run("explain", "--json", "--pid", "1150", CORPUS / "ftrace" / "amdgpu_trace.zip").out)
    busy = next(each for each in report["findings"] if each["cause"] == "host-busy")
    assert 0 < busy["saving_ns"] < 2 * busy["ns"]
