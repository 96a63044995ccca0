"""The five data sets as DomainBed's downloader leaves them, as small trees of the same shape."""

import numpy as np
import pytest
from data.samples import prepare_into
from PIL import Image

from causalshift.config.params import load_params
from causalshift.data.store.prepared import read_splits
from causalshift.project import init as project

# Domains, some classes, and the other files that come in the archives.
SETS = {
    "VLCS": (["Caltech101", "LabelMe", "SUN09", "VOC2007"], ["bird", "car", "person"], []),
    "PACS": (["art_painting", "cartoon", "photo", "sketch"], ["dog", "house"], []),
    "office_home": (
        ["Art", "Clipart", "Product", "Real World"],
        ["Alarm_Clock", "TV"],
        ["ImageInfo.csv", "imagelist.txt"],
    ),
    "terra_incognita": (["location_100", "location_38", "location_43", "location_46"], ["bobcat", "empty"], []),
    "domain_net": (
        ["clipart", "infograph", "painting", "quickdraw", "real", "sketch"],
        ["The_Eiffel_Tower", "t-shirt", "train"],
        ["clipart_train.txt"],
    ),
}


@pytest.mark.parametrize("name", SETS)
def test_each_domain_is_held_out_in_turn(name, tmp_path):
    domains, classes, others = SETS[name]
    rng, root = np.random.default_rng(0), tmp_path / name
    for folder in (root / domain / label for domain in domains for label in classes):
        folder.mkdir(parents=True)
        for number in range(3):
            Image.fromarray(rng.integers(256, size=(9, 12, 3), dtype=np.uint8)).save(folder / f"{number:05}.jpg")
    for other in others:
        (root / other).write_text("Image,Source\n00000.jpg,web\n")
    project.init(tmp_path / "project", "domainbed", str(root), ["data.size=8"])
    prepare_into(load_params(tmp_path / "project" / "params.yaml").data, tmp_path / "prepared")
    splits = read_splits(tmp_path / "prepared")
    assert sorted(split.name for split in splits) == sorted(domains)
    assert {frozenset(split.classes) for split in splits} == {frozenset(classes)}
