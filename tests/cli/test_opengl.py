"""The OpenGL recorder on llvmpipe, and on a stand-in for what llvmpipe cannot do."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter

import pytest
from support import (
    BUILD,
    GPULINE,
    PROGRAMS,
    ROOT,
    compiles,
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
CASES = BUILD / "tests" / "opengl_cases"
PRELOAD = BUILD / "lib" / "libgpuline-opengl.so"
FRAMES = 12
PICTURE_BYTES = 256 * 256 * 4
WORK = ("--kind", "kernel,copy,memset")


@pytest.fixture(scope="module")
def screen():
    """The variable that names an X server of our own."""
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "640x480x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield {"DISPLAY": ":" + server.stdout.readline().strip()}
        server.terminate()


def build(output, source, *flags):
    start("cc", "-D_GNU_SOURCE", "-o", output, source, *flags)
    return output


def length(row):
    return row["end_ns"] - row["start_ns"]


def frame_counts(trace):
    return [series["frames"] for series in json.loads(run("frames", "--json", trace).out)["series"]]


def test_declarations_match_the_headers():
    compiles("opengl.c")


@pytest.mark.parametrize("flavour", ["glx", "egl", "es"])
def test_a_planted_program_gives_its_truth(tmp_path, screen, flavour):
    trace, result = record(tmp_path, CASES, "planted", flavour, env=screen)
    work = spans(trace, *WORK)
    names = ("glTexSubImage2D", "shadows", "lighting", "post", "glReadPixels")
    assert counts(work) == dict.fromkeys(names, FRAMES)
    assert {pick(row, "name", "bytes") for row in work if row["kind"] == "copy"} == {
        ("glTexSubImage2D", PICTURE_BYTES),
        ("glReadPixels", PICTURE_BYTES // 2),
    }
    assert all(row["start_ns"] >= row["call_start_ns"] - 50_000 for row in work)

    # llvmpipe's threads can be preempted between the program's timestamp and ours, so the median pass counts.
    for name in ("shadows", "lighting", "post"):
        own = [int(line.split()[1]) for line in result.out.splitlines() if line.startswith(name)]
        ours = [length(row) for row in work if row["name"] == name]
        assert sorted(abs(a / b - 1) for a, b in zip(ours, own, strict=True))[FRAMES // 2] < 0.02

    assert counts(spans(trace, "--kind", "region"))["scene"] == 2 * FRAMES  # on the thread and on the device
    calls = counts(spans(trace, "--kind", "api,sync"))
    swap = "glXSwapBuffers" if flavour == "glx" else "eglSwapBuffers"
    assert pick(calls, "glCompileShader", "glLinkProgram", swap) == (2, 1, FRAMES)
    assert frame_counts(trace) == [FRAMES - 1]
    assert set(notes(summary(trace))) <= {"tiled-timestamps", "starts-before-launch"}


def test_the_coarse_level_has_one_span_a_flush(tmp_path):
    trace, _ = record(tmp_path, CASES, "planted", flags=("--coarse",))
    assert counts(spans(trace, *WORK)) == {"submit": FRAMES, "glReadPixels": FRAMES}
    assert counts(spans(trace, "--kind", "region"))["lighting"] == FRAMES  # on the thread alone


def test_a_pass_on_llvmpipe_has_all_its_tiles_and_none_of_the_sleep(tmp_path):
    trace, _ = record(tmp_path, CASES, "plain")
    passes, waits = spans(trace, "--kind", "kernel"), spans(trace, "--name", "glFinish")
    assert all(row["start_ns"] - row["call_start_ns"] >= 20_000_000 for row in passes)
    assert sorted(length(a) / length(b) for a, b in zip(passes, waits, strict=True))[FRAMES // 2] > 0.5
    assert Counter(kind for kind, *_ in links(trace)) == {"launch": FRAMES, "wait": FRAMES}
    assert notes(summary(trace)) == {}
    # The work was on the host until the flush, so the sleep is the host's and not the driver's.
    findings = json.loads(run("explain", "--json", trace).out)["findings"]
    assert sum(row["ns"] for row in findings if row["cause"].startswith("host-")) > (FRAMES - 2) * 20_000_000


def test_a_read_back_that_blocks_is_a_wait_for_the_gpu(tmp_path):
    trace, _ = record(tmp_path, CASES, "planted")
    (series,) = json.loads(run("frames", "--json", trace).out)["series"]
    assert series["host_ns"] < series["ordinary_ns"] - series["gpu_busy_ns"] / 2


def test_a_wait_in_start_up_does_not_get_the_time_of_the_swaps(tmp_path, screen):
    trace, _ = record(tmp_path, CASES, "finishes-once", "glx", env=screen)
    findings = json.loads(run("explain", "--json", trace).out)["findings"]
    assert not any(row["saving_per_step_ns"] for row in findings if row["cause"] == "host-sync")
    assert "glXSwapBuffers" in run("summary", trace).out.split("Top calls")[1].split("Top regions")[0]


@pytest.mark.parametrize("flavour", ["egl", "es"])
def test_names(tmp_path, flavour):
    trace, _ = record(tmp_path, CASES, "names", flavour)
    rows = sorted(spans(trace, *WORK), key=lambda row: row["call_start_ns"])
    assert [re.sub(r"\d+", "N", row["name"]) for row in rows] == [
        *("program N", "sky", "default framebuffer", "mirror", "water", "particles", "glGenerateMipmap")
    ]
    assert counts(spans(trace, "--kind", "mark")) == {"here": 1}


def test_transfers(tmp_path):
    trace, _ = record(tmp_path, CASES, "transfers")
    assert [pick(row, "name", "bytes", "direction") for row in spans(trace, *WORK)] == [
        ("glTexSubImage2D", 200, "HtoD"),
        ("glGetTexImage", PICTURE_BYTES // 2, "DtoH"),
        ("glGetTextureImage", 6 * 8 * 8 * 16, "DtoH"),
        ("glBufferData", PICTURE_BYTES, "HtoD"),
        ("glTexSubImage2D", 1024, "HtoD"),
        ("glReadPixels", 4096, "DtoH"),
        ("glCopyBufferSubData", 1000, "DtoD"),
        ("glClearBufferSubData", 500, None),
        ("glGetBufferSubData", 300, "DtoH"),
    ]
    sizes = {row["name"]: row["bytes"] for row in spans(trace, "--kind", "api")}
    assert pick(sizes, "glBufferSubData", "glMapBufferRange") == (64, 700)
    assert notes(summary(trace)) == {"small-uploads": 1}


@pytest.mark.parametrize("flavour", ["glx", "egl"])
def test_state_errors_and_queries_are_untouched(tmp_path, screen, flavour):
    trace, result = record(tmp_path, CASES, "state", flavour, env=screen)
    assert result.out == start(CASES, "state", flavour, env=screen).out
    assert "pending error 1280" in result.out and "bound 1, intact 1" in result.out
    report = summary(trace)
    assert report["gpu"]["kernels"] == (45 if flavour == "glx" else 46)
    assert set(notes(report)) <= {"tiled-timestamps", "starts-before-launch"}


@pytest.mark.parametrize("flavour", ["egl", "es"])
def test_shared_contexts_on_several_threads(tmp_path, flavour):
    trace, _ = record(tmp_path, CASES, "threads", flavour)
    work = spans(trace, *WORK)
    assert counts(work) == {"produce": 3, "consume": 1, "moved": 1}
    assert len(counts(work, "track")) == 4
    assert [link[1:] for link in links(trace) if link[0] == "wait"] == [
        ("produce", "consume"),
        ("produce", "glClientWaitSync"),
    ]
    assert notes(summary(trace)) == {}


def test_each_window_has_its_own_frames(tmp_path):
    assert frame_counts(record(tmp_path, CASES, "windows")[0]) == [FRAMES - 1] * 2


def test_every_pass_is_timed_or_counted(tmp_path):
    report = summary(record(tmp_path, CASES, "flood")[0])
    assert report["gpu"]["kernels"] + notes(report).get("untimed-pass", 0) == 5000


def test_a_context_that_went_with_its_display_is_left_alone(tmp_path, screen):
    report = summary(record(tmp_path, CASES, "closed-display", "glx", env=screen)[0])
    assert report["gpu"]["kernels"] == 4
    assert notes(report).get("never-finished", 0) + notes(report).get("untimed", 0) == 4


def test_a_range_that_never_opens_is_not_blamed_on_the_machine(tmp_path):
    trace, _ = record(tmp_path, CASES, "names", flags=["--capture-range", "absent"])
    assert notes(summary(trace)) == {"never-captured": 1}


def test_a_program_with_no_finished_work_is_not_told_of_cuda(tmp_path):
    trace, _ = record(tmp_path, CASES, "unswapped")
    assert notes(summary(trace)).keys() == {"never-finished", "no-device-work"}


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitizer_can_start(tmp_path, sanitizer):
    source = tmp_path / "empty.c"
    source.write_text("int main(void) { return 0; }")
    program = build(tmp_path / "empty", source, f"-fsanitize={sanitizer}")
    assert "Sanitizer" not in record(tmp_path, "setarch", "-R", program)[1].err


LINKED = ("-lEGL", "-lGLESv2")
WAYS = {
    "lazily": (*LINKED, "-Wl,-z,lazy"),
    "sealed": (*LINKED, "-fno-plt", "-Wl,-z,now,-z,relro"),
    "pointer": ("-DBY_POINTER", *LINKED),
    "fixed": ("-DBY_POINTER", "-fno-pie", "-no-pie", *LINKED),
    "dlsym": ("-DBY_DLSYM",),
    "global": ("-DBY_GLOBAL_DLSYM", "-Wl,--no-as-needed", *LINKED),
    "lookup": ("-DBY_LOOKUP", "-lEGL"),
    "epoxy": ("-DBY_EPOXY", "-lepoxy"),
    "sdl": ("-DBY_SDL", "-DSDL_DISABLE_IMMINTRIN_H", "-lSDL2"),
    "glfw": ("-DBY_GLFW", "-lglfw"),
}


@pytest.mark.parametrize("way", WAYS)
def test_however_it_finds_its_functions(tmp_path, screen, way):
    program = build(tmp_path / way, PROGRAMS / "opengl_ways.c", *WAYS[way])
    trace, _ = record(tmp_path, program, env=screen | {"SDL_VIDEODRIVER": "x11"})
    assert counts(spans(trace, "--name", "default framebuffer")) == {"default framebuffer": 5 + (way == "glfw")}


def test_a_plug_in_that_is_loaded_twice_beside_the_opencl_preload(tmp_path, screen):
    plugin = build(tmp_path / "plugin.so", PROGRAMS / "opengl_ways.c", "-shared", "-fPIC", *LINKED)
    host = build(tmp_path / "host", PROGRAMS / "opengl_ways.c", "-DBY_HOST")
    trace, _ = record(tmp_path, "env", host, plugin, plugin, flags=("--preload",), env=screen)
    assert summary(trace)["gpu"]["kernels"] == 10


@pytest.mark.parametrize("loaded", [(), ("libGL.so.1",)])
def test_a_program_that_probes_finds_nothing_of_ours(tmp_path, loaded):
    library = build(tmp_path / "libown.so", PROGRAMS / "opengl_probe.c", "-DAS_LIBRARY", "-shared", "-fPIC")
    probe = build(tmp_path / "probe", PROGRAMS / "opengl_probe.c", library)
    trace, result = record(tmp_path, probe, *loaded)
    assert result.out == "weak 0\n" + "found 0, error 1\n" * 3 + "own 7 7, error 0\n"
    assert summary(trace)["events"] == 0


def test_a_program_with_no_opengl_gets_one_small_library(tmp_path):
    def libraries(maps):
        return set(re.findall(r"/(lib[^/\n]*)$", maps, re.MULTILINE))

    with_us = record(tmp_path, "cat", "/proc/self/maps")[1].out
    assert libraries(with_us) - libraries(start("cat", "/proc/self/maps").out) == {PRELOAD.name}


def test_a_path_with_a_space_stops_only_opengl(tmp_path):
    home = tmp_path / "my tools"
    shutil.copytree(BUILD / "lib", home / "lib", symlinks=True, copy_function=shutil.copy)
    os.mkdir(home / "bin")
    start(shutil.copy(GPULINE, home / "bin"), "record", "-o", tmp_path / "t.gpuline", "--", CASES, "names")
    assert "opengl-unavailable" in notes(summary(tmp_path / "t.gpuline"))


@pytest.mark.parametrize("bits", [36, 0])
def test_a_counter_that_wraps_or_is_disjoint_or_absent(tmp_path, bits):
    source = ROOT / "tests" / "standins" / "opengl_es.c"
    driver = build(tmp_path / "libEGL.so.1", source, "-shared", "-fPIC", "-Wl,-soname,libEGL.so.1")
    program = build(tmp_path / "program", source, "-DPROGRAM", driver, f"-Wl,-rpath,{tmp_path}")
    trace, result = record(tmp_path, program, env={"BITS": str(bits)})
    assert result.out == "00 00 00 01 00 00 00 10 00 00 00 01 "
    passes, found = spans(trace, *WORK), notes(summary(trace))
    assert [length(row) for row in passes] == [1000] * (9 if bits else 0)
    assert all(-50_000 < row["start_ns"] - row["call_start_ns"] < 10**9 for row in passes)
    assert found["disjoint-timer"] == 3 if bits else found["untimed-context"] == 1
    assert frame_counts(trace) == [11]


@pytest.mark.parametrize("program", ["glmark2", "glmark2-es2"])
def test_glmark2_draws_the_same(tmp_path, screen, program):
    command = (program, "--validate", "-b", "build", "-b", "texture", "-b", "buffer")
    trace, result = record(tmp_path, *command, env=screen)
    assert result.out == start(*command, env=screen).out
    assert result.out.count("Validation: Success") == 3
    report = summary(trace)
    assert report["gpu"]["kernels"] >= 3 and report["gpu"]["copies"] >= 3


@pytest.mark.parametrize("program", ["glmark2", "glmark2-es2"])
def test_glmark2_has_a_frame_between_any_two_swaps(tmp_path, screen, program):
    scenes = ("-b", "build:nframes=20", "-b", "texture:nframes=10")
    trace, _ = record(tmp_path, program, "-s", "100x100", *scenes, env=screen)
    assert len(spans(trace, "--name", "SwapBuffers")) == 30
    assert frame_counts(trace) == [29]
    assert notes(summary(trace)).keys() <= {"small-uploads"}


def test_glxgears_has_the_frames_that_it_counts(tmp_path, screen):
    clock = build(tmp_path / "clock.so", PROGRAMS / "glxgears_clock.c", "-shared", "-fPIC")
    command = ("sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {clock}" exec glxgears')
    trace, result = record(tmp_path, *command, env=screen)
    assert result.out == start(*command, env=screen).out
    swaps = int(result.out.split()[0])
    assert counts(spans(trace, *WORK)) == {"default framebuffer": swaps}
    assert frame_counts(trace) == [swaps - 1]


def test_it_is_recorded_only_when_wanted(tmp_path):
    assert summary(record(tmp_path, CASES, "names", flags=("--trace", "opencl"))[0])["events"] == 0
    config = f"event-trace,trace.opengl,outdir={tmp_path}/own"
    start(CASES, "names", env={"GPULINE_CONFIG": config, "LD_PRELOAD": str(PRELOAD)})
    assert summary(tmp_path / "own")["gpu"]["kernels"] == 7


@pytest.mark.parametrize("flags", [(), ("--trace", "vulkan")])
def test_opengl_on_vulkan_is_recorded_once(tmp_path, screen, flags):
    zink = {"MESA_LOADER_DRIVER_OVERRIDE": "zink", "GALLIUM_DRIVER": "zink", "LIBGL_ALWAYS_SOFTWARE": "1"}
    command = ("glmark2", "-s", "64x64", "-b", "clear:nframes=10")
    trace, result = record(tmp_path, *command, flags=flags, env=screen | zink)
    assert "zink" in result.out
    report = summary(trace)
    assert [device["name"].startswith("Vulkan") for device in report["devices"]] == [bool(flags)]
    assert ("zink-as-opengl" in notes(report)) == (not flags)
    assert len(spans(trace, "--kind", "frame")) == 9
