"""Other tools' files, against those tools' own readers, and ours for them."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import nsys_export
import trace_dat
import xplane_file
from measuring import GPULINE, MB, PROGRAMS, Result, output, seconds, seconds_and_peak, summary


def ftrace(scratch: Path) -> Iterator[Result]:
    source, stored = scratch / "trace.dat", scratch / "trace.gpuline"
    jobs = trace_dat.generate(source, 500 * MB)
    ours, peak_mb = min(
        seconds_and_peak(GPULINE, "convert", source, "-o", stored, "--memory", "256M") for _ in range(3)
    )
    theirs = min(seconds("trace-cmd", "report", source) for _ in range(2))
    shares = json.loads(output(GPULINE, "summary", "--json", stored))["shares"]
    exact = sum(share["jobs"] for share in shares) == jobs
    figure = f"{ours:.1f} s, peak {peak_mb:.0f} MB; trace-cmd report {theirs:.1f} s; ratio {theirs / ours:.1f}"
    yield Result(
        "import a 500 MB trace.dat with --memory 256M",
        figure,
        "ratio >= 3",
        exact and theirs >= 3 * ours and peak_mb < 336,
    )


def nsys(scratch: Path) -> Iterator[Result]:
    source, stored = scratch / "export.sqlite", scratch / "export.gpuline"
    known = nsys_export.generate(source, 1000 * MB)
    ours = min(seconds(GPULINE, "convert", source, "-o", stored) for _ in range(2))
    printing = "".join(f"SELECT * FROM {table};" for table in nsys_export.TABLES)
    theirs = min(seconds("sqlite3", source, printing) for _ in range(2))
    exact = known.items() <= summary(stored)["gpu"].items()
    yield Result(
        f"import an Nsight export of {source.stat().st_size / MB:.0f} MB",
        f"{ours:.1f} s; sqlite3 prints it in {theirs:.1f} s; ratio {ours / theirs:.2f}",
        "ratio <= 0.35",
        exact and ours <= 0.35 * theirs,
    )


def xplane(scratch: Path) -> Iterator[Result]:
    source, stored = scratch / "host.xplane.pb", scratch / "host.gpuline"
    known = xplane_file.generate(source, 400 * MB)
    elapsed, peak_mb = min(
        seconds_and_peak(GPULINE, "convert", source, "-o", stored, "--memory", "256M") for _ in range(3)
    )
    rate = source.stat().st_size / MB / elapsed
    exact = known.items() <= summary(stored)["gpu"].items()
    yield Result(
        "import a 400 MB XPlane file with --memory 256M",
        f"{rate:.0f} MB/s, peak {peak_mb:.0f} MB",
        ">= 100 MB/s",
        exact and rate >= 100 and peak_mb < 336,
    )


def eight_exports(scratch: Path) -> Iterator[Result]:
    work, cores = "import eight Nsight exports of 100 MB", sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        yield Result(work, "skipped: there is only one core")
        return
    sources, stored = [scratch / f"rank{rank}.sqlite" for rank in range(8)], scratch / "all.gpuline"
    known = nsys_export.generate(sources[0], 100 * MB)
    for copy in sources[1:]:
        shutil.copy(sources[0], copy)
    os.sync()
    one, two = (
        min(seconds("taskset", "-c", chosen, GPULINE, "convert", *sources, "-o", stored) for _ in range(2))
        for chosen in (f"{cores[0]}", f"{cores[0]},{cores[1]}")
    )
    exact = summary(stored)["gpu"]["kernels"] == 8 * known["kernels"]
    figure = f"{two:.1f} s on two cores, {one:.1f} s on one; ratio {one / two:.2f}"
    yield Result(work, figure, "ratio >= 1.6", exact and one >= 1.6 * two)


def parquet(scratch: Path) -> Iterator[Result]:
    stored, rows = scratch / "a.gpuline", 30_000_000
    output(PROGRAMS / "generate_store", rows, stored)
    rate = rows / 1e6 / min(seconds(GPULINE, "convert", stored, "-o", scratch / "a.parquet") for _ in range(3))
    yield Result("write 30 M rows of Parquet", f"{rate:.1f} M rows/s", ">= 5 M rows/s", rate >= 5)
