"""The server's idle causes, replays and search, held against explain and list."""

import json
import random
from collections import Counter
from urllib.parse import urlencode

import pytest
from support import CORPUS, ROOT, kernel, needs_corpus, region, run, write_trace
from test_view import Server

BEFORE = ROOT / "docs" / "examples" / "before.json"
SOLVER = ROOT / "docs" / "examples" / "solver"


def ask(server, route, **query):
    response = server.get(f"api/{route}?{urlencode(query)}")
    assert response.status == 200, response.text
    return json.loads(response.text)


def whole(server):
    return {"from": 0, "to": ask(server, "trace")["end_ns"]}


def explained(trace, *flags):
    return json.loads(run("explain", "--json", trace, *flags).out)


def fours(numbers):
    return list(zip(*[iter(numbers)] * 4, strict=True))


def ns_by_cause(gaps):
    totals = Counter()
    for _, _, cause, ns in fours(gaps["pieces"]):
        totals[gaps["causes"][cause]] += ns
    return totals


@pytest.fixture(scope="module")
def before():
    with Server(BEFORE) as server:
        yield server


def test_the_gaps_add_up_to_the_causes_of_explain(before):
    window = explained(BEFORE)["devices"][0]["window"]
    asked = {"from": window["from_ns"], "to": window["to_ns"], "bins": 10, "device": 0}
    gaps = ask(before, "gaps", **asked)
    assert gaps["is_exact"]
    assert ns_by_cause(gaps) == +Counter(window["idle_causes"])
    # A gap that a view cuts keeps the cause that it has in the whole.
    part = ask(before, "gaps", **asked | {"from": 9_000_000, "to": 9_100_000})
    assert ns_by_cause(part) == {"host-sync": 100_000}


def test_many_gaps_come_as_bins(tmp_path):
    trace = write_trace(tmp_path / "a.json", [kernel("k", 10 * i, 7) for i in range(21000)])
    with Server(trace) as server:
        gaps = ask(server, "gaps", **{"from": 0, "to": 205_000_000, "bins": 5, "device": 0})
    assert not gaps["is_exact"]
    assert [(length, ns) for _, length, _, ns in fours(gaps["pieces"])] == [(41_000_000, 12_300_000)] * 5


def last_end(replayed):
    return max(end for row in replayed["rows"] for _, end, _, _ in fours(row["spans"]))


@pytest.mark.parametrize("questions", [["gemm=2x"], ["gemm=0.5x"], ["gemm=4x", "load_batch=gone"]])
def test_a_what_if_is_that_of_explain_and_is_drawn_to_its_end(before, questions):
    expected = explained(BEFORE, *(word for each in questions for word in ("--what-if", each)))["what_if"]
    replayed = ask(before, "what_if", **whole(before), questions="\n".join(questions))
    assert replayed["what_if"] == expected
    assert last_end(replayed) == pytest.approx(expected["new_length_ns"], rel=0.002)


@pytest.mark.parametrize("trace", [BEFORE, SOLVER])
def test_the_run_without_a_cause_gains_its_saving(trace):
    explanation = explained(trace)
    findings = [finding for finding in explanation["findings"] if finding["saving_ns"]]
    assert findings
    with Server(trace) as server:
        for finding in findings:
            rank = {"rank": finding["rank"]} if finding["cause"] == "late-rank" else {}
            replayed = ask(server, "what_if", **whole(server), without=finding["cause"], **rank)
            assert replayed["saving_ns"] == finding["saving_ns"]
            end_ns = explanation["window"]["end_ns"]
            assert last_end(replayed) == pytest.approx(end_ns - finding["saving_ns"], abs=end_ns / 100)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({}, "lines of questions"),
        ({"questions": "gemm"}, "expected a name and a speed"),
        ({"questions": "absent=2x"}, "nothing with a time has such a name"),
        ({"without": "paced"}, "a cause that has a saving"),
        ({"without": "allocation"}, "allocation has no saving here"),
    ],
)
def test_a_what_if_that_cannot_be_played_says_why(before, query, words):
    response = before.get(f"api/what_if?{urlencode(whole(before) | query)}")
    assert (response.status, words in response.text) == (400, True)


def test_the_shares_of_the_path_hold_the_pace():
    explanation = explained(BEFORE)
    assert explanation["path_shares"]["kernels"] == explanation["bound"]["share"]
    assert sum(explanation["path_shares"].values()) == pytest.approx(1, abs=1e-5)


def test_stepping_through_a_search_follows_the_list(tmp_path):
    """Starts tie, spans have no length or hold others, and matches lie far apart."""
    chance = random.Random(4)
    events = [
        region(chance.choice("abc"), chance.choice([1, 50, 10**7]) * chance.randrange(20), dur, tid=tid)
        for tid in (1, 2, 3)
        for dur in [0, 1, 30, 10**6, 10**8] * 8
    ]
    with Server(write_trace(tmp_path / "a.json", events)) as server:
        search = whole(server) | {"name": "a"}
        listed = ask(server, "list", **search, start=0, skip=0)["spans"]
        ids = [span["id"] for span in listed]
        for place, span in enumerate(listed):
            assert ask(server, "next", **search, id=span["id"])["id"] == ids[(place + 1) % len(ids)]
            assert ask(server, "next", **search, id=span["id"], back=1)["id"] == ids[place - 1]
            first = next(each for each in listed if each["start_ns"] == span["start_ns"])
            assert ask(server, "next", **search, at=span["start_ns"])["id"] == first["id"]
            found = ask(server, "search", **search, id=span["id"], bins=7)
            assert (found["count"], sum(found["counts"]), found["before"]) == (len(ids), len(ids), place)
        assert ask(server, "next", **search | {"name": "absent"})["id"] is None


def test_every_idle_thread_is_found_and_a_chosen_view_has_a_margin(tmp_path):
    waits = [region("wait", 0, 1000, tid=tid) for tid in range(1, 301)]
    around = [region("r", ts, 10, tid=tid) for tid in (301, 302) for ts in (0, 900)]
    trace = write_trace(tmp_path / "a.json", [*waits, *around, region("r", 450, 10, tid=302)])
    with Server(trace, "--from", "400us", "--to", "500us") as server:
        outline = ask(server, "trace")
    assert (len(outline["tracks"]), len(outline["idle_tracks"])) == (302, 301)
    assert (outline["view_from_ns"], outline["view_to_ns"]) == (398_000, 500_000)


def test_each_of_two_compared_runs_has_the_figures_that_it_has_alone(tmp_path):
    def run_on(model, us):
        events = [region("step", 0, 3 * us), kernel("gemm", 0, us), kernel("gemm", 2 * us, us)]
        return write_trace(tmp_path / f"{us}.json", events, deviceProperties=[{"id": 0, "name": model}])

    def figures(server, **query):
        query |= {"from": 0, "to": 10**9}
        ops = ask(server, "panel/ops", **query)
        idle = [device["idle_ns"] for device in ask(server, "explain", **query)["devices"]]
        return ops["figures"]["gpu_ns"], ops["roofs"]["tb_per_s"], idle, ask(server, "tree", **query)["nodes"]

    traces = {"a": run_on("NVIDIA H100 80GB HBM3", 100), "b": run_on("AMD Instinct MI300X", 300)}
    with Server("--compare", *traces.values()) as both:
        assert figures(both)[:3] == (200_000, 3.35, [100_000])
        for side, trace in traces.items():
            with Server(trace) as alone:
                assert figures(both, run=side) == figures(alone)


def test_a_python_thread_that_is_parked_while_the_profiler_runs_is_idle(tmp_path):
    def frames(tid, *starts):
        return [region(f"a.py({ts}): wait", ts, 999 - ts, tid=tid, cat="python_function") for ts in starts]

    events = [kernel("k", 0, 1000), *frames(1, 1, 2), *frames(2, 1, 500), region("load", 1, 998, tid=3)]
    with Server(write_trace(tmp_path / "a.json", events)) as server:
        outline = ask(server, "trace")
    assert [track["name"] for track in outline["tracks"] if track["id"] in outline["idle_tracks"]] == [
        "thread 1"
    ]


@needs_corpus
@pytest.mark.parametrize("name", ["amdgpu_trace.zip", "i915-h264encode.txt"])
def test_the_strip_under_the_rings_has_the_causes_of_explain(name):
    trace = CORPUS / "ftrace" / name
    (device,) = explained(trace)["devices"]
    window = {"from": device["window"]["from_ns"], "to": device["window"]["to_ns"]}
    with Server(trace) as server:
        (strip,) = [row for row in ask(server, "trace")["rows"] if row["type"] == "overlap"]
        gaps = ask(server, "gaps", **window, bins=100, device=strip["id"])
    drawn = Counter()
    for _, _, cause, ns in fours(gaps["pieces"]):
        drawn[gaps["causes"][cause]] += ns
    del drawn["not-recorded"]
    assert gaps["pid"] == device["pid"]
    assert drawn == {
        cause: ns for cause, ns in device["window"]["idle_causes"].items() if ns and cause != "not-recorded"
    }


@needs_corpus
def test_compared_system_traces_with_the_same_threads_each_have_their_own_causes():
    trace = CORPUS / "ftrace" / "amdgpu_trace.zip"
    (alone,) = explained(trace)["devices"]
    with Server("--compare", trace, trace) as server:
        for side in "ab":
            (device,) = ask(server, "explain", **whole(server), run=side)["devices"]
            assert device["idle_causes"] == alone["idle_causes"]
