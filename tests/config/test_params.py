from pathlib import Path

import numpy as np
import pytest
from tiny_projects import make_project, plant, refusal, run, set_params

from causalshift.config.params import Params, load_params
from causalshift.errors import CausalShiftError
from causalshift.project import init as project
from causalshift.project.settings import change_params
from causalshift.stages import layout

FEW = {"east": (4, 1), "west": (2, 0)}


@pytest.fixture
def new_project(tmp_path, monkeypatch):
    monkeypatch.chdir(make_project(tmp_path, domains=FEW))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("train.learning_rat", 1, "train: unknown key 'learning_rat'. Did you mean 'learning_rate'?"),
        ("enabel", {}, "unknown key 'enabel'. Did you mean 'enable'?"),
        ("train.steps", "many", "train.steps: input should be a valid integer"),
        ("train.learning_rate", float("nan"), "train.learning_rate: input should be a finite number"),
        ("train.groups", ["eiil"], "train.groups: inferred groups"),
        ("dag", 3, "dag: this is a section of keys, not 3."),
        ("dag.share", 0.9, "counterfactual.share is less than one"),
        ("dag.share", 0.95, "the `share` keys of encoder"),
        ("dag.share", 0.001, "dag.share is less than one of the 20 steps"),
        ("seeds", [1, 1], "seeds: seeds must be different"),
        ("data.size", 224, "backbone.name cnn takes images up to 128 px"),
        ("compare.causal", {}, "compare: 'causal' cannot name a method"),
        ("compare.irm.objective", "irn", "compare.irm.objective: Unknown objective 'irn'. Did you mean 'irm'?"),
        ("compare.irm.options.wieght", 1, "compare.irm.options: unknown key 'wieght'. Did you mean 'weight'?"),
        ("compare.cvar.train.steps", -1, "compare.cvar.train.steps: input should be greater than or equal to 20"),
        ("compare.erm.modules", ["dag"], "compare.erm: modules must include encoder"),
        ("compare.erm.search.train.l2", [], "compare.erm.search: l2 lists no values"),
        ("plugins", ["absent.py"], "plugins: absent.py is not a Python file."),
        ("format", 3, "has format 3, and this release reads up to 2. Upgrade causalshift."),
    ],
)
def test_a_bad_value_stops_the_first_stage_with_one_line_that_names_it(new_project, key, value, message):
    set_params({key: value})
    shown = refusal("validate")
    assert message in shown
    assert "\n" not in shown
    assert not layout.FINGERPRINTS.exists()


@pytest.mark.parametrize("key", ["train.groups", "evaluate.groups", "environments.columns", "compare.irm.train.groups"])
def test_a_column_that_the_data_lacks_is_named_before_embedding(new_project, key):
    set_params({key: ["domian"]})
    run("validate", "prepare")
    assert f"{key}: The data has no column 'domian'. Did you mean 'domain'?" in refusal("embed")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seeds: [1", "is not valid YAML"),
        (b"seeds: [1]\nseeds: [2]", 'duplicate key "seeds"'),
        (b"# caf\xe9\nseeds: [1]", "is not valid YAML"),
        (b"", "must hold sections"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, monkeypatch, content, message):
    monkeypatch.chdir(tmp_path)
    Path("params.yaml").write_bytes(content)
    shown = refusal("validate")
    assert shown.startswith("Error: params.yaml ")
    assert message in shown


def test_values_are_read_as_dvc_reads_them(tmp_path):
    (tmp_path / "params.yaml").write_text("train: {l2: 1e-3}\ninvariant: {cut: off}\ndata: {holdout: [no, 15]}")
    params = load_params(tmp_path / "params.yaml")
    assert (params.train.l2, params.invariant.cut, params.data.holdout) == (0.001, "off", ("no", "15"))


def test_the_template_shows_every_key_with_its_default():
    template = load_params(project.template() / "params.yaml")
    assert template.model_dump(exclude={"compare"}, exclude_unset=True) == Params().model_dump(exclude={"compare"})


@pytest.mark.parametrize("first_line", ["format: 1", ""])
def test_a_file_of_the_first_format_keeps_the_defaults_that_it_relied_on(tmp_path, monkeypatch, first_line):
    monkeypatch.chdir(tmp_path)
    layout.PARAMS.write_text(f"{first_line}\ntrain: {{steps: 50}}\ndag: {{share: 0.3}}")
    meant = Params(
        train={"steps": 50, "learning_rate": 0.002, "schedule": "constant", "select": "accuracy", "checks": 14},
        encoder={"share": 0.2},
        disentangle={"share": 0.2, "prior": "gaussian"},
        dag={"share": 0.3},
        counterfactual={"share": 0.2, "weight": 0.3},
    )
    assert load_params() == meant
    with pytest.raises(CausalShiftError, match="add up to 1 at most"):
        change_params(["dag.share=0.5"])
    change_params(["format=2"])
    assert load_params() == Params(train={"steps": 50}, dag={"share": 0.3})


@pytest.mark.parametrize("preset", project.PRESETS)
def test_every_preset_validates(tmp_path, monkeypatch, preset):
    monkeypatch.chdir(tmp_path)
    plant("images", FEW)
    Path("birds.csv").write_text("img_filename,y,place\nimages/east/down/0.png,0,1\nimages/east/down/1.png,1,0\n")
    Path("pairs.csv").write_text("premise,hypothesis,claim,label\na,b,c,0\n")
    np.savez("vectors.npz", x=np.eye(4), y=[0, 1, 0, 1])
    data = {
        "embeddings": "vectors.npz",
        "table": "pairs.csv",
        "photos": "images",
        "waterbirds": "birds.csv",
    } | dict.fromkeys(("text", "mnli", "fever"), "pairs.csv")
    project.init(Path("new"), preset, data.get(preset))
    monkeypatch.chdir("new")
    run("validate")
    assert (layout.FINGERPRINTS / "compare").is_file()
