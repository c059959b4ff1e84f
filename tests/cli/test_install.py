"""Installed outside the checkout: to a prefix that then moves, from the Debian package, and from a git URL."""

import json
import shutil
import subprocess
import sys

import pytest
from support import BUILD, PROGRAMS, ROOT, TWO_STREAMS, assert_does_the_main_job, commands, start

pytestmark = pytest.mark.unsanitized
CONSUMER = PROGRAMS / "consumer"


def build(source, folder, *flags, env=None):
    start("cmake", "-S", source, "-B", folder, *flags, env=env)
    subprocess.run(["cmake", "--build", folder, "--parallel", "2"], check=True, stdout=subprocess.DEVNULL)


def assert_records_and_explains(prefix, folder):
    gpuline = prefix / "bin" / "gpuline"
    start(gpuline, "record", "-o", folder / "a.gpuline", "--", BUILD / "bin" / "opencl-overlap")
    assert (
        json.loads(start(gpuline, "explain", "--json", folder / "a.gpuline").out)["devices"][0]["compute_ns"]
        > 0
    )


def assert_consumer_works(prefix, programs, env=None):
    start(
        prefix / "bin" / "gpuline",
        "record",
        "-o",
        programs / "a.gpuline",
        "--",
        programs / "annotated",
        env=env,
    )
    assert start(programs / "count_rows", programs / "a.gpuline", env=env).out == "2\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    start("cmake", "--install", BUILD, "--prefix", folder / "first", "--strip")
    return (folder / "first").rename(folder / "moved")


def test_a_moved_prefix_serves_cmake_pkg_config_and_python(prefix, tmp_path):
    assert_records_and_explains(prefix, tmp_path)
    build(CONSUMER, tmp_path / "cmake", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert_consumer_works(prefix, tmp_path / "cmake")
    for name, package in (("annotated", "gpuline"), ("count_rows", "gpuline-reader")):
        flags = start(
            "pkg-config", "--cflags", "--libs", package, env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
        )
        start("cc", CONSUMER / f"{name}.c", "-o", tmp_path / name, *flags.out.split())
    assert_consumer_works(prefix, tmp_path, {"LD_LIBRARY_PATH": f"{prefix}/lib"})
    script = f"import gpuline; print(gpuline.open('{tmp_path}/a.gpuline').summary().events)"
    assert start(sys.executable, "-c", script, env={"PYTHONPATH": f"{prefix}/lib/gpuline/python"}).out == "2\n"


def test_man_pages_and_completion(prefix):
    share = prefix / "share"
    for page in ("gpuline", *(f"gpuline-{command}" for command in commands())):
        result = start("man", "--warnings", "-l", share / "man" / "man1" / f"{page}.1", env={"LC_ALL": "C"})
        assert (result.err, "--help" in result.out or page == "gpuline") == ("", True)
    script = (
        f'. {share}/bash-completion/completions/gpuline; COMP_WORDS=("$@") COMP_CWORD=$(($#-1)); _gpuline; '
    )
    for words, expected in ((["ex"], "explain"), (["explain", "--wh"], "--what-if")):
        assert (
            start("bash", "-c", script + "echo ${COMPREPLY[*]}", "bash", "gpuline", *words).out
            == expected + "\n"
        )
        typed = (
            f"source {share}/fish/vendor_completions.d/gpuline.fish; complete -C 'gpuline {' '.join(words)}'"
        )
        assert start(
            "fish", "-N", "-c", typed, env={"XDG_DATA_HOME": str(prefix), "XDG_CONFIG_HOME": str(prefix)}
        ).out.startswith(expected + "\t")
        setup = f"fpath=({share}/zsh/vendor-completions $fpath); autoload compinit; compinit -u -D"
        keys = f"zpty -w z '{setup}'; zpty -w z $'gpuline {' '.join(words)}\\t'; zpty -w z exit"
        assert expected in start("zsh", "-fc", f"zmodload zsh/zpty; zpty z zsh -fi; {keys}; zpty -r z").out


def test_the_debian_package(tmp_path):
    start("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    (package,) = tmp_path.glob("*.deb")
    assert "libzstd1" in start("dpkg-deb", "--field", package, "Depends").out
    start("dpkg-deb", "--extract", package, tmp_path / "root")
    assert_records_and_explains(tmp_path / "root" / "usr", tmp_path)
    assert_does_the_main_job(tmp_path / "root" / "usr", tmp_path)


def test_from_a_git_url_with_clang_and_no_optional_library(tmp_path):
    origin, prefix = tmp_path / "origin", tmp_path / "prefix"
    for name in start(
        "git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).out.splitlines():
        (origin / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, origin / name)
    for words in (
        ["init", "-b", "main"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "all"],
    ):
        start("git", *words, cwd=origin)
    flags = [
        f"-DFROM_GIT=file://{origin}",
        "-DGPULINE_TOOLS=ON",
        "-DGPULINE_WERROR=ON",
        "-DGPULINE_WITHOUT=SERVER;ARCHIVES;OTF2;TRACEFS;SYMBOLS",
    ]
    build(CONSUMER, tmp_path / "build", *flags, env={"CC": "clang"})
    start("cmake", "--install", tmp_path / "build", "--prefix", prefix)
    assert_consumer_works(prefix, tmp_path / "build")
    assert_records_and_explains(prefix, tmp_path)

    gpuline = prefix / "bin" / "gpuline"
    assert start(gpuline, "doctor").out.count("Built without") == 5
    start("tar", "-cf", tmp_path / "a.tar", "-C", TWO_STREAMS.parent, TWO_STREAMS.name)
    assert "without libarchive" in start(gpuline, "summary", tmp_path / "a.tar", status=3).err
    assert "without libmicrohttpd" in start(gpuline, "view", TWO_STREAMS, status=3).err
