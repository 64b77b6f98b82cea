"""Runs rafthouse-chaos as a user does."""

import json
import os
import subprocess

import pytest

from tests.harness.process import built_binary

PASSED, FAILED, NOT_RUN, INCOMPLETE = 0, 1, 2, 3
IS_ROOT = os.geteuid() == 0


def chaos(*arguments, prefix=()):
    command = [*prefix, built_binary("rafthouse-chaos", "debug"), *map(str, arguments)]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600)
    return result.returncode, result.stdout


def one_round(folder, faults, *flags, prefix=()):
    return chaos("run", "--seed=1", "--seconds=0", f"--faults={faults}", f"--output={folder}", *flags, prefix=prefix)


@pytest.fixture(scope="module")
def slice_of_campaign(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chaos")
    return folder, *one_round(folder, "pause,isolate-leader,clock-jump,flip-log,mix", "--pause-ms=100")


def test_every_workload_survives_a_round_of_faults(slice_of_campaign):
    folder, status, output = slice_of_campaign
    assert status == PASSED, output
    assert "Chaos run on rafthouse: passed" in (folder / "report.html").read_text()


def test_a_saved_history_is_judged_again_and_fails_once_a_read_is_falsified(slice_of_campaign, tmp_path):
    saved = slice_of_campaign[0] / "history.jsonl"
    assert chaos("judge", saved)[0] == slice_of_campaign[1]

    lines = [json.loads(line) for line in saved.read_text().splitlines()]
    count = next(line for line in reversed(lines) if line.get("call") == "Count")
    count["outcome"] = {"Succeeded": {"Number": 0}}
    falsified, report = tmp_path / "history.jsonl", tmp_path / "report.html"
    falsified.write_text("".join(json.dumps(line) + "\n" for line in lines))
    status, output = chaos("judge", falsified, "--report", report)
    assert status == FAILED
    assert "counter: the count is 0" in output
    assert "counter: the count is 0" in report.read_text()


def test_a_power_cut_loses_nothing_acknowledged_or_is_reported_as_not_run(tmp_path):
    status, output = one_round(tmp_path, "power-cut", "--workloads=set,inserts")
    assert status == (PASSED if IS_ROOT else INCOMPLETE), output


def test_a_fault_that_needs_root_says_so_and_does_not_pass(tmp_path):
    without_root = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"] if IS_ROOT else []
    status, output = one_round(tmp_path, "full-disk", prefix=without_root)
    assert status == INCOMPLETE, output
    assert "full-disk was not run: it needs root" in output


def test_zookeeper_passes_the_same_checkers(tmp_path):
    status, output = one_round(tmp_path, "kill", "--system=zookeeper")
    assert status == PASSED, output


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--faults=earthquake"], "possible values: kill"),
        (["--system=zookeeper", "--workloads=inserts"], "inserts needs tables"),
        (["--workloads=set", "--faults=flip-part"], "flip-part needs a table workload"),
        (["--program=missing"], "missing is not a file"),
        ([], "is not empty"),
    ],
)
def test_a_run_that_cannot_be_made_is_refused(tmp_path, flags, complaint):
    (tmp_path / "precious").touch()
    status, output = chaos("run", f"--output={tmp_path}", *flags)
    assert status == NOT_RUN
    assert complaint in output
    assert [path.name for path in tmp_path.iterdir()] == ["precious"]
