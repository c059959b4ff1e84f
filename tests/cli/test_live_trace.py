"""A trace that is made while its program runs equals the one made afterwards, with all events sorted."""

import hashlib
import json
import os
import random
import re
import signal
import time
from pathlib import Path

import pytest
from support import (
    BUILD,
    LINK_GPULINE,
    REPLAY,
    ROOT,
    child_named,
    needs_cuda,
    notes,
    region,
    run,
    start,
    summary,
    write_trace,
)
from test_gpu_recording import generate
from test_live import Run, until

KEEP = {"GPULINE_KEEP_RECORDING": "1"}
SORT_ALL = {"GPULINE_SORT_ALL": "1"}
# A round then has a few thousand events.
MEMORY_MIB = 16
CATALOG, SPANS, LINKS = 2, 3, 5
MEMORY = ("--memory", f"{MEMORY_MIB}M")


def contents(trace):
    """The export has the catalog, the notes, each span with its arguments, and each link."""
    exported = trace.with_name("exported.json")
    run("convert", trace, "-o", exported)
    report = summary(trace)
    return hashlib.sha256(exported.read_bytes()).hexdigest(), report["events"], report


def stored_early(trace, block=SPANS):
    """Whether a block of that type comes before the last catalog."""
    types = b"".join(re.findall(rb"\xb7GLk....([\x02\x03\x05])[\0\1]\0\0", trace.read_bytes(), re.DOTALL))
    return block in types[: types.rindex(CATALOG)]


def afterwards(source):
    trace = source.with_name("afterwards.gpuline")
    run("convert", source, "-o", trace, *MEMORY, env=SORT_ALL)
    assert not stored_early(trace)
    return contents(trace)


def followed(recording, seed=0, memory_mib=MEMORY_MIB):
    trace = recording.with_name("followed.gpuline")
    start(BUILD / "tests" / "follow_recording", recording, recording.with_name("copy"), trace, seed, memory_mib)
    return trace


def assert_followed_alike(recording, seed=0):
    trace = followed(recording, seed)
    assert stored_early(trace)
    assert contents(trace) == afterwards(recording)


def record(folder, *command, **options):
    run(
        "record",
        "-o",
        folder / "run.gpuline",
        "--no-drop",
        "--",
        *command,
        env=KEEP | options.pop("env", {}),
        **options,
    )
    return folder / "run.gpuline.recording"


def maker_of(going):
    pid = going.process.pid
    return child_named(pid, "trace-maker")


def policies(pid):
    return sorted(os.sched_getscheduler(int(thread)) for thread in os.listdir(f"/proc/{pid}/task"))


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[1].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.records
@pytest.mark.parametrize("mishap", [None, signal.SIGKILL, signal.SIGSTOP])
def test_the_trace_is_made_at_idle_priority_and_is_the_same_if_its_maker_dies_or_starves(mishap, tmp_path):
    with Run(tmp_path, *MEMORY) as going:
        going.do("begin main", "mixed 1 400000")
        maker = maker_of(going)
        until(lambda: policies(maker) == [os.SCHED_OTHER, os.SCHED_IDLE])
        if mishap:
            os.kill(maker, mishap)
        going.do("mixed 2 20000", "end")
        going.finish()
    until(lambda: has_ended(maker))
    assert contents(going.trace) == afterwards(going.recording)
    assert notes(summary(going.trace)) == {}


@pytest.mark.records
@pytest.mark.parametrize("seed", range(4))
def test_a_launcher_that_is_killed_at_any_moment_leaves_all_that_could_be_read(seed, tmp_path):
    generator = random.Random(seed)
    with Run(tmp_path, *MEMORY) as going:
        going.do("begin main", f"mixed {seed} {generator.randrange(50_000, 100_000)}")
        maker = maker_of(going)
        seen = until(lambda: (events := summary(going.trace)["events"]) > 20_000 and events)
        going.tell(*(f"mixed {seed + i} 50000" for i in range(1, 7)), "end")
        if seed % 2:
            going.process.stdin.close()
        time.sleep(generator.random() * 0.15)
        going.process.kill()
        going.process.wait()
    until(lambda: has_ended(maker))
    assert {path.name for path in tmp_path.iterdir() if path.name[0] != "."} <= {
        going.trace.name,
        going.recording.name,
    }
    expected, live = afterwards(going.recording), followed(going.recording, seed)
    assert stored_early(live) and expected[1] >= seen
    assert contents(going.trace) == expected == contents(live)


@needs_cuda
@pytest.mark.records
@pytest.mark.parametrize("seed", range(2))
def test_gpu_work_and_its_links_are_alike_when_all_is_killed_at_any_moment(seed, tmp_path):
    generator = random.Random(seed)
    command = (BUILD / "bench" / "cuda_loop", "100000000", "100000")
    with Run(tmp_path, "--memory", "32M", command=command) as going:
        least_bytes = generator.randrange(12 << 20, 20 << 20)
        until(lambda: going.recording.exists() and going.recording.stat().st_size > least_bytes)
        os.killpg(going.process.pid, signal.SIGKILL)
    assert contents(followed(going.recording, seed, 64)) == afterwards(going.recording)


@pytest.mark.records
def test_messages_and_collectives_are_linked_alike(tmp_path):
    start("mpicc.openmpi", "-O1", ROOT / "bench" / "mpi_halo.c", *LINK_GPULINE, "-o", tmp_path / "halo")
    mpirun = (
        "mpirun.openmpi",
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "mpi_yield_when_idle",
        "1",
        "-n",
        "3",
    )
    assert_followed_alike(record(tmp_path, *mpirun, tmp_path / "halo", 500))


@needs_cuda
@pytest.mark.records
@pytest.mark.parametrize("version", [28, 130100])
def test_late_device_records_and_long_ranges_are_linked_and_projected_alike(version, tmp_path):
    generator, lines = random.Random(version), ["init", "push name=epoch"]
    for step in range(150):
        lines.append("push name=step")
        for number in range(40 * step + 1, 40 * step + 41):
            lines += ["push name=layer", f"call id={number} name=cudaLaunchKernel_v7000", "pop"]
            lines.append(f"kernel id={number} stream={generator.randrange(3)} name=k{number % 7}")
        lines += ["pop", "await-flush"] if step % 10 == 0 else ["pop"]
    standin = BUILD / "tests" / "cupti-toolkit" / "libcupti.so.13"
    recording = record(
        tmp_path, REPLAY, standin, input="\n".join([*lines, ""]).encode(), env={"STANDIN_VERSION": str(version)}
    )
    assert_followed_alike(recording)


def picture(trace):
    """It is drawn from the tiles."""
    return run("timeline", trace).out.replace(trace.name, "")


@pytest.mark.records
@pytest.mark.parametrize(
    "words",
    [
        "all processes=1 -allocations",
        "opencl regions streams events syncs copies offset",
        "processes=3 unordered collectives nccl drift",
        "processes=2 nvtx messages pause shared-device cut-off",
        "operators backward streams events allocations old-event no-work no-launch capture",
    ],
)
def test_gpu_work_and_links_are_stored_as_they_come(words, tmp_path):
    recording = tmp_path / "run.recording"
    generate(recording, len(words), *words.split(), events=200_000)
    trace = followed(recording, len(words), 32)
    assert stored_early(trace, LINKS)
    assert contents(trace) == afterwards(recording)
    assert picture(trace) == picture(recording.with_name("afterwards.gpuline"))


@pytest.mark.records
@pytest.mark.parametrize("word", ["late-thread", "late-stream", "long-kernel"])
def test_records_that_come_far_too_late_give_the_same_trace(word, tmp_path):
    recording = tmp_path / "run.recording"
    generate(recording, 1, "nvtx", "streams", "events", word, events=150_000)
    assert contents(followed(recording)) == afterwards(recording)


@pytest.mark.records
def test_names_keep_their_meaning_when_the_strings_outgrow_the_budget(tmp_path):
    """Each wait brings a new string."""
    recording, tight, roomy = tmp_path / "run.recording", tmp_path / "tight.gpuline", tmp_path / "roomy.gpuline"
    generate(recording, 1, "streams", "events", "allocations", "nccl", "processes=2", events=400_000)
    run("convert", recording, "-o", tight, "--memory", "4M")
    run("convert", recording, "-o", roomy)
    expected = contents(roomy)
    assert contents(tight) == expected


def bytes_read(pid, path):
    fd = next(fd for fd in Path(f"/proc/{pid}/fd").iterdir() if fd.readlink() == path)
    return int(Path(f"/proc/{pid}/fdinfo/{fd.name}").read_text().split()[1])


def stand_still(going):
    """Stops the launcher, and waits until the maker has read all."""
    os.kill(going.process.pid, signal.SIGSTOP)
    maker = maker_of(going)
    until(lambda: bytes_read(maker, going.recording) == going.recording.stat().st_size)


@pytest.mark.records
def test_a_command_has_the_trace_so_far_from_its_maker(tmp_path):
    with Run(tmp_path, *MEMORY) as going:
        going.do("begin main", "mixed 1 400000")
        until(lambda: len(policies(maker_of(going))) == 2)
        stand_still(going)
        expected, so_far = afterwards(going.trace), tmp_path / "so-far.gpuline"
        # Only the maker still knows what was there.
        with going.recording.open("r+b") as recording:
            os.pwrite(recording.fileno(), bytes(4096), 1 << 20)
        run("convert", going.trace, "-o", so_far)
        assert contents(so_far) == expected and notes(expected[2]) == {"run-not-over": 1}


@needs_cuda
@pytest.mark.records
def test_the_trace_so_far_is_that_of_an_import_and_leaves_the_makers_own_as_it_was(tmp_path):
    command = ("sh", "-c", f"{BUILD}/bench/cuda_loop 200000 200000; cat")
    with Run(tmp_path, "--memory", "64M", command=command) as going:
        going.process.stdout.readline()
        until(lambda: len(policies(maker_of(going))) == 2)
        stand_still(going)
        run("convert", going.trace, "-o", tmp_path / "so-far.gpuline")
        assert contents(tmp_path / "so-far.gpuline") == afterwards(going.trace)
        os.kill(going.process.pid, signal.SIGCONT)
        going.finish()
    assert contents(going.trace) == afterwards(going.recording)


def steps(count, phases):
    for step in range(count):
        ts = 10 + 10 * step
        if phases == "BE":
            yield from (
                {"ph": ph, "name": "step", "pid": 1, "tid": 1, "ts": ts + at}
                for ph, at in zip("BBEE", (0, 1, 3, 8), strict=True)
            )
        else:
            yield from (region("step", ts, 8), region("part", ts + 1, 2, args={"step": step}))


@pytest.mark.parametrize("phases", ["X", "BE"])
@pytest.mark.parametrize("is_in_order", [True, False])
def test_a_file_that_is_in_order_is_stored_as_it_is_read_and_any_other_is_read_again(
    phases, is_in_order, tmp_path
):
    main = {"ph": "B", "name": "main", "pid": 1, "tid": 1, "ts": 5}
    events = [main, *steps(8000, phases)] if is_in_order else [*steps(8000, phases), main]
    source, trace = write_trace(tmp_path / "a.json", events), tmp_path / "a.gpuline"
    run("convert", source, "-o", trace, *MEMORY)
    assert stored_early(trace) == is_in_order
    assert contents(trace) == afterwards(source)


def test_many_equally_busy_threads_are_stored_as_they_are_read(tmp_path):
    events = (region("step", 10 + 10 * step, 8, tid=thread) for step in range(4000) for thread in range(1, 65))
    source, trace = write_trace(tmp_path / "a.json", events), tmp_path / "a.gpuline"
    run("convert", source, "-o", trace)
    assert stored_early(trace) and summary(trace)["events"] == 64 * 4000


def test_a_trace_that_was_stored_early_and_is_cut_short_still_opens(tmp_path):
    trace = tmp_path / "a.gpuline"
    run("convert", write_trace(tmp_path / "a.json", steps(20000, "X")), "-o", trace, *MEMORY)
    trace.write_bytes(trace.read_bytes()[: trace.stat().st_size // 3])
    report = json.loads(run("summary", "--json", trace).out)
    assert 0 < report["events"] < 40000 and "truncated" in notes(report)
