"""The `domainbed` preset on a tiny ResNet, and a tuned text encoder."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from tiny_backbones import save_timm
from tiny_projects import (
    TINY,
    Killed,
    candidates_of,
    hashes,
    plant,
    refusal,
    run,
    run_through,
    set_params,
    training_steps,
)
from tiny_texts import make_text_project

from causalshift.config.run import RunOptions
from causalshift.data.store.csv_files import read_csv
from causalshift.execution.runtime import Runtime
from causalshift.networks.model import load_model
from causalshift.project import init as project
from causalshift.stages import layout
from causalshift.stages.artifacts.models import read_method
from causalshift.training.fitted import LAST, STATE, Fitted
from causalshift.training.loop import FitModule
from causalshift.training.precision import uses_bfloat16
from causalshift.training.trainer import train

pytestmark = pytest.mark.xdist_group("search")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    save_timm(folder / "resnet")
    project.init(folder / "project", "domainbed", str(plant(folder / "images")))
    own = {"backbone": {"name": str(folder / "resnet"), "tune": "layer3"}, "compare": {"erm": {}}}
    own |= {"train.batch_size": 8, "train.precision": "float32", "search.draws": 1, "search.rules": ["swad"]}
    set_params(TINY | own, folder / "project")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CAUSALSHIFT_WORK", raising=False)
        patch.chdir(folder / "project")
        run()
    return folder / "project"


@pytest.fixture
def tuned(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "project"))


def job_of(method):
    return candidates_of(method)[0]


@pytest.mark.parametrize("method", ["erm", "causal"])
def test_only_the_tuned_layers_move_and_batch_norm_stays_frozen(tuned, method):
    pretrained, (fit,) = load_file(layout.FEATURES / "backbone" / "model.safetensors"), read_method(method).fits
    for folder in (each.folder for each in (fit, *fit.rules["swad"])):
        stored = load_file(folder / "backbone" / "model.safetensors")
        moved = {name for name, value in stored.items() if not torch.equal(value, pretrained[name])}
        late = {name for name in stored if name.startswith(("layer3", "layer4"))}
        assert moved == {name for name in late if name.endswith(("weight", "bias"))}


def test_the_stored_model_is_the_one_validated_without_augmentation(tuned):
    (fit,), source = read_method("causal").fits, job_of("causal").fit().source
    logits = source.inputs.map(load_model(fit.folder), source.val)
    loss = torch.nn.functional.cross_entropy(logits, source.labels[source.val])
    assert float(loss) == pytest.approx(fit.record()["chosen"]["val_loss"], abs=1e-4)
    assert all(list((layout.REPORTS / part).rglob("*.png")) for part in ("cam", "graphs", "tsne"))


def test_a_killed_fit_ends_the_same_and_augmentation_matters(tuned):
    fit = job_of("causal").fit()
    unbroken = hashes(fit.folder)
    shutil.rmtree(layout.work_folder())
    for _ in range(2):
        with training_steps(kill_after=7), pytest.raises(Killed):
            train(fit)
    assert hashes(train(fit).folder) == unbroken
    augmented = hashes(train(job_of("erm").fit()).folder, "model.safetensors")
    set_params({"train.augment": "none"})
    assert hashes(train(job_of("erm").fit()).folder, "model.safetensors") != augmented


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"backbone.tune": False}, "train.augment changes pixels"),
        ({"backbone.tune": "Layer3"}, "Did you mean 'layer3'?"),
        ({"backbone.name": "cnn"}, "tune is for a pretrained backbone"),
    ],
)
def test_what_cannot_be_tuned_is_refused(tuned, change, said):
    set_params(change)
    assert said in refusal("validate", "embed")


def test_precision_is_chosen_by_hardware_and_size(monkeypatch):
    def on(device, **known):
        return Runtime(Path(), RunOptions(device=device), **known)

    monkeypatch.setattr("causalshift.training.precision.has_fast_bfloat16", lambda device: True)
    cases = [("auto", "cuda", False), ("auto", "cpu", True), ("auto", "cpu", False), ("float32", "cuda", True)]
    assert [uses_bfloat16(setting, on(device), large) for setting, device, large in cases] == [True, True, False, False]
    monkeypatch.setattr("causalshift.training.precision.has_fast_bfloat16", lambda device: False)
    assert [uses_bfloat16(setting, on("cuda"), True) for setting in ("auto", "bfloat16")] == [False, True]
    assert uses_bfloat16("auto", on("cuda", fast_bfloat16=True), False)


@pytest.mark.parametrize("tune", [True, False])
def test_a_text_encoder_learns_and_long_texts_are_named(tmp_path, monkeypatch, tune):
    own = {"backbone.tune": tune, "backbone.max_tokens": 14, "train.steps": 60, "compare": {"erm": {}}}
    off = {f"enable.{name}": False for name in ("environments", "ablation", "disentangle", "dag")}
    monkeypatch.chdir(make_text_project(tmp_path, own | off))
    run_through("evaluate")
    results = read_csv(layout.REPORTS / "results.csv", ("accuracy", "in_distribution", "shifted"))
    erm = results[results["method"] == "erm"].set_index("test_set")
    assert erm["shifted"].to_dict() == {"symmetric": 1, "test": 0}
    assert erm.loc["symmetric", "in_distribution"] == erm.loc["test", "accuracy"] > 0.75
    count = len(read_csv(layout.FEATURES / "too-long.csv"))
    notes = json.loads((layout.REPORTS / "evaluation.json").read_text())["notes"]
    assert any(note.startswith("Cut to 14 tokens") and f"{count} texts" in note for note in notes)


def test_a_search_keeps_only_the_weights_that_a_rule_needs_and_an_earlier_loser_can_still_win(tuned):
    shutil.rmtree(layout.work_folder())
    set_params({"search.draws": 3, "search.rules": ["swad", "oracle"], "enable.disentangle": False})
    set_params({"enable.dag": False, "compare.erm.search": {"train": {"learning_rate": [1e-9, 1e-8, 0.01]}}})
    run("encoder", "disentangle", "dag", "counterfactual", "causal")
    assert len(list(layout.work_folder().glob(f"fits/*/{STATE}"))) == 1
    fit = candidates_of("causal")[-1].fit()
    straight = hashes(fit.folder / LAST)
    shutil.rmtree(fit.folder)
    assert fit.straight and hashes(train(replace(fit, straight=False)).folder / LAST) == straight

    set_params({"search.draws": 1})
    run("compare")
    first, second, third = (each.fitted for each in candidates_of("erm"))
    assert [(each.folder / "backbone").exists() for each in (first, second, third)] == [True, False, True]
    last, kept = (load_file(third.folder / place / "backbone/model.safetensors") for place in (LAST, ""))
    assert (last["conv1.weight"].dtype, kept["conv1.weight"].dtype) == (torch.float16, torch.float32)
    source = job_of("erm").fit().source
    said = source.inputs.map(load_model(third.folder / LAST), source.val).argmax(1)
    assert said.tolist() == Fitted(third.folder / LAST).validation()["predictions"].tolist()

    set_params({"compare.erm.search": {"train": {"learning_rate": [1e-8]}}})
    run("compare")
    (winner,) = read_method("erm").fits
    assert winner.record() == second.record()
    assert all(load_model(each.folder).backbone for each in (winner, *winner.rules["swad"]))


def test_reading_ahead_changes_no_weight(tuned, tmp_path):
    plain, ahead = (FitModule(job_of("erm").fit(), tmp_path / name) for name in ("plain", "ahead"))
    ahead.feeder.reads_ahead = True
    plain.run()
    ahead.run()
    assert ahead.feeder._next and not plain.feeder._next
    torch.testing.assert_close(plain.state_dict(), ahead.state_dict(), rtol=0, atol=0)
