"""The viewer's figures of ranks, against a count of every microsecond."""

import json
import random

import pytest
from support import FIXTURES, ROOT, summary
from test_view import Server

LENGTH_US = 400
NAMES = {"computing": "gemm", "communicating": "ncclDevKernel_SendRecv"}


def ask(server, route, from_us, to_us, more=""):
    return json.loads(server.get(f"api/{route}?from={from_us * 1000}&to={to_us * 1000}{more}").text)


def write_job(folder, kernels_by_rank):
    for rank, kernels in enumerate(kernels_by_rank):
        events = [
            {
                "ph": "X",
                "cat": "kernel",
                "name": NAMES[part],
                "pid": 0,
                "tid": 1 + i % 5,
                "ts": 1000 + start,
                "dur": length,
            }
            for i, (part, start, length) in enumerate(kernels)
        ]
        (folder / f"{rank}.json").write_text(
            json.dumps({"distributedInfo": {"rank": rank}, "traceEvents": events})
        )


def moments_by_part(kernels):
    running = {
        part: {us for own, start, length in kernels if own == part for us in range(start, start + length)}
        for part in NAMES
    }
    recorded = range(min(start for _, start, _ in kernels), max(start + length for _, start, length in kernels))
    return {
        "computing": running["computing"],
        "communicating": running["communicating"] - running["computing"],
        "unrecorded": set(range(LENGTH_US)) - set(recorded),
    }


@pytest.mark.parametrize("seed", range(3))
def test_totals_and_bins_of_any_range(seed, tmp_path):
    chance = random.Random(seed)
    job = [
        [(chance.choice(list(NAMES)), chance.randrange(300), chance.randint(1, 20)) for _ in range(25)]
        for _ in range(3)
    ]
    job[0].append(("computing", 0, 1))
    write_job(tmp_path, job)
    with Server(tmp_path) as server:
        for _ in range(10):
            start, bins, width = chance.randrange(200), chance.randint(1, 20), chance.randint(1, 10)
            totals = ask(server, "ranks", start, start + bins * width)["ranks"]
            rows = ask(server, "rank_bins", start, start + bins * width, f"&bins={bins}&skip=0")["ranks"]
            for kernels, total, row in zip(job, totals, rows, strict=True):
                for part, moments in moments_by_part(kernels).items():
                    counts = [
                        len(moments & set(range(start + i * width, start + (i + 1) * width)))
                        for i in range(bins)
                    ]
                    assert total[f"{part}_ns"] == 1000 * sum(counts)
                    assert row[part] == [1000 * count // width for count in counts]


@pytest.mark.parametrize(
    ("waits", "stands_out"),
    [((2, 7, 7), True), ((1, 3, 3), False), ((40, 60, 60), False), ((200, 260, 260), True)],
)
def test_a_rank_stands_out_only_by_a_clear_lead(waits, stands_out, tmp_path):
    write_job(
        tmp_path, [[("computing", 0, LENGTH_US - us), ("communicating", LENGTH_US - us, us)] for us in waits]
    )
    with Server(tmp_path) as server:
        least = ask(server, "ranks", 0, LENGTH_US)["least"]
    assert (least["mpi"], least["communicating"]["rank"], least["communicating"]["stands_out"]) == (
        None,
        0,
        stands_out,
    )


def test_a_rank_whose_trace_ends_early_is_not_taken_for_the_slow_one(tmp_path):
    steps = [
        (part, start + offset, 50)
        for start in range(0, 400, 100)
        for part, offset in zip(NAMES, (0, 50), strict=True)
    ]
    write_job(tmp_path, [steps, steps, steps[:2]])
    with Server(tmp_path) as server:
        least = ask(server, "ranks", 0, LENGTH_US)["least"]["communicating"]
    assert (least["share"], least["others_share"], least["stands_out"]) == (0.5, 0.5, False)


def test_time_in_mpi_is_that_of_summary():
    solver = ROOT / "docs" / "examples" / "solver"
    with Server(solver) as server:
        ranks = ask(server, "ranks", 0, 1_000_000)["ranks"]
    assert [rank["mpi_ns"] for rank in ranks] == [rank["mpi_ns"] for rank in summary(solver)["ranks"]]


def test_a_hole_is_in_no_share(tmp_path):
    lost = json.loads((ROOT / "docs" / "examples" / "lost-work.json").read_text())
    (tmp_path / "0.json").write_text(json.dumps(lost | {"distributedInfo": {"rank": 0}}))
    with Server(tmp_path) as server:
        [rank] = ask(server, "ranks", 0, 5910)["ranks"]
    gpu = summary(tmp_path)["gpu"]
    assert (rank["computing_ns"], rank["unrecorded_ns"]) == (gpu["busy_ns"], gpu["not_recorded_ns"])
    assert rank["present_ns"] == 5_910_000 - 2_010_000


def test_arrows_are_said_to_be_left_out_only_where_there_are_messages(tmp_path):
    crowd = ",".join(f'{{"ph":"i","name":"m","pid":9,"tid":9,"ts":{us}}}' for us in range(200_001))
    (tmp_path / "crowd.json").write_text(f"[{crowd}]")
    for others, too_many in (((), False), ((FIXTURES / "two-ranks",), True)):
        with Server(tmp_path / "crowd.json", *others) as server:
            assert ask(server, "messages", 0, 10**12) == {"arrows": [], "too_many": too_many}
