"""Embedding from image files, beside a plain timm loop, in CPU seconds on one thread.

    python benchmarks/embed.py PACS [--images 256] [--repeats 3] [--models resnet18.a1_in1k resnet50.a1_in1k]

PACS is any folder of <domain>/<class>/<image>. Each side starts from the model's name and the files, and ends with
float32 features. Ours is the `prepare` and `embed` stages with an empty cache, so it also checks, hashes and stores
the pixels, and writes the features and the backbone.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from runs import machine, markdown
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode
from torchvision import transforms
from torchvision.datasets import ImageFolder

from causalshift.config.backbone import BackboneOptions
from causalshift.config.data import DataOptions
from causalshift.config.run import RunOptions
from causalshift.data.prepare import prepare
from causalshift.data.readers.images import read_image
from causalshift.data.store.features import FeatureStore
from causalshift.execution.runtime import Runtime
from causalshift.inputs.embed import embed
from causalshift.inputs.kinds.images import Images

SIZE = 224
PEER_BATCH = 32
KIND = Images(size=SIZE, resize="stretch")


def copy_sample(source: Path, count: int, to: Path) -> None:
    """Images spread evenly over the domains and classes, as <class>/<image>."""
    files = sorted(file for file in source.glob("*/*/*") if file.suffix.lower() in (".jpg", ".jpeg", ".png"))
    if len(files) < count:
        raise SystemExit(f"{source} has {len(files)} images as <domain>/<class>/<image>, and {count} are needed.")
    for number in range(count):
        file = files[number * len(files) // count]
        (to / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, to / file.parent.name / f"{number}{file.suffix}")


def plain_loop(name: str, images: Path) -> np.ndarray:
    model = timm.create_model(name, pretrained=True, num_classes=0).eval()
    card = timm.data.resolve_model_data_config(model)
    resize = transforms.Resize((SIZE, SIZE), transforms.InterpolationMode.BICUBIC)
    transform = transforms.Compose([resize, transforms.ToTensor(), transforms.Normalize(card["mean"], card["std"])])
    loader = DataLoader(ImageFolder(images, transform), PEER_BATCH)
    with torch.inference_mode():
        return torch.cat([model(batch) for batch, _ in loader]).numpy()


def stages(name: str, images: Path, folder: Path) -> None:
    options, runtime = DataOptions(source=str(images), holdout=(), size=SIZE), Runtime(folder, RunOptions(device="cpu"))
    for part in ("prepared", "features"):
        (folder / part).mkdir(parents=True)
    prepare(KIND, options, folder / "prepared", runtime.notify)
    embed(KIND, KIND.store(folder / "prepared"), BackboneOptions(name=f"timm/{name}"), folder / "features", runtime)


def largest_difference(peer: np.ndarray, images: Path, features: Path) -> float:
    """Relative to the features' norm, over images that both sides decode alike: the peer ignores transparency."""
    files = [Path(file) for file, _ in ImageFolder(images).samples]
    keys = [KIND.key(read_image(file, SIZE)) for file in files]
    plain = [np.array(Image.open(file).convert("RGB").resize((SIZE, SIZE), Image.Resampling.BICUBIC)) for file in files]
    alike = [key == KIND.key(pixels) for key, pixels in zip(keys, plain, strict=True)]
    store = FeatureStore(features, peer.shape[1])
    return float((np.linalg.norm(store.take(keys) - peer, axis=1) / np.linalg.norm(peer, axis=1))[alike].max())


def cpu_seconds(work: Callable[[], object]) -> float:
    before = time.process_time()
    work()
    return time.process_time() - before


def matmul_peak() -> float:
    """GFLOP/s of the best of several products, by torch's own BLAS and by oneDNN."""
    best = 0.0
    for side in (512, 1024, 2048):
        matrix = torch.randn(side, side)
        products = [partial(torch.mm, matrix, matrix)]
        if torch.backends.mkldnn.is_available():
            products.append(partial(torch.ops.mkldnn._linear_pointwise, matrix, matrix, None, "none", [], ""))
        best = max(best, *(2 * side**3 / cpu_seconds(product) / 1e9 for product in products * 2))
    return best


def gigaflops(name: str) -> float:
    """Of one image."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        timm.create_model(name, pretrained=True, num_classes=0).eval()(torch.zeros(1, 3, SIZE, SIZE))
    return counter.get_total_flops() / 1e9


def spread(values: Sequence[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def measure(name: str, images: Path, count: int, repeats: int) -> list[str]:
    work = gigaflops(name) * count  # this also downloads the weights, outside the timings
    theirs, ours, peaks, peer = [], [], [], []
    for repeat in range(repeats):
        folder = images.with_name(f"{name}-{repeat}")
        theirs.append(cpu_seconds(lambda: peer.append(plain_loop(name, images))))
        ours.append(cpu_seconds(partial(stages, name, images, folder)))
        peaks.append(matmul_peak())
    return [
        name,
        spread(theirs, 1),
        spread(ours, 1),
        spread([one / other for one, other in zip(theirs, ours, strict=True)], 2),
        spread([work / seconds for seconds in ours], 0),
        f"{max(peaks):.0f}",
        f"{work / statistics.median(ours) / max(peaks):.0%}",
        f"{largest_difference(peer[-1], images, folder / 'features'):.0e}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=256)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--models", nargs="+", default=["resnet18.a1_in1k", "resnet50.a1_in1k"])
    given = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        images = Path(scratch, "images")
        copy_sample(given.data, given.images, images)
        rows = [measure(name, images, given.images, given.repeats) for name in given.models]
    titles = ["Model", "timm, CPU s", "Ours, CPU s", "Speed-up", "GFLOP/s", "Matmul peak", "Of the peak", "Difference"]
    print(markdown(titles, rows))
    print(f"\n{given.images} images at {SIZE} px; median (range) of {given.repeats} interleaved repeats; {machine()}")


if __name__ == "__main__":
    main()
