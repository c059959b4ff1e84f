"""The meaning of each phase and dialect, and each kind of damage."""

import json
import random

import pytest
from support import EPOCH_US, TWO_STREAMS, kernel, links, notes, pick, region, run, spans, summary, write_trace


@pytest.fixture
def trace(tmp_path):
    return lambda *events, **properties: write_trace(tmp_path / "trace.json", events, **properties)


def event(phase, ts, name="", pid=1, tid=1, **fields):
    return {"ph": phase, "ts": ts, "name": name, "pid": pid, "tid": tid, **fields}


def named(pid, name):
    return {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}


def times(path, *flags):
    return [pick(span, "name", "start_ns", "end_ns") for span in spans(path, *flags)]


def test_totals_of_a_small_trace():
    report = summary(TWO_STREAMS)
    assert pick(report, "origin_ns", "events", "notes") == ("1700000000000100000", 10, [])
    expected = {
        "kernels": 1,
        "copies": 2,
        "memsets": 1,
        "kernel_ns": 49999,
        "copy_ns": 50000,
        "copy_bytes": 450000,
        "overlap_ns": 19999,
        "busy_ns": 85000,
        "idle_ns": 5000,
        "span_ns": 90000,
        "peak_concurrency": 2,
    }
    assert {key: report["gpu"][key] for key in expected} == expected
    assert report["devices"][0]["name"] == "GPU 0: Test GPU"
    assert [pick(way, "direction", "bytes_per_second") for way in report["gpu"]["directions"]] == [
        ("HtoD", 10**10),
        ("DtoH", 5 * 10**9),
    ]
    assert report["top_kernels"][0]["name"] == "scale(float*, int)"


def test_begins_and_ends_pair_in_time_order_and_merge_arguments(trace):
    path = trace(
        event("E", 9, args={"b": 3}),
        event("B", 2, "inner", args={"a": 1, "b": 2}),
        event("B", 1, "outer"),
        event("E", 10),
    )
    assert times(path) == [("outer", 0, 9000), ("inner", 1000, 8000)]
    assert spans(path)[1]["args"] == {"a": 1, "b": 3}


def test_an_argument_owes_nothing_to_those_of_the_events_before(trace):
    chance = random.Random(1)
    keys = ["", "a", "k" * 47, "k" * 48, 'q"', *(f"a{i}mid{i}z" for i in range(10))]
    values = [1, "1", [], "[]", True, "true", "", 'x"y', "v" * 47, "v" * 48, [1], None]
    given = [{key: chance.choice(values) for key in chance.sample(keys, 4)} for _ in range(500)]
    path = trace(*(region("r", 1 + i, 1, args=args) for i, args in enumerate(given)))
    assert json.dumps([span["args"] for span in spans(path)]) == json.dumps(given)


def test_async_spans_pair_by_id_and_name(trace):
    path = trace(
        event("b", 1, "x", id=1),
        event("b", 2, "y", id=1),
        event("b", 3, "x", id=2),
        event("e", 4, "x", id=1, tid=9),
        event("n", 5, "step", id=1),
        event("e", 6, "y", id=1),
        event("e", 7, "x", id=2),
        event("S", 8, "old", id="a"),
        event("F", 9, "old", id="a", pid=2),
    )
    assert times(path) == [
        ("x", 0, 3000),
        ("y", 1000, 5000),
        ("x", 2000, 6000),
        ("step", 4000, 4000),
        ("old", 7000, 8000),
    ]


def test_every_point_phase_is_a_mark_and_an_unknown_one_is_noted(trace):
    path = trace(
        *[event(phase, 1, phase, id=1) for phase in "iIRPNODVvc()Tp"], event("Z", 1), {"name": "no phase"}
    )
    assert [span["kind"] for span in spans(path)] == ["mark"] * 14
    assert notes(summary(path)) == {"unknown-phase": 1, "no-phase": 1}


def test_counters_keep_exact_values(trace):
    path = trace(event("C", 1, "m", args={"big": 2**62 + 1, "small": 0.1, "text": "x"}))
    assert {span["name"]: span["value"] for span in spans(path, "--kind", "counter")} == {
        "m big": 2**62 + 1,
        "m small": 0.1,
    }
    assert spans(path) == []
    assert notes(summary(path)) == {"bad-counter": 1}


def test_flows_bind_to_the_enclosing_or_next_span(trace):
    path = trace(
        event("f", 35, "go", id=1, tid=3),
        event("s", 3, "go", id=1),
        event("t", 22, "go", id=1, tid=2),
        region("outer", 1, 10),
        region("inner", 2, 3),
        region("middle", 20, 5, tid=2),
        region("before", 30, 8, tid=3),
        region("next", 40, 5, tid=3),
        event("s", 4, "alone", id=2),
        region("out", 50, 1, bind_id="7", flow_out=True),
        region("in", 60, 1, bind_id="7", flow_in=True),
    )
    assert links(path) == [("flow", "inner", "middle"), ("flow", "middle", "next"), ("flow", "out", "in")]
    assert notes(summary(path)) == {"loose-flow": 1}


@pytest.mark.parametrize("arguments", [{}, {"correlation": 5}])
def test_a_launch_is_linked_once_by_flow_or_correlation(trace, arguments):
    path = trace(
        event("s", 1, "ac2g", cat="ac2g", id=5),
        region("launch", 1, 2, cat="cuda_runtime", args=arguments),
        kernel("k", 9, **arguments),
        event("f", 9, "ac2g", cat="ac2g", id=5, pid=0, tid=7, bp="e"),
    )
    assert links(path) == [("launch", "launch", "k")]


def test_ranks_keep_their_pids_and_correlation_ids_apart(tmp_path):
    for rank in (0, 1):
        events = [
            region(f"launch{rank}", 1 + rank, 1, cat="cuda_runtime", args={"correlation": 1}),
            kernel(f"k{rank}", 10, correlation=1),
        ]
        write_trace(tmp_path / f"{1 - rank}.json", events, distributedInfo={"rank": rank})
    assert sorted(pick(span, "rank", "name", "call") for span in spans(tmp_path, "--kind", "kernel")) == [
        (0, "k0", "launch0"),
        (1, "k1", "launch1"),
    ]
    assert summary(tmp_path)["gpu"]["busy_ns"] == 20000


def test_tensorflow_operations_count_once(trace):
    path = trace(
        named(1, "/device:GPU:0/stream:all Compute"),
        named(2, "/device:GPU:0/stream:9 Compute"),
        named(3, "/device:GPU:0/memcpy Compute"),
        region("Conv", 1, 4, cat="Op"),
        region("Conv", 1, 4, pid=2, cat="Op"),
        region("MEMCPYHtoD", 3, 4, pid=3, cat="Op"),
    )
    assert pick(summary(path)["gpu"], "kernels", "copies", "overlap_ns", "copy_bytes") == (1, 1, 2000, None)


def test_rocprof_exact_times_win_and_copies_join_the_only_gpu(trace):
    path = trace(
        named(1, "COPY"),
        named(6, "GPU0"),
        region("async-copy", "1", "2", pid="1", args={"BeginNs": "1250", "EndNs": "3900"}),
        region("gemm", "3", "1", pid="6", args={"BeginNs": "3100", "EndNs": "4101"}),
    )
    assert [pick(device, "kernel_ns", "copy_ns", "overlap_ns") for device in summary(path)["devices"]] == [
        (1001, 2650, 800)
    ]


def test_blit_kernels_keep_their_count_but_overlap_as_copies(trace):
    path = trace(kernel("gemm", 1, 10), kernel("__amd_rocclr_copyBuffer", 5, 10, tid=8))
    assert pick(summary(path)["gpu"], "kernels", "overlap_ns", "blit_copies", "overlap_with_blits_ns") == (
        2,
        0,
        1,
        6000,
    )


def raw(name, ts=b"1700000000000001", rest=b""):
    return b'{"ph": "X", "name": "' + name + b'", "pid": 1, "tid": 1, "ts": ' + ts + b', "dur": 5' + rest + b"}"


@pytest.mark.parametrize(
    ("damaged", "name", "code"),
    [
        (raw(rb"lib\core\new.py"), r"lib\core\new.py", "raw-backslashes"),
        (raw(rb"C:\users\temp"), r"C:\users\temp", "raw-backslashes"),
        (raw(b"C:\\folder\\"), "C:\\folder\\", "raw-quotes"),
        (raw(b'f("a", "b")\nline'), 'f("a", "b")\nline', "raw-quotes"),
        (raw(b'one " quote'), 'one " quote', "raw-quotes"),
        (raw(b"x", rest=b', "args": {"types": [""a"", "b"]}'), "x", "raw-quotes"),
        (raw(b"x", rest=b', "args": {"rate": inf, "loss": NaN,}'), "x", None),
        (raw(b"a\xffb\x1b"), "a\ufffdb\x1b", "odd-bytes"),
        (b'{"ph": "X", "name": "cut sho', None, "damaged-event"),
        (b"\x00\x00 garbage ]] {{", None, "damaged-event"),
        (raw(b"x", rest=b', "args": {"deep": ' + b"[" * 5000 + b"}"), None, "damaged-event"),
        (raw(b"x", ts=b"1e30"), None, "bad-time"),
        (raw(b"x", ts=b"9000000000000000"), None, "bad-time"),
        (raw(b"x", ts=b'"soon"'), None, "no-time"),
        (raw(b"x", ts=b"0"), None, "untimed"),
        (raw(b"x", ts=b"-1687403166880121"), None, "untimed"),
        (json.dumps(kernel("x", 0, 0)).encode(), None, "untimed"),
        (json.dumps(region("x", EPOCH_US + 1, -1)).encode(), "x", "negative-length"),
        (b"{}", None, None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_damage_costs_only_its_own_event(trace, damaged, name, code):
    path = trace(kernel("a", EPOCH_US), damaged, kernel("b", EPOCH_US + 20), baseTimeNanoseconds=5)
    report = summary(path)
    assert pick(report["gpu"], "kernels", "kernel_ns", "span_ns") == (2, 20000, 30000)
    assert report["origin_ns"] == str(EPOCH_US * 1000 + 5)
    assert [span["name"] for span in spans(path, "--kind", "region")] == ([name] if name else [])
    assert code in notes(report) if code else not notes(report)


def test_damage_in_the_last_event_keeps_what_follows_the_list(trace):
    path = trace(kernel("a", 1), b'{"ph": "X", "name": oops oops}', baseTimeNanoseconds=5)
    assert summary(path)["origin_ns"] == "1005"


def test_ids_that_passed_through_floating_point_are_the_same_ids(trace):
    path = trace(event("B", 1, "a", pid=90.0, tid=7.0), event("E", 2, pid=90, tid=7))
    assert [pick(span, "pid", "track", "duration_ns") for span in spans(path)] == [(90, "thread 7", 1000)]


def test_time_zero_is_ordinary_in_a_trace_that_starts_there(trace):
    report = summary(trace(region("main", 0, 9_000_000), kernel("a", 0), kernel("b", 8_000_000)))
    assert (report["events"], report["notes"]) == (3, [])


def test_a_huge_event_or_section_is_skipped_with_a_note(trace):
    huge = "x" * (17 << 20)
    report = summary(
        trace(kernel("a", 1), region(huge, 1, 1), kernel("b", 20), snapshot=huge, baseTimeNanoseconds=5)
    )
    assert (report["events"], report["origin_ns"]) == (2, "1005")
    assert notes(report) == {"oversized-event": 1, "unread-section": 1}


def test_one_event_a_line_and_text_before_the_json(tmp_path):
    path = tmp_path / "lines"
    path.write_text("[INFO] starting\n" + "\n".join(json.dumps(kernel("k", ts)) for ts in (1, 20, 40)) + "\n")
    report = summary(path)
    assert (report["gpu"]["kernels"], notes(report)) == (3, {"leading-text": 1})


@pytest.mark.parametrize(
    "text", ['{"name": "left-pad"}', "[1, 2]", '[{"a": 1}]', "", "hello", '{"traceEvents": [']
)
def test_what_is_no_trace_is_refused_by_name(tmp_path, text):
    (tmp_path / "odd.json").write_text(text)
    assert "odd.json" in run("summary", tmp_path / "odd.json", status=3).err


def test_parsing_agrees_with_pythons_json_in_any_layout(tmp_path):
    rng = random.Random(5)

    def text():
        return "".join(rng.choices('ab "\\/\n\té日😀{}[],:', k=rng.randrange(12)))

    def value(depth=0):
        makers = [
            text,
            lambda: rng.randrange(-(2**70), 2**70) >> rng.randrange(70),
            lambda: rng.random() * 10 ** rng.randrange(-20, 20),
            lambda: rng.choice([True, False, None]),
            lambda: [value(depth + 1) for _ in range(rng.randrange(3))],
            lambda: {text(): value(depth + 1) for _ in range(rng.randrange(3))},
        ]
        return rng.choice(makers[: 4 if depth > 2 else 6])()

    events = [region(text(), i + 1, 0.5, args={text(): value() for _ in range(4)}) for i in range(4000)]
    for layout in ({"separators": (",", ":")}, {"indent": 3, "ensure_ascii": False, "sort_keys": True}):
        (tmp_path / "a.json").write_text(json.dumps({"traceEvents": events}, **layout))
        assert [pick(span, "name", "args") for span in spans(tmp_path / "a.json")] == [
            pick(e, "name", "args") for e in events
        ]
