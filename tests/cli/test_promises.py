"""What scripts and programs rely on. tests/promises lists it: lines are added there, and never removed."""

import json
import re
import sys

import pytest
from support import BUILD, FIXTURES, PACKAGE, ROOT, TWO_STREAMS, commands, pick, run, spans, sql, start, summary
from test_ops import training
from test_steps import serving
from test_view import RANGE, Server

pytestmark = pytest.mark.unsanitized
PROMISES = ROOT / "tests" / "promises"
KERNEL = ROOT / "tests" / "fuzz" / "inputs" / "trace-dat" / "version-6"
EXAMPLES = ROOT / "docs" / "examples"
KEYED_BY_DATA = {"args", "properties"}


def flags(_):
    for command in commands():
        yield command
        for letter, name, value in re.findall(
            r"^  (?:(-\w), )?(--[\w-]+) (\S*)", run(command, "--help").out, re.MULTILINE
        ):
            yield from (f"{command} {flag}{' VALUE' * bool(value)}" for flag in (letter, name) if flag)
    yield from (
        f"GPULINE_CONFIG {name}"
        for name in re.findall(r"^  ([a-z_.]+)[ =]", run("help", "event-trace").out, re.MULTILINE)
        if name != "gpuline"
    )


def key_paths(path, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from () if key in KEYED_BY_DATA else key_paths(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from key_paths(f"{path}[]", inner)
    elif value is not None:
        yield f"{path} {({str: 'text', bool: 'boolean'}).get(type(value), 'number')}"


def keys(folder):
    sources = (TWO_STREAMS, FIXTURES / "two-ranks", FIXTURES / "version-1.recording", KERNEL)
    runs = [(verb, source) for verb in ("summary", "tree", "list", "timeline", "jobs") for source in sources]
    runs += [
        (
            "explain",
            source,
            "--critical-path",
        )
        for source in sources
    ]
    runs += [
        ("explain", TWO_STREAMS, "--what-if", ".=2x"),
        ("explain", serving(folder / "serving.json", slow=6)),
        ("frames", FIXTURES / "version-2.recording"),
        ("frames", ROOT / "docs" / "examples" / "game.txt"),
        ("diff", FIXTURES / "version-2.recording", FIXTURES / "version-2.recording"),
        ("diff", TWO_STREAMS, FIXTURES / "activities.cali"),
        ("check", TWO_STREAMS, "--max-idle", "100%"),
        ("convert", TWO_STREAMS, "-o", folder / "a.gpuline"),
        ("sql", TWO_STREAMS, "SELECT 1 AS one"),
        ("memory", ROOT / "docs" / "examples" / "tensors.json"),
        ("collectives", ROOT / "docs" / "examples" / "data-parallel"),
        ("ops", training(folder / "training.json"), "--by", "shape"),
        ("explain", folder / "training.json"),
        ("diff", folder / "training.json", folder / "training.json"),
        ("top", TWO_STREAMS, "--once"),
        ("cache",),
    ]
    for words in runs:
        yield from key_paths(
            words[0], json.loads(run(*words, "--json", env={"XDG_CACHE_HOME": str(folder)}).out)
        )
    yield from (
        path for path in key_paths("doctor", json.loads(run("doctor", "--json").out)) if " " not in path
    )
    yield "list.csv " + run("list", TWO_STREAMS, "--format", "csv").out.splitlines()[0]


def tables(_):
    for table in re.findall(r"^\| `(\w+)` \|", (ROOT / "docs" / "sql.md").read_text(), re.MULTILINE):
        columns = json.loads(run("sql", "--json", TWO_STREAMS, f"SELECT * FROM {table} LIMIT 0").out)["columns"]
        yield from (f"{table} {place:02} {column}" for place, column in enumerate(columns))


def answers(server, *requests):
    for path, parameters in requests:
        response = server.get(f"{path}?from=0&to=1000000000&bins=4&start=0&skip=0&{parameters}")
        yield f"{path}?{parameters} {response.status}"
        yield from key_paths(path, json.loads(response.text))


def routes_of_other_traces():
    """The keys and parameters that only a system trace, several ranks or two runs have."""
    with Server(EXAMPLES / "game.txt") as server:
        yield from answers(server, ("api/trace", ""), ("api/list", "kind=job"), ("api/frame_markers", ""))
        yield from answers(server, ("api/frames", "marker=frame&budget=20000000&crtc=0"))
        job = json.loads(server.get("api/list?from=0&to=1000000000&start=0&skip=0&kind=job").text)["spans"][0]
        yield from key_paths("api/span", json.loads(server.get(f"api/span?id={job['id']}").text))
    with Server(EXAMPLES / "lost-work.json") as server:
        yield from answers(server, ("api/holes", ""))
    with Server(EXAMPLES / "data-parallel") as server:
        yield from answers(server, ("api/ranks", ""))
    with Server("--compare", FIXTURES / "two-ranks", FIXTURES / "two-ranks") as server:
        for side in "ab":
            yield from answers(
                server, *((f"api/{name}", f"run={side}") for name in ("summary", "ranks", "rank_bins"))
            )


def routes(_):
    query = f"{RANGE}&bins=4&lanes=0.0&device=0&id=0.0.0&name=.&at=5000&skip=0&start=0&field=stream&tracks=0"
    query += "&lane=0.0&query=SELECT+1&questions=.%3D2x"
    query += "&order=name"
    with Server(TWO_STREAMS) as server:
        for path in re.findall(
            r'^    {"([^"]+)",', (ROOT / "src" / "serve" / "routes.c").read_text(), re.MULTILINE
        ):
            response = server.get(f"{path}?{query}")
            yield f"{path} {response.status}"
            if response.status == 200 and path.startswith("api/"):
                yield from key_paths(path, json.loads(response.text))
    yield from routes_of_other_traces()


def symbols(_):
    for library in sorted((BUILD / "lib").glob("*.so")):
        for line in start("nm", "-D", "--defined-only", library).out.splitlines():
            _, kind, name = line.split()
            # Those with one @ stand in for another library's, and no program can link them.
            if kind != "A" and "PRIVATE" not in name and name.count("@") != 1:
                yield f"{library.name} {name}"
    script = (
        "import gpuline, gpuline.cluster as c; print(*gpuline.__all__, *('cluster.' + n for n in c.__all__))"
    )
    yield from (f"python {name}" for name in start(sys.executable, "-c", script, env=PACKAGE).out.split())


@pytest.mark.parametrize(
    "collect", [flags, keys, tables, routes, symbols], ids=lambda collect: collect.__name__
)
def test_all_that_was_promised_is_there_and_all_that_is_there_is_promised(collect, tmp_path):
    path = PROMISES / f"{collect.__name__}.txt"
    promised, present = set(path.read_text().splitlines()), set(collect(tmp_path))
    assert sorted(promised - present) == [], "scripts rely on these"
    assert sorted(present - promised) == [], f"add these to {path}"


def test_each_format_version_has_a_file():
    for header, macro, extension in (
        ("src/store/format.h", "STORE", "gpuline"),
        ("recorder/core/records.h", "RECORDING", "recording"),
    ):
        latest = int(re.search(rf"#define {macro}_VERSION (\d+)", (ROOT / header).read_text())[1])
        for version in range(1, latest + 1):
            assert summary(FIXTURES / f"version-{version}.{extension}")["events"] > 0


def test_stored_totals_of_version_1_agree_with_its_spans():
    path = PROMISES / "version-1-with-totals.gpuline"
    assert pick(summary(path)["gpu"], "kernels", "kernel_ns", "busy_ns") == (150_000, 450_000_000, 450_000_000)
    assert sql(path, "SELECT count(*), sum(duration_ns) FROM kernels") == [(150_000, 450_000_000)]


def test_a_stored_index_of_names_is_searched():
    """It has a kernel every 5 us, of which the 8th and each 50,000th after it is called "rare"."""
    path = PROMISES / "version-2-with-name-index.gpuline"
    assert [row["start_ns"] for row in spans(path, "--name", "rare")] == [
        5000 * i for i in range(7, 400_000, 50_000)
    ]
    with Server(path) as server:
        found = json.loads(server.get("api/search?from=0&to=2000000000&bins=2&name=kernel").text)
    assert found["counts"] == [199_996, 199_996]


def test_a_newer_recording_says_so():
    data = bytearray((FIXTURES / "version-2.recording").read_bytes())
    data[8] = 99
    assert "newer gpuline" in run("summary", "-", input=bytes(data), status=3).err
