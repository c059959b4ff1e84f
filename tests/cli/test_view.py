"""The viewer's server, without a browser."""

import http.client
import json
import os
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support import FIXTURES, GPULINE, ROOT, TWO_STREAMS, kernel, run, summary, write_trace

RANGE = "from=0&to=1000000000"


class Server:
    def __init__(self, *args, env=None, flags=("--no-open",)):
        command = [GPULINE, "view", *flags, *args]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=os.environ | (env or {})
        )
        self.url = urlsplit(self.process.stdout.readline().strip())

    def get(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection(self.url.hostname, self.url.port, timeout=60)
        connection.request(method, path if path.startswith("/") else self.url.path + path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        self.err = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, self.err


@pytest.fixture(scope="module")
def server():
    with Server(TWO_STREAMS) as server:
        yield server


def test_only_its_own_page_with_the_secret_is_answered(server):
    assert server.url.hostname == "127.0.0.1"
    assert "default-src 'none'" in server.get("").headers["Content-Security-Policy"]
    assert server.get("api/trace").headers["Cache-Control"] == "no-store"
    assert server.get("api/trace", Host="localhost:9", Origin="http://localhost:9").status == 200
    for path in ("/", "/api/trace", f"/{'0' * 32}/api/trace"):
        response = server.get(path)
        assert (response.status, "whole URL" in response.text) == (403, True)
    assert server.get("api/trace", Host="localhost.example").status == 403
    assert server.get("api/trace", Origin="http://other.example").status == 403
    assert server.get("api/trace", method="POST").status == 405
    assert server.get("../README.md").status == 404


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("api/summary", "from must be"),
        ("api/summary?from=5&to=5", "to must be"),
        (f"api/lanes?{RANGE}&bins=4097&lanes=0.0", "bins must be"),
        (f"api/lanes?{RANGE}&bins=9&lanes=-1.0", "no such lane"),
        (f"api/lanes?{RANGE}&bins=9&lanes={','.join(['0.0'] * 257)}", "at most 256 lanes"),
        (f"api/device?{RANGE}&bins=9&device=7", "device must be"),
        (f"api/list?{RANGE}&start=0&skip=0&name=(", "not a regular expression"),
        (f"api/list?{RANGE}&start=0&skip=0&name={'a' * 1025}", "at most 1024 bytes"),
        (f"api/list?{RANGE}&start=0&skip=0&argument=n%3Eabc", "the filter: at character 3"),
        (f"spans.csv?{RANGE}&kind=kernal", "no such kind"),
        ("api/span?id=0.0.99999", "no such span"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_request_is_told_why(server, path, cause):
    response = server.get(path)
    assert response.status == 400
    assert cause in response.text


def test_the_summary_is_the_command_lines(server):
    assert json.loads(server.get(f"api/summary?{RANGE}").text) == summary(TWO_STREAMS, "--top", "100")


def test_a_taken_port_is_named(server):
    result = run("view", TWO_STREAMS, "--no-open", "--port", server.url.port, status=3)
    assert f"cannot listen on port {server.url.port}: Address already in use" in result.err


def test_over_ssh_it_gives_the_tunnel_and_each_run_has_its_own_secret(server):
    with Server(FIXTURES / "durations.log", env={"SSH_CONNECTION": "1"}) as other:
        assert other.url.path != server.url.path
        assert json.loads(other.get("api/trace").text)["origin_ns"] is None
    assert f"ssh -N -L {other.url.port}:127.0.0.1:{other.url.port} " in other.err


def fake_desktop(folder):
    """An environment whose xdg-open writes its argument to the pipe `opened`."""
    os.mkfifo(folder / "opened")
    opener = folder / "xdg-open"
    opener.write_text(f'#!/bin/sh\necho "$1" > {folder}/opened\n')
    opener.chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}", "DISPLAY": ":9", "XDG_RUNTIME_DIR": str(folder)}


@pytest.fixture
def held_import(tmp_path):
    """A large trace, and a pipe that keeps the import from ending."""
    os.mkfifo(tmp_path / "pipe")
    return write_trace(tmp_path / "large.json", [kernel("k", 20 * i) for i in range(4000)]), tmp_path / "pipe"


def test_the_page_is_served_during_a_long_import_and_requests_wait_for_its_end(held_import):
    with Server(*held_import) as server:
        assert [server.get(path).status for path in ("", "viewer.js", "viewer.css")] == [200] * 3
        early = http.client.HTTPConnection(server.url.hostname, server.url.port, timeout=60)
        early.request("GET", server.url.path + "api/trace")
        held_import[1].write_bytes(TWO_STREAMS.read_bytes())
        assert json.load(early.getresponse())["files"] == 2
        early.close()


@pytest.mark.parametrize("ending", ["interrupted", "failed"])
def test_an_import_that_ends_early_leaves_no_server_or_file(tmp_path, held_import, ending):
    server = Server(*held_import, env=fake_desktop(tmp_path), flags=())
    page = Path((tmp_path / "opened").read_text().strip())
    with socket.create_connection((server.url.hostname, server.url.port)) as waiting:
        waiting.sendall(f"GET {server.url.path}api/trace HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert server.get("").status == 200
        if ending == "interrupted":
            server.process.send_signal(signal.SIGINT)
        else:
            held_import[1].write_text("no trace")
        err = server.process.communicate(timeout=60)[1]
    assert server.process.returncode == (-signal.SIGINT if ending == "interrupted" else 3)
    assert ("not a trace" in err, page.exists()) == (ending == "failed", False)


def test_no_url_is_printed_for_a_large_file_that_is_no_trace(tmp_path):
    (tmp_path / "words").write_text("no trace\n" * 100_000)
    assert run("view", tmp_path / "words", "--no-open", status=3).out == ""


def test_the_browser_gets_a_private_file_and_never_the_secret(tmp_path):
    with Server(TWO_STREAMS, env=fake_desktop(tmp_path), flags=()) as server:
        page = Path((tmp_path / "opened").read_text().strip())
        assert server.url.geturl() in page.read_text()
        assert page.stat().st_mode & 0o777 == 0o600
    assert not page.exists()


def test_a_counter_keeps_each_bins_peak_and_the_value_before_the_range(tmp_path):
    values = [1, 2, 9, 3, 4]
    events = [{"ph": "C", "name": "c", "pid": 1, "ts": 10 + i, "args": {"v": v}} for i, v in enumerate(values)]
    with Server(write_trace(tmp_path / "c.json", events)) as server:
        track = json.loads(server.get("api/trace").text)["tracks"][0]["id"]
        lane = json.loads(server.get(f"api/lanes?from=500&to=5000&bins=1&lanes={track}.0").text)["lanes"][0]
    assert lane["samples"] == [0, 1, 2000, 9, 4000, 4]


def test_one_zero_among_many_samples_is_kept(tmp_path):
    events = [{"ph": "C", "name": "c", "pid": 1, "ts": 1 + i, "args": {"v": 5}} for i in range(100_000)]
    events[60_007]["args"]["v"] = 0
    with Server(write_trace(tmp_path / "c.json", events)) as server:
        track = json.loads(server.get("api/trace").text)["tracks"][0]["id"]
        for bins in (1, 3, 1000):
            lane = json.loads(server.get(f"api/lanes?{RANGE}&bins={bins}&lanes={track}.0").text)["lanes"][0]
            samples = list(zip(lane["samples"][::2], lane["samples"][1::2], strict=True))
            assert [sample for sample in samples if sample[1] != 5] == [(60_007_000, 0)]
            assert samples == sorted(samples)


def test_a_number_of_any_form_can_be_plotted(tmp_path):
    values = [9.5e-05, 0.25, 3, 1e300]
    events = [kernel("k", 1 + 20 * i, loss=value) for i, value in enumerate([*values, "text"])]
    with Server(write_trace(tmp_path / "k.json", events)) as server:
        samples = json.loads(server.get("api/plot?from=0&to=100000&bins=100&field=loss").text)["samples"]
    assert dict(zip(samples[::2], samples[1::2], strict=True)) == dict(
        zip(range(0, 80_000, 20_000), values, strict=True)
    )


def test_the_page_has_the_rows_of_the_text():
    trace = FIXTURES / "version-1.recording"
    with Server(trace) as server:
        planned = json.loads(server.get("api/trace").text)["rows"]
    drawn = json.loads(run("timeline", trace, "--json", "--full", "--all-rows").out)["rows"]
    assert [
        row["label"] if row["type"] == "track" else "overlap" for row in planned if row["type"] != "heading"
    ] == [row["name"] for row in drawn]


@pytest.mark.unsanitized
def test_100000_spans_open_at_once_stay_near_the_budget(tmp_path):
    events = [kernel("k", 1 + i, 200_000, i=i) for i in range(100_000)]
    stored = tmp_path / "open.gpuline"
    run("convert", write_trace(tmp_path / "open.json", events), "-o", stored)
    query = f"{RANGE}&bins=1024&lanes=0.0,0.1&device=0&start=0&skip=0&id=0.0.0&field=i"
    query += "&query=SELECT+count(*)+FROM+spans"
    with Server(stored, "--memory", "32M") as server:
        for route in ("trace", "lanes", "device", "list", "plot", "summary", "durations", "sql"):
            assert server.get(f"api/{route}?{query}").status == 200
        status = Path(f"/proc/{server.process.pid}/status").read_text()
    # The budget and a half; the program and its libraries are a third of the budget.
    assert int(status.split("VmHWM:")[1].split()[0]) < 48 * 1024


def test_a_report_past_its_limit_is_refused_and_leaves_nothing(tmp_path):
    trace = write_trace(tmp_path / "t.json", [kernel("k", 1 + i, 1) for i in range(300_001)])
    result = run("convert", trace, "-o", tmp_path / "r.html", status=2)
    assert "at most 300000 events, and this has 300001; choose less with --from and --to" in result.err
    assert list(tmp_path.iterdir()) == [trace]


@pytest.mark.parametrize(
    ("verb", "name"), [("memory", "tensors.json"), ("collectives", "data-parallel"), ("tree", "solver")]
)
def test_routes_give_what_their_commands_do(verb, name):
    path = ROOT / "docs" / "examples" / name
    with Server(path) as server:
        answer = json.loads(server.get(f"api/{verb}?from=0&to={10**12}").text)
    assert answer == json.loads(run(verb, path, "--json").out)


def test_idle_connections_make_room_for_new_ones(server):
    idle = [socket.create_connection((server.url.hostname, server.url.port), timeout=10) for _ in range(300)]
    assert server.get("api/trace").status == 200
    assert idle[0].recv(1) == b""
    for connection in idle:
        connection.close()


@pytest.mark.parametrize("route", ["path", "explain", "what_if", "gaps", "search", "next"])
def test_a_request_whose_client_has_hung_up_is_dropped(server, route):
    """After a half-close the answer can still be read. MSG_MORE makes the close arrive with the request."""
    path = f"api/{route}?{RANGE}&questions=.%3D2x&device=0&bins=4"
    request = f"GET {server.url.path}{path} HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with socket.create_connection((server.url.hostname, server.url.port), timeout=60) as connection:
        connection.sendall(request.encode(), socket.MSG_MORE)
        connection.shutdown(socket.SHUT_WR)
        assert not connection.recv(100).startswith(b"HTTP/1.1 200")
    assert server.get(path).status == 200
