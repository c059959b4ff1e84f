"""PyTorch's JSON, against parsers that only parse it."""

import gzip
import shutil
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from measuring import (
    GPULINE,
    KINETO,
    MB,
    ROOT,
    Result,
    Word,
    against,
    generate_kineto,
    has_totals,
    in_browser,
    output,
    seconds,
    seconds_and_peak,
    summary,
)

ROUNDS = 7
RANKS = 1024
DASK = ROOT / "build" / "readers" / "bin" / "python"


def against_parsers(work: str, text: Path, most_of_verifying: float) -> Iterator[Result]:
    packed, stored = Path(f"{text}.gz"), text.with_suffix(".gpuline")
    output("gzip", "-k", text)
    rounds = [
        (
            seconds(GPULINE, "convert", text, "-o", stored),
            seconds("json_verify", "-q", stdin=text),
            seconds(GPULINE, "convert", packed, "-o", stored),
            seconds("gzip", "-dc", packed),
        )
        for _ in range(ROUNDS)
    ]
    ours, verified, ours_packed, unpacked = (min(times) for times in zip(*rounds, strict=True))
    yield against(work, ours, "json_verify", verified, most_of_verifying)
    output("g++", "-O2", "-o", text.with_name("simdjson"), ROOT / "bench" / "simdjson_parse.cpp", "-lsimdjson")
    yield against("the same", ours, "warm simdjson", float(output(text.with_name("simdjson"), text)), 3)
    loading = (
        "import json, sys, time; t = time.time(); v = json.load(open(sys.argv[1])); print(time.time() - t)"
    )
    yield against("the same", ours, "json.load", float(output(sys.executable, "-c", loading, text)), 0.1)
    if peer := shutil.which("trace_processor_shell"):
        yield against("the same", ours, "trace processor", seconds(peer, "-q", "/dev/null", text), 1)
    yield against("the same, gzipped", ours_packed, "gzip -dc", unpacked, 1.3)


def import_speed(scratch: Path) -> Iterator[Result]:
    generate_kineto(scratch / "generated.json", 300 * MB)
    yield from against_parsers("import 300 MB of generated Kineto JSON", scratch / "generated.json", 1)
    real = KINETO / "kineto-v100-overlap.json.gz"
    if real.exists():
        (scratch / "real.json").write_bytes(gzip.decompress(real.read_bytes()))
        yield from against_parsers("import a real 33 MB Kineto trace", scratch / "real.json", 0.7)


def memory(scratch: Path) -> Iterator[Result]:
    text, stored = scratch / "large.json", scratch / "large.gpuline"
    known = generate_kineto(text, 2000 * MB)
    elapsed, peak_mb = seconds_and_peak(GPULINE, "convert", text, "-o", stored, "--memory", "256M")
    figure = f"peak {peak_mb:.0f} MB; {elapsed:.1f} s"
    yield Result(
        "convert 2 GB of JSON with --memory 256M",
        figure,
        "peak < 336 MB",
        peak_mb < 336 and has_totals(stored, known),
    )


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


def ranks(scratch: Path) -> Iterator[Result]:
    folder, stored = scratch / "ranks", scratch / "a.gpuline"
    folder.mkdir()
    events = sum(
        generate_kineto(folder / f"rank{rank}.json", 2_080_000, rank)["events"] for rank in range(RANKS)
    )
    generate_kineto(scratch / "one.json", RANKS * 2_080_000, 0)
    limited: list[Word] = ["bash", "-c", 'ulimit -n 256 && exec "$@"', "bash", GPULINE, "convert", "-o", stored]
    rounds = [(seconds(*limited, scratch / "one.json"), seconds(*limited, folder)) for _ in range(3)]
    one, many = (min(times) for times in zip(*rounds, strict=True))
    yield against(
        f"1,024 ranks of {events / 1e6:.1f} M events in all",
        many,
        "one file",
        one,
        1.5,
        summary(stored)["events"] == events,
    )


def cluster(scratch: Path) -> Iterator[Result]:
    if not DASK.exists():
        yield Result("gpuline cluster", "skipped: Dask (build/readers) is absent")
        return
    for count, size in ((32, 100 * MB), (RANKS, MB // 2)):
        folder = scratch / str(count)
        folder.mkdir()
        for rank in range(count):
            generate_kineto(folder / f"rank{rank}.json", size, rank)
        elapsed = seconds(
            "env",
            f"GPULINE_PYTHON={DASK}",
            GPULINE,
            "cluster",
            "convert",
            folder,
            "-o",
            f"{folder}.out",
            "--workers",
            2,
        )
        alone = seconds(GPULINE, "convert", folder, "-o", scratch / "a.parquet") + seconds(
            GPULINE, "explain", folder
        )
        figure = f"{elapsed:.1f} s; convert and explain alone {alone:.1f} s; ratio {elapsed / alone:.2f}"
        yield Result(f"cluster convert on two workers: {count} ranks of {size / MB:g} MB", figure)


def first_seconds(trace: Path, what: str, runs: int) -> float:
    return float(statistics.median(in_browser(trace, what)["first_ms"] for _ in range(runs)) / 1000)


def against_perfetto(work: str, trace: Path, runs: int, least: int) -> Result:
    if not (ROOT / "build" / "perfetto" / "frontend_bundle.js").exists():
        return Result(work, "skipped: Perfetto's page (scripts/install-perfetto) is absent")
    ours, theirs = first_seconds(trace, "opening", runs), first_seconds(trace, "perfetto", runs)
    figure = f"{ours:.3g} s; Perfetto {theirs:.3g} s; {theirs / ours:.1f} times as soon"
    return Result(work, figure, f">= {least} times", theirs >= least * ours)


def perfetto(scratch: Path) -> Iterator[Result]:
    trace, real = scratch / "trace.json", KINETO / "kineto-v100-overlap.json.gz"
    if real.exists():
        trace.write_bytes(gzip.decompress(real.read_bytes()))
        yield against_perfetto("view a real 33 MB Kineto trace: first picture", trace, 5, 15)
    generate_kineto(trace, 330 * MB)
    yield against_perfetto("view 330 MB of generated Kineto JSON: first picture", trace, 3, 25)


def first_picture(scratch: Path) -> Iterator[Result]:
    generate_kineto(scratch / "million.json", 431 * MB)
    ours, theirs = (first_seconds(scratch / "million.json", what, 1) for what in ("opening", "devtools"))
    yield against("view JSON of 1 M events: first picture", ours, "DevTools' engine", theirs, 0.2)
