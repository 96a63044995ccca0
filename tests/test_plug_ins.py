"""A new method, input kind or panel is added in one place. And the core needs no project."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from tiny_exports import command
from tiny_projects import hashes, record, run, run_through, set_params, training_steps
from tiny_vectors import QUICK, make_vector_project, vectors

import causalshift
from causalshift import Objective
from causalshift.bias.options import Capturing
from causalshift.cli import main
from causalshift.config.run import RunOptions
from causalshift.config.shortcuts import EnvironmentOptions
from causalshift.config.training import MethodOptions, NetworkOptions, TrainOptions
from causalshift.data.examples import Examples
from causalshift.data.store.arrays import ArrayStore
from causalshift.data.store.prepared import Split
from causalshift.evaluation.results import Results
from causalshift.execution.runtime import Runtime
from causalshift.inputs.kinds import registry
from causalshift.inputs.kinds.embeddings import Embeddings
from causalshift.inputs.source import Inputs, Source
from causalshift.methods.in_memory import fit_method, study_of
from causalshift.methods.method import Method
from causalshift.objectives import registry as objectives
from causalshift.reports import page
from causalshift.reports.blocks import Panel, Table
from causalshift.shortcuts.options import Detecting
from causalshift.stages.artifacts.evaluated import read_results
from causalshift.stages.artifacts.models import read_method
from causalshift.training.plan import erm_plan

pytestmark = pytest.mark.xdist_group("vectors")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with chdir(make_vector_project(tmp_path_factory.mktemp("vectors"), {"enable.dag": True, "train.steps": 60})):
        run()
        return Path.cwd()


@pytest.fixture
def project(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "project"))


def accuracies():
    return read_results().headline.set_index("method")["accuracy"]


def test_embeddings_go_from_init_to_a_model_that_predicts_as_it_was_evaluated(project, finished, capsys):
    data, labels = finished.parent / "x.npy", finished.parent / "labels.csv"
    assert read_results().verdict["shortcut"] and accuracies()["invariant"] > accuracies()["erm"] + 0.2
    assert "source vectors on which" in Path("reports/index.html").read_text(encoding="utf-8")
    record()
    assert "models of images" in command("export", "../out", "--onnx")
    assert command("export", "../out", "--method", "invariant") == 0
    assert command("predict", "../out", data, "--out", "../p.csv") == 0
    expected, predicted = pd.read_csv("reports/predictions/none/invariant-seed-0.csv"), pd.read_csv("../p.csv")
    rows = predicted.set_index("row").loc[expected["id"].str.removeprefix("row ").astype(int)]
    assert rows["prediction"].tolist() == expected["prediction"].tolist()
    np.testing.assert_allclose(rows["confidence"], expected["confidence"], atol=1e-5)
    assert command("evaluate", "../out", data, "--labels", labels, "--split", "test", "--out", "../s.json") == 0
    assert json.loads(Path("../s.json").read_bytes())["accuracy"] == pytest.approx(accuracies()["invariant"])
    assert "reads" in command("predict", "../out", data, "--out", data, "--force")

    model, values = causalshift.load("../out"), np.load(data)
    assert model.predict(values)["prediction"].tolist() == predicted["prediction"].tolist()
    assert model.evaluate(data, labels=labels)["n"] == len(values)
    for bad, said in ((values[:, :5], "training is on 6 columns"), (values * np.nan, "NaN"), ([[1], [1, 2]], "shape")):
        with pytest.raises(causalshift.CausalShiftError, match=said):
            model.predict(bad)


class Squared(Objective):
    def forward(self, step):
        return step.losses.square().mean()


def test_a_new_method_reaches_the_results_the_page_and_an_export_and_retrains_no_other(project, monkeypatch):
    monkeypatch.setitem(objectives.BUILT_IN, "squared", Squared)
    set_params({"compare.toy": {"objective": "squared", "modules": ["encoder"], "cut": "auto"}})
    with training_steps() as steps:
        run()
    assert len(steps) == 60
    assert accuracies()["toy"] > accuracies()["erm"] + 0.2
    assert '<th scope="row">toy</th>' in Path("reports/index.html").read_text(encoding="utf-8")
    record()
    assert command("export", "../out", "--method", "toy") == 0
    assert causalshift.load("../out").header.origin.method == "toy"


def test_the_cut_is_an_option_of_any_method(project):
    entries = {
        "erm": {},
        "erm_cut": {"objective": "erm", "cut": "auto"},
        "own_rule": {"cut": True, "strength": 0.5, "train": {"select": "worst_group"}},
        "causal_cut": {"modules": ["encoder", "dag", "counterfactual"], "cut": "auto"},
        "poe": {"objective": "poe", "bias": "prior"},
        "poe_cut": {"objective": "poe", "bias": "prior", "cut": "auto"},
    }
    set_params({"compare": entries})
    run_through("evaluate")
    weights = {name: hashes(read_method(name).fits[0].folder, "model.*") for name in (*entries, "invariant")}
    assert weights["causal_cut"] == weights["invariant"]
    assert all(accuracies()[f"{name}_cut"] > accuracies()[name] + 0.2 for name in ("erm", "poe"))
    assert weights["poe_cut"] != weights["erm_cut"]
    assert read_results().headline.set_index("method")["selection"]["own_rule"] == "val_worst_group"

    set_params({"enable.environments": False, "compare": {name: entries[name] for name in ("erm", "erm_cut")}})
    with training_steps() as steps:
        run("environments", "compare")
    plain, cut = (hashes(read_method(name).fits[0].folder, "model.*") for name in ("erm", "erm_cut"))
    assert plain == cut and len(steps) == len(set(steps)), "with nothing to cut, the two share one fit"


class Genes(Embeddings):
    """Lines of a label and a sequence, which is read as its share of each base."""

    name, noun, export_key = "genes", "sequence", "genes"

    @classmethod
    def recognises(cls, source, options):
        return source.suffix == ".genes"

    def listed(self, options, labelled):
        rows = pd.read_csv(options.source, names=["label", "bases"])
        ids = [f"line {row + 1}" for row in rows.index]
        shares = [np.array([bases.count(base) / len(bases) for base in "ACGT"], "f4") for bases in rows["bases"]]
        return Examples(rows[["label"]].assign(id=ids), ids, lambda: iter(shares), [Path(options.source)], "sequences")


def test_a_new_input_kind_is_checked_trained_on_exported_and_predicted(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng, bases = np.random.default_rng(0), {"cold": list("AAATTTCG"), "hot": list("CCCGGGAT")}
    Path("d.genes").write_text("".join(f"{name},{''.join(rng.choice(bases[name], 90))}\n" for name in [*bases] * 60))
    registry.KINDS.insert(0, Genes)
    try:
        assert main(["check", "d.genes"]) == 0 and "Read as sequences" in capsys.readouterr().out
        assert main(["init", "project", "--data", "d.genes"]) == 0
        monkeypatch.chdir("project")
        set_params(QUICK | {"enable.environments": False})
        run()
        record()
        assert command("export", "../out") == 0
        assert command("predict", "../out", "../d.genes", "--out", "../p.csv") == 0
        assert pd.read_csv("../p.csv")["prediction"].tolist() == [*bases] * 60
    finally:
        registry.KINDS.remove(Genes)


def test_a_new_panel_is_on_the_page_and_trains_nothing(project, monkeypatch):
    def panels(results):
        if results.verdict:
            yield Panel("toy", "A <toy>", [Table(pd.DataFrame({"Ship": [results.verdict["ship"]]}), "Its caption.")])

    monkeypatch.setattr(page, "PANELS", [*page.PANELS, panels])
    with training_steps() as steps:
        run()
    shown = Path("reports/index.html").read_text(encoding="utf-8")
    assert not steps
    assert all(text in shown for text in ('<a href="#toy">A &lt;toy&gt;</a>', '<section id="toy">', "Its caption."))


def test_with_no_results_there_are_no_panels():
    assert page.draw_panels(Results()) == []
    assert "<section" not in page.page(Results(), [])


def test_a_method_with_a_cut_is_fitted_on_arrays_with_no_project_and_no_side_effect(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values, rows = vectors()
    names = [f"{row:03}" for row in rows.index]
    part = np.where(rows["split"] == "test", "unused", np.where(rows.index % 5 == 0, "val", "train"))
    store = ArrayStore(names, values)
    inputs = Inputs(Embeddings(width=6), store, store).of(names)
    rows = rows.assign(id=names, key=names, domain="all", part=part)[:400]
    source = Source(Split("none", "none", (), ("no", "yes")), rows, inputs.of(rows["key"]))

    train, notes = TrainOptions(steps=60, batch_size=16, learning_rate=0.01, checks=4), []
    method = Method(name="mine", entry=MethodOptions(cut="auto"), network=NetworkOptions(latents=4), train=train)
    plan, runtime = (
        erm_plan(method.network, train),
        Runtime(tmp_path / "work", RunOptions(workers=2), notify=notes.append),
    )
    search = Detecting(plan=plan, environments=EnvironmentOptions(references=1, kind="embeddings"))
    study = study_of(lambda: source, search, Capturing(bias={}, backbone={}, plan=plan), (), runtime)
    state = torch.get_rng_state()
    fitted = fit_method(method, study, 0, runtime)
    assert torch.equal(state, torch.get_rng_state()) and [each.name for each in tmp_path.iterdir()] == ["work"]
    assert study.detection(0).outcome == "found"
    assert (inputs.map(fitted.model()).argmax(1)[400:] == torch.arange(80) % 2).float().mean() > 0.8
