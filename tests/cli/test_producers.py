"""Public files of each producer, and small files after public bug reports, against the corpus's own figures."""

import csv
import json

import pytest
from support import CORPUS, needs_corpus, run, summary, with_ids

pytestmark = needs_corpus
PRODUCERS, REPORTED = CORPUS / "producers", CORPUS / "reported"


def rows_of(path):
    if not path.exists():
        return []
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))


def value_at(value, path):
    for key in path.split("."):
        value = len(value) if key == "len" else value[int(key) if key.isdigit() else key]
    return value


@pytest.mark.parametrize("row", with_ids(rows_of(PRODUCERS / "EXPECTED.tsv"), lambda row: row["file"]))
def test_a_producers_totals_match(row):
    expected = {key: int(value) for key, value in row.items() if key != "file" and value != "-"}
    totals = summary(PRODUCERS / row["file"])["gpu"]
    assert {key: totals[key] for key in expected} == expected


@pytest.mark.parametrize(
    "case",
    with_ids(
        [case for case in rows_of(REPORTED / "CASES.tsv") if case["topic"] == "formats"],
        lambda case: f"{case['file']}-{case['command'].split()[0]}",
    ),
)
def test_a_reported_file_reads_rightly(case):
    output = run(*case["command"].split(), REPORTED / case["file"]).out
    for path, right in json.loads(case["right"]).items():
        if path == "!":
            assert right not in output
        elif right == ">0":
            assert value_at(json.loads(output), path) > 0, path
        else:
            assert value_at(json.loads(output), path) == right, path


@pytest.mark.parametrize(("name", "line"), [("nvprof-decimal-comma.csv", 4), ("cmdline-decimal-comma.csv", 5)])
def test_bare_decimal_commas_name_the_line_and_the_cause(name, line):
    assert (
        f"line {line}: the row has more cells than the header" in run("summary", REPORTED / name, status=3).err
    )


def test_trtexecs_inferences_are_its_kernels():
    inferences = json.loads((PRODUCERS / "trtexec-timing.json").read_text())
    totals = summary(PRODUCERS / "trtexec-timing.json")["gpu"]
    compute_ns = sum(round(inference["computeMs"] * 1e6) for inference in inferences)
    assert (totals["kernels"], totals["kernel_ns"], totals["busy_ns"]) == (
        len(inferences),
        compute_ns,
        compute_ns,
    )


def test_calipers_profile_opens_as_a_tree():
    assert "main" in run("tree", PRODUCERS / "caliper-sw4-cuda-activity.cali").out
