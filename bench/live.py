"""A trace that is made while its program runs: how soon it can be seen, and what that costs the program."""

import contextlib
import json
import math
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from measuring import (
    GPULINE,
    PROGRAMS,
    ROOT,
    Result,
    Word,
    against,
    in_browser,
    output,
    seconds,
    seconds_and_peak,
    summary,
)
from parallel import build_halo
from scale import BUDGET_MIB, PEAK_LIMIT_MB
from search import searches

MANY_NAMES = PROGRAMS / "many_names"
CUDA_LOOP = PROGRAMS / "cuda_loop"
GPU_RECORDING = ROOT / "build" / "tests" / "gpu_recording"
FAST_RATE = 3_000_000
STEADY_GPU_RATE = 1_000_000
GPU_SECONDS_BY_RATE = {500_000: (3, 20), STEADY_GPU_RATE: (3, 20), FAST_RATE: (2, 8)}
GPU_RECORDING_SIZES = {"10 M": 10**7, "100 M": 10**8}
HALO_STEPS = (40_000, 240_000)
AFTERWARDS = {"GPULINE_SORT_ALL": "1"}
SCREENS = 10
LAMMPS_SECONDS = int(os.environ.get("GPULINE_BENCH_SECONDS", "480"))
STRETCHES_IN_TURN = 3
ROUNDS_MIN = 30  # for an interval that takes the mean to be normal


@contextlib.contextmanager
def recording(trace: Path, *words: Word, env: dict[str, str] | None = None) -> Iterator[subprocess.Popen[str]]:
    """gpuline record in the background. It is told to end if it has not."""
    trace.unlink(missing_ok=True)
    command = [str(word) for word in (GPULINE, "record", "-q", "-o", trace, *words)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=os.environ | (env or {})
    ) as launcher:
        try:
            yield launcher
        finally:
            launcher.terminate()
            launcher.communicate()


def lines_of(process: subprocess.Popen[str]) -> Iterator[str]:
    assert process.stdout
    return process.stdout


class Ending(NamedTuple):
    """Seconds: that the program ran, and from its exit until the trace has its name and until gpuline ends."""

    ran: float
    named: float
    ended: float


def run_to_end(trace: Path, *command: Word, env: dict[str, str] | None = None) -> Ending:
    """The command's last act is to print the time, or an empty line."""
    os.sync()
    with recording(trace, "--", *command, env=env) as launcher:
        started = time.monotonic()
        exited = float(next(lines_of(launcher)).strip() or time.monotonic())
        while not trace.exists() and launcher.poll() is None:
            time.sleep(0.002)
        named = time.monotonic()
        launcher.wait()
        return Ending(exited - started, named - exited, time.monotonic() - exited)


def exit_to_trace(scratch: Path) -> Iterator[Result]:
    trace = scratch / "a.gpuline"
    for length in (3, 30, 100) if "--billion" in sys.argv else (3, 30):
        events = length * FAST_RATE
        _, named, ended = run_to_end(trace, MANY_NAMES, events, FAST_RATE)
        is_whole = summary(trace)["events"] == events + 1
        figure = f"{named:.2f} s{'' if is_whole else ', with events LOST'}; {ended:.2f} s until gpuline ends"
        if length <= 30:
            afterwards = run_to_end(trace, MANY_NAMES, events, FAST_RATE, env=AFTERWARDS).named
            figure += f"; {afterwards:.1f} s if made afterwards"
        yield Result(
            f"from exit to trace, after {length} s of 3 M events a second",
            figure,
            "<= 1 s",
            is_whole and named <= 1,
        )


def wait_for_trace(work: str, trace: Path, *command: Word) -> Result:
    """The run is described as it was, since a program may fall short of its pace. Any loss leaves a note."""
    ran, named, ended = run_to_end(trace, *command)
    report = summary(trace)
    notes = "".join(f"; NOTE {note['code']}" for note in report["notes"])
    afterwards = run_to_end(trace, *command, env=AFTERWARDS).named
    return Result(
        f"from exit to trace, after {report['events'] / 1e6:.1f} M events in {ran:.1f} s of {work}",
        f"{named:.2f} s; {ended:.2f} s until gpuline ends; {afterwards:.1f} s if made afterwards{notes}",
        "<= 1 s",
        not notes and named <= 1,
    )


def gpu_exit_to_trace(scratch: Path) -> Iterator[Result]:
    if not CUDA_LOOP.exists():
        yield Result("from exit to trace, after GPU work", "skipped: the CUDA toolkit's headers are absent")
        return
    work = "CUDA work and NVTX ranges"
    for rate, lengths in GPU_SECONDS_BY_RATE.items():
        for length in lengths:
            yield wait_for_trace(work, scratch / "a.gpuline", CUDA_LOOP, length * rate, rate)


def mpi_exit_to_trace(scratch: Path) -> Iterator[Result]:
    """The ranks take turns on one core, as the trace is made only on a core that is idle."""
    one_core: list[Word] = ["taskset", "-c", min(os.sched_getaffinity(0))]
    mpirun = (
        "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 -n 2"
    )
    command: list[Word] = [*one_core, "sh", "-c", f'{mpirun} "$@"; echo', "sh", build_halo(scratch)]
    for steps in HALO_STEPS:
        yield wait_for_trace("halo exchanges between two ranks", scratch / "a.gpuline", *command, steps)


def screens_of_top(trace: Path) -> list[tuple[float, float]]:
    screens = []
    with subprocess.Popen([GPULINE, "top", "--json", trace], stdout=subprocess.PIPE, text=True) as top:
        text = ""
        for line in lines_of(top):
            text += line
            with contextlib.suppress(json.JSONDecodeError):
                screen, text = json.loads(text), ""
                screens.append((time.monotonic(), (int(screen["origin_ns"]) + screen["to_ns"]) / 1e9))
            if len(screens) == SCREENS:
                break
        top.terminate()
    return screens


def longest_wait(screens: list[tuple[float, float]]) -> float:
    """Each is when it came, and when its last event was. An event that just misses one waits for the next."""
    raw_ahead = time.clock_gettime(time.CLOCK_MONOTONIC_RAW) - time.monotonic()
    return max(came + raw_ahead - last for (_, last), (came, _) in zip(screens[1:], screens[2:], strict=False))


def event_to_screen(scratch: Path) -> Iterator[Result]:
    trace = scratch / "a.gpuline"
    for rate in (100_000, FAST_RATE):
        for name, watch in (("top", screens_of_top), ("the viewer", lambda run: in_browser(run, "following"))):
            with recording(trace, "--", MANY_NAMES, 300 * rate, rate):
                time.sleep(3)
                wait = longest_wait(watch(trace))
            work = f"from an event to {name}, at {rate:,} a second"
            yield Result(work, f"{wait:.2f} s at the worst of {SCREENS - 2} screens", "<= 2 s", wait <= 2)


def whole_run_so_far(scratch: Path) -> Iterator[Result]:
    trace = scratch / "a.gpuline"
    for work, program, rate in (("regions", MANY_NAMES, FAST_RATE), ("CUDA work", CUDA_LOOP, STEADY_GPU_RATE)):
        for length in (3, 20) if program.exists() else ():
            with recording(trace, "--paused", "--", program, 600 * rate, rate):
                time.sleep(1)
                output(GPULINE, "start", trace)
                time.sleep(length)
                # Both commands are to read the same run, and the second must not have to share its cores.
                output(GPULINE, "stop", trace)
                convert: list[Word] = [GPULINE, "convert", trace, "-o", scratch / "so-far.gpuline"]
                from_maker, alone = seconds(*convert), seconds("env", "GPULINE_SORT_ALL=1", *convert)
            yield Result(
                f"the whole trace of a running program, after {length} s of {work} at {rate:,} events a second",
                f"{from_maker:.2f} s; {alone:.1f} s if it imports and sorts the run itself",
            )


def stored_recording(scratch: Path, events: int) -> tuple[Path, float, float]:
    """The trace of a recording with 100,000 names, and the seconds and peak MB that it took to store."""
    folder, stored = scratch / "raw", scratch / "recorded.gpuline"
    output(MANY_NAMES, events, env={"GPULINE_CONFIG": f"event-trace,no_drop,outdir={folder}"})
    (raw,) = folder.glob("*.recording")
    stored.unlink(missing_ok=True)
    os.sync()
    elapsed, peak_mb = seconds_and_peak(GPULINE, "convert", raw, "-o", stored, "--memory", f"{BUDGET_MIB}M")
    raw.unlink()
    return stored, elapsed, peak_mb


def storing_speed(work: str, rate: float, peak_mb: float, remark: str, exact: bool) -> Result:
    return Result(
        f"{work}, stored",
        f"{rate / 1e6:.1f} M a second; peak {peak_mb:.0f} MB{remark}",
        f">= 6 M; < {PEAK_LIMIT_MB:.0f} MB",
        exact and rate >= 6e6 and peak_mb < PEAK_LIMIT_MB,
    )


def recorded(scratch: Path) -> Iterator[Result]:
    sizes = {"10 M": 10**7, "100 M": 10**8} | ({"1 B": 10**9} if "--billion" in sys.argv else {})
    before = 0.0
    for label, events in sizes.items():
        stored, elapsed, peak_mb = stored_recording(scratch, events)
        exact = summary(stored)["events"] == events + 1
        work, remark = f"{label} recorded regions with 100,000 names", "" if exact else "; WRONG count"
        yield storing_speed(work, events / elapsed, peak_mb, remark, exact)
        if before:
            yield against(f"{label} recorded: time to store", elapsed, "a tenth of it", before, 11, exact)
        before = elapsed
    yield from searches(label, stored)


def recorded_gpu(scratch: Path) -> Iterator[Result]:
    """A simulated training run on two ranks, with every ordinary feature. Its devices have the host's clock."""
    raw, stored = scratch / "gpu.recording", scratch / "gpu.gpuline"
    convert: list[Word] = [GPULINE, "convert", raw, "-o", stored, "--memory", f"{BUDGET_MIB}M"]
    before = 0.0
    for label, events in GPU_RECORDING_SIZES.items():
        output(GPU_RECORDING, raw, 1, events, "all", "-offset", "-drift", "processes=2")
        runs = []
        for setting in ("--unset=GPULINE_SORT_ALL", "GPULINE_SORT_ALL=1"):
            stored.unlink(missing_ok=True)
            os.sync()
            runs.append((*seconds_and_peak("env", setting, *convert), summary(stored)))
        (elapsed, peak_mb, report), (sorted_elapsed, _, sorted_report) = runs
        exact = report == sorted_report and not report["notes"]
        remark = f"; {events / sorted_elapsed / 1e6:.1f} M if all is sorted{'' if exact else '; WRONG summary'}"
        yield storing_speed(f"{label} recorded events of a GPU run", events / elapsed, peak_mb, remark, exact)
        if before:
            yield against(f"{label} of a GPU run: time to store", elapsed, "a tenth of it", before, 11, exact)
        before = elapsed


def lammps_clock(launcher: subprocess.Popen[str]) -> Iterator[float]:
    """The seconds that its loop has run, after each 100 steps."""
    for line in lines_of(launcher):
        if found := re.fullmatch(r"\s*\d+00\s+([\d.]+)\s*", line):
            yield float(found[1])


def descendants_named(pid: int, name: str) -> list[int]:
    children = [
        int(child)
        for listed in Path(f"/proc/{pid}/task").glob("*/children")
        for child in listed.read_text().split()
    ]
    own = [child for child in children if Path(f"/proc/{child}/comm").read_text() == f"{name}\n"]
    return own + [found for child in children for found in descendants_named(child, name)]


def seconds_without_core(pids: list[int]) -> float:
    """As the kernel counts them, in all. A rank that waits for a core holds the others up."""
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) for pid in pids) / 1e9


class Turn(NamedTuple):
    seconds: float
    share_without_core: float


def take_turn(clock: Iterator[float], first: float, ranks: list[int]) -> Turn:
    began, waited = time.monotonic(), seconds_without_core(ranks)
    last = [next(clock) for _ in range(STRETCHES_IN_TURN)][-1]
    return Turn(last - first, (seconds_without_core(ranks) - waited) / (time.monotonic() - began))


def mean_and_doubt(values: list[float]) -> tuple[float, float]:
    """The doubt is half of a 95% interval."""
    return statistics.mean(values), 1.96 * statistics.stdev(values) / math.sqrt(len(values))


def median_and_doubt(values: list[float]) -> tuple[float, float]:
    """The doubt is the longer side of a 95% interval, from the values' order alone."""
    ordered, middle = sorted(values), statistics.median(values)
    beyond = max(int((len(values) - 1.96 * math.sqrt(len(values))) / 2) - 1, 0)
    return middle, max(middle - ordered[beyond], ordered[-1 - beyond] - middle)


def with_interval(value: float, doubt: float) -> str:
    return f"{value:+.2%} (95%: {value - doubt:+.2%} to {value + doubt:+.2%})"


def added_time(work: str, turns: list[Turn], baseline: list[Turn]) -> Result:
    """A virtual machine's own stalls swamp a mean, and a median would hide the rare ones that we cause. So the
    median change of a turn gets those added, as the kernel has counted them."""
    pairs = list(zip(turns, baseline, strict=True))
    changes = [turn.seconds / base.seconds - 1 for turn, base in pairs]
    steady = median_and_doubt(changes)
    stalls = mean_and_doubt([turn.share_without_core - base.share_without_core for turn, base in pairs])
    added, doubt = steady[0] + stalls[0], math.hypot(steady[1], stalls[1])
    usual = statistics.mean(base.seconds for base in baseline)
    plain = mean_and_doubt([(turn.seconds - base.seconds) / usual for turn, base in pairs])
    figure = (
        f"{with_interval(added, doubt)}, of which stalls {with_interval(*stalls)}; "
        f"the plain mean {with_interval(*plain)}; from {len(pairs)} rounds"
    )
    return Result(work, figure, "the whole interval <= +1%", len(pairs) >= ROUNDS_MIN and added + doubt <= 0.01)


def lammps_live(scratch: Path) -> Iterator[Result]:
    """Whole runs differ by far more than 1%. So one long run is switched between three states, in random turns
    of about a tenth of a second, and each turn is compared with its neighbours."""
    script = (ROOT / "tests" / "programs" / "melt.lammps").read_text().replace("0 40 0 8", "4 12 0 8")
    thermo = "thermo 100\nthermo_style custom step cpu\nthermo_modify flush yes"
    (scratch / "in").write_text(script.replace("thermo 250", thermo).replace("run 1000", "run 2000000000"))
    trace, ranks, chance = scratch / "lmp.gpuline", len(os.sched_getaffinity(0)), random.Random(1)
    mpirun: list[Word] = ["mpirun.openmpi", "--allow-run-as-root", "--use-hwthread-cpus", "-n", ranks]
    turns: dict[str, list[Turn]] = {"paused": [], "recorded": [], "made": []}
    with recording(trace, "--paused", "--", *mpirun, "lmp", "-in", scratch / "in", "-log", "none") as launcher:
        clock = lammps_clock(launcher)
        loop_start = -next(clock) + time.monotonic()
        (maker,), state = descendants_named(launcher.pid, "trace-maker"), "recorded"
        rank_pids = descendants_named(launcher.pid, "lmp")
        os.kill(maker, signal.SIGSTOP)
        output(GPULINE, "start", trace)
        # The maker starts from 2 MiB, and then has work waiting in every turn.
        while Path(f"{trace}.recording").stat().st_size < 4 << 20:
            loop_start = min(loop_start, -next(clock) + time.monotonic())
        end = time.monotonic() + LAMMPS_SECONDS
        while time.monotonic() < end:
            for wanted in chance.sample(list(turns), len(turns)):
                os.kill(maker, signal.SIGCONT if wanted == "made" else signal.SIGSTOP)
                if (wanted == "paused") != (state == "paused"):
                    output(GPULINE, "stop" if wanted == "paused" else "start", trace)
                state, switched = wanted, time.monotonic()
                first = next(ran for ran in clock if loop_start + ran > switched)
                turns[state].append(take_turn(clock, first, rank_pids))
        os.kill(maker, signal.SIGCONT)
    work = f"LAMMPS on all {ranks} cores, while its trace is made"
    yield added_time(f"{work}: against only recording", turns["made"], turns["recorded"])
    yield added_time(f"{work}: against a pause", turns["made"], turns["paused"])
