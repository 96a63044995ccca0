"""The verdict's opening lines, its warnings, and every command that it advises."""

import json
import math
import re
import shlex
import shutil
from contextlib import chdir, nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from tiny_projects import record, refusal, run, run_through, set_params
from tiny_vectors import make_vector_project

from causalshift.cli import main
from causalshift.data.store.csv_files import read_csv
from causalshift.pipeline import print_summary
from causalshift.project import repro

pytestmark = pytest.mark.xdist_group("advice")
SETTINGS = {"train.steps": 80, "train.batch_size": 32, "enable.counterfactual": False}


def verdict():
    return json.loads(Path("reports/verdict.json").read_bytes())


def follow(advice):
    """Run a command as it is printed. DVC's part, which other tests cover, is done in this process."""
    program, *words = shlex.split(advice)

    def stages(arguments, env):
        assert arguments[1:] == ["-m", "causalshift.project.dvc_command", "repro"]
        run_through("evaluate")
        return nullcontext(SimpleNamespace(wait=lambda: 0))

    if words[0] == "export":
        record()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(repro, "subprocess", SimpleNamespace(Popen=stages, run=repro.subprocess.run))
        assert (program, main(words)) == ("causalshift", 0)
    return verdict()


def advised(text):
    (found,) = re.findall("`(causalshift [^`]+)`", text)
    return found


def change_table(change):
    table = pd.read_csv("../labels.csv", dtype=str)
    change(table).to_csv("../labels.csv", index=False)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = make_vector_project(tmp_path_factory.mktemp("advice"), SETTINGS)
    values = np.load(folder / "../x.npy")
    values[:, 0] += np.random.default_rng(0).normal(0, 0.4, len(values))  # so that doing without the cue has a cost
    np.save(folder / "../x.npy", values)
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.delenv("CAUSALSHIFT_WORK", raising=False)
        run_through("evaluate")
    return folder


@pytest.fixture(autouse=True)
def project(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished.parent, tmp_path / "copy") / "project")
    set_params({"data.source": str(Path("../x.npy").resolve()), "data.labels": str(Path("../labels.csv").resolve())})


def test_five_lines_give_the_answer_and_a_table_lists_what_contradicts_the_cue():
    lines = Path("reports/summary.txt").read_text().splitlines()
    assert [line.partition(":")[0] for line in lines[:6]] == ["Verdict", "Found", "How sure", "Cost", "Next", ""]
    assert re.match(r"Verdict: There is a shortcut. ERM falls from 9\d% .* Ship invariant.", lines[0])
    table = pd.read_csv("../labels.csv").query("split == 'train' and (label == 'yes') != cue")
    listed = read_csv(Path("reports/tables/contradicting/none/cue.csv"))
    assert len(listed) == len(table) == 34 and set(listed["label"] + listed["state"]) == {"nocue=1", "yescue=0"}
    assert "34 examples contradict it" in lines[2] and "causalshift export" in lines[4]


def test_the_terminal_gets_one_screen_and_the_file_the_rest(capsys):
    print_summary()
    printed, whole = capsys.readouterr().out, Path("reports/summary.txt").read_text()
    rows = [line.split()[0] for line in printed.split("\n\n")[1].splitlines()]
    assert rows == ["Accuracy,", "erm", "invariant"] and "\ncausal " in whole
    assert sum(max(1, math.ceil(len(line) / 100)) for line in printed.splitlines()) <= 24
    assert "findings.keep" not in printed and "findings.keep" in whole


def test_a_finding_is_kept_as_fair_evidence():
    kept = follow(verdict()["commands"]["Keep cue as fair evidence"])
    assert (kept["outcome"], kept["ship"], kept["findings"][0]["ruling"]) == ("none", "erm", "kept")
    assert "# Your last word" in Path("params.yaml").read_text()


def test_the_cost_is_capped():
    before = verdict()
    capped = follow(before["commands"]["Give up at most 2 points of ordinary accuracy"])
    assert before["val_accuracy"]["mean"] < -0.02
    assert capped["ship"] == "erm" or capped["val_accuracy"]["mean"] >= -0.02


def test_a_suspect_is_exported_or_forced():
    values = np.load("../x.npy")
    values[:, 0] = values[::-1, 1]  # nothing but the cue tells the classes apart, so no repair gains
    np.save("../x.npy", values)
    set_params({"environments.columns": "cue"})
    run_through("evaluate")
    suspected = verdict()
    assert (suspected["outcome"], suspected["shortcut"], suspected["ship"]) == ("suspected", False, "erm")
    follow(suspected["commands"]["Export the repaired model instead"])
    card = next(Path("../classifier").glob("*.md")).read_text()
    assert "Outcome: **suspected**" in card and "This export is `invariant`, which is not" in card
    assert advised(suspected["answer"]["Next"]) == suspected["commands"]["Treat cue as a shortcut"]
    forced = follow(advised(suspected["answer"]["Next"]))
    assert forced["outcome"] == "found" and forced["answer"]["How sure"].startswith("You forced it")


def test_copies_and_shared_patients_reach_the_verdict_and_the_card():
    values = np.load("../x.npy")
    values[400:440] = values[:40]
    np.save("../x.npy", values)
    # Rows 0 and 1, 2 and 3, ... are one patient's. The last test rows are of patients 0 to 4, written as 0.0.
    change_table(
        lambda table: table.assign(
            **{"Patient ID": [*(str(row // 2) for row in range(475)), *map(str, np.arange(5.0))]}
        )
    )
    run_through("evaluate")
    copies, patients = verdict()["warnings"]
    assert (
        "40 duplicates of training or validation examples, 50% of it" in copies
        and "'Patient ID' looks like an id" in patients
    )
    assert f"Warning: {copies}" in Path("reports/summary.txt").read_text()
    follow(advised(verdict()["answer"]["Next"]))
    card = next(Path("../classifier").glob("*.md")).read_text()
    assert "Outcome: **found**" in card and card.count("**Warning:**") == 2

    assert "training leaves out 10 examples related to test examples" in follow(advised(patients))["warnings"][0]


def test_with_one_domain_the_group_methods_take_inferred_environments_and_other_advice_works():
    entries = {name: {"objective": name} for name in ("irm", "groupdro", "dfr")}
    entries |= {"erm": {"enabled": False}, "by_site": {"objective": "irm", "train": {"groups": ["site"]}}}
    change_table(lambda table: table.assign(site="here"))
    set_params({"compare": entries})
    run_through("evaluate")
    for name, groups in (("irm", ["inferred"]), ("groupdro", ["inferred", "label"]), ("dfr", ["inferred", "label"])):
        assert (
            json.loads(Path(f"models/compare/{name}/none/seed-0/fit.json").read_bytes())["plan"]["train"]["groups"]
            == groups
        )
    advice = re.findall(
        "`(causalshift repro -S [^`]*(?:groups|enabled)[^`]+)`", Path("reports/summary.txt").read_text()
    )
    assert len(advice) == 2
    for each in advice:
        follow(each)
    assert {"erm", "by_site"} <= set(read_csv(Path("reports/results.csv"))["method"])


def test_a_bad_ruling_is_refused_by_name_and_changes_no_file():
    before = Path("params.yaml").read_text()
    with pytest.raises(SystemExit, match="under both keep and force"):
        main(["repro", "-S", "findings.keep=cue", "-S", "findings.force=Cue"])
    assert Path("params.yaml").read_text() == before
    set_params({"findings.keep": "cues"})
    run("validate", "prepare")
    assert "findings.keep: nothing is called 'cues'. Did you mean 'cue'?" in refusal("embed")
