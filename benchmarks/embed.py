"""Embedding from image files, beside a plain timm or transformers loop, in CPU seconds on one thread.

    python benchmarks/embed.py PACS [--images 256] [--repeats 3] [--models resnet50.a1_in1k facebook/dinov2-small]

PACS is any folder of <domain>/<class>/<image>. Each side starts from the model's name and the files, and ends with
float32 features. Ours is the `prepare` and `embed` stages with an empty cache, so it also checks, hashes and stores
the pixels, and writes the features and the backbone.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from runs import apart, machine, markdown
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder
from transformers import AutoImageProcessor, AutoModel

from causalshift.config.backbone import BackboneOptions
from causalshift.config.data import DataOptions
from causalshift.config.run import RunOptions
from causalshift.data.prepare import prepare
from causalshift.data.readers.images import read_image
from causalshift.data.store.features import FeatureStore
from causalshift.execution.memory import keep_freed_memory
from causalshift.execution.runtime import Runtime
from causalshift.inputs.embed import embed
from causalshift.inputs.kinds.images import Images

SIZE = 224
PEER_BATCH = 32
KIND = Images(size=SIZE, resize="stretch")
WAYS = ("float32", "int8")


def copy_sample(source: Path, count: int, to: Path) -> None:
    """Images spread evenly over the domains and classes, as <class>/<number>-<domain>."""
    files = sorted(file for file in source.glob("*/*/*") if file.suffix.lower() in (".jpg", ".jpeg", ".png"))
    if len(files) < count:
        raise SystemExit(f"{source} has {len(files)} images as <domain>/<class>/<image>, and {count} are needed.")
    for number in range(count):
        file = files[number * len(files) // count]
        (to / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, to / file.parent.name / f"{number}-{file.parents[1].name}{file.suffix}")


def network_of(name: str) -> tuple[Callable[[torch.Tensor], torch.Tensor], dict[str, Any]]:
    """A name with an owner is transformers'."""
    if "/" in name:
        model, processor = AutoModel.from_pretrained(name), AutoImageProcessor.from_pretrained(name)
        return lambda batch: model(batch).pooler_output, {"mean": processor.image_mean, "std": processor.image_std}
    model = timm.create_model(name, pretrained=True, num_classes=0).eval()
    return model, timm.data.resolve_model_data_config(model)


def plain_loop(name: str, images: Path) -> np.ndarray:
    model, card = network_of(name)
    resize = transforms.Resize((SIZE, SIZE), transforms.InterpolationMode.BICUBIC)
    transform = transforms.Compose([resize, transforms.ToTensor(), transforms.Normalize(card["mean"], card["std"])])
    loader = DataLoader(ImageFolder(images, transform), PEER_BATCH)
    with torch.inference_mode():
        return torch.cat([model(batch) for batch, _ in loader]).numpy()


def stages(name: str, images: Path, folder: Path, way: str) -> None:
    keep_freed_memory()  # as every stage does
    options, runtime = DataOptions(source=str(images), holdout=(), size=SIZE), Runtime(folder, RunOptions(device="cpu"))
    for part in ("prepared", "features"):
        (folder / part).mkdir(parents=True)
    prepare(KIND, options, folder / "prepared", runtime.notify)
    backbone = BackboneOptions(name=name if "/" in name else f"timm/{name}", int8=way == "int8")
    embed(KIND, KIND.store(folder / "prepared"), backbone, folder / "features", runtime)


def stored(images: Path, features: Path, width: int) -> np.ndarray:
    """Ours, in the plain loop's order."""
    return FeatureStore(features, width).take(
        [KIND.key(read_image(Path(file), SIZE)) for file, _ in ImageFolder(images).samples]
    )


def accuracy(features: np.ndarray, images: Path) -> str:
    """Of a linear head, with each domain held out in turn."""
    files, labels = zip(*ImageFolder(images).samples, strict=True)
    head = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=300))
    domains = [Path(file).stem.partition("-")[2] for file in files]
    return f"{100 * cross_val_score(head, features, labels, groups=domains, cv=LeaveOneGroupOut()).mean():.1f}"


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    before, result = time.process_time(), work()
    return time.process_time() - before, result


def spread(values: Sequence[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def measure(name: str, images: Path, repeats: int) -> Iterator[list[str]]:
    network_of(name)  # the download and the imports are not timed
    theirs, ours, features = [], {way: [] for way in WAYS}, {}
    for repeat in range(repeats):
        seconds, peer = apart(partial(timed, partial(plain_loop, name, images)))
        theirs.append(seconds)
        for way, own in ours.items():
            folder = images.with_name(f"{name.replace('/', '-')}-{repeat}-{WAYS.index(way)}")
            own.append(apart(partial(timed, partial(stages, name, images, folder, way)))[0])
            features[way] = stored(images, folder / "features", peer.shape[1])
    for way, own in ours.items():
        ratios = [one / other for one, other in zip(theirs, own, strict=True)]
        moved = np.median(np.linalg.norm(features[way] - peer, axis=1) / np.linalg.norm(peer, axis=1))
        figures = spread(theirs, 1), spread(own, 1), spread(ratios, 2), f"{moved:.1e}"
        yield [name, way, *figures, accuracy(peer, images), accuracy(features[way], images)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=256)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--models", nargs="+", default=["resnet50.a1_in1k", "facebook/dinov2-small"])
    given = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        images = Path(scratch, "images")
        copy_sample(given.data, given.images, images)
        rows = [row for name in given.models for row in measure(name, images, given.repeats)]
    titles = ["Model", "Ours in", "Plain loop, CPU s", "Ours, CPU s", "Times as fast", "Median difference"]
    titles += ["Plain loop, accuracy", "Ours"]
    print(markdown(titles, rows))
    print(f"\n{given.images} images at {SIZE} px; median (range) of {given.repeats} interleaved repeats; {machine()}")


if __name__ == "__main__":
    main()
