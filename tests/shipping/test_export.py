import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tiny_backbones import save_transformers
from tiny_exports import command
from tiny_projects import CLASSES, ONLY_ERM, hashes, make_project, record, run_through, set_params, training_steps
from tiny_texts import make_text_project

import causalshift
from causalshift.data.store.prepared import read_splits, source_rows
from causalshift.methods import candidates
from causalshift.shipping.folder import read_header
from causalshift.stages import layout
from causalshift.stages.artifacts.models import read_method

pytestmark = pytest.mark.xdist_group("tiny")


@pytest.fixture(scope="module")
def recorded(finished_project, tmp_path_factory):
    with chdir(shutil.copytree(finished_project, tmp_path_factory.mktemp("recorded") / "project")):
        record()
        return Path.cwd()


@pytest.fixture
def project(recorded, in_scratch, monkeypatch):
    monkeypatch.chdir(shutil.copytree(recorded, Path("project").resolve()))


@pytest.fixture
def images(finished_project):
    return finished_project.parent / "images"


def assert_predicts_as_evaluated(folder, images):
    origin = read_header(Path(folder)).origin
    expected = pd.read_csv(f"reports/predictions/{origin.holdout}/{origin.method}-seed-{origin.seed}.csv")
    files = [images / name for name in expected["id"]]
    assert command("predict", folder, *files, "--out", "../predicted.csv", "--force") == 0
    predicted = pd.read_csv("../predicted.csv")
    assert predicted["prediction"].equals(expected["prediction"])
    np.testing.assert_allclose(predicted["confidence"], expected["confidence"], atol=1e-5)
    accuracy = causalshift.load(folder).evaluate(images / origin.holdout)["accuracy"]
    assert accuracy == (expected["prediction"] == expected["label"]).mean()


def test_the_verdicts_method_is_exported_with_its_figures_and_no_paths(project, images, tmp_path):
    ship = json.loads(Path("reports/verdict.json").read_bytes())["ship"]
    assert command("export", "../out") == 0
    assert read_header(Path("../out")).origin.in_words() == f"{ship} (seed 0, west held out)"
    assert_predicts_as_evaluated("../out", images)
    card = Path("../out/README.md").read_text(encoding="utf-8")
    row = pd.read_csv("reports/results.csv", index_col="method").loc[ship]
    assert f"`{ship}`, the verdict's choice" in card
    assert f"| `west` | 24 | {100 * row['accuracy']:.1f} |" in card
    assert list(hashes("../out")) == [
        *("README.md", "export.json", "model/model.json", "model/model.safetensors"),
        *("monitor/reference.json", "monitor/reference.safetensors"),
    ]
    assert not any(bytes(tmp_path.parent) in Path("../out", name).read_bytes() for name in hashes("../out"))


@pytest.mark.parametrize("method", ["groupdro", "invariant"])
def test_a_named_method_is_exported(project, images, method):
    assert command("export", "../out", "--method", method) == 0
    assert hashes("../out/model") == hashes(read_method(method).fits[0].folder, "model.*")
    assert_predicts_as_evaluated("../out", images)


@pytest.mark.parametrize("method", ["eiil", "invariant"])
def test_a_refit_adds_the_held_out_rows_to_training_and_keeps_the_validation_rows(project, monkeypatch, method):
    fits, train = [], candidates.train
    monkeypatch.setattr(candidates, "train", lambda fit: train(fits.append(fit) or fit))
    tracked = hashes(layout.MODELS)
    assert command("export", "../out", "--method", method, "--refit") == 0
    (fit,) = fits
    rows, before = fit.source.rows, source_rows(layout.PREPARED, read_splits(layout.PREPARED)[0])
    assert rows["part"][rows["domain"] == "west"].tolist() == ["train"] * 24
    assert rows["id"][rows["part"] == "val"].tolist() == before["id"][before["part"] == "val"].tolist()
    assert hashes("../out/model").items() <= hashes(fit.folder, "model.*").items()
    assert hashes("../out/model") != hashes(read_method(method).fits[0].folder, "model.*")
    card = Path("../out/README.md").read_text(encoding="utf-8")
    assert "never tested on an unseen domain" in card
    assert "| `west` | 24 | 0 |" in card
    assert hashes(layout.MODELS) == tracked
    with training_steps() as steps:
        assert command("export", "../again", "--method", method, "--refit") == 0
    assert not steps


def test_stale_results_are_refused_by_name_and_a_comment_is_no_change(project):
    text = Path("params.yaml").read_text()
    set_params({"dag.threshold": 0.2})
    assert "out of date: 'dag in params.yaml' changed" in command("export", "../out")
    Path("params.yaml").write_text(f"# a comment\n{text}")
    assert command("export", "../first") == 0
    (read_method("erm").fits[0].folder / "model.safetensors").unlink()
    assert "out of date: 'models/compare' changed" in command("export", "../out")
    Path("reports/verdict.json").unlink()
    assert "nothing to export yet" in command("export", "../out")
    assert not Path("../out").exists()


def test_only_an_earlier_export_is_replaced_and_only_when_asked(project):
    assert "which the pipeline deletes" in command("export", "models/causal/out")
    assert "holds other files" in command("export", "stages", "--force")
    assert command("export", "../out", "--method", "erm") == 0
    Path("../out/notes.txt").write_text("mine")
    assert "add --force" in command("export", "../out", "--method", "causal")
    assert command("export", "../out", "--method", "causal", "--force") == 0
    assert read_header(Path("../out")).origin.method == "causal"
    assert Path("../out/notes.txt").read_text() == "mine"


def test_outside_a_project_it_says_where_to_run_it():
    assert "is not a project" in command("export", "out")


def test_a_frozen_backbone_goes_with_the_export_and_into_onnx(tmp_path, monkeypatch):
    onnxruntime = pytest.importorskip("onnxruntime")
    save_transformers(tmp_path / "tiny-vit")
    settings = {
        "backbone.name": str(tmp_path / "tiny-vit"),
        "data.size": 16,
        "enable.ablation": False,
        "compare": {"erm": {}},
    }
    monkeypatch.chdir(make_project(tmp_path, settings, {"east": (4, 1), "west": (6, 0)}))
    run_through("evaluate")
    record()
    shutil.rmtree(tmp_path / "tiny-vit")
    assert command("export", "../out", "--method", "causal", "--onnx") == 0
    assert_predicts_as_evaluated("../out", tmp_path / "images")
    assert read_header(Path("../out")).backbone == "tiny-vit"
    assert not any(bytes(tmp_path) in Path("../out", name).read_bytes() for name in hashes("../out"))

    monkeypatch.chdir(tmp_path)
    shutil.rmtree("project")
    pixels = np.random.default_rng(0).integers(0, 256, (3, 16, 16, 3), np.uint8)
    expected = causalshift.load("out").predict(pixels, probabilities=True)[[f"p({name})" for name in CLASSES]]
    session = onnxruntime.InferenceSession("out/model.onnx")
    (found,) = session.run(None, {"pixels": pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255})
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_an_export_has_the_documented_keys_and_reads_primary_rows(project):
    results = pd.read_csv("reports/results.csv").assign(primary=1)
    extra = results.assign(selection="swad", primary=0, score=2.0)
    pd.concat([extra, results]).to_csv("reports/results.csv", index=False)
    record()
    assert command("export", "../out") == 0
    stored = json.loads(Path("../out/export.json").read_bytes())
    keys = {
        "format",
        "causalshift",
        "classes",
        "preprocessing",
        "backbone",
        "origin",
        "columns",
        "names",
        "merge",
        "hints",
        "sha256",
        "files",
    }
    assert (stored["format"], set(stored)) == (4, keys)
    assert stored["origin"]["selection"] != "swad"


def test_a_tuned_backbone_is_exported_as_it_was_trained(tmp_path, monkeypatch):
    save_transformers(tmp_path / "vit")
    settings = ONLY_ERM | {"backbone.name": str(tmp_path / "vit"), "backbone.tune": True, "data.size": 16}
    monkeypatch.chdir(make_project(tmp_path, settings, {"east": (4, 1), "west": (6, 0)}))
    run_through("evaluate")
    record()
    assert command("export", "../out", "--method", "erm") == 0
    assert_predicts_as_evaluated("../out", tmp_path / "images")
    assert list(hashes("../out/model")) == ["model.json", "model.safetensors"]
    assert "`vit`, fine-tuned with its head" in Path("../out/README.md").read_text(encoding="utf-8")


def test_a_text_model_goes_with_its_tokenizer_and_predicts_as_evaluated(tmp_path, monkeypatch):
    monkeypatch.chdir(make_text_project(tmp_path, ONLY_ERM | {"backbone.tune": True}, count=40))
    run_through("evaluate")
    record()
    shutil.rmtree(tmp_path / "bert")
    assert "--onnx is for models of images" in command("export", "../out", "--onnx")
    assert command("export", "../out", "--method", "erm") == 0
    assert not any(bytes(tmp_path) in Path("../out", name).read_bytes() for name in hashes("../out"))
    card = Path("../out/README.md").read_text(encoding="utf-8")
    assert "reads `evidence`, then `claim`" in card
    assert "image" not in card

    expected = pd.read_csv("reports/predictions/none/erm-seed-0.csv").query("test_set == 'symmetric'")
    assert command("predict", "../out", tmp_path / "texts/symmetric.jsonl", "--out", "../predicted.csv") == 0
    predicted = pd.read_csv("../predicted.csv", index_col="row").loc[[int(name.split()[-1]) for name in expected["id"]]]
    assert predicted["prediction"].tolist() == expected["prediction"].tolist()
    np.testing.assert_allclose(predicted["confidence"], expected["confidence"], atol=1e-5)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"search.rules": ["swad"]}, "search"),
        ({"swad.tolerance": 2.0}, "swad"),
        ({"bias.names": ["mean_colour"]}, "bias"),
        ({"bias.folds": 3}, "bias"),
        ({"enable.environments": False}, "enable.environments"),
    ],
)
def test_a_change_that_dvc_does_not_watch_is_refused_too(project, change, named):
    set_params(change)
    assert f"out of date: '{named} in params.yaml' changed" in command("export", "../out", "--refit")
    assert not Path("../out").exists()


def test_what_the_results_do_not_depend_on_is_no_change(project):
    set_params({"run.workers": 2, "report.cam_images": 5, "enable.tsne": False})
    assert command("export", "../out") == 0
