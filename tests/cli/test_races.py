"""The recorder under ThreadSanitizer. With no launcher, that covers its drain too."""

import shutil

import pytest
from support import BUILD, CUDA, PROGRAMS, ROOT, needs_cuda, start, summary

pytestmark = [pytest.mark.records, pytest.mark.xdist_group("races")]
SANITIZE = ("-fsanitize=thread", "-g", "-O1", "-w", "-D_GNU_SOURCE")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tsan")
    start(
        "cmake",
        "-S",
        ROOT,
        "-B",
        folder,
        "-DGPULINE_TOOLS=OFF",
        "-DCMAKE_BUILD_TYPE=None",
        f"-DCMAKE_C_FLAGS={' '.join(SANITIZE)}",
    )
    start("cmake", "--build", folder, "--parallel", "2", "--target", "gpuline-recorder")
    return folder


def recorded(built, folder, source, *words, config="", flags=(), env=None, **options):
    link = (f"-I{ROOT}/include", f"-L{built}/lib", f"-Wl,-rpath,{built}/lib,--no-as-needed", "-lgpuline")
    start("cc", *SANITIZE, PROGRAMS / source, "-o", folder / "program", *link, *flags)
    variables = {
        "GPULINE_CONFIG": f"event-trace,outdir={folder}/out,{config}",
        "TSAN_OPTIONS": "halt_on_error=1",
    }
    # The sanitizer cannot cope with as much randomness in addresses as newer kernels give.
    start("setarch", "-R", folder / "program", *words, env=variables | (env or {}), **options)
    return summary(folder / "out")


@pytest.mark.parametrize(
    ("words", "config", "events"),
    [
        (("threads", 300), "no_drop", 600),
        (("together", 8, 20_000), "no_drop,buffer=1M", 160_000),
        (("together", 8, 20_000), "last=1s,buffer=1M", None),
        (("together", 64, 3000), "buffer=1M", None),
    ],
)
def test_regions(words, config, events, built, tmp_path):
    report = recorded(built, tmp_path, "annotation_cases.c", *words, config=config)
    assert report["events"] == events or (events is None and report["events"] > 0)


def test_opencl(built, tmp_path):
    flags = ("-lOpenCL", "-lm")
    report = recorded(
        built,
        tmp_path,
        ROOT / "examples/opencl/overlap.c",
        config="trace.opencl",
        flags=flags,
        env={"TSAN_OPTIONS": "halt_on_error=1 ignore_noninstrumented_modules=1"},
    )
    assert report["gpu"]["kernels"] > 0


@needs_cuda
def test_cuda(built, tmp_path):
    cupti, roctx = (
        BUILD / "tests" / "cupti-toolkit" / "libcupti.so.13",
        BUILD / "tests" / "roctx" / "libroctx64.so.4",
    )
    flags = (f"-I{CUDA}/include", f"-I{ROOT}/recorder", roctx, f"-Wl,-rpath,{roctx.parent}")
    report = recorded(
        built,
        tmp_path,
        "replay.c",
        cupti,
        config="trace.cuda,no_drop",
        flags=flags,
        input=b"init\nflood count=200000\n",
    )
    assert report["events"] == 200_000


def test_opengl_contexts_on_several_threads(built, tmp_path):
    suppressions = tmp_path / "driver.txt"
    driver = (
        "swrast_dri.so",
        "libgallium",
        "libLLVM",
        "libEGL_mesa",
        "libgcc_s",
    )  # not built with the sanitizer
    suppressions.write_text("".join(f"called_from_lib:{library}\n" for library in driver))
    # The sanitizer calls dlsym before it has started, so the library that takes that over is the ordinary one.
    env = {
        "LD_PRELOAD": shutil.copy(BUILD / "lib" / "libgpuline-opengl.so", built / "lib"),
        "TSAN_OPTIONS": f"halt_on_error=1:suppressions={suppressions}",
    }
    flags = ("-lGL", "-lEGL", "-lX11")
    report = recorded(built, tmp_path, "opengl_cases.c", "threads", config="trace.opengl", flags=flags, env=env)
    assert report["gpu"]["kernels"] == 5


@pytest.mark.parametrize(("case", "kernels"), [("secondaries", 203), ("queues", 12)])
def test_vulkan(case, kernels, built, tmp_path):
    suppressions = tmp_path / "driver.txt"
    driver = ("libvulkan_lvp.so", "libvulkan.so", "libLLVM", "libgcc_s")
    suppressions.write_text("".join(f"called_from_lib:{library}\n" for library in driver))
    env = {"TSAN_OPTIONS": f"halt_on_error=1:suppressions={suppressions}"}
    flags = (f"-I{BUILD}/tests", "-lvulkan")
    report = recorded(built, tmp_path, "vulkan_passes.c", case, config="trace.vulkan", flags=flags, env=env)
    assert report["gpu"]["kernels"] == kernels
