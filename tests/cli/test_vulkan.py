"""The Vulkan layer on lavapipe, above the validation layer."""

import json
from collections import Counter

import pytest
from support import BUILD, GPULINE, LIBRARY, counts, links, notes, record, run, spans, start, summary

pytestmark = pytest.mark.records
CASES = BUILD / "tests" / "vulkan_cases"
VALIDATED = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation", "VK_LOADER_DEBUG": "layer"}


def assert_valid(result):
    assert 'Insert instance layer "VK_LAYER_KHRONOS_validation"' in result.err
    assert "Validation " not in result.out + result.err


def test_vkcube_gives_frames_and_gpu_times(tmp_path):
    trace = tmp_path / "cube.gpuline"
    assert_valid(
        start("xvfb-run", "-a", GPULINE, "record", "-o", trace, "--", "vkcube", "--c", 30, env=VALIDATED)
    )
    rows, report = spans(trace), summary(trace)
    names = counts(rows)
    assert (names["vkQueuePresentKHR"], names["vkAcquireNextImageKHR"], names["frame"]) == (30, 30, 29)
    assert names["submit"] == names["vkQueueSubmit"] >= 30
    slack_ns = report["clocks"][0]["error_ns"]
    assert all(row["start_ns"] >= row["call_start_ns"] - slack_ns for row in rows if row["name"] == "submit")
    assert json.loads(run("frames", "--json", trace).out)["series"][0]["frames"] == 29


def test_labels_and_waits(tmp_path):
    trace, result = record(tmp_path, CASES, env=VALIDATED)
    assert_valid(result)
    assert counts(spans(trace, "--kind", "kernel")) == {"shadows": 300, "post": 1}
    assert counts(spans(trace, "--kind", "sync,region")) == {
        "vkWaitForFences": 300,
        "vkWaitSemaphores": 1,
        "vkQueueWaitIdle": 1,
        "post": 1,
    }
    assert Counter(links(trace)) == {
        ("launch", "vkQueueSubmit", "shadows"): 300,
        ("launch", "vkQueueSubmit2", "post"): 1,
        ("wait", "shadows", "vkWaitForFences"): 300,
    }
    assert set(notes(summary(trace))) <= {"starts-before-launch"}


def test_it_is_recorded_only_when_wanted(tmp_path):
    assert summary(record(tmp_path, CASES, flags=("--trace", "opencl"))[0])["events"] == 0
    start(
        CASES,
        env={"GPULINE_CONFIG": f"event-trace,trace.vulkan,outdir={tmp_path}/own", "LD_PRELOAD": str(LIBRARY)},
    )
    assert summary(tmp_path / "own")["gpu"]["kernels"] == 301
