"""The manual's commands run, the output that it shows is true, and its links lead somewhere.

In README.md and every page under docs/:

- An `sh` block lists commands. Those on the allow-list below are run, and must succeed.
- A `console` block shows commands, after "$ ", each with all that it prints. They run in order, in a copy of
  docs/examples, and the whole text must match. One that fails must be followed by "$ echo $?".

When output changes on purpose, this rewrites the pages:

    GPULINE_REFRESH_DOCS=1 python3 -m pytest tests/cli/test_docs.py -k output
"""

import os
import re
import shlex
import shutil
import sys

import pytest
from support import (
    BUILD,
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
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
REFRESH = os.environ.get("GPULINE_REFRESH_DOCS") == "1"

# The allow-list. Other lines may change the system, and the kernel's tracer is for tests/guest alone.
READING_VERBS = {
    "memory",
    "collectives",
    "summary",
    "tree",
    "explain",
    "timeline",
    "list",
    "diff",
    "check",
    "frames",
    "top",
    "jobs",
    "sql",
    "convert",
}
OTHER_VERBS = {"ops", "view", "doctor", "help"}
FLAGS_OF = {
    "record": {
        "--stacks",
        "--pytorch",
        "-o",
        "-q",
        "--quiet",
        "--trace",
        "--delay",
        "--duration",
        "--last",
        "--snapshot-when",
    },
    "cluster": {"-o", "--workers"},
}
RECORDED_PROGRAMS = {"./app", "./server", "./annotated", "python train.py", "mpirun -n 4 ./app"}
LAUNCHER = ["mpirun", "-n", "4"]


def is_allowed(words):
    words = words[len(LAUNCHER) :] if words[: len(LAUNCHER)] == LAUNCHER else words
    if len(words) < 2 or words[0] != "gpuline" or any(re.fullmatch(r"[;&|<>]+", word) for word in words):
        return False
    verb, rest = words[1], words[2:]
    if verb == "record":
        end = rest.index("--") if "--" in rest else len(rest)
        rest, program = rest[:end], rest[end + 1 :]
        if " ".join(program).split(" --")[0] not in RECORDED_PROGRAMS:
            return False
    if verb in FLAGS_OF:
        return {word for word in rest if word.startswith("-")} <= FLAGS_OF[verb]
    return verb in READING_VERBS | OTHER_VERBS


def run_allowed(words, folder, **options):
    """No shell is involved, so the words that were checked are all that runs."""
    assert is_allowed(words), f"not on the allow-list: {shlex.join(words)}"
    expanded = []
    for word in words:
        is_pattern = re.fullmatch(r"[\w.]+\*[\w.]*", word)
        expanded += sorted(path.name for path in folder.glob(word)) or [word] if is_pattern else [word]
    if words[1] == "view":
        expanded = ["timeout", "--foreground", "--preserve-status", "-s", "INT", "2", *expanded]
    path = f"{BUILD}/bin:{folder}/bin:{os.environ['PATH']}"
    env = MPI_ENV | PACKAGE | {"PATH": path, "XDG_CACHE_HOME": str(folder / ".cache"), "BROWSER": "true"}
    return start(*expanded, cwd=folder, env=env | {"LC_ALL": "C.UTF-8"}, **options)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def shell_lines(page):
    """A line that starts with space goes on from the one before."""
    return [line for block in blocks(page, "sh") for line in re.split(r"\n(?=\S)", block.strip())]


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture(scope="module")
def shown_examples(tmp_path_factory):
    """What a reader has who follows the manual: docs/examples, and the program on the page of annotations."""
    folder = shutil.copytree(DOCS / "examples", tmp_path_factory.mktemp("shown") / "examples")
    (folder / "annotated.c").write_text(blocks(DOCS / "annotations.md", "c")[0])
    start("cc", "-Wall", "-Werror", "annotated.c", *LINK_GPULINE, "-o", "annotated", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def examples(shown_examples, tmp_path_factory):
    """Those, and stand-ins for the reader's own files and programs."""
    folder = shutil.copytree(shown_examples, tmp_path_factory.mktemp("all") / "examples")
    shutil.copy(folder / "before.json", folder / "pytorch.json")
    run("convert", folder / "before.json", "-o", folder / "run.gpuline")
    run("convert", folder / "game.txt", "-o", folder / "game.gpuline")
    shutil.copy(ROOT / "tests" / "fuzz" / "inputs" / "trace-dat" / "version-6", folder / "trace.dat")
    for name in ("ranks", "traces"):
        (folder / name).mkdir()
        for rank in range(2):
            generate(folder / name / f"rank{rank}.json", "generate_kineto", 1_000_000, rank)
    for rank in range(2):
        shutil.copy(folder / "ranks" / f"rank{rank}.json", folder)
        run("convert", folder / f"rank{rank}.json", "-o", folder / f"rank{rank}.pt.trace.json.gz")
    start("mpicc.openmpi", PROGRAMS / "mpi_late.c", *LINK_GPULINE, "-o", folder / "app")
    shutil.copy(folder / "annotated", folder / "server")
    (folder / "train.py").write_text("import gpuline\nwith gpuline.region('step'): pass\n")
    (folder / "bin").mkdir()
    (folder / "bin" / "python").symlink_to(sys.executable)
    (folder / "bin" / "mpirun").write_text('#!/bin/sh\nexec mpirun.openmpi "$@"\n')
    (folder / "bin" / "mpirun").chmod(0o755)
    return folder


@pages_with("sh")
def test_commands(page, examples, tmp_path):
    folder = shutil.copytree(examples, tmp_path / "here", symlinks=True)
    for line in shell_lines(page):
        for verb, rest in re.findall(r"\bgpuline ([a-z]+)((?: (?!-- |#)\S+)*)", line):
            known = run(verb, "--help").out if verb != "help" else ""
            assert [flag for flag in re.findall(r" (--[a-z-]+)", rest) if flag not in known] == [], line
        words = shlex.split(line.replace("--port 8000", ""), comments=True)
        if not is_allowed(words) or ("cluster" in words and not READERS.exists()):
            continue
        # What an earlier line would have recorded, had it been allowed, is a stand-in too.
        for name in words:
            if name.endswith(".gpuline") and "-o" not in words and not (folder / name).exists():
                run("convert", folder / "before.json", "-o", folder / name)
        result = run_allowed(words, folder, status=None)
        # The stand-ins may break a limit of `check`.
        assert result.returncode in ((0, 1) if "check" in words else (0,)), f"{line}\n{result.err}"


def transcript(block, folder):
    """The block's commands, each with what it prints now. Notes come last, as on a terminal."""
    lines, status = [], 0
    for command in re.findall(r"^\$ (.*)", block, re.MULTILINE):
        lines.append(f"$ {command}")
        if command == "echo $?":
            lines.append(str(status))
            status = 0
            continue
        assert status == 0, "\n".join(lines)
        result = run_allowed(shlex.split(command, comments=True), folder, status=None)
        lines += (result.out + result.err).splitlines()
        status = result.returncode
    assert status == 0, "\n".join(lines)
    return "".join(line.rstrip() + "\n" for line in lines)


@pages_with("console")
def test_output(page, shown_examples, tmp_path):
    folder = shutil.copytree(shown_examples, tmp_path / "here")
    shown = page.read_text()
    true = re.sub(
        r"(?ms)^```console\n(.*?)^```", lambda block: f"```console\n{transcript(block[1], folder)}```", shown
    )
    if REFRESH:
        page.write_text(true)
    else:
        assert shown == true, "if the change is meant, run this test with GPULINE_REFRESH_DOCS=1"


@pytest.mark.parametrize(
    "line",
    [
        "gpuline record --system -- ./app",
        "gpuline record --sys -- ./app",
        "gpuline record --events sched -- ./app",
        "gpuline record -- ./unknown",
        "gpuline record -o run.gpuline",
        "mpirun -n 4 gpuline record --system -- ./app",
        "sudo gpuline summary run.gpuline",
        "gpuline cluster summary ranks --scheduler scheduler.json",
        "gpuline summary run.gpuline | sh",
        "make install",
    ],
)
def test_the_allow_list_keeps_out(line):
    assert not is_allowed(shlex.split(line))


def test_the_example_traces_are_what_their_script_writes(tmp_path):
    start(sys.executable, ROOT / "scripts" / "simulate_examples.py", tmp_path)

    def contents(folder):
        return {path.relative_to(folder): path.read_text() for path in folder.rglob("*.*")}

    assert contents(tmp_path) == contents(DOCS / "examples")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_that_records_reads_only_what_it_has_recorded(page):
    lines = re.findall(r"^(?:\$ |sudo |mpirun -n \d )?gpuline [a-z]+ .*", page.read_text(), re.MULTILINE)
    written, unwritten = set(), []
    for line in lines if any("gpuline record" in line for line in lines) else []:
        for flag, name in re.findall(r"(-o )?([\w-]+\.gpuline)", line.split(" #")[0]):
            if flag:
                written.add(name)
            elif name not in written:
                unwritten.append(line)
    assert unwritten == []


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
        assert re.search(rf"Examples:\n(  .*\n)*  .*gpuline {command}", text)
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
