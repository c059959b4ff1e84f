"""What recording costs a program that uses a GPU."""

import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import GPULINE, PROGRAMS, ROOT, Result, Word, output, summary


def opencl_overhead(scratch: Path) -> Iterator[Result]:
    loop, trace = PROGRAMS / "opencl_loop", scratch / "loop.gpuline"
    record: list[Word] = [GPULINE, "record", "-o", trace, "--"]
    output(*record, loop, 50_000, 100)
    kernels = json.loads(output(GPULINE, "list", "--json", "--kind", "kernel", trace))["spans"]
    iterations = round(50_000 * 100_000 / statistics.median(kernel["duration_ns"] for kernel in kernels))
    for batch, how in ((100, "a wait after every 100"), (1, "a wait after each")):
        pairs = [
            (float(output(loop, iterations, batch)), float(output(*record, loop, iterations, batch)))
            for _ in range(21)
        ]
        plain = statistics.median(plain for plain, _ in pairs)
        added = statistics.median(recorded / plain - 1 for plain, recorded in pairs)
        figure = f"{added:+.1%} on {plain / 1000:.0f} us a kernel unrecorded"
        yield Result(f"record 100 us OpenCL kernels, {how}", figure, "<= +3%", added <= 0.03)


def opengl_overhead(scratch: Path) -> Iterator[Result]:
    frames, trace = PROGRAMS / "opengl_frames", scratch / "frames.gpuline"
    rounds = max(1, round(10 * 16_700_000 / float(output(frames, 10))))
    levels: list[tuple[list[Word], int]] = [([], 100 * 41), (["--coarse"], 41)]
    for flags, kernels in levels:
        record: list[Word] = [GPULINE, "record", *flags, "-o", trace, "--"]
        pairs = [(float(output(frames, rounds)), float(output(*record, frames, rounds))) for _ in range(21)]
        plain = statistics.median(plain for plain, _ in pairs)
        added = statistics.median(recorded / plain - 1 for plain, recorded in pairs)
        yield Result(
            " ".join(map(str, ["record", *flags, "100 OpenGL passes a frame"])),
            f"{added:+.1%} on {plain / 1e6:.1f} ms a frame unrecorded",
            "<= +2%",
            added <= 0.02 and summary(trace)["gpu"]["kernels"] == kernels,
        )


def vulkan_overhead(scratch: Path) -> Iterator[Result]:
    """Beside it is what the program pays for a timestamp of its own after each pass."""
    program, trace = ROOT / "build" / "tests" / "vulkan_passes", scratch / "frames.gpuline"
    for case in ("draws", "dispatches"):
        rounds = 1
        while float(output(program, case, rounds)) < 14_000_000:
            rounds += (rounds + 2) // 3
        command: list[Word] = [program, case, rounds]
        record: list[Word] = [GPULINE, "record", "-o", trace]
        ways: list[list[Word]] = [
            command,
            [*command, "stamped"],
            [*record, "--coarse", "--", *command],
            [*record, "--", *command],
        ]
        runs = [[float(output(*way)) for way in ways] for _ in range(9)]
        own, coarse, full = (statistics.median(run[way] / run[0] - 1 for run in runs) for way in (1, 2, 3))
        plain = f"{statistics.median(run[0] for run in runs) / 1e6:.1f} ms a frame unrecorded"
        is_whole = (
            len(
                json.loads(output(GPULINE, "list", "--json", "--kind", "kernel", "--name", "^pass$", trace))[
                    "spans"
                ]
            )
            == 100 * 41
        )
        yield Result(
            f"record 100 Vulkan {case} a frame",
            f"{full:+.1%} on {plain}; the program's own timestamps cost {own:+.1%}",
            "<= +2%",
            full <= 0.02 and is_whole,
        )
        yield Result(
            f"record --coarse 100 Vulkan {case} a frame", f"{coarse:+.1%} on {plain}", "<= +2%", coarse <= 0.02
        )


def cuda_records(scratch: Path) -> Iterator[Result]:
    standin, count = ROOT / "build" / "tests" / "cupti-toolkit" / "libcupti.so.13", 10_000_000
    if not standin.exists():
        yield Result("CUDA activity records", "skipped: the CUDA toolkit's headers are absent")
        return
    command: list[Word] = [
        "taskset",
        "-c",
        0,
        GPULINE,
        "record",
        "--no-drop",
        "-o",
        scratch / "flood.gpuline",
        "--",
    ]
    runs = []
    for _ in range(3):
        start = time.perf_counter()
        flood_ns = output(
            *command, ROOT / "build" / "tests" / "replay", standin, text=f"init\nflood count={count}\n"
        )
        runs.append((int(flood_ns) / 1e9, time.perf_counter() - start))
    whole = summary(scratch / "flood.gpuline")["events"] == count
    recording, finished = (count / 1e6 / min(times) for times in zip(*runs, strict=True))
    yield Result(
        "CUPTI records decoded and stored in the .recording, one core",
        f"{recording:.1f} M/s",
        ">= 5 M/s",
        whole and recording >= 5,
    )
    yield Result("the same, and then sorted and linked into .gpuline", f"{finished:.1f} M/s")


def nvtx_cost(scratch: Path) -> Iterator[Result]:
    if not (PROGRAMS / "nvtx_cost").exists():
        yield Result("NVTX push and pop", "skipped: the CUDA toolkit's headers are absent")
        return
    ours, least = map(
        float, output(GPULINE, "record", "-o", scratch / "nvtx.gpuline", "--", PROGRAMS / "nvtx_cost").split()
    )
    whole = summary(scratch / "nvtx.gpuline")["events"] == 3_000_000
    figure = f"{ours:.0f} ns; two counter reads and a hash {least:.0f} ns; ratio {ours / least:.2f}"
    yield Result("NVTX push and pop", figure, "ratio <= 3", whole and ours <= 3 * least)
