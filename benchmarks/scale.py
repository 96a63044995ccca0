"""Time and memory of a whole `causalshift repro` as the number of image files grows.

    python benchmarks/scale.py FOLDER [--images 10000 100000]

The images are the default digits, repeated with noise so that no two are the same. Linux only.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from PIL import Image
from runs import machine, markdown

from causalshift.data.builtin.synthetic import generate
from causalshift.project import init as project

SETTINGS = ["data.generator=null", "seeds=[0]", "enable.ablation=false"]


def write_images(folder: Path, count: int) -> None:
    made, rng = generate("digits", 0, None), np.random.default_rng(0)
    homes = [folder / domain / label for domain, label in zip(made.rows["domain"], made.rows["label"], strict=True)]
    for home in set(homes):
        home.mkdir(parents=True)
    for number in range(count):
        pixels = made.pixels[number % len(homes)]
        noisy = pixels ^ rng.integers(4, size=pixels.shape, dtype=np.uint8)
        Image.fromarray(noisy).save(homes[number % len(homes)] / f"{number}.png", compress_level=1)


def measure(folder: Path) -> tuple[float, float]:
    """CPU seconds, and the peak in bytes of all processes' proportional memory together."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, peak = used(), 0
    with (folder / "log.txt").open("w") as log:
        run = psutil.Popen([sys.executable, "-m", "causalshift", "repro"], cwd=folder, stdout=log, stderr=log)
        while run.poll() is None:
            try:
                peak = max(peak, sum(each.memory_full_info().pss for each in (run, *run.children(recursive=True))))
            except psutil.Error:  # one ended between the listing and the reading
                continue
            time.sleep(0.2)
    if run.returncode:
        raise subprocess.CalledProcessError(run.returncode, f"causalshift repro; see {folder / 'log.txt'}")
    return used() - before, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a new folder for the images and the projects")
    parser.add_argument("--images", type=int, nargs="+", default=[10_000, 100_000])
    given = parser.parse_args()
    measured = {}
    for count in given.images:
        images, folder = given.folder / f"images-{count}", given.folder / f"project-{count}"
        write_images(images, count)
        project.init(folder, "digits", str(images), SETTINGS)
        measured[count] = measure(folder)
    first = measured[given.images[0]][0]
    rows = [
        [f"{count:,}", f"{seconds:.0f}", f"{seconds / first:.2f}", f"{peak / 1e9:.2f}"]
        for count, (seconds, peak) in measured.items()
    ]
    print(markdown(["images", "CPU seconds", "ratio", "peak memory, GB"], rows), machine(), sep="\n\n")


if __name__ == "__main__":
    main()
