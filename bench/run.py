"""Measures each target beside its peer or baseline in the same run. Name benchmarks to run only those."""

import gzip
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from importers import ftrace, nsys, parquet
from measuring import (
    GPULINE,
    KINETO,
    MB,
    PROGRAMS,
    ROOT,
    Result,
    Word,
    output,
    seconds,
    seconds_and_peak,
    summary,
)
from parallel import lammps, regions


def generate(path: Path, size: int) -> Any:
    """Writes a trace and returns its known totals."""
    with path.open("wb") as file:
        result = subprocess.run(
            [PROGRAMS / "generate_kineto", str(size)], check=True, stdout=file, stderr=subprocess.PIPE
        )
    return json.loads(result.stderr)


def against_json_verify(work: str, text: Path) -> Result:
    pairs = [
        (
            seconds(GPULINE, "convert", text, "-o", text.with_suffix(".gpuline")),
            seconds("json_verify", "-q", stdin=text),
        )
        for _ in range(5)
    ]
    ours, theirs = (text.stat().st_size / MB / min(times) for times in zip(*pairs, strict=True))
    return Result(
        work,
        f"{ours:.0f} MB/s; json_verify {theirs:.0f} MB/s; ratio {ours / theirs:.2f}",
        "ratio >= 0.5",
        ours >= theirs / 2,
    )


def import_speed(scratch: Path) -> Iterator[Result]:
    generate(scratch / "generated.json", 300 * MB)
    yield against_json_verify("import 300 MB of generated Kineto JSON", scratch / "generated.json")
    real = KINETO / "kineto-v100-overlap.json.gz"
    if real.exists():
        (scratch / "real.json").write_bytes(gzip.decompress(real.read_bytes()))
        yield against_json_verify("import a real 33 MB Kineto trace", scratch / "real.json")


def memory(scratch: Path) -> Iterator[Result]:
    text, stored = scratch / "large.json", scratch / "large.gpuline"
    known = generate(text, 2000 * MB)
    elapsed, peak_mb = seconds_and_peak(GPULINE, "convert", text, "-o", stored, "--memory", "256M")
    report = summary(stored)
    exact = all((report | report["gpu"])[key] == value for key, value in known.items())
    figure = f"peak {peak_mb:.0f} MB; {elapsed:.1f} s; totals {'exact' if exact else 'WRONG'}"
    yield Result("convert 2 GB of JSON with --memory 256M", figure, "peak < 400 MB", peak_mb < 400 and exact)


def size(scratch: Path) -> Iterator[Result]:
    files = [path for path in sorted(KINETO.glob("kineto-*.json.gz")) if path.stat().st_size > 500_000]
    if not files:
        yield Result("size against gzipped JSON", "skipped: the corpus (../shared/corpus) is absent")
    for path in files:
        output(GPULINE, "convert", path, "-o", scratch / "size.gpuline")
        stored = (scratch / "size.gpuline").stat().st_size
        ratio, per_event = stored / path.stat().st_size, stored / summary(scratch / "size.gpuline")["events"]
        yield Result(
            f"size of {path.name}",
            f"{ratio:.2f} of the gzip; {per_event:.1f} bytes an event",
            "<= 0.5",
            ratio <= 0.5,
        )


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


def viewer(scratch: Path) -> Iterator[Result]:
    def measure(*words: Word) -> Any:
        script = ROOT / "viewer" / "test" / "measure_speed.js"
        return json.loads(output("node", "--max-old-space-size=16000", script, *words).splitlines()[-1])

    output(PROGRAMS / "generate_store", 100_000_000, scratch / "large.gpuline")
    figures = measure(scratch / "large.gpuline")
    for work, key, limit, unit in (
        ("first picture", "first_ms", 1000, "ms"),
        ("a pan or zoom answered, 95th percentile", "answer_ms", 50, "ms"),
        ("a frame drawn, 95th percentile", "draw_ms", 16, "ms"),
        ("the page's peak memory", "page_mb", 300, "MB"),
    ):
        yield Result(
            f"view 100 M spans: {work}", f"{figures[key]:.0f} {unit}", f"< {limit} {unit}", figures[key] < limit
        )
    events = generate(scratch / "million.json", 431 * MB)["events"]
    ours = measure(scratch / "million.json")["first_ms"] / 1000
    theirs = measure(scratch / "million.json", "--peer")["first_ms"] / 1000
    figure = f"{ours:.1f} s; DevTools' engine loads it in {theirs:.1f} s; ratio {theirs / ours:.1f}"
    yield Result(f"JSON of {events} events to first picture", figure, "ratio >= 5", theirs >= 5 * ours)


BENCHMARKS: list[Callable[[Path], Iterator[Result]]] = [
    import_speed,
    memory,
    size,
    opencl_overhead,
    cuda_records,
    nvtx_cost,
    regions,
    lammps,
    ftrace,
    nsys,
    parquet,
    viewer,
]


def main(names: list[str]) -> int:
    known = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    if unknown := set(names) - set(known):
        print(f"no benchmark {', '.join(unknown)}; there are {', '.join(known)}", file=sys.stderr)
        return 2
    print("| work | measured | target | |\n|---|---|---|---|")
    missed = False
    for name in names or known:
        with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
            for result in known[name](Path(scratch)):
                verdict = {True: "met", False: "MISSED", None: ""}[result.met]
                print(f"| {result.work} | {result.figure} | {result.target} | {verdict} |", flush=True)
                missed |= result.met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
