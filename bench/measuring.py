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
        subprocess.run([str(word) for word in command], check=True, stdin=source, capture_output=True)
        return time.perf_counter() - start


def summary(trace: Path) -> Any:
    return json.loads(output(GPULINE, "summary", "--json", trace))


def seconds_and_peak(*command: Word) -> tuple[float, float]:
    """The peak is in MB. It is measured by a small parent, since a child's peak starts from its parent's."""
    with tempfile.NamedTemporaryFile("r") as peak:
        elapsed = seconds("/usr/bin/time", "-f", "%M", "-o", peak.name, *command)
        return elapsed, int(peak.read()) * 1024 / MB
