"""The Vulkan layer on lavapipe, above the validation layer, and on a stand-in for what lavapipe lacks."""

import json
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

import pytest
from support import (
    BUILD,
    GPULINE,
    LIBRARY,
    ROOT,
    counts,
    links,
    notes,
    pick,
    record,
    run,
    spans,
    start,
    summary,
)

pytestmark = pytest.mark.records
CASES = BUILD / "tests" / "vulkan_cases"
PASSES = BUILD / "tests" / "vulkan_passes"
REGISTRY = Path("/usr/share/vulkan/registry/vk.xml")
FRAMES = 12
STORAGE_BYTES = 4 << 20
WORK = ("--kind", "kernel,copy,memset")
VALIDATED = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation", "VK_LOADER_DEBUG": "layer"}


def assert_valid(result):
    assert 'Insert instance layer "VK_LAYER_KHRONOS_validation"' in result.err
    assert "Validation " not in result.out + result.err


def recorded(folder, *case, flags=(), env=VALIDATED, expected_notes=()):
    """The trace of a case of vulkan_passes, its work in order, and what the program printed."""
    trace, result = record(folder, PASSES, *case, flags=flags, env=env)
    assert_valid(result)
    assert set(notes(summary(trace))) - {"starts-before-launch", "stack-cut"} == set(expected_notes)
    return trace, [row for row in spans(trace, *WORK) if row["name"] != "setup"], result.out


def labels(trace):
    return [row for row in spans(trace, "--kind", "region") if row["name"] != "setup"]


def lengths(rows, name):
    return [row["duration_ns"] for row in rows if row["name"] == name]


def report(command, *args):
    return json.loads(run(command, "--json", *args).out)


@pytest.fixture
def standin(tmp_path):
    """The variables that put the stand-in below the validation layer."""
    layer = {
        "name": "VK_LAYER_TEST_gpu",
        "type": "GLOBAL",
        "library_path": str(BUILD / "tests" / "libvulkan_gpu.so"),
        "api_version": "1.3.0",
        "implementation_version": "1",
        "description": "a stand-in",
        "device_extensions": [{"name": "VK_GOOGLE_display_timing", "spec_version": "1"}],
    }
    (tmp_path / "layer.json").write_text(json.dumps({"file_format_version": "1.1.2", "layer": layer}))
    return VALIDATED | {
        "VK_LAYER_PATH": f"/usr/share/vulkan/explicit_layer.d:{tmp_path}",
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation:VK_LAYER_TEST_gpu",
    }


def test_passes_agree_with_the_programs_own_queries(tmp_path):
    # lavapipe takes some 50 us from one timestamp to the next, which must be little of a pass on any machine.
    trace, work, out = recorded(tmp_path, "planted", 1000)
    assert [row["name"] for row in work] == ["upload", "shadows", "lighting", "post"] * FRAMES
    assert {pick(row, "kind", "bytes") for row in work[::4]} == {("copy", STORAGE_BYTES)}
    # lavapipe's threads can be preempted between the program's timestamp and ours, so the median counts.
    ours = [row["duration_ns"] for row in work if row["kind"] == "kernel"]
    own = [int(line.split()[1]) for line in out.splitlines()]
    errors = [abs(a / b - 1) for a, b in zip(ours, own, strict=True)]
    assert all(median(errors[kind::3]) < 0.02 for kind in range(3)), errors
    scenes = [pick(row, "start_ns", "end_ns") for row in labels(trace) if row["name"] == "scene"]
    assert scenes == [(a["start_ns"], b["end_ns"]) for a, b in zip(work[1::4], work[3::4], strict=True)]


def test_a_pass_gets_none_of_its_neighbours_time(tmp_path):
    rows = labels(recorded(tmp_path, "neighbours")[0])
    for kind in ("draw", "dispatch", "object"):
        assert min(lengths(rows, f"heavy {kind}")) > 3 * min(lengths(rows, f"light {kind}"))


def test_names_come_from_labels_then_objects_then_shaders(tmp_path):
    trace, work, _ = recorded(tmp_path, "names")
    names = [re.sub(" [0-9a-f]{8}$", "", row["name"]) for row in work]
    assert names == ["compute shader", "blur", "depth", "fragment shader", "first", "second"]
    assert work[0]["args"]["grid"] == [64, 1, 1]
    regions = {row["name"]: pick(row, "start_ns", "end_ns") for row in labels(trace)}
    assert regions["across"] == (work[4]["start_ns"], work[5]["end_ns"])
    assert regions["empty"] == (work[0]["start_ns"],) * 2
    assert [row["start_ns"] for row in spans(trace, "--name", "^here$")] == [work[3]["end_ns"]]


def test_each_run_of_a_buffer_has_its_own_times(tmp_path):
    _, work, _ = recorded(tmp_path, "reuse")
    assert [row["name"] for row in work] == ["upload", "again"] * 7
    assert all(a["start_ns"] < a["end_ns"] <= b["start_ns"] for a, b in pairwise(work))


@pytest.mark.parametrize("case", ["reuse", "queues"])
def test_queries_are_reset_while_nothing_is_recorded(tmp_path, standin, case):
    trace, result = record(tmp_path, PASSES, case, 1, flags=("--delay", "100s"), env=standin)
    assert_valid(result)
    assert spans(trace, *WORK) == []


def test_diff_and_check_find_the_pass_that_got_slower(tmp_path):
    before, after = tmp_path / "before.gpuline", tmp_path / "after.gpuline"
    for trace, rounds in ((before, 10), (after, 400)):
        run("record", "-o", trace, "--", PASSES, "hitch", rounds)
    assert re.search(r"slower +1 +kernel +lighting", run("diff", before, after).out)
    assert "lighting" in run("check", after, "--baseline", before, status=1).out


def test_labels_within_and_around_passes_are_in_frames_and_diff(tmp_path):
    trace, work, _ = recorded(tmp_path, "scene", 100)
    assert [row["name"].split()[0] for row in work] == ["compute", "main", "post"] * (FRAMES + 1)
    frames = report("frames", trace)
    listed = {row["name"]: pick(row, "count", "total_ns") for row in frames["series"][0]["labels"]}
    regions = labels(trace)
    assert listed == {
        name: (FRAMES, sum(lengths(regions, name)[1:])) for name in ("world", "opaque", "foliage")
    }
    assert frames["frames"][FRAMES // 2]["message"] == "own GPU work, in main, at its label foliage"

    light = tmp_path / "light.gpuline"
    run("record", "-o", light, "--", PASSES, "scene", 1)
    rows = {row["name"]: row for row in report("diff", light, trace)["names"] if row["kind"] == "label"}
    assert rows.keys() == listed.keys()
    assert rows["foliage"]["change_ns"] > abs(rows["opaque"]["change_ns"])


def test_secondary_buffers_from_many_threads(tmp_path):
    trace, work, _ = recorded(tmp_path, "secondaries", expected_notes={"merged-passes"})
    assert counts(work) == {f"thread {i}": 50 for i in range(4)} | {"world": 1, "shared": 2}
    assert work[-1]["args"]["operations"] == 2
    assert counts(labels(trace))["objects"] == 4


def test_multiview(tmp_path):
    trace, work, _ = recorded(tmp_path, "views")
    assert counts(work) == {"eyes": 2}
    objects = [row for row in labels(trace) if row["name"] == "object"]
    assert len(objects) == 20
    assert all(a["start_ns"] < a["end_ns"] <= b["start_ns"] for a, b in pairwise(objects))
    assert work[0]["start_ns"] <= objects[0]["start_ns"] < objects[-1]["end_ns"] <= work[1]["end_ns"]


def test_a_suspended_pass_is_one(tmp_path):
    assert [row["args"]["command"] for row in recorded(tmp_path, "suspended")[1]] == ["vkCmdBeginRendering"]


def test_transfers_have_their_bytes_and_directions(tmp_path):
    _, work, _ = recorded(tmp_path, "transfers")
    assert [pick(row, "name", "bytes", "direction", "memory") for row in work] == [
        ("vkCmdCopyBuffer", 128, "HtoD", "pinned"),
        ("vkCmdCopyBuffer2", 512, "DtoH", "pinned"),
        ("vkCmdCopyBufferToImage", 128 * 128 * 4 * 2, "HtoD", "pinned"),
        ("vkCmdCopyBufferToImage", 4 * 2 * 8, "HtoD", "pinned"),
        ("vkCmdCopyImageToBuffer", 16 * 8 * 4, "DtoH", "pinned"),
        ("vkCmdCopyImage", 10 * 10 * 4, "DtoD", "device"),
        ("vkCmdBlitImage", 64 * 64 * 4, "DtoD", "device"),
        ("vkCmdUpdateBuffer", 8, "HtoD", "pinned"),
        ("vkCmdFillBuffer", STORAGE_BYTES - 1024, None, "device"),
        ("vkCmdClearColorImage", (128 * 128 + 64 * 64 + 32 * 32) * 4 * 2, None, "device"),
    ]


@pytest.mark.skipif(not REGISTRY.exists(), reason="Vulkan's registry is absent")
def test_each_colour_format_has_the_size_that_the_registry_gives(tmp_path):
    formats = {entry.get("name"): entry for entry in ElementTree.parse(REGISTRY).iterfind("formats/format")}
    checks = []
    for name, entry in formats.items():
        # Depth and stencil go by their aspects. The others have no known size, and their copies no bytes.
        if re.search(r"_D\d|_S8_|_(IMG|NV|ARM|EXT)$", name):
            continue
        planes = {
            f"PLANE_{plane.get('index')}": formats[plane.get("compatible")] for plane in entry.iter("plane")
        }
        for aspect, part in (planes or {"COLOR": entry}).items():
            width, height, _ = map(int, part.get("blockExtent", "1,1,1").split(","))
            size = -(-50 // width) * -(-30 // height) * 2 * int(part.get("blockSize"))
            call = f"format_bytes({name}, VK_IMAGE_ASPECT_{aspect}_BIT, (VkExtent3D){{50, 30, 2}})"
            checks.append(f'if ({call} != {size}) puts("{name}");')
    source = f'#include <stdio.h>\n#include "vulkan/formats.c"\nint main(void) {{ {"".join(checks)} }}'
    start("cc", f"-I{ROOT}/recorder", "-xc", "-", "-o", tmp_path / "sizes", input=source.encode())
    assert len(checks) > 200
    assert start(tmp_path / "sizes").out == ""


def test_a_queue_that_only_transfers_is_timed_and_waited_for(tmp_path, standin):
    trace, work, _ = recorded(tmp_path, "queues", env=standin)
    assert Counter(pick(row, "name", "track") for row in work) == {
        ("upload", "queue 1.0"): 8 * FRAMES,
        ("lighting", "queue 0.0"): FRAMES,
    }
    assert all(a["start_ns"] < a["end_ns"] <= b["start_ns"] for a, b in pairwise(work))
    assert Counter(link[1:] for link in links(trace) if link[0] == "wait") == {
        ("upload", "lighting"): FRAMES,
        ("lighting", "vkWaitSemaphores"): FRAMES,
    }
    assert "is not in the trace" not in " ".join(run("explain", trace).out.split())


def test_explain_blames_the_host_for_a_late_signal(tmp_path):
    trace, _, _ = recorded(tmp_path, "held", 10)
    assert counts(spans(trace, "--name", "vkSignalSemaphore")) == {"vkSignalSemaphore": FRAMES}
    lost = {finding["cause"]: finding["ns"] for finding in report("explain", trace)["findings"]}
    assert lost.get("host-busy", 0) + lost.get("host-sync", 0) >= (FRAMES - 1) * 20_000_000


def test_the_coarse_level_has_one_span_a_batch(tmp_path):
    _, work, out = recorded(tmp_path, "planted", 20, flags=("--coarse",))
    assert [(row["name"], row["args"]["operations"]) for row in work] == [("submit", 4)] * FRAMES
    assert sum(lengths(work, "submit")) >= sum(int(line.split()[1]) for line in out.splitlines())
    _, work, _ = recorded(tmp_path, "queues", 1, flags=("--coarse",))
    assert [pick(row, "kind", "bytes") for row in work[:2]] == [("copy", 8 * STORAGE_BYTES), ("kernel", None)]


def test_a_late_frame_counts_its_pipelines_and_names_the_line(tmp_path):
    trace, _, out = recorded(tmp_path, "hitch", flags=("--stacks",))
    frames = report("frames", trace)
    hitch = frames["frames"][FRAMES // 2]
    assert hitch["cause"] == "compiling"
    assert re.search(rf"ms in {int(out):,} pipeline creations.*vulkan_setup\.h:\d+", hitch["message"])
    assert {row["name"]: row["count"] for row in frames["series"][0]["passes"]} == {
        "lighting": FRAMES,
        "upload": FRAMES,
    }


def test_ffmpegs_output_is_unchanged_and_its_copies_have_their_bytes(tmp_path):
    command = ["ffmpeg", "-v", "error", "-init_hw_device", "vulkan", "-f", "lavfi", "-i", "testsrc2=320x240"]
    command += ["-vf", "format=yuv420p,hwupload,hflip_vulkan,hwdownload,format=yuv420p"]
    command += ["-frames:v", 8, "-f", "framemd5", "-"]
    trace, result = record(tmp_path, *command, flags=("-q",))
    assert result.out == start(*command).out
    work = spans(trace, *WORK)
    for direction in ("HtoD", "DtoH"):
        assert sum(row["bytes"] for row in work if row["direction"] == direction) == 8 * 320 * 240 * 3 // 2
    assert sum(row["name"].startswith("compute shader") for row in work) == 8


def test_present_timing_gives_when_a_frame_was_shown(tmp_path, standin):
    trace = tmp_path / "cube.gpuline"
    command = ("xvfb-run", "-a", GPULINE, "record", "-o", trace, "--", "vkcube", "--c", 12)
    assert_valid(start(*command, env=standin))
    frames = spans(trace, "--kind", "frame")
    assert len(frames) == 11
    # The last present is never reported.
    for frame, call in zip(frames[:-1], spans(trace, "--name", "vkQueuePresentKHR")[1:-1], strict=True):
        assert call["start_ns"] <= frame["args"]["shown_ns"] - 5_000_000 <= call["end_ns"] + 100_000
    assert report("frames", trace)["series"][0]["shown"]["fps"] > 0


def test_doctor_says_when_the_layer_is_off():
    assert "as an implicit layer of" in run("doctor", status=None).out
    assert "unset GPULINE_NO_VULKAN" in run("doctor", status=None, env={"GPULINE_NO_VULKAN": "1"}).out


def test_vkcube_gives_frames_and_gpu_times(tmp_path):
    trace = tmp_path / "cube.gpuline"
    assert_valid(
        start("xvfb-run", "-a", GPULINE, "record", "-o", trace, "--", "vkcube", "--c", 30, env=VALIDATED)
    )
    rows, passes = spans(trace), spans(trace, "--where", "command = vkCmdBeginRenderPass")
    names = counts(rows)
    assert (names["vkQueuePresentKHR"], names["vkAcquireNextImageKHR"], names["frame"]) == (30, 30, 29)
    assert (len(passes), names["vkCreateSwapchainKHR"], names["vkCreateGraphicsPipelines"]) == (30, 1, 1)
    slack_ns = summary(trace)["clocks"][0]["error_ns"]
    assert all(row["start_ns"] >= row["call_start_ns"] - slack_ns for row in passes)
    assert report("frames", trace)["series"][0]["frames"] == 29
    assert links(trace).count(("wait", passes[0]["name"], "vkQueuePresentKHR")) == 30


def test_labels_and_waits(tmp_path):
    trace, result = record(tmp_path, CASES, env=VALIDATED)
    assert_valid(result)
    assert counts(spans(trace, "--kind", "kernel")) == {"shadows": 300, "post": 1}
    assert counts(spans(trace, "--kind", "sync,region")) == {
        "vkWaitForFences": 300,
        "vkWaitSemaphores": 1,
        "vkQueueWaitIdle": 1,
        "post": 1,
        "shadows": 300,
    }
    assert Counter(links(trace)) == {
        ("launch", "vkQueueSubmit", "shadows"): 300,
        ("launch", "vkQueueSubmit2", "post"): 1,
        ("wait", "shadows", "vkWaitForFences"): 300,
        ("wait", "post", "vkWaitSemaphores"): 1,
        ("wait", "post", "vkQueueWaitIdle"): 1,
    }
    assert set(notes(summary(trace))) <= {"starts-before-launch"}


def test_it_is_recorded_only_when_wanted(tmp_path):
    assert summary(record(tmp_path, CASES, flags=("--trace", "opencl"))[0])["events"] == 0
    start(
        CASES,
        env={"GPULINE_CONFIG": f"event-trace,trace.vulkan,outdir={tmp_path}/own", "LD_PRELOAD": str(LIBRARY)},
    )
    assert summary(tmp_path / "own")["gpu"]["kernels"] == 301
