"""Real runs of four ranks, with Open MPI and with MPICH."""

import json
import re
import struct

import pytest
from support import (
    BUILD,
    GPULINE,
    LIBRARY,
    LINK_GPULINE,
    PROGRAMS,
    ROOT,
    compiles,
    counts,
    linked_events,
    notes,
    pick,
    record,
    run,
    spans,
    start,
    summary,
)

pytestmark = pytest.mark.records
MPIS = ["openmpi", "mpich"]
ENV = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}
POSTS = {"MPI_Iallreduce": "all", "MPI_Ibcast": "root"}
MESSAGES_PER_RANK = 1 + 3 + 20 + 3 + 3 + 1 + 2 + 1


@pytest.fixture(scope="module", params=MPIS)
def mpi(request, tmp_path_factory):
    """The launcher's words, and the program. Linking gpuline must not hide MPI from the linker."""
    program = tmp_path_factory.mktemp("mpi") / "cases"
    start(
        f"mpicc.{request.param}",
        "-w",
        "-Wl,--as-needed",
        PROGRAMS / "mpi_cases.c",
        *LINK_GPULINE,
        "-o",
        program,
    )
    return (f"mpirun.{request.param}", "-n", "4"), program


def merged(folder, *inputs):
    run("convert", *inputs, "-o", folder / "merged.gpuline")
    return folder / "merged.gpuline"


def messages(trace):
    """Each send and its receive, as exported events."""
    return [
        (send, receive)
        for kind, send, receive in linked_events(trace)
        if kind == "message" and "peer" in send["args"]
    ]


def check_against_its_own_counts(folder, trace):
    report, calls = summary(trace), spans(trace, "--kind", "mpi")
    for rank in range(4):
        own = json.loads((folder / f"counts{rank}.json").read_text())
        assert counts(row for row in calls if row["rank"] == rank) == own["calls"]
        sent = {pair["to"]: pair["bytes"] for pair in report["messages"] if pair["from"] == rank}
        assert sent == {peer: size for peer, size in enumerate(own["sent"]) if size}
        assert pick(report["ranks"][rank], "messages_sent", "messages_received") == (MESSAGES_PER_RANK,) * 2
    pairs = messages(trace)
    assert len(pairs) == 4 * MESSAGES_PER_RANK
    assert all(send["gpuline"][2] == receive["gpuline"][2] for send, receive in pairs)
    assert notes(report) == {}
    assert report["clocks"] == []


def test_record_around_mpirun(mpi, tmp_path):
    launcher, program = mpi
    trace, _ = record(tmp_path, *launcher, program, env=ENV, cwd=tmp_path)
    check_against_its_own_counts(tmp_path, trace)
    rows = {row["name"]: row for row in spans(trace, "--kind", "mpi") if row["rank"] == 0}
    sizes = {
        "MPI_Allreduce": 8,
        "MPI_Bcast": 40,
        "MPI_Gather": 12,
        "MPI_Alltoallv": 20,
        "MPI_Put": 8,
        "MPI_File_write_at_all": 64,
    }
    assert {name: rows[name]["bytes"] for name in sizes} == sizes
    assert (rows["MPI_Bcast"]["args"]["root"], rows["MPI_Put"]["args"]["target"]) == (1, 1)
    assert rows["MPI_File_open"]["args"]["path"] == "shared.dat"
    assert "error" in rows["MPI_Send"]["args"]

    assert summary(trace)["imbalance"]["busiest_rank"] == 2
    assert "imbalance: rank 2 works" in run("summary", trace).out
    late = {source["pid"] for _, source, _ in linked_events(trace) if source["name"] == "MPI_Allreduce"}
    assert len(late) == 1
    run("convert", trace, "-o", tmp_path / "again.json")
    check_against_its_own_counts(tmp_path, merged(tmp_path, tmp_path / "again.json"))


PAUSES = """
#include <gpuline/gpuline.h>
#include <mpi.h>
#include <unistd.h>
int main(void) {
    MPI_Init(0, 0);
    for (int i = 0; i < 2; i++) {
        usleep(i * 300000);
        gpuline_begin("solve");
        usleep(20000);
        MPI_Barrier(MPI_COMM_WORLD);
        gpuline_end();
    }
    return MPI_Finalize();
}
"""


def test_a_pause_is_not_a_ranks_own_work(tmp_path):
    (tmp_path / "pauses.c").write_text(PAUSES)
    start("mpicc.mpich", tmp_path / "pauses.c", *LINK_GPULINE, "-o", tmp_path / "pauses")
    trace, _ = record(
        tmp_path, "mpirun.mpich", "-n", "2", tmp_path / "pauses", flags=["--capture-range", "solve"]
    )
    ranks = summary(trace)["ranks"]
    assert len(ranks) == 2
    for rank in ranks:
        # A hole is the time in which both are paused, so one that is slow to get there shortens it.
        assert rank["not_recorded_ns"] >= 200_000_000 and rank["work_ns"] >= 40_000_000
        assert sum(pick(rank, "work_ns", "mpi_ns", "setup_ns", "not_recorded_ns")) == rank["span_ns"]


def test_mpirun_around_record(mpi, tmp_path):
    launcher, program = mpi
    result = start(*launcher, GPULINE, "record", "-o", "run.gpuline", "--", program, env=ENV, cwd=tmp_path)
    assert "missing-ranks" not in result.err
    files = sorted(tmp_path.glob("run*"))
    assert [file.name for file in files] == [
        "run-rank1.gpuline",
        "run-rank2.gpuline",
        "run-rank3.gpuline",
        "run.gpuline",
    ]
    assert "only 1 of the job's 4 ranks" in run("summary", files[-1]).out
    assert notes(summary(files[1])) == notes(summary(*files[:3])) == {"missing-ranks": 1}
    assert "3 of the job's 4 ranks, and lacks rank 0;" in run("summary", *files[:3]).err
    check_against_its_own_counts(tmp_path, merged(tmp_path, *files))


def test_no_launcher(mpi, tmp_path):
    launcher, program = mpi
    start(*launcher, program, env=ENV | {"GPULINE_CONFIG": "event-trace,trace.mpi,outdir=out"}, cwd=tmp_path)
    assert len(list((tmp_path / "out").iterdir())) == 4
    check_against_its_own_counts(tmp_path, merged(tmp_path, tmp_path / "out"))


def test_ranks_that_cannot_reach_the_pool_are_gathered_afterwards(mpi, tmp_path):
    launcher, program = mpi
    half = (launcher[1], "2")
    elsewhere = ("env", "GPULINE_POOL=/proc/0/fd/0", program)
    trace, _ = record(tmp_path, launcher[0], *half, program, ":", *half, *elsewhere, env=ENV, cwd=tmp_path)
    assert list(tmp_path.glob("*.ranks*")) == []
    check_against_its_own_counts(tmp_path, trace)


def test_two_jobs_in_one_trace_are_kept_apart(mpi, tmp_path):
    launcher, program = mpi
    job = " ".join([*launcher, str(program)])
    trace, _ = record(tmp_path, "sh", "-c", f"{job}; {job}", env=ENV, cwd=tmp_path)
    assert (len(messages(trace)), notes(summary(trace))) == (8 * MESSAGES_PER_RANK, {})


def circle_in(trace):
    return start(BUILD / "tests" / "print_deadlock", trace).out.splitlines()


def test_a_deadlock_shows_who_waited_for_whom(mpi, tmp_path):
    launcher, program = mpi
    env = ENV | {"GPULINE_CONFIG": "event-trace,trace.mpi,outdir=out"}
    start(*launcher, program, "hangs", env=env, cwd=tmp_path, status=None)
    rows = sorted(spans(tmp_path / "out", "--name", "MPI_Recv"), key=lambda row: row["rank"])
    assert [(row["unfinished"], row["args"]["peer"], row["args"]["tag"]) for row in rows] == [
        (True, (rank - 1) % 4, 42) for rank in range(4)
    ]
    assert max(row["duration_ns"] for row in rows) > 0.5e9
    assert circle_in(tmp_path / "out") == [f"{rank} MPI_Recv {(rank - 1) % 4}" for rank in (0, 3, 2, 1)]


@pytest.mark.parametrize(
    ("case", "circle"),
    [
        ("sends", [f"{rank} MPI_Ssend {(rank + 1) % 4}" for rank in range(4)]),
        ("waits", ["0 MPI_Wait 1", "1 MPI_Wait 0"]),
        ("halo", [f"{rank} MPI_Waitall {(rank + 1) % 4}" for rank in range(4)]),
        ("collective", ["2 MPI_Recv 3", "3 MPI_Allreduce 2"]),
        ("slow", []),
    ],
)
@pytest.mark.parametrize("mpi", MPIS[1:], indirect=True)
def test_the_circle_of_a_deadlock(mpi, tmp_path, case, circle):
    launcher, program = mpi
    env = ENV | {"GPULINE_CONFIG": "event-trace,trace.mpi,outdir=out"}
    start(*launcher, program, f"hangs-{case}", env=env, cwd=tmp_path, status=None)
    assert sum(row["unfinished"] for row in spans(tmp_path / "out", "--kind", "mpi")) == (4 if circle else 3)
    assert circle_in(tmp_path / "out") == circle


@pytest.mark.parametrize("binding", [77, 90, 2008])
@pytest.mark.parametrize("name", MPIS)
def test_fortran(name, binding, tmp_path):
    start(f"mpif90.{name}", f"-DBINDING={binding}", PROGRAMS / "mpi_ring.F90", cwd=tmp_path)
    trace, _ = record(tmp_path, f"mpirun.{name}", "-n", "4", tmp_path / "a.out", env=ENV)
    expected = {f"MPI_{call}": 4 for call in ("Init", "Irecv", "Send", "Wait", "Allreduce", "Finalize")}
    assert counts(spans(trace, "--kind", "mpi")) == expected
    assert [(send["name"], receive["name"], receive["gpuline"][2]) for send, receive in messages(trace)] == [
        ("MPI_Send", "MPI_Wait", 12)
    ] * 4


def move_to_another_host(file, number, offset_ns, drift):
    """Rewrites the recording's name for its clock, and each reading of that clock."""
    data, at, start_ns = bytearray(file.read_bytes()), 24, None
    while at < len(data):
        magic, size = struct.unpack_from("<II", data, at)
        at += 16 if magic == 0x6D7246B7 else 32
        kind = struct.unpack_from("<H", data, at)[0] if magic == 0x6D7246B7 else None
        if kind == 12:
            (ns,) = struct.unpack_from("<Q", data, at + 16)
            start_ns = start_ns or ns
            struct.pack_into("<QQ", data, at + 16, *[ns + offset_ns + round((ns - start_ns) * drift)] * 2)
        if kind == 19:
            data[at + 24] = data[data.index(b"\n", at + 24) + 1] = ord("G") + number
        at += size
    file.write_bytes(data)


def test_a_late_rank_is_late_once_a_step_and_for_its_usual_reason(mpi, tmp_path):
    launcher, program = mpi
    env = ENV | {"GPULINE_CONFIG": "event-trace,trace.mpi,outdir=out,output=%rank%"}
    start(*launcher, program, "late-halo", env=env, cwd=tmp_path)
    findings = json.loads(run("explain", "--json", tmp_path / "out").out)["findings"]
    late = next(finding for finding in findings if finding["cause"] == "late-rank")
    evidence = late["evidence"][0]
    assert pick(evidence, "rank", "call", "doing") == (2, "MPI_Waitall", "solve")
    assert 15 <= evidence["count"] <= 25
    shown = spans(tmp_path / "out", "--from", f"{evidence['start_ns']}ns", "--to", f"{evidence['end_ns']}ns")
    assert any(pick(row, "rank", "name") == (2, "solve") for row in shown)


def test_top_does_not_deny_that_ranks_wait_if_they_poll(mpi, tmp_path):
    launcher, program = mpi
    env = ENV | {"GPULINE_CONFIG": "event-trace,trace.mpi,outdir=out,output=%rank%"}
    start(*launcher, program, "slow-polling", env=env, cwd=tmp_path)
    screen = run("top", merged(tmp_path, tmp_path / "out")).out
    assert "they poll with MPI_Test" in " ".join(screen.split()) or " is the slowest" in screen


def test_a_non_blocking_collective_is_linked_from_the_rank_that_posted_last(mpi, tmp_path):
    launcher, program = mpi
    env = ENV | {"GPULINE_CONFIG": "event-trace,trace.mpi,outdir=out,output=%rank%"}
    start(*launcher, program, "non-blocking", env=env, cwd=tmp_path)
    trace = merged(tmp_path, tmp_path / "out")
    assert notes(summary(trace)) == {}
    marks = [row for row in spans(trace, "--name", "^collective$") if row["args"]["comm"] == 0]
    calls = spans(trace, "--kind", "mpi")
    posts = {(row["rank"], row["args"]["number"]): row for row in calls if row["name"] in POSTS}
    assert len(marks) == len(posts) == 4 * 2 * 3
    for mark in marks:
        post = posts[mark["rank"], mark["args"]["number"]]
        assert mark["args"]["waits_for"] == POSTS[post["name"]]
        assert post["start_ns"] - 100 <= mark["args"]["posted_ns"] <= post["end_ns"]
        (call,) = [row for row in calls if pick(row, "rank", "end_ns") == pick(mark, "rank", "end_ns")]
        assert call["role"] == "complete"

    ranks = {int(row["pid"]): row["rank"] for row in calls}
    linked = [
        (source["args"]["waits_for"], ranks[source["pid"]], ranks[target["pid"]])
        for _, source, target in linked_events(trace)
        if source["name"] == "collective"
    ]
    expected = [("all", 1, 0), ("all", 1, 2), ("all", 1, 3), ("root", 2, 0), ("root", 2, 1), ("root", 2, 3)]
    assert sorted(linked) == sorted(3 * expected)


def test_offsets_and_drift_are_aligned_within_the_stated_bound(mpi, tmp_path):
    launcher, program = mpi
    env = ENV | {"GPULINE_CONFIG": "event-trace,trace.mpi,outdir=out,output=%rank%"}
    start(*launcher, program, "steps", env=env, cwd=tmp_path)

    def times():
        rows = spans(tmp_path / "out", "--name", "Allreduce|Sendrecv")
        ends = [[row["end_ns"] for row in rows if row["rank"] == rank] for rank in range(4)]
        return [ns - ends[0][0] for rank in ends for ns in rank]

    true = times()
    for rank, (offset_ns, drift) in enumerate(
        [(3_000_000_000, 50e-6), (-7_000_000, -50e-6), (40_000, 50e-6)], 1
    ):
        move_to_another_host(tmp_path / "out" / str(rank), rank, offset_ns, drift)
    report = summary(tmp_path / "out")
    bound_ns = max(clock["error_ns"] for clock in report["clocks"])
    assert (notes(report), len(report["clocks"])) == ({}, 3)
    assert max(abs(ours - right) for ours, right in zip(times(), true, strict=True)) <= bound_ns < 50e6
    assert (
        "4 clocks are aligned by what their ranks exchanged, to within" in run("summary", tmp_path / "out").out
    )


def test_lammps_gives_the_same_results_and_its_own_time_for_communication(tmp_path):
    script = PROGRAMS / "melt.lammps"
    command = ("mpirun.openmpi", "-n", "2", "lmp", "-in", script, "-log", "none")
    plain = start(*command, env=ENV).out
    trace, result = record(tmp_path, *command, env=ENV)

    def results(log):
        return log[log.index("Step ") : log.index("Loop time")]

    assert results(result.out) == results(plain)
    # One rank has all the atoms, so the other spends the loop in MPI, which LAMMPS books as these.
    booked_s = sum(
        float(row.split("|")[3]) for row in result.out.splitlines() if re.match(r"(Comm|Output) +\|", row)
    )
    calls = spans(trace, "--kind", "mpi")
    in_loop_ns = []
    for rank in 0, 1:
        own = [row for row in calls if row["rank"] == rank]
        barriers = [i for i, row in enumerate(own) if row["name"] == "MPI_Barrier"]
        first, last = max(zip(barriers, barriers[1:], strict=False), key=lambda pair: pair[1] - pair[0])
        in_loop_ns.append(sum(row["duration_ns"] for row in own[first + 1 : last]))
    assert max(in_loop_ns) / 1e9 == pytest.approx(booked_s, rel=0.05)
    assert "unmatched-message" not in notes(summary(trace))


def test_hpcc_passes_its_own_checks_preloaded(tmp_path):
    # HPL's input, a value on each line: a matrix of 200, in blocks of 40, on a grid of 1 by 2.
    values = "- - out 8 1 200 1 40 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0"
    (tmp_path / "hpccinf.txt").write_text("\n".join([*values.split(), ""]))
    env = ENV | {"GPULINE_CONFIG": "event-trace,trace.mpi,outdir=out,no_drop", "LD_PRELOAD": str(LIBRARY)}
    start("mpirun.openmpi", "-n", "2", "hpcc", env=env, cwd=tmp_path)
    verdict = (tmp_path / "hpccoutf.txt").read_text()
    assert "Success=1" in verdict and "FAILED" not in verdict
    report = summary(tmp_path / "out")
    assert (
        sum(rank["bytes_sent"] for rank in report["ranks"])
        == sum(rank["bytes_received"] for rank in report["ranks"])
        > 0
    )
    assert notes(report) == {}


ROLE_TYPES = {
    "nNdsgGrka": r"int \w+",
    "tT": r"MPI_Datatype \w+",
    "v": r"const int \w+\[\]",
    "b": r"(const )?void \* ?\w+",
    "c": r"MPI_Comm \w+",
    "o": r"MPI_Comm \* ?\w+",
    "qQ": r"MPI_Request (\* ?\w+|\w+\[\])",
    "SA": r"MPI_Status (\* ?\w+|\w+\[\])",
    "FiuI": r"int (\* ?\w+|\w+\[\])",
    "f": r"const char \* ?\w+",
    "x": r"MPI_Offset \w*",
    "-": r".*",
}
ROLE_NAMES = {
    "d": "dest",
    "s": "source",
    "g": "tag",
    "G": "tag",
    "r": "root",
    "a": "rank",
    "n": "count",
    "N": "count",
    "F": "flag",
}


@pytest.mark.parametrize("name", MPIS)
def test_the_table_and_the_abi_match_the_header(name):
    compiles("mpi.c", compiler=f"mpicc.{name}")
    header = " ".join(
        start(
            f"mpicc.{name}", "-E", "-P", f"-I{ROOT}/recorder", ROOT / "tests" / "layouts" / "mpi.c"
        ).out.split()
    )
    rows = re.findall(r'\((\w+), \w+, \d+, "(.*)"\)', (ROOT / "recorder" / "mpi" / "functions.def").read_text())
    assert len(rows) > 150
    for function, roles in rows:
        declared = re.search(rf"\bint MPI_{function} ?\(([^)]*)\)", header)[1]
        for role, parameter in zip(roles, [] if declared == "void" else declared.split(","), strict=True):
            pattern = next(pattern for letters, pattern in ROLE_TYPES.items() if role in letters)
            assert re.fullmatch(pattern, parameter.strip()) and ROLE_NAMES.get(role, "") in parameter, (
                function,
                parameter,
            )
