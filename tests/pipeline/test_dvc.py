"""The pipeline under real DVC, run from a built wheel. Each test has its own copy of one finished project."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import chdir, suppress
from pathlib import Path

import pandas as pd
import pytest
from hatchling.builders.wheel import WheelBuilder
from tiny_exports import command
from tiny_projects import TINY, hashes, plant, run, run_through, set_params, weights

from causalshift.stages.table import STAGES

pytestmark = [
    pytest.mark.xdist_group("dvc"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc"),
    pytest.mark.skipif(not shutil.which("git") or os.name != "posix", reason="needs git and process groups"),
]

CHECKOUT = Path(__file__).resolve().parents[2]
PLUGIN = """
import os, signal
from pathlib import Path
from causalshift import register_objective
from causalshift.objectives.groupdro import GroupDRO

@register_objective("watched")
class Watched(GroupDRO):
    def forward(self, step):
        with open("../steps.log", "a") as log:
            print(round(20 * step.progress), file=log)
        if step.progress == 0.6 and os.environ.get("WAIT_TO_BE_KILLED"):
            Path("../waiting").touch()
            signal.pause()
        return super().forward(step)
"""
SETTINGS = {
    "plugins": ["watched.py"],
    "compare": {"erm": {}, "watched": {"objective": "watched"}},
    "findings.force": ["inferred"],  # so that the graph and the counterfactuals change the model
    "enable.cam": False,
    "enable.tsne": False,
}


def call(*words):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=1200, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def causalshift(*words):
    return call(sys.executable, "-m", "causalshift", *words)


def dvc(*words):
    return call(sys.executable, "-m", "dvc", *words)


def commit():
    call("git", "add", "--all")
    call("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", "Run")


def stages_run(output):
    return re.findall(r"^Running stage '(\w+)'", output, re.MULTILINE)


def repro_until_killed():
    """kill -9 DVC and its stage, at step 12 of the plugin's fit."""
    words, environment = [sys.executable, "-m", "causalshift", "repro"], os.environ | {"WAIT_TO_BE_KILLED": "1"}
    with Path("../killed.log").open("w") as log:
        process = subprocess.Popen(words, env=environment, stdout=log, stderr=log, start_new_session=True)
    try:
        while not Path("../waiting").exists():
            assert process.poll() is None, Path("../killed.log").read_text()
            time.sleep(0.1)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        # DVC takes its lock to be held until the killed process has been reaped, which init does in its own time.
        with suppress(ProcessLookupError):
            for _ in range(300):
                os.killpg(process.pid, 0)
                time.sleep(0.1)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The unpacked wheel in site/, and in project/ a run that was killed, run again and committed."""
    home = tmp_path_factory.mktemp("dvc")
    (wheel,) = WheelBuilder(str(CHECKOUT)).build(directory=str(home), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(home / "site")
    with pytest.MonkeyPatch.context() as patch:
        # Relative, so that each copy of the project runs the copy of the package beside it.
        patch.setenv("PYTHONPATH", "../site")
        patch.setenv("DVC_SITE_CACHE_DIR", str(home / "dvc-state"))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        (home / "project").mkdir()
        with chdir(home / "project"):
            causalshift("init", ".", "--data", plant(home / "images"))
            Path("watched.py").write_text(PLUGIN)
            set_params(TINY | SETTINGS)
            with chdir(shutil.copytree(".", home / "unbroken")):
                run_through("invariant")
                run("ablation")
                # With these fits at hand, six stages need not each start training.
                shutil.copytree(".causalshift", home / "project/.causalshift")
                run("compare")
            Path("../steps.log").unlink()
            repro_until_killed()
            Path("../second.log").write_text(causalshift("repro"))
            shutil.copyfile("../steps.log", "../first-steps.log")
            commit()
        yield home


@pytest.fixture(autouse=True)
def project(home, tmp_path, monkeypatch):
    """Without the work folder, so that only DVC can spare a stage its training."""
    shutil.copytree(home / "site", tmp_path / "site")
    shutil.copytree(home / "project", tmp_path / "project", ignore=shutil.ignore_patterns(".causalshift"))
    monkeypatch.chdir(tmp_path / "project")


def test_after_kill_9_repro_goes_on_from_the_checkpoint_to_the_same_weights(home):
    output = (home / "second.log").read_text()
    assert stages_run(output) == ["validate", *list(STAGES)[list(STAGES).index("compare") :]]
    assert list(map(int, (home / "first-steps.log").read_text().split())) == [*range(13), *range(10, 20)]
    assert output.count("Verdict: ") == 1
    opening, _, ship = Path("artifacts/choice.txt").read_text().strip().partition(". ")
    assert f"Note: {opening}. {ship}" in output and stages_run(output)[2:5] == ["choice", "deployment", "ablation"]
    final = json.loads(Path("reports/verdict.json").read_bytes())["headline"]
    assert final.startswith(opening) and final.endswith(ship)
    assert f"Report: {home / 'project/reports/index.html'}" in output
    assert weights() == weights(home / "unbroken/models")


def test_the_wheel_holds_the_whole_package_and_git_holds_no_output(home):
    source = CHECKOUT / "src/causalshift"
    assert {name for name in hashes(source) if "__pycache__" not in name} <= set(hashes(home / "site/causalshift"))
    tracked = call("git", "ls-files", "artifacts", "models", "reports").split()
    assert [name for name in tracked if not name.endswith(".gitignore")] == ["reports/metrics.json"]
    assert not call("git", "status", "--porcelain")


def test_a_second_repro_trains_nothing_and_nor_does_a_change_to_plotting_code():
    with Path("../site/causalshift/reports/tsne_panels.py").open("a") as code:
        code.write("\nCHANGED = True\n")
    with Path("../site/causalshift/training/loop.py").open("a") as code:
        code.write("\n# A comment changes nothing.\n")
    assert stages_run(causalshift("repro")) == ["validate", "tsne"]
    assert not Path(".causalshift").exists()


def test_a_toggle_leaves_nothing_stale_and_both_versions_come_back_without_training(capsys):
    full = hashes("models"), hashes("reports")
    assert list(Path("reports/graphs").rglob("*.graphml"))

    with chdir(shutil.copytree(".", "../ahead")):
        set_params({"enable.dag": False})
        run("dag", "counterfactual", "causal", "invariant", "ablation")
    # With these fits at hand, the stages need not each start training.
    shutil.copytree("../ahead/.causalshift", ".causalshift")
    output = causalshift("repro", "-S", "enable.dag=false")
    assert "dag is skipped: enable.dag is false" in output
    assert "counterfactual is skipped: it needs dag" in output
    assert set(STAGES) - set(stages_run(output)) == {
        "prepare",
        "embed",
        "bias",
        "environments",
        "encoder",
        "disentangle",
        "compare",
    }
    assert not list(Path("reports/graphs").rglob("*.graphml"))
    assert not list(Path("reports/graphs").rglob("*.png"))
    methods = set(pd.read_csv("reports/results.csv")["method"])
    assert methods == {"erm", "watched", "causal", "invariant", "ablation-I", "ablation-II"}
    assert len(hashes("reports/predictions")) == len(methods)
    page = Path("reports/index.html").read_text(encoding="utf-8")
    assert "dag is off" in page
    assert "ablation-III" not in page
    ablated = hashes("models"), hashes("reports")
    assert ablated[0]["causal/west/seed-0/model.safetensors"] != full[0]["causal/west/seed-0/model.safetensors"]

    capsys.readouterr()
    assert command("show") == 0
    shown = capsys.readouterr().out.splitlines()
    assert "workspace: enable.dag=False" in shown and max(map(len, shown)) < 80
    assert {line.split()[0] for line in shown} > methods | {"chosen", "ablation-III"}
    changed = json.loads(dvc("metrics", "diff", "--all", "--json"))["reports/metrics.json"]["causal.accuracy"]
    assert changed["old"] == json.loads(call("git", "show", "HEAD:reports/metrics.json"))["causal"]["accuracy"]
    assert changed["new"] == json.loads(Path("reports/metrics.json").read_bytes())["causal"]["accuracy"]
    commit()

    shutil.rmtree(".causalshift")
    set_params({"enable.dag": True, "run.workers": 2})
    assert stages_run(causalshift("repro")) == ["validate"]
    assert (hashes("models"), hashes("reports")) == full
    commit()

    call("git", "checkout", "--quiet", "HEAD~")
    dvc("checkout")
    assert (hashes("models"), hashes("reports")) == ablated


def test_dag_metrics_and_plots_show_something_useful():
    edges = set(re.findall(r'"(\w+)" -> "(\w+)"', dvc("dag", "--dot")))
    assert {("encoder", "disentangle"), ("dag", "counterfactual"), ("compare", "evaluate")} <= edges
    assert {"chosen.method", "erm.accuracy", "causal.worst_group"} <= set(dvc("metrics", "show").split())
    dvc("plots", "show")
    page = Path("dvc_plots/index.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("Held-out accuracy", "Validation curves", '"method": "watched"'))


def test_a_clone_pulls_from_a_local_remote_and_exports_what_was_evaluated(home, tmp_path, monkeypatch):
    dvc("remote", "add", "--default", "shelf", tmp_path / "remote")
    dvc("push")
    commit()
    call("git", "clone", "--quiet", ".", "../clone")
    monkeypatch.chdir("../clone")
    assert "dvc pull" in command("export", "../out")
    dvc("pull")
    for folder in ("models", "reports"):
        assert hashes(folder) == hashes(home / "project" / folder)

    assert command("export", "../out", "--method", "watched") == 0
    expected = pd.read_csv("reports/predictions/west/watched-seed-0.csv")
    assert command("predict", "../out", *(home / "images" / name for name in expected["id"]), "--out", "p.csv") == 0
    assert pd.read_csv("p.csv")["confidence"].tolist() == pytest.approx(expected["confidence"].tolist(), abs=1e-5)
