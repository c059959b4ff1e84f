"""Ranks' Kineto traces, aligned by their collectives."""

from support import CORPUS, kernel, needs_corpus, notes, pick, spans, summary, write_trace

ALLREDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


def write_ranks(folder, *ranks, **properties):
    """Each rank is a list of (start, duration) of its collectives."""
    return [
        write_trace(
            folder / f"rank{rank}.json",
            [kernel(ALLREDUCE, 10_000 + start, length) for start, length in kernels],
            **properties,
        )
        for rank, kernels in enumerate(ranks)
    ]


def steps(offset, length, count=10):
    return [(5000 * step + 1000 - length + offset, length) for step in range(count)]


def test_ends_are_aligned_so_the_late_rank_stays_late(tmp_path):
    files = write_ranks(tmp_path, steps(0, 900), steps(-2500, 20))
    rows = spans(*files)
    assert [pick(row, "rank", "start_ns", "end_ns") for row in rows[:2]] == [
        (0, 0, 900_000),
        (1, 880_000, 900_000),
    ]
    (clock,) = summary(*files)["clocks"]
    assert pick(clock, "name", "kind", "shift_ns") == ("rank 1", "host", 2_500_000)
    assert clock["error_ns"] <= 20_001


def test_ranks_of_one_host_and_ranks_that_ran_different_collectives_are_left(tmp_path):
    assert summary(*write_ranks(tmp_path, steps(0, 900), steps(-50, 20), host_name="same"))["clocks"] == []
    assert summary(*write_ranks(tmp_path, steps(0, 900), steps(-50, 20, count=9)))["clocks"] == []


def test_collectives_that_cannot_be_the_same_are_not_forced(tmp_path):
    report = summary(*write_ranks(tmp_path, steps(0, 20), [(1000 * step, 20) for step in range(10)]))
    assert (report["clocks"], notes(report)) == ([], {"clocks-disagree": 1})


@needs_corpus
def test_the_corpus_pair_300_us_apart():
    (clock,) = summary(CORPUS / "awkward" / "late-rank")["clocks"]
    assert abs(clock["shift_ns"] + 300_000) <= 1000 <= clock["error_ns"] < 50_000
