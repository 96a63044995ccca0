"""What each speed device gains, in CPU seconds on one thread. It needs Linux, and Winograd's method needs AVX2.

    python benchmarks/devices.py [--backbone timm/resnet18.a1_in1k] [--batch 32] [--repeats 5]

A row of the first table is a float32 tuning step at 224 px, with one more device than the row above. The second is
what a stage spends before its work: in a new process, and as a client of the process that `repro` forks stages from.
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from unittest import mock

import torch
from runs import machine, markdown

from causalshift.config.backbone import BackboneOptions
from causalshift.execution.memory import keep_freed_memory
from causalshift.networks.backbone_sources import open_backbone
from causalshift.networks.tuning import prepare_tuning

SIZE = 224
DEVICES = ("none", "keeping freed memory", "Winograd's convolutions")
STARTS = {
    "a new process": "import causalshift.stages.compare, causalshift.training.process as process; process.set_up(())",
    "a client": "import causalshift.pipeline, causalshift.execution.forking",
}


@cache
def stepper(name: str, batch: int, devices: tuple[str, ...]) -> Callable[[], None]:
    """It changes its process for good."""
    if "keeping freed memory" in devices:
        keep_freed_memory()
    if "Winograd's convolutions" not in devices:
        mock.patch("causalshift.networks.winograd.pays", lambda *_: False).start()
    backbone = open_backbone(BackboneOptions(name=name), SIZE)
    prepare_tuning(backbone, True)
    optimizer = torch.optim.AdamW(backbone.train().parameters(), 1e-5, fused=True)
    pixels = torch.rand(batch, SIZE, SIZE, 3).permute(0, 3, 1, 2)

    def step() -> None:
        optimizer.zero_grad()
        backbone(pixels).square().mean().backward()
        optimizer.step()

    step()
    return step


def step_seconds(name: str, batch: int, devices: tuple[str, ...]) -> float:
    step = stepper(name, batch, devices)
    before = time.process_time()
    step()
    return time.process_time() - before


def start_seconds(program: str) -> float:
    """With the collector as a stage sets it."""
    program = f"import causalshift.pipeline; causalshift.pipeline.collect_seldom(); {program}"
    before = os.times()
    subprocess.run([sys.executable, "-c", program], check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def spread(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f}-{max(values):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backbone", default="timm/resnet18.a1_in1k")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    torch.set_num_threads(1)
    open_backbone(BackboneOptions(name=given.backbone), SIZE)  # so that each fork has the imports
    steps: list[list[float]] = [[] for _ in DEVICES]
    with ExitStack() as stack:
        workers = [stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("fork"))) for _ in DEVICES]
        for _ in range(given.repeats):
            for place, worker in enumerate(workers):
                job = worker.submit(step_seconds, given.backbone, given.batch, DEVICES[: place + 1])
                steps[place].append(job.result())
    rows = [[DEVICES[0], spread(steps[0]), ""]]
    for device, above, own in zip(DEVICES[1:], steps[:-1], steps[1:], strict=True):
        rows.append([device, spread(own), spread([one / other for one, other in zip(above, own, strict=True)])])
    print(markdown(["Device", "A step, CPU s", "Times as fast as the row above"], rows), end="\n\n")
    starts = [[name, f"{start_seconds(program):.2f}"] for name, program in STARTS.items()]
    print(markdown(["A stage that trains, as", "Its start, CPU s"], starts))
    print(f"\n{given.backbone}, {given.batch} images; median (range) of {given.repeats} interleaved steps; {machine()}")


if __name__ == "__main__":
    main()
