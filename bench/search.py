"""A search by name in a stored trace, beside a scan for the same spans."""

import json
import subprocess
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measuring import GPULINE, Result, output

TARGET_MS = 200
MARKS = 1024
# Those of many_names.c. The first is searched by a server that has read nothing yet.
NAMES = ("function_54321", "function_77", "function_99998")
BY_NAME = f'name="{NAMES[0]}"'
# The same spans, but the index of names cannot tell that.
BY_SCAN = f"{BY_NAME} || no_such_key"


class Viewer:
    def __init__(self, url: str) -> None:
        self.url = url
        self.whole = {"from": 0, "to": self.ask("trace")[1]["end_ns"] + 1}

    def ask(self, route: str, **query: object) -> tuple[float, Any]:
        """The milliseconds that it took, and the answer."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        start = time.perf_counter()
        with opener.open(f"{self.url}api/{route}?{urllib.parse.urlencode(query)}") as response:
            answer = json.load(response)
        return 1000 * (time.perf_counter() - start), answer

    def search(self, route: str, **query: object) -> tuple[float, Any]:
        return self.ask(route, **self.whole, **query)


def in_viewer(label: str, viewer: Viewer) -> Iterator[Result]:
    counts = [viewer.search("search", name=f"^{name}$", bins=MARKS) for name in NAMES]
    scan_ms, scanned = viewer.search("search", argument=BY_SCAN, bins=MARKS)
    worst_ms, exact = max(ms for ms, _ in counts), counts[0][1] == scanned
    yield Result(
        f"{label}: a name's count and marks in the viewer, the worst of {len(NAMES)}",
        f"{worst_ms:.0f} ms for {scanned['count']:,} matches; a scan {scan_ms:.0f} ms"
        + ("" if exact else "; WRONG counts"),
        f"<= {TARGET_MS} ms",
        exact and worst_ms <= TARGET_MS,
    )
    middle = viewer.whole["to"] // 2
    worst_ms = max(
        viewer.search("next", name=f"^{name}$", at=middle, back=back)[0] for name in NAMES for back in (0, 1)
    )
    yield Result(
        f"{label}: the next or previous match, the worst of {2 * len(NAMES)}",
        f"{worst_ms:.0f} ms",
        f"<= {TARGET_MS} ms",
        worst_ms <= TARGET_MS,
    )


def timed_list(stored: Path, *words: str) -> tuple[float, str]:
    start = time.perf_counter()
    rows = output(GPULINE, "list", stored, "--format", "csv", *words)
    return 1000 * (time.perf_counter() - start), rows


def searches(label: str, stored: Path) -> Iterator[Result]:
    with subprocess.Popen([GPULINE, "view", "--no-open", stored], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield from in_viewer(label, Viewer(server.stdout.readline().strip()))
        finally:
            server.terminate()
    scan_ms, scanned = timed_list(stored, "--where", BY_SCAN)
    for flag, value in (("--name", f"^{NAMES[0]}$"), ("--where", BY_NAME)):
        ms, rows = min(timed_list(stored, flag, value) for _ in range(3))
        yield Result(
            f"{label}: list {flag}, as a whole command",
            f"{ms:.0f} ms for {len(rows.splitlines()) - 1:,} rows; a scan {scan_ms:.0f} ms"
            + ("" if rows == scanned else "; WRONG rows"),
            f"<= {TARGET_MS} ms",
            rows == scanned and ms <= TARGET_MS,
        )
