"""What the corpus's databases lack, in tables with the columns that Nsight Systems documents."""

import sqlite3

import pytest
from support import links, notes, pick, run, spans, summary

NAMES = [
    "",
    "cudaGraphLaunch_v10000",
    "k",
    "MPI_Send",
    "MPI_Recv",
    "MPI_Barrier",
    "read",
    "Parallel",
    "sem_wait",
]


def thread(pid):
    return 1 << 48 | pid << 24 | pid


def export(path, **tables):
    with sqlite3.connect(path) as database:
        for name, (columns, *rows) in ({"StringIds": ("id value", *enumerate(NAMES))} | tables).items():
            database.execute(f"CREATE TABLE {name}({', '.join(columns.split())})")
            database.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns.split()))})", rows)
    database.close()
    return path


@pytest.fixture
def graph(tmp_path):
    return export(
        tmp_path / "graph.sqlite",
        CUPTI_ACTIVITY_KIND_RUNTIME=("start end globalTid correlationId nameId", (10, 20, thread(5), 1, 1)),
        CUPTI_ACTIVITY_KIND_KERNEL=(
            "start end deviceId streamId correlationId globalPid demangledName graphNodeId",
            *((at, at + 5, 0, 7, 1, thread(5) - 5, 2, at) for at in (40, 30)),
        ),
        CUPTI_ACTIVITY_KIND_GRAPH_TRACE=("start end deviceId streamId graphId", (50, 90, 0, 7, 3)),
        OSRT_API=("start end globalTid nameId", (21, 22, thread(5), 6), (23, 24, thread(5), 8)),
        OPENMP_EVENT_KIND_PARALLEL=("start end globalTid nameId", (25, 29, thread(5), 7)),
        SOMETHING_NEW=("start", (1,)),
    )


def test_graphs_system_calls_and_openmp(graph):
    assert [pick(row, "kind", "name", "call") for row in spans(graph)] == [
        ("api", "cudaGraphLaunch", None),
        ("io", "read", None),
        ("sync", "sem_wait", None),
        ("omp", "Parallel", None),
        ("kernel", "k", "cudaGraphLaunch"),
        ("kernel", "k", "cudaGraphLaunch"),
        ("kernel", "Graph 3", None),
    ]
    assert notes(summary(graph)) == {"whole-graph": 1, "unread-table": 1}


def test_mpi_messages_and_collectives_are_linked(tmp_path):
    trace = export(
        tmp_path / "mpi.sqlite",
        MPI_RANKS=("globalTid rank", (thread(5), 0), (thread(6), 1)),
        MPI_P2P_EVENTS=(
            "start end globalTid textId size remoteRank tag",
            (20, 30, thread(5), 3, 64, 1, 9),
            (10, 40, thread(6), 4, 64, 0, 9),
        ),
        MPI_COLLECTIVES_EVENTS=("start end globalTid textId", (50, 90, thread(5), 5), (80, 90, thread(6), 5)),
    )
    assert links(trace) == [("message", "MPI_Barrier", "MPI_Barrier"), ("message", "MPI_Send", "MPI_Recv")]
    assert summary(trace)["messages"] == [{"from": 0, "to": 1, "count": 1, "bytes": 64}]


def test_a_database_is_not_changed_and_its_views_are_not_run(graph):
    database = sqlite3.connect(graph)
    database.executescript(
        "PRAGMA journal_mode=WAL; CREATE VIEW NVTX_EVENTS AS "
        "WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT start + 1 FROM n) SELECT start FROM n"
    )
    database.close()
    before = graph.read_bytes()
    assert summary(graph)["gpu"]["kernels"] == 3
    assert (graph.read_bytes(), list(graph.parent.iterdir())) == (before, [graph])


def test_a_cut_database_gives_a_note_or_an_error(graph):
    whole = graph.read_bytes()
    for size in range(100, len(whole) - 4096, 3000):
        result = run("summary", "-", input=whole[:size], status=None)
        assert result.returncode == 3 or (result.returncode == 0 and "unreadable-table" in result.err)


def test_a_report_is_exported_by_nsys_or_the_command_is_printed(graph, tmp_path):
    report, nsys = tmp_path / "a.nsys-rep", tmp_path / "nsys"
    report.write_bytes(b"NVIDIA Tegra Profiler Report\n" + bytes(99))
    assert f"nsys export --type sqlite {report}" in run("summary", report, status=3, env={"PATH": tmp_path}).err
    nsys.write_text(f'#!/bin/sh\n[ "$1 $2 $3 $4" = "export --type sqlite --output" ] && /bin/cp {graph} "$5"\n')
    nsys.chmod(0o755)
    assert summary(report, env={"PATH": tmp_path})["gpu"] == summary(graph)["gpu"]


def test_an_unknown_file_is_told_what_it_seems_to_be(tmp_path):
    database = sqlite3.connect(tmp_path / "other.db")
    database.execute("CREATE TABLE recipes(x)")
    assert "with the tables recipes" in run("summary", tmp_path / "other.db", status=3).err
    message = run("summary", "-", input=b"\x89PNG\r\n" + bytes(50), status=3).err
    assert "image" in message or "picture" in message


@pytest.mark.parametrize(
    ("gpus", "devices", "overlap_ns"),
    [((0, 1), ["GPU 0: A100", "GPU 1: H100"], 0), ((1, 1), ["GPU 0: H100"], 50)],
)
def test_each_process_numbers_its_own_gpus(tmp_path, gpus, devices, overlap_ns):
    work = "start end deviceId streamId globalPid"
    report = summary(
        export(
            tmp_path / "ranks.sqlite",
            CUPTI_ACTIVITY_KIND_KERNEL=(f"{work} demangledName", (10, 60, 0, 7, thread(5), 2)),
            CUPTI_ACTIVITY_KIND_MEMCPY=(f"{work} copyKind", (10, 60, 0, 7, thread(6), 1)),
            TARGET_INFO_CUDA_DEVICE=("gpuId cudaId pid", (gpus[0], 0, 5), (gpus[1], 0, 6)),
            TARGET_INFO_GPU=("id name cuDevice", (0, "A100", 0), (1, "H100", 1)),
        )
    )
    assert [device["name"] for device in report["devices"]] == devices
    assert report["gpu"]["overlap_ns"] == overlap_ns


def test_communicators_are_told_apart_by_their_uid(tmp_path):
    """Ranks 2 and 1 are ranks 0 and 1 of the communicator 8. No row says who is in 9."""
    trace = export(
        tmp_path / "mpi.sqlite",
        MPI_RANKS=("globalTid rank", *((thread(5 + rank), rank) for rank in range(3))),
        MPI_COMMUNICATORS=(
            "rank parentHandle localRank size commUid",
            *((rank, None, rank, 3, 7) for rank in range(3)),
            (2, 100, 0, 2, 8),
            (1, 100, 1, 2, 8),
        ),
        MPI_P2P_EVENTS=(
            "start end globalTid textId size remoteRank tag commUid",
            (20, 30, thread(5), 3, 64, 1, 0, 7),
            (10, 40, thread(6), 4, 64, 0, 0, 7),
            (50, 60, thread(7), 3, 16, 1, 0, 8),
            (50, 70, thread(6), 4, 16, 0, 0, 8),
            (80, 90, thread(5), 3, 16, 1, 0, 9),
        ),
    )
    report = summary(trace)
    assert sorted(pick(row, "from", "to", "bytes") for row in report["messages"]) == [(0, 1, 64), (2, 1, 16)]
    assert notes(report)["unlinked-messages"] == 1


def test_a_row_longer_than_a_page_loses_and_repeats_no_other(tmp_path):
    texts = [f"range {i}" + "x" * 9000 * (i == 400) for i in range(1000)]
    rows = ((10 * i + 10, 10 * i + 15, thread(5), text) for i, text in enumerate(texts))
    path = export(tmp_path / "long.sqlite", NVTX_EVENTS=("start end globalTid text", *rows))
    assert [row["name"] for row in spans(path)] == texts


@pytest.mark.parametrize(("mode", "suffix"), [("WAL", "-wal"), ("DELETE", "-journal")])
def test_a_database_that_is_being_changed_gives_its_committed_rows_and_a_note(graph, mode, suffix):
    before = spans(graph)
    database = sqlite3.connect(graph)
    database.executescript(f"PRAGMA journal_mode={mode}; PRAGMA cache_size=1")
    database.executemany(
        "INSERT INTO OSRT_API VALUES (?, ?, ?, 6)", ((i, i, thread(5)) for i in range(100, 9000))
    )
    messages = [note["message"] for note in summary(graph)["notes"]]
    assert any(f"{graph}{suffix} " in message for message in messages)
    # Without a log the old rows' page has been changed in place, so they may be lost, with a note.
    assert spans(graph) == before or (mode == "DELETE" and all(row in before for row in spans(graph)))
    database.close()
