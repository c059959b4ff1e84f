#!/usr/bin/env python3
"""Checks that includes point down the layers, that nothing above the query layer sees the store, and that the
recorder stands apart from them all."""

import re
import sys
from pathlib import Path

# Lowest first. A layer may include itself and those before it.
LAYERS = [
    "base",
    "codec",
    "model",
    "vendors",
    "store",
    "query",
    "ingest",
    "import",
    "capture",
    "analysis",
    "view",
    "export",
    "render",
    "sql",
    "serve",
    "library",
    "cli",
]
# The store itself, the door to it, and the sink that writes it.
STORE_LAYERS = {"store", "query", "ingest"}
# The two sides share these. None has state of its own or needs more than libc.
RECORDER_PROTOCOL = {
    f"core/{name}.h"
    for name in (
        "pool",
        "records",
        "operator_record",
        "drain",
        "config",
        "injection",
        "schedule",
        "counters_helper",
        "system",
        "pool_view",
        "wheels",
    )
}
MODEL_FOR_RECORDER = {"model/span.h", "model/gpu_counters.h", "vendors/cuda.h"}


def problem(path: Path, header: str) -> str | None:
    """Why the file at `path`, relative to the root, may not include `header`."""
    target = header.split("/")[0]
    if path.parts[0] == "recorder":
        if target in LAYERS and header not in MODEL_FOR_RECORDER:
            return "the recorder may use libc alone"
        return None
    layer = path.parts[1]
    if layer not in LAYERS:
        return f"{layer} is not in the list of layers"
    if target == "gpuline":
        return None
    if header in RECORDER_PROTOCOL:
        return None if LAYERS.index(layer) >= LAYERS.index("import") else "too low to know the recorder"
    if target not in LAYERS or LAYERS.index(target) > LAYERS.index(layer):
        return f"{target} is not below {layer}"
    if header.endswith("-private.h") and target != layer:
        return f"that header is private to {target}"
    return None


def includes(path: Path) -> list[str]:
    return re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)


def way_to_store(sources: Path, header: str, seen: set[str]) -> list[str] | None:
    """The includes that lead from `header` to one of the store's, if any do."""
    if header.startswith("store/"):
        return [header]
    if header in seen or not (sources / header).exists():
        return None
    seen.add(header)
    for inner in includes(sources / header):
        if way := way_to_store(sources, inner, seen):
            return [header, *way]
    return None


def door_problem(root: Path, path: Path, header: str) -> str | None:
    """Above the layers that read and write the store, no file may see it, not even through another header."""
    if path.parts[0] != "src" or path.parts[1] in STORE_LAYERS:
        return None
    way = way_to_store(root / "src", header, set())
    return f"a trace is read through query/trace.h, but this leads to {' > '.join(way)}" if way else None


def main(root: Path) -> int:
    failures = 0
    for file in sorted([*root.glob("src/**/*.[ch]"), *root.glob("recorder/**/*.[ch]")]):
        path = file.relative_to(root)
        for header in includes(file):
            if reason := problem(path, header) or door_problem(root, path, header):
                print(f"{path} includes {header}: {reason}")
                failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent))
