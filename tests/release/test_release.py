"""The packages in dist/, clean systems and aarch64. `make test-release` runs it, with Debian's mirror."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import BUILD, PROGRAMS, ROOT, assert_does_the_main_job, start

DIST = ROOT / "dist"
SERVES = """
gpuline view --no-open a.gpuline >url & sleep 3
address=$(cat url) && port=${address#*//*:}
exec 3<>/dev/tcp/127.0.0.1/${port%%/*}
printf 'GET /%sapi/summary?from=0&to=99000000000 HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n' "${port#*/}" >&3
grep -q '"kernels":[1-9]' <&3
kill $!
"""
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="making a clean system needs root")


def patiently(*command, **options):
    return subprocess.run(
        [str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def only(pattern):
    (path,) = DIST.glob(pattern)
    return path


def mirror():
    return next(
        line
        for line in patiently("apt-get", "indextargets", "--format", "$(REPO_URI)").split()
        if "security" not in line
    )


def clean_debian(suite, root):
    patiently("debootstrap", "--variant=minbase", suite, root, mirror())
    for path in ("etc/hosts", "etc/resolv.conf"):
        shutil.copy(Path("/", path), root / path)
    for path in Path("/etc/apt/apt.conf.d").iterdir():
        if "proxy" in path.read_text().lower():
            shutil.copy(path, root / "etc/apt/apt.conf.d")
    return root


def inside(root, script, user="0:0"):
    """Its mounts go with it."""
    mounts = (
        f"mount -t proc proc {root}/proc && mount --rbind /dev {root}/dev && mount --bind -o ro /sys {root}/sys"
    )
    passed = [
        f"{name}={value}"
        for name, value in os.environ.items()
        if name.lower().startswith("npm_config") or name.lower().endswith("_proxy")
    ]
    command = [
        "chroot",
        f"--userspec={user}",
        root,
        "env",
        "-i",
        "PATH=/usr/sbin:/usr/bin",
        "HOME=/tmp",
        *passed,
        "bash",
        "-ec",
        script,
    ]
    return patiently("unshare", "--mount", "sh", "-c", f'{mounts} && exec "$@"', "sh", *command)


@needs_root
def test_a_clean_debian_12_builds_a_release_and_runs_the_package(tmp_path):
    root = clean_debian("bookworm", tmp_path / "root")
    start("tar", "-xf", only("gpuline-*[0-9].[0-9].tar.gz"), "-C", root / "opt")
    shutil.copy(only("*.deb"), root / "tmp")
    packages = "/tmp/*.deb pocl-opencl-icd ocl-icd-libopencl1"
    inside(root, f"apt-get update -qq && apt-get install -qq --no-install-recommends {packages}")
    shutil.copy(BUILD / "bin" / "opencl-overlap", root / "tmp")
    shutil.copy(PROGRAMS / "main_job", root / "tmp")
    inside(root, "cd /tmp\n./main_job ./opencl-overlap" + SERVES, user="65534:65534")
    assert "copy/kernel overlap" in inside(
        root, "apt-get install -qq make && cd /opt/gpuline-* && make demo && ! command -v node"
    )


@needs_root
def test_the_tarball_on_an_older_glibc_without_root(tmp_path):
    root = clean_debian("bullseye", tmp_path / "root")
    start("tar", "-xf", only("*-linux-*.tar.gz"), "-C", root / "opt")
    binaries = [
        path for path in (root / "opt").rglob("*") if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"
    ]
    assert (
        max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", start("objdump", "-p", *binaries).out)) <= 28
    )
    shutil.copy(ROOT / "tests" / "fixtures" / "two-streams.json", root / "tmp")
    shutil.copy(PROGRAMS / "main_job", root / "tmp")
    script = """cd /tmp && PATH=$(echo /opt/*/bin):$PATH
        ./main_job
        gpuline record --trace io -o io.gpuline -- head -c 5 two-streams.json >/dev/null
        gpuline convert two-streams.json -o a.gpuline && gpuline list io.gpuline --kind io"""
    assert "read" in inside(root, script + SERVES, user="65534:65534")


def test_the_wheel(tmp_path):
    patiently("/usr/bin/python3", "-m", "venv", tmp_path)
    patiently(tmp_path / "bin" / "pip", "install", "--no-index", only("*.whl"))
    python, trace = tmp_path / "bin" / "python", tmp_path / "a.gpuline"
    start(
        tmp_path / "bin" / "gpuline",
        "record",
        "-o",
        trace,
        "--",
        python,
        "-c",
        "import gpuline; gpuline.mark('a')",
    )
    assert start(python, "-c", f"import gpuline; print(gpuline.open('{trace}').summary().events)").out == "1\n"
    assert_does_the_main_job(tmp_path, tmp_path)
    assert json.loads(start(tmp_path / "bin" / "gpuline", "summary", "--json", trace).out)["gpu"]["kernels"] > 0


def test_a_clone_installs_as_the_manual_says(tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    patiently("git", "clone", "--quiet", f"file://{ROOT}", clone)
    patiently("make", "install", f"PREFIX={prefix}", cwd=clone)
    shutil.rmtree(clone)
    assert_does_the_main_job(prefix, tmp_path)


def test_the_unit_tests_pass_on_aarch64(tmp_path):
    root, folder = tmp_path / "root", tmp_path / "build"
    packages = "libc6-dev,libzstd-dev,zlib1g-dev,liblzma-dev,libutf8proc-dev,libxxhash-dev,libsqlite3-dev"
    packages += (
        ",libcmocka-dev,libstdc++6,opencl-c-headers,ocl-icd-opencl-dev,libvulkan-dev,libgl-dev,libegl-dev"
    )
    patiently(
        "debootstrap",
        "--arch=arm64",
        "--variant=minbase",
        "--download-only",
        f"--include={packages}",
        "bookworm",
        tmp_path / "fetched",
        mirror(),
    )
    for package in (tmp_path / "fetched").rglob("*.deb"):
        start("dpkg-deb", "--extract", package, root)
    for link in (path for path in root.rglob("lib*.so") if path.is_symlink() and path.readlink().is_absolute()):
        target = root / link.readlink().relative_to("/")
        link.unlink()
        link.symlink_to(target)
    settings = {
        "SYSTEM_NAME": "Linux",
        "SYSTEM_PROCESSOR": "aarch64",
        "C_COMPILER": "aarch64-linux-gnu-gcc",
        "SYSROOT": root,
        "FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
        "FIND_ROOT_PATH_MODE_INCLUDE": "ONLY",
        "FIND_ROOT_PATH_MODE_LIBRARY": "ONLY",
        "CROSSCOMPILING_EMULATOR": f"qemu-aarch64;-L;{root}",
    }
    search = {
        "PKG_CONFIG_SYSROOT_DIR": str(root),
        "PKG_CONFIG_LIBDIR": f"{root}/usr/lib/aarch64-linux-gnu/pkgconfig",
    }
    start(
        "cmake",
        "-S",
        ROOT,
        "-B",
        folder,
        "-DGPULINE_TESTS=ON",
        "-DGPULINE_WERROR=ON",
        *(f"-DCMAKE_{key}={value}" for key, value in settings.items()),
        env=search,
    )
    patiently("cmake", "--build", folder, "--parallel", os.cpu_count())
    assert "100% tests passed" in patiently("ctest", "--parallel", os.cpu_count(), cwd=folder)
