"""What `gpuline cluster` runs, once it has checked the options."""

import argparse
import importlib
import json
import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._native import Error
from .run import DEFAULT_MEMORY, Outcome, convert, summary

EXIT_UNREADABLE = 3
CONNECT_SECONDS = 30


def say(text: str) -> None:
    visible = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    print(f"gpuline: {visible}", file=sys.stderr)


@contextmanager
def connect(scheduler: str | None, workers: int | None) -> Iterator[Any]:
    try:
        distributed = importlib.import_module("distributed")
    except ImportError as error:
        raise Error(f"{sys.executable} lacks Dask: install distributed, or set GPULINE_PYTHON") from error
    where = {"scheduler_file" if os.path.isfile(scheduler) else "address": scheduler} if scheduler else {}
    local = {
        "n_workers": workers or len(os.sched_getaffinity(0)),
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "silence_logs": logging.CRITICAL,
    }
    with distributed.Client(timeout=CONNECT_SECONDS, **(where or local)) as client:
        try:
            yield client
        except distributed.KilledWorker as error:
            raise Error("one file's workers kept dying; try a lower --memory") from error


def duration(ns: int) -> str:
    unit, size = next(pair for pair in (("s", 10**9), ("ms", 10**6), ("us", 10**3), ("ns", 0)) if ns >= pair[1])
    return f"{ns / max(size, 1):.4g} {unit}"


def print_findings(outcome: Outcome, top: int) -> None:
    tables = {
        "Why GPUs idled": [(cause["cause"], cause) for cause in outcome.causes if cause["of"] == "idle"],
        "Why copies did not overlap": [
            (cause["cause"], cause) for cause in outcome.causes if cause["of"] == "copy"
        ],
        "Who kept others waiting": [
            ("a GPU" if late["rank"] is None else f"rank {late['rank']}", late)
            for late in outcome.stragglers[:top]
        ],
    }
    for title, rows in tables.items():
        if rows:
            print(f"\n{title:<30}{'time':>12}{'count':>14}")
        for name, row in rows:
            print(f"  {name:<28}{duration(row['ns']):>12}{row['count']:>14,}")


def report(options: argparse.Namespace, outcome: Outcome) -> None:
    if options.json:
        more = {key: getattr(outcome, key) for key in ("causes", "stragglers", "communication")}
        written = {"output": options.output, "rows": outcome.rows} if options.output else {}
        print(json.dumps(outcome.summary.raw | more | written))
    elif options.output:
        say(f"wrote {outcome.rows:,} rows to {options.output}")
    else:
        print(outcome.text, end="")
        print_findings(outcome, options.top)
    for note in outcome.summary.notes:
        say(f"note: {note.message}{f' ({note.count:,} times)' if note.count > 1 else ''} [{note.code}]")
    if options.output and outcome.rows < outcome.summary.events:
        say("note: counter samples are not in the table [counters-left-out]")
    if options.output and not options.arguments:
        say("note: the spans' arguments are not in the table; --arguments adds them [arguments-left-out]")


def main() -> int:
    parser = argparse.ArgumentParser(prog="gpuline cluster")
    parser.add_argument("verb", choices=("summary", "convert"))
    parser.add_argument("files", nargs="+")
    for name in ("output", "scheduler"):
        parser.add_argument(f"--{name}")
    for name, default in (("workers", None), ("top", 10), ("memory", DEFAULT_MEMORY)):
        parser.add_argument(f"--{name}", type=int, default=default)
    for name in ("json", "absolute", "arguments"):
        parser.add_argument(f"--{name}", action="store_true")
    options = parser.parse_args()
    shared = {"top": options.top, "absolute": options.absolute, "memory": options.memory}
    try:
        with connect(options.scheduler, options.workers) as client:
            if options.verb == "convert":
                outcome = convert(client, options.files, options.output, arguments=options.arguments, **shared)
            else:
                outcome = summary(
                    client, options.files, width=max(shutil.get_terminal_size((100, 24)).columns, 40), **shared
                )
    except (Error, OSError, ValueError) as error:
        say(str(error))
        return EXIT_UNREADABLE
    report(options, outcome)
    return 0


if __name__ == "__main__":
    sys.exit(main())
