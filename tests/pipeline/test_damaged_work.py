"""Whatever is damaged in the work folder is made again."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from tiny_projects import Killed, hashes, run, training_steps

from causalshift.execution.cache import cached, discard_damaged
from causalshift.execution.intact import is_intact
from causalshift.files import write_text
from causalshift.inputs.feature_cache import features_of
from causalshift.keys import sealed
from causalshift.stages import layout
from causalshift.stages.artifacts.models import read_method
from causalshift.training.fitted import Fitted

KEY = sealed("a" * 24)


def cut(file, keep=0.5):
    os.truncate(file, int(file.stat().st_size * keep))


def garble(file, at=0):
    content = bytearray(file.read_bytes())
    content[at] ^= 0xFF
    file.write_bytes(content)
    os.utime(file, (later := file.stat().st_mtime + 1, later))


def fill(folder):
    for name in ("fit.json", "backbone/weights", "last/backbone/weights"):
        write_text(folder / name, "content")


@pytest.mark.parametrize("damage", [cut, lambda file: cut(file, 0), Path.unlink, garble])
def test_an_entry_is_made_again_once(tmp_path, damage):
    sound = hashes(entry := cached(tmp_path / KEY, fill))
    damage(entry / "backbone/weights")
    assert hashes(cached(entry, fill)) == sound
    cached(entry, pytest.fail)


def test_a_damaged_record_counts_and_a_copy_or_a_thinned_fit_does_not(tmp_path):
    cached(tmp_path / "work" / KEY, fill)
    entry = shutil.copytree(tmp_path / "work", tmp_path / "copy", copy_function=shutil.copyfile) / KEY
    Fitted(entry).thin()
    assert is_intact(entry)
    (entry / "last/backbone/weights").unlink()
    assert not is_intact(entry)
    cut((entry := tmp_path / "work" / KEY).with_suffix(".contents"))
    assert not is_intact(entry)
    entry.with_suffix(".contents").unlink()
    assert not is_intact(entry)


def test_what_is_locked_or_is_not_ours_stays(tmp_path):
    fill(tmp_path / "fits" / ("b" * 32))
    write_text(tmp_path / "fits/mine.checkpoint", "")
    cut((busy := cached(tmp_path / "fits" / KEY, fill)) / "fit.json")
    with FileLock(busy.with_suffix(".lock")):
        before = hashes(tmp_path)
        discard_damaged(tmp_path)
        assert hashes(tmp_path) == before


@pytest.mark.xdist_group("tiny")
def test_stages_redo_only_the_damaged_work_and_end_with_the_same_results(project, capsys):
    work = layout.work_folder()
    discard_damaged(work)
    assert "damaged" not in capsys.readouterr().err
    results = hashes(layout.MODELS), hashes(layout.ENVIRONMENTS)
    cut(work / "fits" / read_method("erm").fits[0].record()["key"] / "model.safetensors")
    next(work.glob("cuts/*/cut.json")).unlink()
    for file in work.glob("environments/*/*.parquet"):
        cut(file, 0)
    with training_steps(kill_after=12), pytest.raises(Killed):
        run("compare")
    cut(next(work.glob("fits/*.checkpoint")))
    with training_steps() as steps:
        run("compare")
    assert steps == [(0, step) for step in range(20)]
    run("environments", "invariant")
    assert (hashes(layout.MODELS), hashes(layout.ENVIRONMENTS)) == results


@pytest.mark.parametrize(
    "damage",
    [
        cut,
        lambda file: cut(file, 0),
        lambda file: os.truncate(file, file.stat().st_size - 100),  # which SQLite does not notice
        garble,
        lambda file: garble(file, 47),
        lambda file: garble(file, -50),
    ],
)
def test_cached_features_are_right_or_are_worked_out_again(tmp_path, damage):
    values, path = np.random.default_rng(0).random((50, 768), np.float32), tmp_path / "cache.sqlite"
    keys = list(map(str, range(len(values))))

    def read(extract=lambda some: values[list(map(int, some))]):
        with features_of(keys, extract, path, "test") as features:
            return features(keys)

    read()
    damage(path)
    np.testing.assert_array_equal(read(), values)
    np.testing.assert_array_equal(read(pytest.fail), values)
