"""OpenCL and Vulkan, where the machine has a driver for them."""

import csv
import io
import os
from collections import Counter
from pathlib import Path

from harness import HERE, Check, ProgramFailed, Skipped, Word, check

# A container often has NVIDIA's drivers, but neither the loaders nor the files that name the drivers to them.
NVIDIA_VULKAN = Path("/usr/local/nvidia/share/vulkan/icd.d/nvidia_icd.json")
NVIDIA_EGL = Path("/usr/local/nvidia/share/glvnd/egl_vendor.d/10_nvidia.json")
NVIDIA_VULKAN_FILES = {"VK_DRIVER_FILES": str(NVIDIA_VULKAN), "__EGL_VENDOR_LIBRARY_FILENAMES": str(NVIDIA_EGL)}


def working_environment(c: Check, command: list[Word], nvidia: dict[str, str]) -> dict[str, str]:
    """The first in which the program runs without gpuline: as it is, with our loaders, or with NVIDIA named."""
    folders = [str(HERE / "loaders"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    loaders = {"LD_LIBRARY_PATH": ":".join(folders)}
    problem = None
    choices: list[dict[str, str]] = [{}, loaders, loaders | nvidia]
    for env in choices:
        try:
            c.run(command, env=env)
            return env
        except ProgramFailed as reason:
            problem = reason
    raise Skipped(f"it does not work here even without gpuline: {problem}")


@check(seconds=40)
def opencl(c: Check) -> None:
    command: list[Word] = [c.setting.programs / "opencl-overlap", "--times"]
    (c.setting.work / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
    trace = c.record(command, env=working_environment(c, command, {"OCL_ICD_VENDORS": str(c.setting.work)}))
    theirs = list(csv.DictReader(io.StringIO(trace.output)))
    ours = trace.spans("--kind", "kernel,copy")
    c.say("INFO", f"{[device['name'] for device in trace.summary['devices']]}")
    c.equal(
        "commands, each once", dict(Counter(s["kind"] for s in ours)), dict(Counter(r["kind"] for r in theirs))
    )
    own_ns = sum(int(row["end_ns"]) - int(row["start_ns"]) for row in theirs)
    c.near("their time, against the runtime's", sum(span["duration_ns"] for span in ours), own_ns, 0.01)
    c.follow_their_calls(trace)


@check(seconds=30)
def vulkan(c: Check) -> None:
    command: list[Word] = [c.setting.programs / "vulkan_cases"]
    trace = c.record(command, env=working_environment(c, command, NVIDIA_VULKAN_FILES))
    c.say("INFO", f"{[device['name'] for device in trace.summary['devices']]}")
    c.equal("submits, by label", dict(Counter(k["name"] for k in trace.kernels())), {"shadows": 300, "post": 1})
    c.equal("waits for a fence", len(trace.spans("--name", "^vkWaitForFences$")), 300)
    c.follow_their_calls(trace)


@check(seconds=60)
def vulkan_passes(c: Check) -> None:
    program, frames, passes = c.setting.programs / "vulkan_passes", 12, ("shadows", "lighting", "post")
    env = working_environment(c, [program, "names"], NVIDIA_VULKAN_FILES)
    trace = c.record([program, "planted", 100], env=env)
    work = [span for span in trace.spans("--kind", "kernel,copy") if span["name"] != "setup"]
    expected = dict.fromkeys(("upload", *passes), frames)
    c.equal("passes and copies", dict(Counter(span["name"] for span in work)), expected)
    own = [int(line.split()[1]) for line in trace.output.splitlines()]
    ours = [int(span["duration_ns"]) for span in work if span["name"] in passes]
    pairs = sorted(zip(ours, own, strict=False), key=lambda pair: abs(pair[0] / pair[1] - 1))
    c.near("the pass of median error, against the program's queries", *pairs[len(pairs) // 2], 0.02)
    c.follow_their_calls(trace)

    trace = c.record([program, "queues"], env=env)
    copies, kernels = trace.spans("--kind", "copy"), trace.kernels()
    c.say("INFO", f"uploads on {sorted({span['track'] for span in copies})}")
    c.equal(
        "bytes uploaded", sum(s["bytes"] for s in copies if s["direction"] == "HtoD"), frames * 8 * (4 << 20)
    )
    is_ordered = all(a["end_ns"] <= b["start_ns"] for a, b in zip(copies[7::8], kernels, strict=False))
    c.holds("each dispatch follows the uploads that it waits for", is_ordered, "by their times")
    for case, name, count in (("reuse", "again", 7), ("secondaries", "thread 3", 50), ("views", "eyes", 2)):
        names = Counter(
            k["name"] for k in c.record([program, case], env=env, notes={"merged-passes"}).kernels()
        )
        c.equal(f"{case}: kernels named {name}", names[name], count)
