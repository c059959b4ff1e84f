"""explain on throttled GPUs, from recordings that are written here so that every time is known."""

import json
import random
import struct

import pytest
from support import pick, run
from test_recordings import STRING, part, recording

MS = 1_000_000
DEVICE, STREAM, SPAN, COUNTER, DEVICE_PLACE, GPU_COUNTER = 5, 6, 9, 24, 35, 36
KERNEL, ON_STREAM = 2, 1
COUNTERS = ("GPU clock", "throttled by power", "throttled by heat", "throttled by hardware")
START = 1000 * MS


def text(kind, id, value, number=0):
    words = 3 + (len(value) + 7) // 8
    return (
        b"\0"
        + struct.pack("<HHIqQ", kind, words, id, number, len(value))
        + value.encode().ljust(8 * words - 24, b"\0")
    )


def write(folder, state_at, kernel_at, sampled=lambda ms: True, address="0000:03:00.0"):
    """Kernels one after another for 4 s. `state_at` gives a time's clock and reasons, and `kernel_at` a
    kernel's length in ms and its grid."""
    entries = [text(STRING, 3, "gemm"), text(STRING, 4, "grid"), text(DEVICE, 5, "GPU 0\nModel\nfirst")]
    entries += [text(STREAM, 6, "stream 7", 5), text(DEVICE_PLACE, 5, "0000:03:00.0\n")]
    entries += [text(GPU_COUNTER, 10 + i, f"{address}\n\nModel\n{name}\n") for i, name in enumerate(COUNTERS)]
    for ms in filter(sampled, range(0, 4200, 100)):
        for i, value in enumerate(state_at(ms)):
            entries.append(b"\0" + struct.pack("<HHIQd", COUNTER, 3, 10 + i, START + ms * MS - (i == 0), value))
    now = 0
    while now < 4000 * MS:
        ms, grid = kernel_at(now / MS)
        end = now + round(ms * MS)
        span = struct.pack(
            "<HHIIIBBBBIQQQq", SPAN, 11, 3, 6, 0, KERNEL, 0, 0, 0, ON_STREAM, START + now, START + end, 0, 0
        )
        entries.append(b"\0" + span + struct.pack("<IHH3Q", 4, 0, 3, grid, 1, 1))
        now = end
    return recording(
        folder, *(part(1 + i, b"".join(entries[i : i + 200])) for i in range(0, len(entries), 200))
    )


def findings(trace):
    return [
        row
        for row in json.loads(run("explain", "--json", trace).out)["findings"]
        if row["cause"] == "throttled"
    ]


def words(trace):
    return " ".join(run("explain", trace).out.split())


def from_2_s(throttled, usual=(2000, 0, 0, 0)):
    return lambda ms: throttled if ms >= 2000 else usual


CAPPED = from_2_s((1600, 1, 0, 0))
SLOWED = from_2_s((12.5, 1), (10, 1))


def test_a_kernel_that_slows_with_the_clock_is_a_finding_with_its_saving(tmp_path):
    trace = write(tmp_path, CAPPED, SLOWED)
    (finding,) = findings(trace)
    assert pick(finding, "of", "count", "ns", "saving_ns") == ("kernels", 160, 400 * MS, 400 * MS)
    assert finding["evidence"][0]["call"] == "gemm"
    assert (
        "The GPU was throttled to keep within its power limit, which slowed gemm, 160 times: it took "
        "12.50 ms at 1600 MHz, and 10.00 ms at 2000 MHz when not throttled. Raise the GPU's power limit"
    ) in words(trace)
    run("convert", trace, "-o", tmp_path / "exported.json")
    assert [row["ns"] for row in findings(tmp_path / "exported.json")] == [400 * MS]


def test_heat_has_its_own_advice_and_no_more_is_charged_than_the_clock_explains(tmp_path):
    trace = write(tmp_path, from_2_s((1700, 0, 1, 0)), SLOWED)
    assert [row["ns"] for row in findings(trace)] == [160 * 1_875_000]
    assert "as it was too hot" in words(trace) and "Cool the GPU" in words(trace)


@pytest.mark.parametrize(
    "case",
    [
        pytest.param({"kernel_at": lambda ms: (10, 1)}, id="the kernel does not mind"),
        pytest.param({"state_at": from_2_s((1600, 0, 0, 0))}, id="no reason is given"),
        pytest.param({"state_at": from_2_s((2000, 1, 0, 0))}, id="the clock did not fall"),
        pytest.param({"kernel_at": from_2_s((12.5, 2), (10, 1))}, id="it is another size"),
        pytest.param({"kernel_at": from_2_s((40, 1), (10, 1))}, id="the clock explains too little"),
        pytest.param({"sampled": lambda ms: ms <= 2000 or ms == 4100}, id="the samples are far apart"),
        pytest.param({"sampled": lambda ms: ms <= 2100}, id="too few runs"),
        pytest.param({"address": "0000:04:00.0"}, id="it is another GPU"),
        pytest.param({"state_at": lambda ms: (1600, 1, 0, 0)}, id="there is nothing to compare with"),
    ],
)
def test_without_evidence_there_is_no_finding(tmp_path, case):
    assert findings(write(tmp_path, **{"state_at": CAPPED, "kernel_at": SLOWED} | case)) == []


def test_throttling_that_never_ends_is_told_as_a_doubt(tmp_path):
    trace = write(tmp_path, lambda ms: (1600, 1, 0, 0), SLOWED)
    assert "Model reported throttling for 100% of its kernels' sampled time, but the trace does not" in words(
        trace
    )


@pytest.mark.parametrize("seed", range(8))
def test_noise_alone_is_never_blamed_on_throttling(tmp_path, seed):
    draw = random.Random(seed)
    states = {ms: draw.choice([(2000, 0, 0, 0), (1500, 1, 0, 0)]) for ms in range(0, 4200, 300)}
    trace = write(
        tmp_path, lambda ms: states[ms - ms % 300], lambda ms: (draw.uniform(5, 9), draw.randrange(12))
    )
    assert findings(trace) == []
