import gzip
import json
import resource
import shutil
import signal
import subprocess
import time

import pytest
from support import (
    FIXTURES,
    GPULINE,
    TWO_STREAMS,
    kernel,
    links,
    notes,
    region,
    run,
    spans,
    summary,
    write_trace,
)

EVERY_KIND = "region,api,kernel,copy,memset,sync,mark,counter"
OUTPUTS = ["out.gpuline", "out.json", "out.json.gz", "out.csv"]


@pytest.mark.parametrize("name", OUTPUTS[:3])
@pytest.mark.parametrize("fixture", sorted(path.name for path in FIXTURES.glob("*.*")))
def test_a_round_trip_keeps_everything(fixture, name, tmp_path):
    source = shutil.copy(FIXTURES / fixture, tmp_path / "source")
    run("convert", source, "-o", tmp_path / name)
    assert summary(tmp_path / name) == summary(source)
    assert spans(tmp_path / name, "--kind", EVERY_KIND) == spans(source, "--kind", EVERY_KIND)
    assert links(tmp_path / name) == links(source)


def test_csv_is_what_list_prints(tmp_path):
    result = run("convert", TWO_STREAMS, "-o", tmp_path / "a.csv", "--json")
    assert (tmp_path / "a.csv").read_text() == run("list", TWO_STREAMS, "--format", "csv").out
    assert notes(json.loads(result.out)) == {"counters-left-out": 1}


def test_exported_spans_nest_on_every_thread(tmp_path):
    path = write_trace(
        tmp_path / "a.json", [region("a", 1, 10), region("b", 5, 10), kernel("c", 1), kernel("d", 2, 3)]
    )
    run("convert", path, "-o", tmp_path / "b.json.gz")
    events = json.loads(gzip.decompress((tmp_path / "b.json.gz").read_bytes()))["traceEvents"]
    assert len({(event["pid"], event["tid"]) for event in events if event["ph"] == "X"}) == 4


@pytest.mark.parametrize("name", OUTPUTS[:2])
def test_a_range_keeps_whole_spans_and_the_links_among_them(name, tmp_path):
    run("convert", TWO_STREAMS, "-o", tmp_path / name, "--from", "7us", "--to", "40us")
    kept = spans(tmp_path / name, "--absolute", "--kind", "kernel,copy,memset")
    assert [(span["duration_ns"], span["call"]) for span in kept] == [
        (40000, None),
        (49999, "cudaLaunchKernel"),
    ]
    assert summary(tmp_path / name)["notes"] == []


@pytest.mark.parametrize("name", [*OUTPUTS, "out.svg"])
def test_a_failed_write_leaves_the_old_output_and_nothing_else(name, tmp_path):
    (tmp_path / name).write_text("precious")
    result = run(
        "timeline" if name.endswith("svg") else "convert",
        FIXTURES / "version-1.gpuline",
        "-o",
        tmp_path / name,
        status=3,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)),
    )
    assert f"{name}: File too large" in result.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "precious"}


def test_a_full_device_is_reported(tmp_path):
    (tmp_path / "full.csv").symlink_to("/dev/full")
    assert "No space left" in run("convert", TWO_STREAMS, "-o", tmp_path / "full.csv", status=3).err
    with open("/dev/full", "w") as full:
        assert (
            subprocess.run([GPULINE, "list", TWO_STREAMS], stdout=full, stderr=subprocess.DEVNULL).returncode
            == 3
        )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_write_leaves_the_old_output_and_nothing_else(number, tmp_path):
    (tmp_path / "out.gpuline").write_text("precious")
    process = subprocess.Popen(
        [GPULINE, "convert", "-", "-o", tmp_path / "out.gpuline", "--memory", "4M"],
        stdin=subprocess.PIPE,
        env={"TMPDIR": str(tmp_path)},
    )
    process.stdin.write(
        b"[" + b"".join(json.dumps(kernel(f"k{i}", i + 1)).encode() + b"," for i in range(60000))
    )
    process.stdin.flush()
    time.sleep(0.1)
    process.send_signal(number)
    assert process.wait() == -number
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.gpuline": "precious"}


@pytest.mark.parametrize(
    ("fixture", "name"),
    [("two-streams.json", "a.json"), ("version-1.gpuline", "a.gpuline"), ("version-1.gpuline", "a.csv")],
)
def test_an_input_is_never_replaced(fixture, name, tmp_path):
    path = shutil.copy(FIXTURES / fixture, tmp_path / name)
    (tmp_path / f"link-{name}").symlink_to(path)
    for source, output in [(path, path), (path, tmp_path / f"link-{name}"), (tmp_path, path)]:
        assert "both an input and the output" in run("convert", source, "-o", output, status=2).err
    assert path.read_bytes() == (FIXTURES / fixture).read_bytes()


def test_a_bad_input_leaves_no_output(tmp_path):
    run("convert", TWO_STREAMS, "-", "-o", tmp_path / "a.gpuline", input=b"nonsense", status=3)
    assert list(tmp_path.iterdir()) == []
