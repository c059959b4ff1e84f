"""The cost of annotations and of MPI recording."""

import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import GPULINE, PROGRAMS, ROOT, Result, Word, output, seconds, summary

BURST = 5_000_000
ROUNDS = 7
REGION_ROUNDS = 9
LOOP = PROGRAMS / "region_cost"
PEERS = PROGRAMS / "region_cost_peers"


def cost_ns(*command: Word, env: dict[str, str] | None = None, cwd: Path | None = None) -> float:
    return float(output(*command, env=env, cwd=cwd).split()[0])


def recording_into(folder: Path) -> dict[str, str]:
    shutil.rmtree(folder, ignore_errors=True)
    return {"GPULINE_CONFIG": f"event-trace,outdir={folder}"}


def otf2_cost_ns(scratch: Path) -> float:
    shutil.rmtree(scratch / "otf2", ignore_errors=True)
    return cost_ns(PEERS, "otf2", BURST, cwd=scratch)


def lttng_cost_ns(scratch: Path) -> float:
    """With a daemon of its own, and blocking, so that it too loses nothing."""
    env = {"LTTNG_HOME": str(scratch), "LTTNG_UST_ALLOW_BLOCKING": "1"}
    with subprocess.Popen(
        ["env", f"LTTNG_HOME={scratch}", "lttng-sessiond", "--no-kernel", "--quiet"]
    ) as daemon:
        try:
            time.sleep(2)
            lttng: list[Word] = ["lttng", "--no-sessiond"]
            output(*lttng, "create", "regions", f"--output={scratch}/lttng", env=env)
            output(*lttng, "enable-channel", "-u", "--blocking-timeout=inf", "--subbuf-size=4M", "all", env=env)
            output(*lttng, "enable-event", "-u", "-c", "all", "region:*", env=env)
            output(*lttng, "start", env=env)
            return statistics.median(cost_ns(PEERS, "lttng", BURST // 5, env=env) for _ in range(ROUNDS))
        finally:
            daemon.terminate()


def whole(trace: Path, count: int) -> tuple[str, bool]:
    report = summary(trace)
    return f"{report['events']:,} kept", report["events"] == count and not report["notes"]


def instructions_of_a_region(scratch: Path) -> float:
    """From two runs of different lengths, so that starting up does not count."""
    profile, totals = scratch / "callgrind.out", []
    for count in (100_000, 300_000):
        callgrind: list[Word] = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={profile}"]
        output(*callgrind, LOOP, "ours", count, env=recording_into(scratch / "counted"))
        totals.append(int(re.findall(r"^totals: (\d+)", profile.read_text(), re.MULTILINE)[0]))
    return (totals[1] - totals[0]) / 200_000


def regions(scratch: Path) -> Iterator[Result]:
    folder = scratch / "regions"
    pairs = [
        (cost_ns(LOOP, "ours", BURST, env=recording_into(folder)), cost_ns(LOOP, "counter", BURST))
        for _ in range(REGION_ROUNDS)
    ]
    ours, least = (statistics.median(costs) for costs in zip(*pairs, strict=True))
    yield Result(
        "a region",
        f"{ours:.1f} ns; two counter reads {least:.1f} ns; ratio {ours / least:.2f}",
        "ratio <= 1.2",
        ours <= 1.2 * least,
    )
    if shutil.which("valgrind"):
        count = instructions_of_a_region(scratch)
        yield Result(
            "the same under callgrind", f"{count:.1f} instructions with its loop", "<= 100", count <= 100
        )
    else:
        yield Result("the same under callgrind", "skipped: valgrind is absent")
    paused = cost_ns(
        GPULINE, "record", "--paused", "-o", scratch / "paused.gpuline", "--", LOOP, "ours", 20 * BURST
    )
    yield Result("a region, while paused", f"{paused:.1f} ns", "below one counter read", paused < least / 2)
    if PEERS.exists():
        lttng, otf2 = lttng_cost_ns(scratch), statistics.median(otf2_cost_ns(scratch) for _ in range(ROUNDS))
        yield Result(
            "the same in LTTng-UST",
            f"{lttng:.0f} ns; {lttng / ours:.1f} times ours",
            ">= 6 times",
            lttng >= 6 * ours,
        )
        yield Result(
            "the same in OTF2's writer",
            f"{otf2:.0f} ns; {otf2 / ours:.1f} times ours",
            "above ours",
            otf2 > ours,
        )
    off = cost_ns(LOOP, "ours", 200 * BURST)
    yield Result("a region, not recorded", f"{off:.2f} ns", "< 1 ns", off < 1)

    output(GPULINE, "convert", folder, "-o", scratch / "regions.gpuline")
    raw, stored = (
        path.stat().st_size / BURST for path in (next(folder.iterdir()), scratch / "regions.gpuline")
    )
    yield Result("a region on disk", f"{raw:.1f} bytes recorded; {stored:.1f} as .gpuline", "<= 8", raw <= 8)
    figure, is_whole = whole(folder, BURST)
    yield Result("a burst of 5 M regions", figure, "all", is_whole)
    output(GPULINE, "record", "-o", scratch / "regions.gpuline", "--", LOOP, "ours", BURST)
    figure, is_whole = whole(scratch / "regions.gpuline", BURST)
    yield Result("the same under gpuline record", figure, "all", is_whole)
    rate = 1000 / cost_ns(LOOP, "ours", 20 * BURST, 20_000_000, env=recording_into(folder))
    figure, is_whole = whole(folder, 20 * BURST)
    yield Result(
        "20 M regions a second for 5 s", f"{figure}, at {rate:.1f} M/s", "all", is_whole and rate >= 19.9
    )

    small, large = (
        int(output(LOOP, "ours", count, env=recording_into(folder)).split()[1]) / 1000
        for count in (10**7, 10**9)
    )
    yield Result(
        "peak memory over 1 billion regions",
        f"{large:.0f} MB; over 10 M, {small:.0f} MB",
        "at most the 17 MB pool more",
        large <= small + 17,
    )


def build_halo(scratch: Path) -> Path:
    program, library = scratch / "halo", ROOT / "build" / "lib"
    source = ROOT / "bench" / "mpi_halo.c"
    output(
        "mpicc.openmpi",
        "-O2",
        f"-I{ROOT}/include",
        source,
        "-o",
        program,
        f"-L{library}",
        f"-Wl,-rpath,{library}",
        "-lgpuline",
    )
    return program


def halo(scratch: Path) -> Iterator[Result]:
    steps, program, trace = 200_000, build_halo(scratch), scratch / "halo.gpuline"
    command: list[Word] = ["mpirun.openmpi", "--allow-run-as-root", "-n", 2, program, steps]
    plain, recorded = seconds(*command), seconds(GPULINE, "record", "-o", trace, "--", *command)
    report = summary(trace)
    exact = [rank["messages_sent"] for rank in report["ranks"]] == [2 * steps] * 2 and not report["notes"]
    figure = (
        f"{report['events'] / 1e6:.1f} M events; {recorded:.1f} s with the trace made, {plain:.1f} s unrecorded"
    )
    yield Result("record halo exchanges on two ranks", figure, "none lost", exact)


def lammps(scratch: Path) -> Iterator[Result]:
    script = (ROOT / "tests" / "programs" / "melt.lammps").read_text()
    # The atoms fill the box, so that both ranks work.
    (scratch / "in").write_text(script.replace("0 40 0 8", "4 12 0 8").replace("run 1000", "run 600"))
    command: list[Word] = [
        "mpirun.openmpi",
        "--allow-run-as-root",
        "-n",
        2,
        "lmp",
        "-in",
        scratch / "in",
        "-log",
        "none",
    ]

    def loop_seconds(*prefix: Word) -> float:
        return float(re.findall(r"Loop time of (\S+)", output(*prefix, *command))[0])

    def pair(recorded_first: bool) -> tuple[float, float]:
        before = None if recorded_first else loop_seconds()
        recorded = loop_seconds(GPULINE, "record", "-o", scratch / "lmp.gpuline", "--")
        return before or loop_seconds(), recorded

    pairs = [pair(i % 2 == 1) for i in range(101)]
    changes = sorted(recorded / plain - 1 for plain, recorded in pairs)
    # Of 101 values, the true median lies between these two with a chance of 95%.
    low, added, high = changes[40], changes[50], changes[60]
    plain = statistics.median(plain for plain, _ in pairs)
    calls = summary(scratch / "lmp.gpuline")["ranks"][0]["mpi_calls"]
    figure = (
        f"{added:+.1%} ({low:+.1%} to {high:+.1%}) on {plain:.2f} s, at {calls / plain:,.0f} calls/s a rank"
    )
    yield Result("LAMMPS on two ranks", figure, "<= +1%", added <= 0.01)
