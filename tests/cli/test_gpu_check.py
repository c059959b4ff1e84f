"""gpu-check itself: on a simulated CUDA runtime, PoCL and lavapipe, and with programs that fail or hang."""

import json
import os
import shutil
import sys
import tarfile

import pytest
from support import BUILD, CUDA, GPULINE, REPLAY, ROOT, needs_cuda, start, summary
from test_gpu_counters import ALL_OF_NVML, Machine, needs_nvml

pytestmark = pytest.mark.records
STANDINS = BUILD / "tests" / "cupti-toolkit"
needs_nvcc = pytest.mark.skipif(
    not shutil.which("nvcc") or not any(CUDA.glob("lib64/libcudart.so.13")), reason="needs CUDA 13's nvcc"
)


def gpu_check(folder, *words, status=0, env=None):
    """Its lines. -S hides any framework that is installed here."""
    script = [sys.executable, "-B", "-S", ROOT / "gpu-check" / "main.py", "--gpuline", GPULINE]
    env = {"OUT": str(folder / "out")} | (env or {})
    result = start(*script, "--programs", folder, *words, status=None, env=env)
    assert result.returncode == status, result.out + result.err
    assert (folder / "out" / "report.txt").read_text() == result.out
    return result.out.splitlines()


def checks_with(verdict, lines):
    return {line.split()[1].rstrip(":") for line in lines if line.startswith(verdict)}


def fake(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@needs_cuda
@needs_nvcc
def test_every_check_that_needs_no_framework_passes(tmp_path):
    for source in (ROOT / "examples" / "cuda" / "streams.cu", ROOT / "gpu-check" / "probes.cu"):
        start("nvcc", "-cudart", "shared", "-o", tmp_path / source.stem, source, "-ldl")
    (tmp_path / "libcuda.so.1").symlink_to(STANDINS / "libcudart.so.13")
    (tmp_path / "opencl-overlap").symlink_to(BUILD / "bin" / "opencl-overlap")
    (tmp_path / "vulkan_cases").symlink_to(BUILD / "tests" / "vulkan_cases")
    (tmp_path / "vulkan_passes").symlink_to(BUILD / "tests" / "vulkan_passes")
    (tmp_path / "opengl_cases").symlink_to(BUILD / "tests" / "opengl_cases")
    lines = gpu_check(tmp_path, "--launches", 20_000, env={"LD_LIBRARY_PATH": f"{STANDINS}:{tmp_path}"})
    assert checks_with("PASS", lines) == {
        *("cuda", "example", "mistakes", "exits", "forks", "kills", "threads", "waits", "driver-api", "graphs"),
        *("capture", "unified-memory", "millions", "stacks", "opencl", "vulkan", "vulkan-passes", "opengl"),
    }
    assert all("is not installed" in line for line in lines if line.startswith("SKIP"))
    with tarfile.open(tmp_path / "out" / "recordings-1.tar.gz") as archive:
        (tmp_path / "kept.recording").write_bytes(archive.extractfile("graphs-1.gpuline.recording").read())
    assert summary(tmp_path / "kept.recording")["gpu"]["kernels"] == 6


def test_a_hang_fails_its_own_check_and_leaves_no_process(tmp_path):
    fake(tmp_path / "streams", "true")
    fake(tmp_path / "probes", f'trap "" TERM; echo $$ >> {tmp_path}/pids; echo stuck >&2; exec sleep 1000')
    lines = gpu_check(tmp_path, "--seconds", 4, "forks", "graphs", status=1)
    assert checks_with("FAIL", lines) == {"forks", "graphs"}
    assert lines[-1].startswith("0 passed, 2 failed") and any("had not ended" in line for line in lines)
    pids = (tmp_path / "pids").read_text().split() if (tmp_path / "pids").exists() else []
    states = [start("ps", "-o", "stat=", "-p", pid, status=None).out[:1] for pid in pids]
    assert set(states) <= {"", "Z"}


def test_a_machine_with_no_working_gpu_is_told_why_once(tmp_path):
    fake(tmp_path / "streams", "echo 'cudaMalloc: no CUDA-capable device is detected' >&2; exit 1")
    lines = gpu_check(tmp_path, "cuda", "example", "opencl", status=1)
    assert lines[:3] == [
        "FAIL cuda: CUDA does not work here even without gpuline: `streams` exited with 1",
        "       cudaMalloc: no CUDA-capable device is detected",
        "SKIP example: CUDA does not work here even without gpuline",
    ]
    assert checks_with("SKIP", lines) == {"example", "opencl"}


# In place of PyTorch: 20 steps through the stand-in, or what a profiler would have seen of them.
FAKE_PYTHON = """
case "$*" in
*--profile*) cp {folder}/profile.json "$4" ;;
*) exec {replay} {cupti} < {folder}/script ;;
esac
"""


@needs_cuda
@pytest.mark.parametrize(("profiled_us", "failed"), [(1000, []), (1200, ["kernels' time"])])
def test_the_comparison_with_pytorchs_profiler(profiled_us, failed, tmp_path):
    def step(n):
        times = f"start={n}0000000000 end={n}0001000000"
        return f"push name=step\ncall id={n} name=cudaLaunchKernel\nkernel id={n} {times} name=k\npop\n"

    (tmp_path / "script").write_text(f"init\npush name=measured\n{''.join(map(step, range(1, 21)))}pop\n")
    events = [{"cat": "kernel", "name": "k", "dur": profiled_us}] * 20
    (tmp_path / "profile.json").write_text(json.dumps({"traceEvents": events}))
    (tmp_path / "torch.py").touch()
    fake(tmp_path / "streams", "true")
    paths = {"folder": tmp_path, "replay": BUILD / "tests" / "replay", "cupti": STANDINS / "libcupti.so.13"}
    fake(tmp_path / "python", FAKE_PYTHON.format(**paths))
    env = {"PYTHONPATH": str(tmp_path), "PYTHONEXECUTABLE": str(tmp_path / "python")}
    lines = gpu_check(tmp_path, "pytorch-training", status=len(failed), env=env)
    assert [line.split(": ")[1].split(" (")[0] for line in lines if line.startswith("FAIL")] == failed
    assert sum(line.startswith("PASS") for line in lines) == 6 - len(failed)


@needs_cuda
@needs_nvml
def test_the_counters_are_held_against_nvidia_smi(tmp_path):
    machine = Machine(tmp_path)
    script = r"init\ndevice device=0 uuid=7 name=A\nkernel id=1 stream=7 name=k\n"
    fake(tmp_path / "streams", f"printf '{script}' | {REPLAY} {STANDINS}/libcupti.so.13")
    fake(tmp_path / "nvidia-smi", "echo 700.00")
    env = machine.env | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    for fields, failure in (("uuid=7", None), ("uuid=8", "has counters"), ("limit=700 uuid=7", "nvidia-smi's")):
        machine.nvml(f"bus=1 {fields} {ALL_OF_NVML} reasons=0")
        lines = gpu_check(tmp_path, "counters", env=env, status=int(bool(failure)))
        assert failure is None or failure in next(line for line in lines if line.startswith("FAIL"))
