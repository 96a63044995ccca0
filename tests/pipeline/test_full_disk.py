"""A disk that fills at one write after another. The writes really fail: their files are switched to /dev/full."""

import builtins
import errno
import io
import itertools
import os
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from tiny_backbones import save_timm, save_transformers
from tiny_projects import hashes, make_project, run, run_through

from causalshift.config.backbone import BackboneOptions
from causalshift.data.store.features import write_shard
from causalshift.networks.backbone_sources import open_backbone
from causalshift.stages import layout
from causalshift.stages.table import STAGES

pytestmark = [
    pytest.mark.xdist_group("tiny"),
    pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full"),
]

MESSAGE = "Error: the disk is full. Free some space and run the command again; finished work is kept."


@contextmanager
def disk_with_room_for(files):
    opened, real_open = itertools.count(), io.open

    def open_on_disk(file, mode="r", *arguments, **options):
        stream = real_open(file, mode, *arguments, **options)
        ours = not isinstance(file, int) and Path(file).resolve().is_relative_to(Path.cwd())
        if ours and set(mode) & set("wax+") and next(opened) >= files:
            with real_open("/dev/full", "wb") as full:
                os.dup2(full.fileno(), stream.fileno())
        return stream

    with mock.patch.object(io, "open", open_on_disk), mock.patch.object(builtins, "open", open_on_disk):
        yield


def run_as_room_is_made(stage):
    """Run a stage with room for 0, 1, 2, 4, 8, ... files until it ends. Each failure must be the one message."""
    for files in (0, *(2**power for power in range(12))):
        try:
            with disk_with_room_for(files):
                run(stage)
        except SystemExit as stop:
            assert stop.code == MESSAGE
            assert not list(Path().rglob(".partial-*"))
        else:
            assert files, f"{stage} wrote nothing"
            return
    pytest.fail(f"{stage} never ended")


def test_every_stage_gives_one_message_and_ends_with_the_same_weights(finished_project, tmp_path, monkeypatch):
    monkeypatch.chdir(make_project(tmp_path, {"invariant.cut": "on"}))
    for stage in list(STAGES)[: list(STAGES).index("evaluate") + 1]:
        run_as_room_is_made(stage)
    for folder in (layout.PREPARED, layout.ENVIRONMENTS, layout.MODELS, layout.REPORTS):
        assert hashes(folder) == hashes(finished_project / folder)
    run_as_room_is_made("cam")


def test_embedding_gives_one_message_and_ends_with_the_same_features(tmp_path, monkeypatch):
    save_timm(tmp_path / "backbone")
    monkeypatch.chdir(make_project(tmp_path, {"backbone.name": str(tmp_path / "backbone"), "data.size": 32}))
    run_through("prepare")
    run_as_room_is_made("embed")
    interrupted = hashes(layout.FEATURES)
    monkeypatch.setenv("CAUSALSHIFT_WORK", "other-work")
    run("embed")
    assert hashes(layout.FEATURES) == interrupted


@contextmanager
def failing_part_way():
    """A limit on file size reaches what C and Rust write too. The errno must get out, as a full disk's has to."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError) as failure:
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.errno == errno.EFBIG


@pytest.mark.parametrize("width", [600, 100_000])
def test_features_cut_short_are_an_error_with_its_cause(tmp_path, width):
    with failing_part_way():
        write_shard(tmp_path, ["a"], np.zeros((1, width)))


@pytest.mark.parametrize("save", [save_timm, save_transformers])
def test_a_backbone_cut_short_is_an_error_with_its_cause(tmp_path, save):
    save(tmp_path / "backbone")
    backbone = open_backbone(BackboneOptions(name=str(tmp_path / "backbone")), 32)
    with failing_part_way():
        backbone.save(tmp_path / "copy")
