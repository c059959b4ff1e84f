"""Runs gpuline as a user does."""

import csv
import io
import json
import os
import random
import re
import signal
import sqlite3
import subprocess
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("GPULINE_BUILD", "build")
GPULINE = BUILD / "bin" / "gpuline"
FIXTURES = ROOT / "tests" / "fixtures"
CORPUS = ROOT.parent / "shared" / "corpus"
TWO_STREAMS = FIXTURES / "two-streams.json"
PROGRAMS = ROOT / "tests" / "programs"
LIBRARY = BUILD / "lib" / "libgpuline.so.1"
LINK_GPULINE = (f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lgpuline")
REPLAY = BUILD / "tests" / "replay"
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
READERS = ROOT / "build" / "readers" / "bin" / "python"
PACKAGE = {"PYTHONPATH": str(BUILD / "lib" / "gpuline" / "python"), "GPULINE_PYTHON": str(READERS)}
EPOCH_US = 1_700_000_000_000_000

os.environ["GPULINE_CACHE_SIZE"] = "0"

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus (../shared/corpus) is absent")
needs_readers = pytest.mark.skipif(not READERS.exists(), reason="DuckDB and pyarrow (build/readers) are absent")
needs_cuda = pytest.mark.skipif(
    not (BUILD / "tests" / "cupti-toolkit").is_dir(), reason="the CUDA toolkit's headers are absent"
)


def with_ids(cases, id_of):
    """For cases from the corpus. If there are none, pytest would call an `ids` function with a placeholder."""
    return [pytest.param(case, id=id_of(case)) for case in cases]


def start(*command, status=0, env=None, input=None, **options):
    """Runs any program. `status` is the exit status to expect, or None for any."""
    environment = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "NO_COLOR")} | (env or {})
    command = [str(word) for word in command]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | (
        {} if input is None else {"stdin": subprocess.PIPE}
    )
    with subprocess.Popen(command, env=environment, start_new_session=True, **pipes, **options) as process:
        try:
            out, err = process.communicate(input, timeout=120)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    result = subprocess.CompletedProcess(command, process.returncode, out, err)
    result.out, result.err = out.decode(), err.decode()
    assert status is None or result.returncode == status, result.err
    return result


def child_named(pid, name):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return next(int(child) for child in children if Path(f"/proc/{child}/comm").read_text() == f"{name}\n")


def assert_does_the_main_job(prefix, folder):
    """With the gpuline that is installed under `prefix`."""
    path = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    start(PROGRAMS / "main_job", BUILD / "bin" / "opencl-overlap", env=path, cwd=folder)


def run(*args, **options):
    return start(GPULINE, *args, **options)


def commands():
    return re.findall(r"^  ([a-z]+)  ", run("--help").out.split("Commands:")[1].split("\n\n")[0], re.MULTILINE)


def generate(path, program, *args):
    """Runs a generator from bench/, and gives what it says of the trace."""
    result = start(ROOT / "build" / "bench" / program, *args)
    path.write_bytes(result.stdout)
    return json.loads(result.err or "{}")


def limited(limits, *args, **options):
    """Runs gpuline under the flags of ulimit."""
    return start("bash", "-c", f'ulimit {limits} && exec "$@"', "bash", GPULINE, *args, **options)


def summary(*args, **options):
    return json.loads(run("summary", "--json", *args, **options).out)


def spans(*args):
    return json.loads(run("list", "--json", *args).out)["spans"]


def sql(*args):
    """The rows of a query, which comes last."""
    return [tuple(row.values()) for row in json.loads(run("sql", "--json", *args).out)["rows"]]


def counts(rows, key="name"):
    return dict(Counter(row[key] for row in rows))


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def notes(report):
    return {note["code"]: note["count"] for note in report["notes"]}


def pick(mapping, *keys):
    return tuple(mapping[key] for key in keys)


def kernel(name, ts, dur=10, tid=7, pid=0, **args):
    return {
        "ph": "X",
        "cat": "kernel",
        "name": name,
        "pid": pid,
        "tid": tid,
        "ts": ts,
        "dur": dur,
        "args": args,
    }


def region(name, ts, dur, tid=1, pid=1, **fields):
    return {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, **fields}


def write_trace(path, events, **properties):
    """An event given as bytes is written as it is."""
    lines = [event if isinstance(event, bytes) else json.dumps(event).encode() for event in events]
    rest = "".join(f", {json.dumps(key)}: {json.dumps(value)}" for key, value in properties.items())
    path.write_bytes(b'{"traceEvents": [\n' + b",\n".join(lines) + b"\n]" + rest.encode() + b"}\n")
    return path


def linked_events(path):
    """(type, the event that it leaves, the event that it reaches), read from the exported JSON."""
    exported = path.with_name("links.json")
    run("convert", path, "-o", exported)
    ends, span = {}, None
    for event in json.loads(exported.read_text())["traceEvents"]:
        if event["ph"] in "sf":
            ends.setdefault((event["id"], event["cat"]), {})[event["ph"]] = span
        else:
            span = event
    return [(kind, end["s"], end["f"]) for (_, kind), end in ends.items()]


def links(path):
    return sorted((kind, source["name"], target["name"]) for kind, source, target in linked_events(path))


def record(folder, *command, flags=(), **options):
    """Returns the trace's path and the finished process."""
    trace = folder / "recorded.gpuline"
    return trace, run("record", "-o", trace, *flags, "--", *command, **options)


def replay(folder, standin, script, **options):
    """Records a program that plays `script` to a vendor's stand-in, and returns the trace."""
    return record(folder, REPLAY, standin, input=script.encode(), **options)[0]


def compiles(source, *include_folders, compiler="cc"):
    includes = [f"-I{folder}" for folder in (ROOT / "recorder", *include_folders)]
    command = [
        compiler,
        "-fsyntax-only",
        "-w",
        "-D__HIP_PLATFORM_AMD__",
        *includes,
        ROOT / "tests" / "layouts" / source,
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def nsys_script(name):
    """A real run from an Nsight Systems export as a script for a stand-in, and that run's expected totals."""
    with open(CORPUS / "nsys" / "EXPECTED.tsv") as table:
        row = next(row for row in csv.DictReader(table, delimiter="\t") if row.pop("file") == f"{name}.sqlite")
    database = sqlite3.connect(f"file:{CORPUS}/nsys/{name}.sqlite?immutable=1", uri=True)
    database.row_factory = sqlite3.Row
    strings = dict(database.execute("SELECT id, value FROM StringIds").fetchall())
    tables = {table for (table,) in database.execute("SELECT name FROM sqlite_master")}
    lines = []
    for table in ("RUNTIME", "KERNEL", "MEMCPY", "MEMSET"):
        for event in (
            database.execute(f"SELECT * FROM CUPTI_ACTIVITY_KIND_{table}")
            if f"CUPTI_ACTIVITY_KIND_{table}" in tables
            else ()
        ):
            common = f"id={event['correlationId'] or 0} start={event['start']} end={event['end']}"
            if table == "RUNTIME":
                lines.append(
                    f"call {common} tid={event['globalTid'] & 0xFFFFFF} name={strings[event['nameId']]}"
                )
                continue
            common += f" device={event['deviceId']} stream={event['streamId']}"
            if table == "KERNEL":
                lines.append(f"kernel {common} name={strings[event['demangledName']]}")
            elif table == "MEMSET":
                lines.append(f"memset {common} bytes={event['bytes']}")
            elif event["copyKind"] > 10:
                lines.append(f"migration {common} bytes={event['bytes']} kind={event['copyKind'] - 10}")
            else:
                word = "peer" if event["copyKind"] == 10 else "copy"
                lines.append(f"{word} {common} bytes={event['bytes']} kind={event['copyKind']}")
    random.Random(1).shuffle(lines)
    return "\n".join(["init", *lines, ""]), {key: int(value) for key, value in row.items()}
