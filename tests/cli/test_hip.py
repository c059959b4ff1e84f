"""Recording HIP and ROCTx, through stand-ins for each interface and version."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    BUILD,
    LIBRARY,
    REPLAY,
    compiles,
    needs_corpus,
    notes,
    nsys_script,
    pick,
    record,
    replay,
    run,
    spans,
    start,
    summary,
)

pytestmark = pytest.mark.records
SDK = BUILD / "tests" / "rocprofiler-sdk" / "librocprofiler-sdk.so"
ROCTRACER = BUILD / "tests" / "roctracer" / "libroctracer64.so.4"
HIP = BUILD / "tests" / "hip" / "libamdhip64.so"
ROCM = Path(os.environ.get("ROCM_PATH", "/opt/rocm"))
INTERFACES = {
    "SDK 0.4": (SDK, "400"),
    "SDK 0.6": (SDK, "600"),
    "SDK 1.0": (SDK, "10000"),
    "roctracer": (ROCTRACER, ""),
}


def replay_on(interface, folder, script, **options):
    library, version = INTERFACES.get(interface, (SDK, interface))
    return replay(
        folder,
        library,
        script,
        env={"LD_LIBRARY_PATH": str(library.parent), "STANDIN_VERSION": version},
        **options,
    )


@pytest.mark.parametrize(
    ("source", "header"),
    [("rocprofiler_sdk.c", "rocprofiler-sdk/fwd.h"), ("roctracer.c", "roctracer/roctracer.h")],
)
def test_layouts_agree_with_the_headers(source, header):
    if not (ROCM / "include" / header).exists():
        pytest.skip(f"ROCm's {header} is not installed")
    compiles(source, ROCM / "include")


WORK = """init
call id=1 name=hipSetDevice
call id=2 start=100 end=200 name=hipLaunchKernel
kernel id=2 stream=1 start=10000 end=15000 name=_Z5scalePfi
call id=3 start=300 end=400 name=hipMemcpyAsync
copy id=3 stream=2 start=11000 end=12001 bytes=1000 kind=1
call id=4 start=500 end=600 name=hipMemcpyAsync
kernel id=4 stream=2 start=13000 end=14000 name=__amd_rocclr_copyBuffer
copy device=1 stream=3 start=20000 end=20500 bytes=30 kind=2
"""


@pytest.mark.parametrize("interface", INTERFACES)
def test_calls_kernels_and_copies(interface, tmp_path):
    trace = replay_on(interface, tmp_path, WORK)
    work = spans(trace, "--kind", "kernel,copy")
    assert [pick(span, "name", "device", "duration_ns", "bytes", "direction", "call") for span in work] == [
        ("scale(float*, int)", "GPU 0", 5000, None, None, "hipLaunchKernel"),
        ("Memcpy HtoD", "GPU 0", 1001, 1000, "HtoD", "hipMemcpyAsync"),
        ("__amd_rocclr_copyBuffer", "GPU 0", 1000, None, None, "hipMemcpyAsync"),
        ("Memcpy DtoH", "GPU 1", 500, 30, "DtoH", None),
    ]
    tracks = {"SDK 1.0": ["stream 1", "stream 2"], "roctracer": ["queue 1", "queue 2"]}.get(
        interface, ["queue 3", "copies"]
    )
    assert [span["track"] for span in work[:2]] == tracks
    assert spans(trace, "--name", "hipSetDevice") == []
    report = summary(trace)
    assert pick(report["gpu"], "kernels", "overlap_ns", "blit_copies", "overlap_with_blits_ns") == (
        2,
        1001,
        1,
        2001,
    )
    # The stand-in's clock is a day ahead; both sides must come out on ours.
    assert (
        abs(work[0]["start_ns"] - work[0]["call_start_ns"] - 9900)
        <= 2 * report["clocks"][0]["error_ns"]
        < 20000
    )
    assert int(report["origin_ns"]) < 1e9 * float(Path("/proc/uptime").read_text().split()[0]) + 3600e9


def test_what_only_the_sdk_gives(tmp_path):
    script = (
        "init\ncall id=1 name=hipMalloc\nmemory id=1 bytes=4096\nkernel name=k\n"
        "peer target=1 kind=10 bytes=8\nunknown\ndropped count=3\n"
    )
    for interface in ("SDK 0.6", "SDK 1.0"):
        trace = replay_on(interface, tmp_path, script)
        assert [pick(span, "name", "bytes", "call") for span in spans(trace, "--kind", "mark,copy")] == [
            ("Allocate", 4096, "hipMalloc"),
            ("Memcpy PtoP", 8, None),
        ]
        assert pick(spans(trace, "--kind", "kernel")[0]["args"], "global size", "block", "shared memory") == (
            [16384, 2, 1],
            [256, 1, 1],
            2048,
        )
        report = summary(trace)
        assert (report["devices"][0]["name"], notes(report)) == (
            "GPU 0: Stand-in GPU",
            {"unknown-record": 1, "vendor-dropped": 3},
        )


@needs_corpus
@pytest.mark.parametrize(
    ("interface", "name"),
    [*[(each, "2026.1-4streams") for each in INTERFACES], ("roctracer", "2026.2-h100-2gpu-nvtx")],
)
def test_replaying_a_real_run_gives_its_totals(interface, name, tmp_path):
    script, expected = nsys_script(name)
    report = summary(replay_on(interface, tmp_path, script))
    # Each device's clock is fitted by itself, so the span across two is only as exact as the fits.
    assert abs(report["gpu"]["span_ns"] - expected.pop("span_ns")) <= 2 * report["clocks"][0]["error_ns"] * (
        len(report["devices"]) - 1
    )
    assert {key: report["gpu"][key] for key in expected} == expected


def test_an_unknown_major_version_is_declined(tmp_path):
    report = summary(replay_on("20000", tmp_path, WORK))
    assert report["events"] == 0 and "rocprofiler-sdk 2.0" in report["notes"][0]["message"]


def test_a_missing_tracer_is_a_note_only_for_a_program_that_uses_hip(tmp_path):
    if "through" in run("doctor").out.split("\nhip")[1].split("\nroctx")[0]:
        pytest.skip("this machine has ROCm")
    program, source = tmp_path / "program", b"int main(void) { return 0; }"
    start(
        "cc",
        "-xc",
        "-",
        "-xnone",
        "-o",
        program,
        "-Wl,--no-as-needed",
        HIP,
        f"-Wl,-rpath,{HIP.parent}",
        input=source,
    )
    assert "neither rocprofiler-sdk nor roctracer" in record(tmp_path, program, flags=["-q"])[1].err
    script = "roctx-push name=step\nroctx-pop\n"
    assert "roctracer" not in record(tmp_path, REPLAY, input=script.encode(), flags=["-q"])[1].err


def test_no_tool_is_named_where_the_sdk_could_not_be_loaded(tmp_path):
    """HIP would abort the program."""
    if "rocprofiler-sdk.so" not in run("doctor").out:
        assert record(tmp_path, "printenv", "ROCP_TOOL_LIBRARIES", status=1)[1].out == ""


WHEELS = {
    "PyTorch's": {"torch/lib/libamdhip64.so": HIP, "torch/lib/librocprofiler-sdk.so": SDK},
    "AMD's": {"_rocm_sdk_core/lib/libamdhip64.so.7": HIP, "_rocm_sdk_core/lib/librocprofiler-sdk.so.1": SDK},
    "PyTorch's, before the SDK": {"torch/lib/libamdhip64.so": HIP, "torch/lib/libroctracer64.so": ROCTRACER},
}
# Importing the package loads its libraries, and the first use of HIP starts the tools.
IMPORT_AND_LAUNCH = """
import ctypes, sys
hip, *others = [ctypes.CDLL(path) for path in sys.argv[1:]]
for line in (b"init", b"kernel name=k"):
    hip.standin_command(line)
"""


@pytest.mark.parametrize("way", ["python", "script", "shell", "no launcher"])
@pytest.mark.parametrize("wheel", WHEELS)
def test_a_wheels_rocm_comes_before_the_systems(wheel, way, tmp_path):
    venv, libraries = tmp_path / "venv", []
    for name, standin in WHEELS[wheel].items():
        libraries.append(venv / f"lib/python3.{sys.version_info.minor}/site-packages" / name)
        libraries[-1].parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(standin, libraries[-1])
    python, script = venv / "bin" / "python3", tmp_path / "train"
    python.parent.mkdir()
    python.symlink_to(sys.executable)
    (venv / "pyvenv.cfg").write_text(f"home = {Path(sys.executable).parent}\n")
    script.write_text(f"#!{python}\n{IMPORT_AND_LAUNCH}")
    script.chmod(0o755)
    env = {"LD_LIBRARY_PATH": str(SDK.parent)}
    if way == "no launcher":
        trace = tmp_path / "own"
        env |= {"LD_PRELOAD": str(LIBRARY), "GPULINE_CONFIG": f"event-trace,rocm.activities,outdir={trace}"}
        start(python, script, *libraries, env=env)
    elif way == "shell":
        env["PATH"] = f"{python.parent}:{os.environ['PATH']}"
        trace, _ = record(tmp_path, "sh", "-c", 'python3 "$@"', "sh", script, *libraries, env=env)
    else:
        trace, _ = record(tmp_path, *[python] * (way == "python"), script, *libraries, env=env)
    assert [span["name"] for span in spans(trace)] == ["k"]


@pytest.mark.parametrize("interface", ["SDK 0.6", "SDK 1.0"])
@pytest.mark.parametrize(
    ("runtime", "kept"), [("libamdocl64.so", ["HIP's"]), ("libother.so", ["HIP's", "other"])]
)
def test_amds_opencl_work_is_left_to_the_opencl_recorder(interface, runtime, kept, tmp_path):
    loaded = shutil.copy(HIP, tmp_path / runtime)
    script = (
        f"init\nload name={loaded}\nopencl\n"
        "call id=1 name=hipLaunchKernel\nkernel id=1 name=HIP's\nkernel id=2 hsa=1 name=other\n"
    )
    trace = replay_on(interface, tmp_path, script)
    assert [span["name"] for span in spans(trace, "--kind", "kernel")] == kept
    assert notes(summary(trace)).get("left-to-opencl", 0) == 2 - len(kept)
    trace = replay_on(interface, tmp_path, script, flags=["--trace", "hip"])
    assert len(spans(trace, "--kind", "kernel")) == 2


@pytest.mark.parametrize("interface", ["SDK 1.0", "roctracer"])
def test_kill_fork_and_capture(interface, tmp_path):
    script = (
        "init\nkernel name=early\nroctx-push name=step\ncall id=1 name=hipLaunchKernel\n"
        "kernel id=1 name=wanted\nsleep ms=1\nroctx-pop\n"
    )
    script += "kernel name=late\nfork-and-exit\nsleep ms=400\nkill\n"
    trace = replay_on(interface, tmp_path, script, flags=["--capture-range", "step"], status=-signal.SIGKILL)
    assert sorted(pick(span, "name", "kind", "category") for span in spans(trace)) == [
        ("hipLaunchKernel", "api", "hip_runtime"),
        ("step", "region", "projected"),
        ("step", "region", "roctx"),
        ("wanted", "kernel", None),
    ]


def test_roctx_needs_no_gpu_and_the_program_gets_the_librarys_results(tmp_path):
    script = (
        b"roctx-push name=a\nroctx-start name=b\nroctx-push name=c\n"
        b"roctx-mark name=d\nroctx-pop\nroctx-pop\nroctx-stop\n"
    )
    trace, result = record(tmp_path, REPLAY, input=script)
    assert result.out.split() == ["0", "5001", "1", "1", "0"]
    a, b, c, d = spans(trace)
    assert [pick(span, "name", "kind") for span in (a, b, c, d)] == [
        ("a", "region"),
        ("b", "region"),
        ("c", "region"),
        ("d", "mark"),
    ]
    assert d["start_ns"] <= c["end_ns"] <= a["end_ns"] <= b["end_ns"]


ROCTX_PROGRAM = """
#include <roctracer/roctx.h>
int main(void)
{
    roctx_range_id_t range = roctxRangeStart("started");
    int outer = roctxRangePush("outer"), inner = roctxRangePush("inner");
    roctxMark("mark");
    int wrong = roctxRangePop() != inner || roctxRangePop() != outer;
    roctxRangeStop(range);
    return wrong;
}
"""


def test_roctx_with_the_real_header_and_library(tmp_path):
    library = ROCM / "lib" / "libroctx64.so.4"
    if not library.exists() or not (ROCM / "include" / "roctracer" / "roctx.h").exists():
        pytest.skip("ROCm's libroctx64 is not installed")
    program = tmp_path / "annotated"
    flags = [f"-I{ROCM}/include", f"-Wl,-rpath,{library.parent}", "-o", program]
    subprocess.run(["cc", *flags, "-xc", "-", "-xnone", library], input=ROCTX_PROGRAM, text=True, check=True)
    trace, _ = record(tmp_path, program)
    assert [span["name"] for span in spans(trace)] == ["started", "outer", "inner", "mark"]


def test_doctor_gives_a_fix_for_all_that_cannot_record():
    sources = json.loads(
        run("doctor", "--json", env={"OCL_ICD_VENDORS": "/nonexistent", "NVTX_INJECTION64_PATH": "x.so"}).out
    )["sources"]
    assert [source["name"] for source in sources] == [
        "opencl",
        "cuda",
        "nvtx",
        "hip",
        "roctx",
        "mpi",
        "openmp",
        "kokkos",
        "caliper",
        "io",
        "vulkan",
        "pytorch",
        "opengl",
        "system",
        "sensors",
    ]
    assert [pick(sources[i], "can_record") for i in (0, 2, 4)] == [(False,), (False,), (True,)]
    assert all(source["fix"] for source in sources if not source["can_record"])
    assert "opencl  yes" in run("doctor").out
