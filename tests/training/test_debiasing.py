"""The bias stage, and what later stages make of it."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from tiny_projects import hashes, make_project, refusal, run, run_through, set_params
from tiny_texts import make_text_project, pairs, write_jsonl

from causalshift.bias.capture import BiasInSource, capture
from causalshift.bias.named_biases import named_bias
from causalshift.config.params import load_params
from causalshift.data.store.csv_files import read_csv
from causalshift.data.store.prepared import read_splits
from causalshift.detect.biases import NamedBias
from causalshift.inputs.source import Source
from causalshift.project.refit import refit_of
from causalshift.shortcuts.search import search_split
from causalshift.stages import layout
from causalshift.stages.artifacts.biases import bias_folder, read_bias, read_summary
from causalshift.stages.artifacts.environments import read_detection
from causalshift.stages.artifacts.examples import load_source
from causalshift.stages.artifacts.models import read_method
from causalshift.stages.options import capturing_of, search_of
from causalshift.stages.runtime import project_runtime

pytestmark = pytest.mark.xdist_group("debiasing")
OFF = {f"enable.{name}": False for name in ("environments", "invariant", "ablation", "disentangle", "dag", "tsne")}
HOSTILE = "<script>alert(1)</script> $x$"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debiased")
    bert, scored = str(folder / "bert"), {"train": {"select": "score"}}
    compare = {
        "erm": {"train": {"steps": 20, "learning_rate": 1e-5}},
        "poe": {"objective": "poe", **scored},
        "poe_logistic": {"objective": "poe", "bias_model": "logistic", **scored},
        "poe_bert": {"objective": "poe", "bias_model": bert, **scored},
        "groupdro": {"objective": "groupdro", "train": {"groups": ["inferred"]}},
    }
    bias = {"names": ["claim_only", "negation", "prior"], "models": ["logistic", bert], "steps": 20}
    made = make_text_project(folder, OFF | {"bias": bias, "compare": compare, "train.steps": 40, "enable.cam": True})
    tested = [row | {"claim": f"{row['claim']} {HOSTILE}"} for row in pairs(60, 0.5, seed=1)]
    write_jsonl(folder / "texts" / "symmetric.jsonl", tested)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CAUSALSHIFT_WORK", raising=False)
        patch.chdir(made)
        run()
    return made


@pytest.fixture
def split(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "project"))
    return read_splits(layout.PREPARED)[0]


def gives_away(split, captured):
    params, bias = load_params(), NamedBias(captured.cues, captured.opinion(None), captured.summary)
    return (
        search_split(search_of(params), partial(load_source, split), [bias], project_runtime(params)).outcome == "found"
    )


@pytest.mark.parametrize("name", ["claim_only", "negation"])
def test_the_challenge_set_is_the_rows_planted_against_the_giveaway(split, name):
    rows, folder = load_source(split).rows, bias_folder(split, name)
    differs = rows["meta.cue"] == "differs"
    present = (rows["label"] == "refutes") != differs if name == "negation" else True
    assert set(read_csv(folder / "challenge.csv")["id"]) == set(rows["id"][differs & present])
    assert set(read_csv(folder / "easy.csv")["id"]) == set(rows["id"][~differs & present])
    assert gives_away(split, read_bias(split, name))
    assert np.exp(read_bias(split, name).opinion("logistic")).max(1).mean() == pytest.approx(0.9, abs=0.04)
    assert ((read_detection(split, 0).table["inferred"] == "contradicts") == differs).all()


def test_a_field_without_the_label_gives_nothing_away_and_the_prior_is_the_class_shares(split):
    params, source = load_params(), load_source(split)
    small = params.model_copy(update={"bias": params.bias.model_copy(update={"models": ("logistic",)})})
    overlap = capture(capturing_of(small), partial(load_source, split), "overlap", project_runtime(params))
    assert not gives_away(split, overlap)
    counts = source.labels[source.train].bincount().numpy() + 1
    assert np.exp(read_bias(split, "prior").opinion(None)[0]) == pytest.approx(counts / counts.sum())


@pytest.mark.parametrize("easy_only", [False, True])
def test_an_opinion_does_not_depend_on_the_labels_of_its_own_fold_or_of_validation(split, easy_only):
    source = load_source(split)
    view = BiasInSource(named_bias("claim_only", source.inputs.kind), source, 2, 0)
    fold = view.divided(source)[0]
    changed = BiasInSource(view.bias, source, 2, 0)
    hidden = (fold.rows["part"] != "train").to_numpy()
    changed.__dict__["labels"] = np.where(hidden, 1 - view.labels, view.labels)
    changed.__dict__["divided"] = view.divided
    before, after = (each.small_logits("logistic", source, easy_only)[fold.val.numpy()] for each in (view, changed))
    assert np.array_equal(before, after)


def test_relatives_share_a_fold(split):
    source = load_source(split)
    units = source.rows["part"] + (source.rows.index // 4).astype(str)
    related = Source(split, source.rows.assign(unit=units), source.inputs)
    for fold in BiasInSource(named_bias("claim_only", source.inputs.kind), related, 3, 0).divided(related):
        assert not set(units[fold.train.numpy()]) & set(units[fold.val.numpy()])


def test_entries_with_the_same_opinions_share_a_fit(split):
    keys = {name: read_method(name).fits[0].record()["key"] for name in ("poe", "poe_logistic", "poe_bert")}
    chosen = "poe_logistic" if read_summary(split, "claim_only")["chosen"] == "logistic" else "poe_bert"
    assert keys["poe"] == keys[chosen] and keys["poe_logistic"] != keys["poe_bert"]


def test_a_refit_captures_the_bias_again(split):
    shutil.rmtree(layout.BIAS)
    made = refit_of(load_params(), read_method("poe").fits[0], split).folder
    assert hashes(made, "model.safetensors").items() >= hashes(read_method("poe").fits[0].folder, "model.*s").items()


def test_the_verdict_and_the_page_say_what_the_bias_gives_away_and_what_debiasing_cost(split):
    verdict, given = json.loads((layout.REPORTS / "verdict.json").read_text()), read_summary(split, "claim_only")
    assert verdict["headline"].startswith("The bias claim_only gives labels away.")
    assert f"sees only 'claim' gets {given['given_away']['accuracy']:.1%}" in verdict["sentences"][0]
    assert "on test data in distribution it is" in verdict["sentences"][2]
    page = (layout.REPORTS / "index.html").read_text(encoding="utf-8")
    for said in ("Bias-model capacity: claim_only", "test (in distribution)", "by group: symmetric", "data is texts"):
        assert said in page
    assert "&lt;script&gt;alert(1)" in page and "<script" not in page and "images ·" not in page


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"bias.names": ["mean_colour"]}, "pairs of texts, which have no bias 'mean_colour'"),
        ({"compare.poe.bias_model": "mlp"}, "compare.poe.bias_model: 'mlp' is not under bias.models"),
        ({"compare.poe_bert.bias": "prior"}, "the prior has no bias_model"),
        ({"bias.models": ["./absent"], "compare": {}}, "bias.models: './absent': there is no file or folder"),
        ({"bias.models": ["cnn"]}, "cnn is no bias model"),
    ],
)
def test_what_cannot_work_is_refused_before_training(split, change, said):
    set_params(change)
    assert said in refusal("validate", "bias")


def test_with_no_bias_the_stage_writes_a_marker_and_imports_no_torch(split):
    set_params({"compare": {"erm": {}}, "bias": {}})
    shutil.rmtree(layout.BIAS)
    script = (
        "import sys; from causalshift.pipeline import run_stage; run_stage('bias'); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
    assert list(hashes(layout.BIAS)) == ["biases.json"]


def test_single_texts_with_no_named_bias_are_searched_and_cut(tmp_path, monkeypatch):
    own = {"data.columns.text": "claim", "environments.references": 1, "invariant.cut": "on", "enable.tsne": False}
    compare = {"eiil": {"objective": "groupdro", "train": {"groups": ["eiil"]}}}
    monkeypatch.chdir(make_text_project(tmp_path, own | {"compare": compare}))
    run()
    assert json.loads((read_method("invariant").fits[0].folder / "cut.json").read_text())["name"] == "rebalance at 1"
    page = (layout.REPORTS / "index.html").read_text(encoding="utf-8")
    assert "source texts on which" in page and 'id="bias"' not in page


def test_mean_colour_finds_the_images_whose_colour_misleads(tmp_path, monkeypatch):
    monkeypatch.chdir(make_project(tmp_path, {"compare.poe.enabled": True}))
    run_through("bias")
    challenge = read_csv(bias_folder(read_splits(layout.PREPARED)[0], "mean_colour") / "challenge.csv")["id"]
    misleading = {
        f"{domain}/{number}" for domain, first in (("east", 36), ("north", 32)) for number in range(first, 40)
    }
    assert len(challenge) == 2 * len(misleading)
    assert {f"{Path(each).parts[0]}/{Path(each).stem}" for each in challenge} == misleading
    set_params({"bias.models": ["some/bert"]})
    assert "would be a text encoder, and the data is images" in refusal("validate")
