"""Random search and the rules that choose among its fits."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from tiny_projects import (
    Killed,
    candidates_of,
    hashes,
    make_project,
    refusal,
    run,
    run_through,
    set_params,
    training_steps,
    weights,
)

from causalshift.config.params import Params, load_params
from causalshift.config.search import Range
from causalshift.config.training import TrainOptions
from causalshift.data.store.csv_files import read_csv
from causalshift.evaluation.scoring import Scorer
from causalshift.methods import estimate
from causalshift.methods.random_search import draw_value, drawn
from causalshift.networks.model import load_model
from causalshift.project.clean import clean
from causalshift.stages import layout
from causalshift.stages.artifacts.examples import load_held_out, load_inputs, load_studies
from causalshift.stages.artifacts.models import read_method
from causalshift.stages.options import method_of
from causalshift.stages.runtime import project_runtime
from causalshift.training.batches import Batches
from causalshift.training.loop import FitModule
from causalshift.training.selection import leave_one_out
from causalshift.training.trainer import train

pytestmark = pytest.mark.xdist_group("search")
RATES = {"train.learning_rate": {"log_uniform": [0.001, 0.05]}}
SEARCHED = {
    "search": {"draws": 3, "ranges": RATES, "rules": ["swad", "leave_one_out", "oracle"]},
    "compare": {"erm": {}},
    **{f"enable.{name}": False for name in ("environments", "ablation", "disentangle", "dag")},
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = make_project(tmp_path_factory.mktemp("search"), SEARCHED)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CAUSALSHIFT_WORK", raising=False)
        patch.chdir(folder)
        run_through("evaluate")
    return folder


@pytest.fixture
def searched(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "project"))
    return candidates_of("erm")


def work_left():
    params = load_params()
    methods = [method_of(params, name) for name in ("erm", "causal")]
    return estimate.work_left(methods, load_studies(), params.seeds, project_runtime(params))


def test_draws_cover_their_range():
    values = np.log10([draw_value(Range(log_uniform=(1e-5, 1e-1)), 0, draw, "a", False) for draw in range(400)])
    np.testing.assert_allclose(np.quantile(values, [0, 0.25, 0.5, 0.75, 1]), [-5, -4, -3, -2, -1], atol=0.25)
    assert {draw_value(Range(uniform=(1, 3)), 0, draw, "a", True) for draw in range(50)} == {1, 2, 3}
    assert {draw_value(Range(choice=("x", 0.5)), 0, draw, "a", False) for draw in range(50)} == {"x", 0.5}


def test_all_methods_try_the_same_shared_values_unless_they_fix_their_own():
    own = {"objective": "irm", "search": {"ranges": {"options.weight": {"uniform": [2, 3]}}}}
    entries = {"irm": own, "fixed": {"train": {"learning_rate": 0.5}}}
    params = Params.model_validate({"search": {"ranges": RATES}, "compare": entries})
    methods = {name: method_of(params, name) for name in ("causal", "irm", "fixed")}
    assert drawn(methods["irm"], 0, 0) == (methods["irm"], {})
    chain, irm, fixed = (drawn(method, 0, 1)[1] for method in methods.values())
    assert irm.items() > chain.items() and 2 <= irm["options.weight"] <= 3 and fixed == {}
    assert drawn(methods["causal"], 1, 1)[1] != chain != drawn(methods["causal"], 0, 2)[1]


def test_per_group_batches_take_the_batch_size_from_each():
    groups = torch.tensor([0] * 50 + [1] * 2 + [2] * 20)
    rows = Batches(TrainOptions(batches="per_group", batch_size=5), groups, 0)(3)
    assert groups[rows].bincount().tolist() == [5, 5, 5]


def test_leave_one_out_by_hand():
    def checks(*values):
        return [{"step": 10 * n, "value": v, "val_loss": 0, "eligible": n > 1} for n, v in enumerate(values, 1)]

    curves = [[checks(1, 0.9, 0.5), checks(1, 0.3, 0.6)], [checks(1, 0.7, 0.5), checks(1, 0.7, 0.8)]]
    assert leave_one_out(curves, [0, 0]) == (1, 20)
    assert leave_one_out(curves, [0, 20]) == (1, 30)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"search": {"ranges": {"train.learning_rat": {"uniform": [1, 2]}}}}, "Did you mean 'learning_rate'?"),
        ({"search": {"ranges": {"data.size": {"uniform": [8, 9]}}}}, "'data.size' cannot be drawn"),
        ({"search": {"draws": 9, "ranges": {"network.dropout": {"uniform": [0.5, 2]}}}}, "search.ranges, in draw"),
        ({"search": {"ranges": {"train.l2": {"log_uniform": [-5, -2]}}}}, "takes the values themselves"),
        ({"search": {"draws": 2}}, "names nothing to draw"),
        ({"compare.erm.search": {"ranges": {"options.weight": {"choice": [1]}}}}, "unknown key 'weight'"),
    ],
)
def test_a_bad_search_is_refused_before_training(searched, change, said):
    set_params(change)
    assert said in refusal("validate")


def test_every_rule_has_its_rows_and_table(searched):
    results = read_csv(layout.REPORTS / "results.csv", ("n", "primary"))
    for method in ("erm", "causal"):
        rows = results[results["method"] == method]
        assert rows["selection"].tolist() == ["val_score", "swad", "leave_one_out", "oracle"]
        assert rows["primary"].tolist() == [1, 0, 0, 0]
    # Of each class's 12 held-out images, 4 are the oracle's.
    assert set(results["n"]) == {16}
    assert (layout.REPORTS / "tables" / "results.tex").read_text().count(r"\begin{table}") == 4
    assert (layout.REPORTS / "tables" / "results.md").read_text().count("| erm |") == 4

    tried = json.loads(Path("models/compare/erm/search.json").read_text())["candidates"]
    (fit,) = read_method("erm").fits
    assert [each["draw"] for each in tried] == [0, 1, 2]
    assert fit.record()["chosen"]["value"] == tried[fit.draw]["value"] == max(each["value"] for each in tried)
    assert read_method("invariant").fits[0].draw == read_method("causal").fits[0].draw


def test_leave_one_out_keeps_the_full_fits_weights_at_the_step_that_the_inner_fits_chose(searched):
    inner = [job.inner for job in searched]
    for job in inner[0]:
        source = job.fit().source
        assert set(source.rows["domain"].iloc[source.val]) == {job.left_out} != set(source.rows["domain"])
        assert job.left_out not in set(source.rows["domain"].iloc[source.train])
    curves = [[json.loads((job.fitted.folder / "fit.json").read_text())["checks"] for job in jobs] for jobs in inner]
    place, step = leave_one_out(curves, [0, 0, 0])
    (kept,) = read_method("erm").fits[0].rules["leave_one_out"]
    full = json.loads((searched[place].fitted.folder / "fit.json").read_text())["checks"]
    source = searched[0].fit().source
    loss = torch.nn.functional.cross_entropy(source.inputs.map(kept.model(), source.val), source.labels[source.val])
    assert float(loss) == pytest.approx(next(check["val_loss"] for check in full if check["step"] == step), abs=1e-6)


def test_the_oracle_takes_the_last_checkpoint_that_is_best_on_its_own_part(searched):
    study, params, (fit,) = searched[0].study, load_params(), read_method("erm").fits
    scorer = Scorer(study, load_held_out(study.split), params.data, params.evaluate.groups, True, "cpu")
    assert not set(scorer.choosing["key"]) & set(scorer.test["key"])

    def accuracy(fitted, rows):
        said = load_inputs().of(rows["key"]).map(fitted.model()).argmax(1).numpy()
        return (np.array(scorer.split.classes)[said] == rows["label"]).mean()

    best = max(fit.rules["oracle"], key=lambda fitted: accuracy(fitted, scorer.choosing))
    results = read_csv(layout.REPORTS / "results.csv", ("accuracy", "step")).set_index(["method", "selection"])
    assert results.loc["erm", "oracle"][["accuracy", "step"]].tolist() == [accuracy(best, scorer.test), 20]


def test_held_out_labels_change_no_stored_model(searched):
    before, path = weights(), next((layout.PREPARED / "test").iterdir())
    rows = pd.read_parquet(path)
    rows.assign(label=np.random.default_rng(0).permutation(rows["label"])).to_parquet(path)
    shutil.rmtree(layout.work_folder())
    run("encoder", "disentangle", "dag", "counterfactual", "causal", "invariant", "compare")
    assert weights() == before


def test_swad_as_the_methods_own_rule_is_the_same_average_and_survives_kills(searched):
    set_params({"compare.erm.train": {"select": "swad"}})
    fit = candidates_of("erm")[0].fit()
    for _ in range(3):
        with training_steps(kill_after=6), pytest.raises(Killed):
            train(fit)
    assert (
        hashes(train(fit).folder, "model.safetensors")["model.safetensors"]
        in hashes(searched[0].fitted.folder / "swad").values()
    )
    averaged, last = (load_file(fit.folder / part / "model.safetensors") for part in (".", "last"))
    assert not any(torch.equal(averaged[name], last[name]) for name in ("head.weight", "norm.running_var"))
    with torch.no_grad():
        latents = fit.source.inputs.map(load_model(fit.folder).latents, fit.source.train)
    assert latents.mean(0).abs().max() < 0.2 and 0.5 < latents.std(0).min() < 1.2


def test_clean_keeps_the_inner_fits_which_hold_no_weights(searched):
    inner = [each.fitted.folder for job in searched for each in job.inner]
    clean()
    assert {file.name for folder in inner for file in folder.iterdir()} == {"fit.json"}
    assert work_left().steps == 0


def test_an_inner_fit_of_several_phases_survives_kills(searched):
    fit = candidates_of("causal")[0].inner[0].fit()
    unbroken = hashes(fit.folder)
    shutil.rmtree(fit.folder)
    for _ in range(2):
        with training_steps(kill_after=6), pytest.raises(Killed):
            train(fit)
    assert hashes(train(fit).folder) == unbroken


@pytest.mark.parametrize(("rises_at", "kept"), [(15, (20, 1)), (17, (17, 17))])
def test_swad_never_ends_before_the_last_module_joins(searched, monkeypatch, rises_at, kept):
    own = {"modules": ["encoder", "disentangle"], "train": {"checks": 20, "select": "swad"}}
    set_params({"compare.erm": own, "encoder.share": 0.8, "disentangle.share": 0.2, "swad.stop_patience": 3})
    set_params({"dag.share": 1e-10, "counterfactual.share": 1e-10, "swad.start_patience": 3})
    validate = FitModule.validate

    def scripted(self, model):
        """Flat, then far higher but falling, so that a new window holds only the last step."""
        figures, predictions = validate(self, model)
        return figures | {"val_loss": 1 if self.state.step <= rises_at else 50 - self.state.step}, predictions

    monkeypatch.setattr(FitModule, "validate", scripted)
    folder = train(candidates_of("erm")[0].fit()).folder
    chosen = json.loads((folder / "fit.json").read_text())["chosen"]
    assert (chosen["step"], chosen["averaged_steps"]) == kept


def test_the_estimate_counts_the_work_that_is_left(searched, monkeypatch, capsys):
    assert work_left().steps == 0
    set_params({"seeds": [0, 1]})
    work = work_left()
    # Two methods, three draws, and beside each fit one for each of two source domains.
    assert (work.fits, work.steps, work.plain, work.causal) == (18, 360, 180 * 16, 180 * 16)
    monkeypatch.setattr(estimate, "MANY_STEPS", 360)
    run("validate", "environments", "environments")
    assert capsys.readouterr().err.count("18 fits and 360 steps are left to train: about 1 minute with 1 at") == 1
    assert [estimate.in_words(seconds) for seconds in (5400, 9000, 3e5)] == ["90 minutes", "2 hours", "3 days"]
