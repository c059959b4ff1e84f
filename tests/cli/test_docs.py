"""The manual's commands run, and its links lead somewhere."""

import re
import shutil
import sys

import pytest
from simulated import Program
from support import (
    BUILD,
    FIXTURES,
    LINK_GPULINE,
    PACKAGE,
    PROGRAMS,
    READERS,
    ROOT,
    commands,
    generate,
    needs_readers,
    run,
    start,
)
from test_mpi import ENV as MPI_ENV

pytestmark = pytest.mark.unsanitized
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Only gpuline itself is run: other lines change the system. The kernel's tracer is for tests/guest alone.
RUNNABLE = re.compile(r"(mpirun -n \d )?gpuline ")
NOT_HERE = re.compile(r"--system|--scheduler|build/streams|bad\.gpuline|[;&|]")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def shell_lines(page):
    """A line that starts with space goes on from the one before."""
    return [line for block in blocks(page, "sh") for line in re.split(r"\n(?=\S)", block.strip())]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The files and programs that the manual speaks of."""
    folder = tmp_path_factory.mktemp("examples")
    program = Program().steps(
        3000, lambda gpu, _: (gpu.copy(200), gpu.launch(1000, name="gemm"), gpu.launch(50))
    )
    program.write(folder / "pytorch.json")
    for name in ("run", "before", "after", "main"):
        run("convert", folder / "pytorch.json", "-o", folder / f"{name}.gpuline")
    run("convert", FIXTURES / "version-2.recording", "-o", folder / "game.gpuline")
    shutil.copy(ROOT / "tests" / "fuzz" / "inputs" / "trace-dat" / "version-6", folder / "trace.dat")
    for name in ("ranks", "traces"):
        (folder / name).mkdir()
        for rank in range(2):
            generate(folder / name / f"rank{rank}.json", "generate_kineto", 1_000_000, rank)
    for rank in range(2):
        shutil.copy(folder / "ranks" / f"rank{rank}.json", folder)
        run("convert", folder / f"rank{rank}.json", "-o", folder / f"rank{rank}.pt.trace.json.gz")
    start("mpicc.openmpi", PROGRAMS / "mpi_late.c", *LINK_GPULINE, "-o", folder / "app")
    for name in ("game", "server"):
        (folder / name).write_text(f"#!/bin/sh\nexec {BUILD}/tests/annotation_cases everything\n")
        (folder / name).chmod(0o755)
    (folder / "train.py").write_text("import gpuline\nwith gpuline.region('step'): pass\n")
    (folder / "bin").mkdir()
    (folder / "bin" / "python").symlink_to(sys.executable)
    (folder / "bin" / "mpirun").write_text('#!/bin/sh\nexec mpirun.openmpi "$@"\n')
    (folder / "bin" / "mpirun").chmod(0o755)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if shell_lines(page)], ids=lambda page: page.name)
def test_commands(page, examples, tmp_path):
    folder = shutil.copytree(examples, tmp_path / "here", symlinks=True)
    for line in shell_lines(page):
        for verb, rest in re.findall(r"\bgpuline ([a-z]+)((?: (?!-- |#)\S+)*)", line):
            known = run(verb, "--help").out if verb != "help" else ""
            assert [flag for flag in re.findall(r" (--[a-z-]+)", rest) if flag not in known] == [], line
        words = line.split(" #")[0]
        if not RUNNABLE.match(words) or NOT_HERE.search(words) or ("cluster" in line and not READERS.exists()):
            continue
        env = MPI_ENV | PACKAGE | {"XDG_CACHE_HOME": str(tmp_path), "BROWSER": "true"}
        if line.startswith("gpuline view"):
            line = "timeout --foreground --preserve-status -s INT 2 " + line.replace("--port 8000", "")
        start(
            "bash", "-o", "pipefail", "-c", f"PATH={BUILD}/bin:{folder}/bin:$PATH; {line}", cwd=folder, env=env
        )


@needs_readers
def test_python(examples):
    code = "".join(block for page in PAGES for block in blocks(page, "python"))
    assert "gpuline.open" in code
    (examples / "manual.py").write_text("if __name__ == '__main__':\n" + re.sub("(?m)^", "    ", code))
    start(READERS, "manual.py", cwd=examples, env=PACKAGE)


def test_help_has_examples_and_the_manual_has_every_flag():
    manual = "".join(page.read_text() for page in PAGES)
    for command in commands():
        text = run(command, "--help").out
        assert re.search(rf"Examples:\n  .*gpuline {command}", text)
        assert [
            flag for flag in re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE) if flag not in manual
        ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], (
            name,
            anchor,
        )
