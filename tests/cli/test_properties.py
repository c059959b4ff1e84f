"""What must hold of `gpuline explain` on any trace: seeded programs, and the whole corpus."""

import json
import random
import re

import pytest
from conclusions import corpus_traces
from planted import advice_of, saving_of
from simulated_job import COLLECTIVES, COPIES, KERNELS, Job
from support import CORPUS, kernel, needs_corpus, region, run, sql, with_ids, write_trace

SEEDS = range(12)


def explain(*args):
    return json.loads(run("explain", "--json", *args).out)


def random_job(seed, **options):
    """Each rank has the same steps, with times of its own that also vary from step to step."""
    chance = random.Random(seed)
    actions = ["launch", "compute", *chance.choices(list(ACTIONS), k=chance.randint(3, 9)), "allreduce"]
    chance.shuffle(actions)
    ranks = chance.choice([1, 1, 2, 4])
    times = [[chance.randint(150, 3000) for _ in range(ranks)] for _ in actions]
    exchanges_on = chance.choice([KERNELS, COLLECTIVES])

    def body(job):
        for action, usual in zip(actions, times, strict=True):
            if action != "allreduce":
                for rank, us in zip(job.ranks, usual, strict=True):
                    ACTIONS[action](rank, us + chance.randint(0, us // 10))
            elif ranks > 1:
                for rank in job.ranks if exchanges_on != KERNELS else ():
                    rank.wait_for(exchanges_on, KERNELS)
                job.allreduce(usual[0] // 4, exchanges_on)

    return Job(body, ranks, **options)


ACTIONS = {
    "launch": lambda rank, us: rank.launch(us),
    "another launch": lambda rank, us: rank.launch(us, "softmax"),
    "compute": lambda rank, us: rank.compute(us),
    "copy": lambda rank, us: rank.copy(us // 2),
    "blocking copy": lambda rank, us: rank.copy(us // 2, blocking=True),
    "kernels wait": lambda rank, _: rank.wait_for(KERNELS, COPIES),
    "copies wait": lambda rank, _: rank.wait_for(COPIES, KERNELS),
    "sync": lambda rank, _: rank.sync(),
    "allocate": lambda rank, us: rank.call("Malloc", us),
}


def assert_is_sound(report, length_ns):
    assert report["replay_error"] is None or abs(report["replay_error"]) <= 0.01
    for finding in report["findings"]:
        assert 0 <= (finding["saving_ns"] or 0) <= length_ns, finding["cause"]
        if finding["saving_per_step_ns"] is not None:
            assert 0 <= finding["saving_per_step_ns"] <= report["steps"]["median_ns"], finding["cause"]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_replay_gives_the_length_and_no_saving_exceeds_the_run_or_the_step(seed, tmp_path):
    job = random_job(seed)
    trace = job.write(tmp_path / "job")
    report = explain(trace)
    assert report["replay_error"] is not None
    assert_is_sound(report, job.length_ns)
    third_ns = job.length_ns // 3
    assert_is_sound(explain(trace, "--from", third_ns, "--to", 2 * third_ns), third_ns)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_wait_that_outlasts_its_work_shows_in_the_error(seed, tmp_path):
    """The length of a wait is no input of the replay, so the replay cannot follow this."""
    chance = random.Random(seed)
    gemm, extra, late_step = chance.randint(500, 3000), chance.randint(5000, 20_000), chance.randint(1, 7)

    def body(job):
        (rank,) = job.ranks
        rank.launch(gemm)
        rank.sync()
        if job.step == late_step:
            rank.now = rank.events[-1].end = rank.now + extra
        rank.compute(200)

    job = Job(body)
    error = explain(job.write(tmp_path / "job"))["replay_error"]
    assert abs(error) == pytest.approx(1000 * extra / job.length_ns, rel=0.05)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "speeds",
    [{"gemm": 2}, {"gemm": 0.5}, {"prepare": float("inf")}, {"gemm": 4, "prepare": 0.5}],
    ids=str,
)
def test_a_what_if_gives_the_length_of_the_changed_program(seed, speeds, tmp_path):
    before, after = random_job(seed), random_job(seed, speeds=speeds)
    questions = [f"--what-if=^{name}$={speed}x".replace("infx", "gone") for name, speed in speeds.items()]
    what_if = explain(before.write(tmp_path / "job"), *questions)["what_if"]
    assert what_if["length_ns"] - what_if["new_length_ns"] == pytest.approx(
        before.length_ns - after.length_ns, abs=before.length_ns / 100
    )


# One step of a rank, with a loss or without it. `long` is over twice `short`.
def host_busy(rank, fixed, long, short):
    rank.compute(0 if fixed else long)
    rank.launch(short)


def host_sync(rank, fixed, long, short):
    rank.compute(short)
    rank.launch(long)
    if not fixed:
        rank.sync()


def host_sync_of_a_slow_host(rank, fixed, long, short):
    """Without the wait the host sets the pace, so the gain is only the kernel's time."""
    host_sync(rank, fixed, short, short + short // 2)


def spinning(rank, fixed, long, short):
    rank.compute(short)
    rank.launch(long)
    if not fixed:
        rank.spin()


def launch_bound(rank, fixed, long, short):
    for _ in range(1 if fixed else 40):
        rank.compute(40)
        rank.launch(400 if fixed else 10)


def allocation(rank, fixed, long, short):
    if not fixed:
        rank.call("Malloc", long)
    rank.launch(short)


def short_copy(rank, fixed, long, short):
    rank.copy(short, COPIES if fixed else KERNELS)
    rank.launch(long)


def long_copy(rank, fixed, long, short):
    """Only as much of it can be hidden as there are kernels."""
    short_copy(rank, fixed, short, long)


def blocking_copy(rank, fixed, long, short):
    rank.copy(short, COPIES if fixed else KERNELS, blocking=not fixed)
    rank.launch(long)


def on_each_rank(step):
    def body(job, fixed, long, short):
        for rank in job.ranks:
            step(rank, fixed, long, short)

    return body


def all_wait(job, fixed, long, short):
    """Four GPUs lose the same time at once, which the job loses once."""
    for rank in job.ranks:
        rank.compute(short)
        rank.launch(long)
    job.allreduce(20)
    for rank in () if fixed else job.ranks:
        rank.sync()


def late_rank(job, fixed, long, short):
    for number, rank in enumerate(job.ranks):
        rank.launch(long if number == 2 and not fixed else short)
    job.allreduce(20)


def exposed_communication(job, fixed, long, short):
    for rank in job.ranks:
        rank.launch(long)
        if fixed:
            rank.wait_for(COLLECTIVES, KERNELS)
    job.allreduce(short, COLLECTIVES if fixed else KERNELS)


# The cause, the ranks, and the step.
LOSSES = {
    "host-busy": ("host-busy", 1, on_each_rank(host_busy)),
    "host-sync": ("host-sync", 1, on_each_rank(host_sync)),
    "slow-host-sync": ("host-sync", 1, on_each_rank(host_sync_of_a_slow_host)),
    "spinning": ("host-sync", 1, on_each_rank(spinning)),
    "launch-bound": ("launch-bound", 1, on_each_rank(launch_bound)),
    "allocation": ("allocation", 1, on_each_rank(allocation)),
    "short-copy": ("same-stream", 1, on_each_rank(short_copy)),
    "long-copy": ("same-stream", 1, on_each_rank(long_copy)),
    "blocking-copy": ("synchronous-call", 1, on_each_rank(blocking_copy)),
    "all-wait": ("host-sync", 4, all_wait),
    "late-rank": ("late-rank", 4, late_rank),
    "exposed-communication": ("exposed-communication", 2, exposed_communication),
}


def job_with(loss, seed, fixed=False):
    chance, (_, ranks, body) = random.Random(seed), LOSSES[loss]
    short = chance.randint(1000, 2000)
    long = chance.randint(3 * short, 5 * short)
    return Job(lambda job: body(job, fixed, long, short), ranks, steps=21)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("loss", LOSSES)
def test_a_saving_is_what_the_fixed_program_gains(loss, seed, tmp_path):
    cause, before, after = LOSSES[loss][0], job_with(loss, seed), job_with(loss, seed, fixed=True)
    advice = advice_of(explain(before.write(tmp_path / "before")))
    # Where the host is slow as well, making it faster is as good advice.
    first = next(f for f in advice if f["cause"] == cause) if loss == "slow-host-sync" else advice[0]
    assert first["cause"] == cause
    assert first["saving_per_step_ns"] == pytest.approx(before.step_ns - after.step_ns, rel=0.03)
    # The first and the last step have nothing to overlap with.
    assert first["saving_ns"] == pytest.approx(before.length_ns - after.length_ns, rel=0.06)
    fixed = explain(after.write(tmp_path / "after"))
    assert saving_of(fixed, cause) <= first["saving_per_step_ns"] / 50


def test_a_stall_that_happens_once_saves_nothing_in_the_usual_step(tmp_path):
    def body(job):
        (rank,) = job.ranks
        rank.compute(50_000 if job.step == 5 else 0, "checkpoint")
        rank.launch(1000)
        rank.sync()

    first = advice_of(explain(Job(body).write(tmp_path / "job")), "run")[0]
    assert first["saving_ns"] == pytest.approx(50e6, rel=0.03)
    assert first["saving_per_step_ns"] <= 20_000


def advice_in(report, numbers=None):
    """Each finding's times, by its cause and rank. `numbers` gives ranks their new numbers."""
    advice = {}
    for finding in report["findings"]:
        rank = finding.get("rank")
        rank = numbers[rank] if numbers and rank is not None else rank
        for key in ("ns", "saving_ns", "saving_per_step_ns"):
            place = (finding["cause"], finding["of"], rank, key)
            advice[place] = advice.get(place, 0) + (finding[key] or 0)
    return advice


@pytest.mark.parametrize("seed", SEEDS)
def test_numbers_of_ranks_clocks_and_vendors_do_not_change_the_advice(seed, tmp_path):
    job, chance = random_job(seed), random.Random(seed)
    report, count = explain(job.write(tmp_path / "job")), len(job.ranks)
    assert report["findings"]
    numbers = [(rank + 1) % count for rank in range(count)]
    shifts = [chance.randint(-(10**7), 10**7) for _ in range(count)]
    assert advice_in(explain(job.write(tmp_path / "ranks", numbers=numbers))) == advice_in(report, numbers)
    assert advice_in(explain(job.write(tmp_path / "clocks", shifts=shifts))) == advice_in(report)
    assert advice_in(explain(job.write(tmp_path / "vendor", vendor="hip"))) == advice_in(report)


class Export:
    """A trace as `convert` writes it in JSON, an event on each line; see docs/trace-file.md."""

    ORIGIN, SOURCE, PROCESS, DEVICE, HOLE, TIME_OF_HOLE = 1, 2, 4, 5, 11, 12
    OF_EARLIER_CALLS = "5"
    SHARED_CALLS = re.compile(
        r'"name":"cuda(LaunchKernel|Memcpy|MemcpyAsync|Memset|MemsetAsync|Malloc|Free|DeviceSynchronize'
        r'|StreamSynchronize|StreamWaitEvent|StreamQuery|EventRecord|EventSynchronize|EventQuery)"'
    )
    # A renamed span must get its meaning afresh, from its new name.
    MEANING = re.compile(r'("gpuline":\[\d+,\d+,-?\d+),\d+\]\}$')
    TIMES = re.compile(r'^\{"ph":"[^Msf]".*?"ts":([\d.]+)(?:,"dur":([\d.]+))?')

    def __init__(self, trace, folder):
        self.path = folder / "export.json"
        run("convert", trace, "-o", self.path)
        self.head, *lines, self.tail = self.path.read_text().removesuffix("\n").split("\n")
        lines = [line.removesuffix(",") for line in lines]
        self.items = [json.loads(line)["gpuline"] for line in lines if '"name":"gpuline_catalog"' in line]
        self.events = [line for line in lines if '"name":"gpuline_catalog"' not in line]

    def explain(self, items=None, events=None):
        head = {"ph": "M", "pid": 0, "tid": 0, "name": "gpuline_catalog", "args": {}}
        lines = [json.dumps(head | {"gpuline": item}) for item in items or self.items] + (events or self.events)
        self.path.write_text("\n".join([self.head, ",\n".join(lines), self.tail]))
        return explain(self.path)

    def with_ranks_reversed(self):
        """Also gives the new numbers. None for one rank, or if messages name ranks too."""
        ranked = [item for item in self.items if item[0] in (self.PROCESS, self.DEVICE) and item[4] != "-1"]
        ranks = sorted({int(item[4]) for item in ranked})
        if len(ranks) < 2 or any('"peer":' in line or '"root":' in line for line in self.events):
            return None
        numbers = dict(zip(ranks, reversed(ranks), strict=True))
        items = [[*i[:4], str(numbers[int(i[4])]), i[5]] if i in ranked else i for i in self.items]
        return self.explain(items), numbers

    def with_clock_shifted(self):
        return self.explain(
            [[*i[:3], str(int(i[3]) + 10**12 + 7), *i[4:]] if i[0] == self.ORIGIN else i for i in self.items]
        )

    def with_vendor_swapped(self):
        """CUDA's calls and NCCL's kernels become HIP's and RCCL's. None if there are none."""
        events = [self.SHARED_CALLS.sub(r'"name":"hip\1"', line) for line in self.events]
        events = [
            line.replace('"name":"nccl', '"name":"rccl') if '"cat":"kernel"' in line else line
            for line in events
        ]
        swapped = [
            new if new == old else self.MEANING.sub(r"\1]}", new)
            for new, old in zip(events, self.events, strict=True)
        ]
        return self.explain(events=swapped) if swapped != self.events else None

    def without(self, from_ns, to_ns):
        """What lay wholly in that stretch is gone, with its links, and a hole says so."""
        events, is_kept = [], True
        for line in self.events:
            if times := self.TIMES.match(line):
                start_ns = 1000 * float(times[1])
                is_kept = start_ns < from_ns or start_ns + 1000 * float(times[2] or 0) > to_ns
            if is_kept or line.startswith('{"ph":"M"'):
                events.append(line)
        kinds, items = [item[0] for item in self.items], list(self.items)
        for source in range(kinds.count(self.SOURCE)):
            hole = kinds.count(self.HOLE) + source
            items.append([self.HOLE, "", "", "2", str(source), "1"])
            items.append([self.TIME_OF_HOLE, "", "", str(hole), str(from_ns), str(to_ns)])
        return self.explain(items, events)


def causes_in(report):
    """Each late rank has its own finding. Any other is of all ranks, and names the one with the most."""
    found = {(f["cause"], f["rank"] if f["cause"] == "late-rank" else None) for f in report["findings"]}
    return found - {("not-recorded", None)}


def assert_a_cut_adds_nothing(export, whole, chance, from_ns, to_ns):
    length_ns = int((to_ns - from_ns) * chance.uniform(0.1, 0.4))
    start_ns = chance.randint(from_ns + 1, to_ns - length_ns)
    cut = export.without(start_ns, start_ns + length_ns)
    assert causes_in(cut) - causes_in(whole) == set(), (start_ns, length_ns)


@pytest.mark.parametrize("seed", SEEDS)
def test_cutting_a_stretch_out_never_adds_a_finding(seed, tmp_path):
    job, chance = random_job(seed), random.Random(seed)
    export = Export(job.write(tmp_path / "job"), tmp_path)
    whole = export.explain()
    for _ in range(3):
        assert_a_cut_adds_nothing(export, whole, chance, 0, job.length_ns)


def test_a_cut_is_seen_in_work_that_was_launched_before_the_trace(tmp_path):
    """Two holes overlap there: one of calls alone, and one of everything."""
    earlier = [kernel("gemm", 1000 + 1000 * i, 1000, correlation=i + 1) for i in range(20)]
    call = region("cudaLaunchKernel", 1000, 5, cat="cuda_runtime", args={"correlation": 21})
    trace = write_trace(tmp_path / "t.json", [*earlier, call, kernel("gemm", 21_000, 1000, correlation=21)])
    export = Export(trace, tmp_path)
    assert [item[5] for item in export.items if item[0] == Export.HOLE] == [Export.OF_EARLIER_CALLS]
    (device,) = export.without(5_000_000, 15_000_000)["devices"]
    assert {cause for cause, ns in device["window"]["idle_causes"].items() if ns} <= {"not-recorded"}
    assert device["idle_ns"] == 0


@needs_corpus
@pytest.mark.unsanitized
@pytest.mark.parametrize("path", with_ids(corpus_traces(), lambda path: str(path.relative_to(CORPUS))))
def test_every_trace_of_the_corpus(path, tmp_path):
    trace = tmp_path / "t.gpuline"
    run("convert", path, "-o", trace)
    report = explain(trace)
    ((length_ns,),) = sql(trace, "SELECT max(end_ns) FROM spans")
    assert_is_sound(report, length_ns or float("inf"))
    if not report["findings"] or not length_ns:
        return
    export = Export(trace, tmp_path)
    assert advice_in(export.with_clock_shifted()) == advice_in(report)
    if swapped := export.with_vendor_swapped():
        assert advice_in(swapped) == advice_in(report)
    if reversed_ranks := export.with_ranks_reversed():
        assert advice_in(reversed_ranks[0]) == advice_in(report, reversed_ranks[1])
    assert_a_cut_adds_nothing(export, report, random.Random(path.name), 0, length_ns)
