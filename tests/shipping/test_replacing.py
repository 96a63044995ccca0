"""What `export --force` may delete: only what an earlier export can vouch for."""

import json
import shutil
from pathlib import Path

import pytest
from tiny_projects import hashes

from causalshift import CausalShiftError
from causalshift.files import write_json, write_text
from causalshift.keys import file_digest
from causalshift.shipping.replacing import check_destination, writing


@pytest.fixture
def replace_with(export):
    def replace(folder):
        check_destination(Path(folder), force=True)
        with writing(Path(folder)) as scratch:
            shutil.copytree(export, scratch, dirs_exist_ok=True)

    return replace


def refused(replace_with, folder, said):
    before = hashes(folder)
    with pytest.raises(CausalShiftError, match=said):
        replace_with(folder)
    assert hashes(folder) == before


@pytest.mark.parametrize("content", ['[{"id": 1}]', '{"format": 1, "sha256": {}}', "", "{"])
def test_someone_elses_export_json_proves_nothing(replace_with, content):
    write_text(Path("mine/model/train.py"), "mine")
    write_text(Path("mine/export.json"), content)
    refused(replace_with, "mine", "cannot be replaced")


def test_the_users_files_stay_wherever_they_lie(export, replace_with):
    shutil.copytree(export, "out")
    mine = ("model/train.py", "backbone/notes.txt", "model.onnx", "README.md", ".partial-export", ".old-out")
    for name in mine:
        write_text(Path("out", name), "mine")
    replace_with("out")
    assert [Path("out", name).read_text() for name in mine] == ["mine"] * len(mine)
    assert hashes(export).items() < hashes("out").items()


def test_a_file_that_was_changed_or_that_no_export_lists_is_not_replaced(export, replace_with):
    shutil.copytree(export, "out")
    write_text(Path("out/model/model.json"), "edited")
    refused(replace_with, "out", "'model/model.json' was changed")
    stored = json.loads(Path("out/export.json").read_bytes())
    del stored["files"]["model/model.json"]
    write_json(Path("out/export.json"), stored)
    refused(replace_with, "out", "'model/model.json' is in the way")


def test_a_listed_path_cannot_lead_out_of_the_export(export, replace_with):
    shutil.copytree(export, "out")
    write_text(Path("mine.txt"), "mine")
    stored = json.loads(Path("out/export.json").read_bytes())
    stored["files"]["../mine.txt"] = file_digest(Path("mine.txt"))
    write_json(Path("out/export.json"), stored)
    replace_with("out")
    assert Path("mine.txt").exists()


def test_a_replacement_that_was_killed_can_be_finished(export, replace_with):
    shutil.copytree(export, "out")
    Path("out/model/model.safetensors").unlink()
    replace_with("out")
    assert hashes("out") == hashes(export)
