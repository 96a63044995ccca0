"""The entries under `compare`, and the chain's toggles."""

import json
import re
from pathlib import Path

import pytest
from tiny_projects import make_project, run, run_through, set_params, training_steps, weights

from causalshift.config.names import CHAIN
from causalshift.config.params import load_params
from causalshift.data.store.csv_files import read_csv
from causalshift.stages import layout
from causalshift.stages.artifacts.models import method_folder, read_method

pytestmark = pytest.mark.xdist_group("tiny")

DOCS = Path(__file__).resolve().parents[2] / "docs"


def results():
    return read_csv(layout.REPORTS / "results.csv", ("accuracy", "worst_group", "score")).set_index("method")


def network(method):
    return (read_method(method).fits[0].folder / "model.safetensors").read_bytes()


def test_every_entry_of_params_yaml_trains_for_the_whole_budget_to_its_own_weights(project):
    set_params({f"compare.{name}.enabled": True for name in load_params().compare})
    # Over domains of one size, importance weighting is ERM.
    set_params({"compare.importance.train.groups": ["inferred"]})
    run("bias", "environments", "compare", "evaluate")
    params, table = load_params(), results()
    assert list(table.index) == params.methods
    assert table[["accuracy", "worst_group", "score"]].stack().between(0, 1).all()
    assert {read_method(name).fits[0].record()["checks"][-1]["step"] for name in params.methods} == {20}
    assert len({network(name) for name in params.compare}) == len(params.compare)


def test_a_search_tries_every_combination_and_keeps_the_best(project):
    search = {"options": {"step_size": [0.01, 0.5]}, "train": {"learning_rate": [1e-7, 0.01]}}
    set_params({"compare": {"mine": {"objective": "groupdro", "search": search}}})
    run("compare")
    tried = json.loads((method_folder("mine") / "search.json").read_bytes())["candidates"]
    assert {tuple(each["tried"].values()) for each in tried} == {(0.01, 1e-7), (0.01, 0.01), (0.5, 1e-7), (0.5, 0.01)}
    (fit,) = read_method("mine").fits
    assert fit.record()["chosen"]["value"] == max(each["value"] for each in tried)
    assert fit.record()["plan"]["train"]["learning_rate"] == 0.01


def test_the_documented_plugin_trains_and_editing_it_retrains_it_alone(project):
    (code,) = re.findall(r"```python\n(# focal\.py.*?)```", (DOCS / "shipping.md").read_text(encoding="utf-8"), re.S)
    Path("focal.py").write_text(code)
    set_params({"plugins": ["focal.py"], "compare.focal": {"objective": "focal", "options": {"gamma": 1.5}}})
    run_through("evaluate")
    assert "focal" in results().index
    before, fingerprints = weights(), {file.name: file.read_text() for file in layout.FINGERPRINTS.iterdir()}

    Path("focal.py").write_text(code.replace("missed**self", "missed**2**self"))
    with training_steps() as steps:
        run_through("evaluate")
    assert len(steps) == 20
    assert [name for name, value in weights().items() if value != before[name]] == [
        "compare/focal/west/seed-0/model.safetensors"
    ]
    told = [name for name, value in fingerprints.items() if (layout.FINGERPRINTS / name).read_text() != value]
    assert told == ["compare"]


@pytest.mark.parametrize(
    ("off", "row"), [("disentangle", "ablation-V"), ("dag", "ablation-II"), ("counterfactual", "ablation-IV")]
)
def test_the_chain_without_a_module_is_that_row_of_the_ablation(project, off, row):
    set_params({"findings.force": ["inferred"]})  # without a finding, the counterfactuals have nothing to change
    run("environments", *CHAIN, "causal", "ablation")
    expected = network(row)
    assert network("causal") != expected
    set_params({f"enable.{off}": False})
    run(*CHAIN, "causal")
    assert network("causal") == expected
    assert [file.name for file in method_folder(off).iterdir()] == ["method.json"]


def test_a_domain_smaller_than_the_batch_trains(tmp_path, monkeypatch):
    domains = {"east": (6, 1), "north": (1, 1), "west": (3, 0)}
    settings = {"train.batch_size": 64, "enable.ablation": False, "compare.coral.enabled": True}
    monkeypatch.chdir(make_project(tmp_path, settings, domains))
    run_through("evaluate")
    assert {"erm", "irm", "groupdro", "coral", "causal", "invariant"} <= set(results().index)
    assert results()["accuracy"].between(0, 1).all()
