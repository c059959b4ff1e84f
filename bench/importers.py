"""Other tools' files, against those tools' own readers."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import trace_dat
from measuring import GPULINE, MB, Result, Word, output, seconds_and_peak


def seconds_to_nowhere(*command: Word) -> float:
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def ftrace(scratch: Path) -> Iterator[Result]:
    source, stored = scratch / "trace.dat", scratch / "trace.gpuline"
    jobs = trace_dat.generate(source, 500 * MB)
    ours, peak_mb = min(
        seconds_and_peak(GPULINE, "convert", source, "-o", stored, "--memory", "256M") for _ in range(3)
    )
    theirs = min(seconds_to_nowhere("trace-cmd", "report", source) for _ in range(2))
    shares = json.loads(output(GPULINE, "summary", "--json", stored))["shares"]
    exact = sum(share["jobs"] for share in shares) == jobs
    figure = f"{ours:.1f} s, peak {peak_mb:.0f} MB; trace-cmd report {theirs:.1f} s; ratio {theirs / ours:.1f}"
    yield Result(
        "import a 500 MB trace.dat with --memory 256M",
        figure,
        "ratio >= 3",
        exact and theirs >= 3 * ours and peak_mb < 336,
    )
