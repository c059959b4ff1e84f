"""The generator of GPU runs' recordings, on which other tests and the benchmarks rely."""

import subprocess

import pytest
from support import BUILD, notes, summary


def generate(path, seed, *words, events=30000):
    """Returns the words that name what the run has."""
    command = [BUILD / "tests" / "gpu_recording", path, str(seed), str(events), *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


@pytest.mark.parametrize("seed", range(1, 7))
def test_an_ordinary_run_has_no_notes_and_its_words_repeat_it(tmp_path, seed):
    first, second = tmp_path / "first.recording", tmp_path / "second.recording"
    generate(second, seed, *generate(first, seed))
    assert first.read_bytes() == second.read_bytes()
    assert not notes(summary(first))
