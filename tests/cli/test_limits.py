"""Input past each stated limit, under a cap on memory and on processor time."""

import io
import json
import lzma
import tarfile

import pytest
from support import FIXTURES, ROOT, TWO_STREAMS, kernel, limited, notes, spans, start, write_trace

pytestmark = pytest.mark.unsanitized
CAPS = "-v 1000000 -t 20"
MIB = 1 << 20
NVPROF = b"Start,Duration,Context,Stream,Device,Name\nms,us,,,,\n1.5,2.25,1,7,A (0),k\n3.5,2,1,7,A (0),k\n"
ROCPROF = b"Kernel_Name,Agent_Id,Start_Timestamp,End_Timestamp\nk,1,1000,2000\nk,1,3000,5000\n"


def capped(*args, **options):
    return json.loads(limited(CAPS, "summary", "--json", *args, **options).out)


@pytest.mark.parametrize(
    ("event", "code", "words", "kernels"),
    [
        (kernel("n" * 2 * MIB, 1), "long-text", "limit of 1048576", 2),
        (kernel("k", 1, **{f"a{i}": i for i in range(200_000)}), "too-many-arguments", "10000 arguments", 2),
        (b'{"ph":"X","args":{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}}", "damaged-event", "200 deep", 1),
        (kernel("n" * 17 * MIB, 1), "oversized-event", "limit of 16 MiB", 1),
    ],
    ids=["name", "arguments", "nesting", "event"],
)
def test_an_event_past_a_limit_is_named_and_the_rest_is_read(event, code, words, kernels, tmp_path):
    report = capped(write_trace(tmp_path / "a.json", [event, kernel("after", 50)]))
    assert (notes(report), report["gpu"]["kernels"]) == ({code: 1}, kernels)
    assert words in report["notes"][0]["message"]


@pytest.mark.parametrize(
    "text",
    [
        NVPROF,
        ROCPROF,
        (FIXTURES / "activities.cali").read_bytes(),
        (ROOT / "tests/fuzz/inputs/ftrace-text/report").read_bytes(),
    ],
    ids=["nvprof", "rocprof", "cali", "ftrace"],
)
def test_a_long_line_is_skipped(text):
    *before, last = text.splitlines(keepends=True)
    report, clean = (
        capped("-", input=b"".join([*before, b"x" * 3 * MIB + b"\n", last])),
        capped("-", input=text),
    )
    assert (report["events"], notes(report)) == (clean["events"], notes(clean) | {"long-line": 1})


@pytest.mark.parametrize("text", [NVPROF, ROCPROF], ids=["nvprof", "rocprof"])
def test_tables_as_people_save_them(text):
    header, rest = text.split(b"\n", 1)
    quoted = b"".join(b'"' + line.replace(b",", b'","') + b'"\n' for line in text.splitlines())
    variants = [
        b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        text.decode().encode("utf-16"),
        text.replace(b",", b";").replace(b".", b","),
        text.replace(b",", b"\t"),
        quoted,
        b"".join(b",".join(line.split(b",")[::-1]) + b"\n" for line in text.splitlines()),
        b"My run\nhello, world\n\n" + text.replace(b"\n", b"\n\n"),
        header.upper() + b"\n" + rest,
    ]
    clean = capped("-", input=text)["gpu"]
    assert clean["kernels"] == 2
    assert [capped("-", input=variant)["gpu"] for variant in variants] == [clean] * len(variants)


def test_a_spreadsheets_total_is_no_kernel():
    text = b"Kind,Kernel_Name,Start_Timestamp,End_Timestamp\nK,k,1000,2000\nTotal,,1000,2000\n"
    report = capped("-", input=text)
    assert (report["gpu"]["kernels"], notes(report)["bad-line"]) == (1, 1)


def test_too_many_tracks_are_refused():
    text = start(ROOT / "build" / "bench" / "generate_shape", "threads", 1_000_100).stdout
    assert (
        "1000000 threads, streams and counters, which is the limit"
        in limited(CAPS, "summary", "-", input=text, status=3).err
    )


def test_a_bomb_is_refused(tmp_path):
    blanks = lzma.compress(b" " * 16 * MIB, preset=1)
    archive = io.BytesIO()
    bomb = lzma.compress(TWO_STREAMS.read_bytes()[:-30]) + blanks * 2000
    with tarfile.open(fileobj=archive, mode="w") as tar:
        member = tarfile.TarInfo("a.json.xz")
        member.size = len(bomb)
        tar.addfile(member, io.BytesIO(bomb))
    for data in (bomb, lzma.compress(archive.getvalue())):
        assert (
            "over 1000 times its size, which is the limit"
            in limited(CAPS, "summary", "-", input=data, status=3).err
        )


@pytest.mark.parametrize(
    ("pattern", "names"),
    [(r"(.)\1", ["gemm"]), (r"(.)\1+$", ["gemm"]), (r"^(.*)_\1$", ["mul_mul"])],
)
def test_list_takes_back_references(pattern, names, tmp_path):
    trace = write_trace(tmp_path / "a.json", [kernel("gemm", 1), kernel("mul_mul", 20), kernel("mul_sum", 40)])
    assert [row["name"] for row in spans(trace, "--name", pattern)] == names


@pytest.mark.parametrize(
    ("verb", "pattern", "words"),
    [
        ("list", "((a{999}){999}){999}", "which is the limit"),
        ("list", "(" * 5000, "which is the limit"),
        ("list", "a" + "+" * 60, "which is the limit"),
        ("list", "(a*)" + "{0,9}" * 3, "which is the limit"),
        ("list", "((a{99}){99}){99}", "over 4096 parts"),
        ("list", "(" * 33 + "a" + ")" * 33, "over 32 deep"),
        ("list", "(a*)*" * 9, "may be empty over 8 times"),
        ("list", r"(|)(\1\1)*", "repeats a back-reference"),
        ("frames", r"(.)\1", "only `gpuline list --name`"),
    ],
)
def test_a_pattern_past_a_limit_is_refused(verb, pattern, words):
    assert words in limited(CAPS, verb, TWO_STREAMS, "--name", pattern, status=2).err
