"""What all benchmarks share."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
GPULINE = ROOT / "build" / "bin" / "gpuline"
PROGRAMS = ROOT / "build" / "bench"
KINETO = ROOT.parent / "shared" / "corpus" / "chrome-json"
MB = 1_000_000

os.environ["GPULINE_CACHE_SIZE"] = "0"

Word = str | int | Path


@dataclass
class Result:
    work: str
    figure: str
    target: str = ""
    met: bool | None = None


def output(*command: Word, text: str = "", env: dict[str, str] | None = None, cwd: Path | None = None) -> str:
    return subprocess.run(
        [str(word) for word in command],
        check=True,
        capture_output=True,
        text=True,
        input=text,
        env=os.environ | (env or {}),
        cwd=cwd,
    ).stdout


def seconds(*command: Word, stdin: Path = Path(os.devnull)) -> float:
    with stdin.open("rb") as source:
        start = time.perf_counter()
        words = [str(word) for word in command]
        subprocess.run(words, check=True, stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        return time.perf_counter() - start


def summary(trace: Path) -> Any:
    return json.loads(output(GPULINE, "summary", "--json", trace))


def seconds_and_peak(*command: Word) -> tuple[float, float]:
    """The peak is in MB. It is measured by a small parent, since a child's peak starts from its parent's."""
    with tempfile.NamedTemporaryFile("r") as peak:
        elapsed = seconds("/usr/bin/time", "-f", "%M", "-o", peak.name, *command)
        return elapsed, int(peak.read()) * 1024 / MB


def generate_kineto(path: Path, size: int, *rank: int) -> Any:
    """Writes a trace and returns its known totals."""
    with path.open("wb") as file:
        command = [str(word) for word in (PROGRAMS / "generate_kineto", size, *rank)]
        return json.loads(subprocess.run(command, check=True, stdout=file, stderr=subprocess.PIPE).stderr)


def has_totals(trace: Path, known: Any) -> bool:
    report = summary(trace)
    return bool(known.items() <= (report | report["gpu"]).items())


def in_browser(*words: Word) -> Any:
    script = ROOT / "viewer" / "test" / "measure_speed.js"
    return json.loads(output("node", "--max-old-space-size=16000", script, *words).splitlines()[-1])


def against(work: str, ours: float, peer: str, theirs: float, most: float, exact: bool = True) -> Result:
    """Our seconds may be at most `most` times the peer's."""
    figure = (
        f"{ours:.3g} s; {peer} {theirs:.3g} s; ratio {ours / theirs:.2f}{'' if exact else '; WRONG totals'}"
    )
    return Result(work, figure, f"ratio <= {most:g}", exact and ours <= most * theirs)
