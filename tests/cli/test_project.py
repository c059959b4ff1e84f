"""The project's own rules."""

import re
import subprocess

from support import ROOT


def test_every_note_code_is_in_the_manual():
    sources = "".join(
        path.read_text() for folder in ("src", "recorder") for path in (ROOT / folder).rglob("*.c")
    )
    codes = set(re.findall(r'(?:notes_add|_note|note_line)\((?:[^";]*?,\s*)?"([a-z]+(?:-[a-z]+)*)",', sources))
    first_cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "notes.md").read_text(), re.MULTILINE)
    documented = set(re.findall(r"`([a-z-]+)`", " ".join(first_cells)))
    assert len(codes) > 30
    assert codes - documented == set()
    assert [code for code in documented if f'"{code}' not in sources] == []


def test_an_include_that_points_up_is_caught(tmp_path):
    (tmp_path / "src" / "store").mkdir(parents=True)
    (tmp_path / "src" / "store" / "a.c").write_text('#include "base/error.h"\n#include "cli/options.h"\n')
    result = subprocess.run([ROOT / "scripts" / "check_layers.py", tmp_path], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (
        1,
        "src/store/a.c includes cli/options.h: cli is not below store\n",
    )
