from pathlib import Path

import pytest
from ruamel.yaml import YAML
from tiny_projects import hashes, plant

from causalshift.cli import main
from causalshift.config.params import load_params
from causalshift.stages.table import STAGES


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_writes_every_stage_and_the_settings_and_no_lock(tmp_path):
    plant("images", {"east": (1, 1)})
    assert main(["init", "new", "--data", "images", "-S", "seeds=[4]", "--set", "train.learning_rate=1e-4"]) == 0
    params = load_params(Path("new/params.yaml"))
    assert params.data.source == str(tmp_path / "images")
    assert (params.seeds, params.train.learning_rate, params.backbone.pretrained) == ((4,), 1e-4, True)
    stages = YAML().load(Path("new/dvc.yaml"))["stages"]
    assert list(stages) == list(STAGES)
    for name, stage in stages.items():
        assert f'run_stage("{name}")' in Path("new", stage["cmd"].removeprefix("python ")).read_text()
    assert not Path("new/dvc.lock").exists()


@pytest.mark.parametrize(
    "taken", ["params.yaml", "dvc.yaml", "dvc.lock", "stages/dag.py", ".dvc/config", ".gitattributes", "models"]
)
def test_a_file_in_its_way_stops_it_before_anything_is_written(taken):
    Path("mine", taken).parent.mkdir(parents=True)
    Path("mine", taken).write_text("mine")
    before = hashes("mine")
    with pytest.raises(SystemExit, match=f"already has {taken}, and init overwrites nothing"):
        main(["init", "mine"])
    assert hashes("mine") == before


@pytest.mark.parametrize("taken", ["models/causal/best.pt", "reports/figures/plot.png", "reports/index.html"])
def test_files_that_the_first_repro_would_delete_stop_it(taken):
    Path("mine", taken).parent.mkdir(parents=True)
    Path("mine", taken).write_text("mine")
    with pytest.raises(SystemExit, match=f"already has {'/'.join(taken.split('/')[:2])}"):
        main(["init", "mine"])
    assert list(hashes("mine")) == [taken]


def test_other_files_stay_as_they_are(capsys):
    Path("mine/models").mkdir(parents=True)
    for name in (".gitignore", "README.md", "models/old.pt"):
        Path("mine", name).write_text("mine")
    before = hashes("mine")
    assert main(["init", "mine"]) == 0
    assert before.items() < hashes("mine").items()
    assert "Add these to it: /.causalshift" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("new --preset pac", "Did you mean 'pacs'"),
        ("new --preset photos", "needs --data"),
        ("new --data absent", "no file or folder absent"),
        ("new -S train.steps", "takes KEY=VALUE"),
        ("new -S train.step=30", "train: unknown key 'step'. Did you mean 'steps'"),
        ("new -S seeds=[1", "not valid YAML"),
        ("new -S data=3", "data: this is a section of keys"),
        ("new -S backbone=cnn", "backbone: this is a section of keys"),
        ("new --data .", "is inside the data"),
        ("file", "is a file"),
        ("file/new", "is a file"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(words, message):
    Path("file").touch()
    with pytest.raises(SystemExit, match=message):
        main(["init", *words.split()])
    assert list(Path().iterdir()) == [Path("file")]
