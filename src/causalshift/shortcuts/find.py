"""Detections for some splits and seeds, each made once and kept in the work folder."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from causalshift.detect.biases import NamedBias
from causalshift.execution.cache import cached
from causalshift.execution.jobs import run_jobs
from causalshift.execution.runtime import Runtime
from causalshift.inputs.source import Load
from causalshift.keys import cache_key
from causalshift.shortcuts.groups import complete
from causalshift.shortcuts.options import Detecting
from causalshift.shortcuts.search import search_split
from causalshift.shortcuts.stored import SplitDetection
from causalshift.training.fit import Fit


def find(
    search: Detecting, sources: Sequence[tuple[Load, Sequence[NamedBias]]], seeds: Sequence[int], runtime: Runtime
) -> list[list[SplitDetection]]:
    """For each source, a detection for each seed."""
    jobs, names = [], []
    for load, biases in sources:
        source = load()
        # A plain fit's key covers the data, the network, the budget and an `erm` that a plugin replaced.
        given = Fit(search.plan, source, 0, runtime).key, search.environments, search.overrides, search.enabled
        key = cache_key([__name__], given, [bias.digest for bias in biases])
        searched = cached(runtime.path("environments", key), partial(_search, search, load, biases, runtime))
        for seed in seeds:
            target = runtime.path("environments", cache_key([], key, seed, search.other_groups))
            jobs.append((target, searched, search, load, seed, runtime))
            names.append(f"environments (seed {seed}, held out: {source.split.name})")
    missing = {name: job for name, job in zip(names, jobs, strict=True) if not job[0].is_dir()}
    run_jobs(_complete, list(missing.values()), runtime, "environments", missing)
    found = (SplitDetection.load(target / "detection") for target, *_ in jobs)
    return [list(islice(found, len(seeds))) for _ in sources]


def _search(search: Detecting, load: Load, biases: Sequence[NamedBias], runtime: Runtime, folder: Path) -> None:
    search_split(search, load, biases, runtime).save(folder / "detection")


def _complete(target: Path, searched: Path, search: Detecting, load: Load, seed: int, runtime: Runtime) -> None:
    found = SplitDetection.load(searched / "detection").model_copy(update={"keys": [searched.name, target.name]})
    plain = Fit(search.plan, load(), seed, runtime)
    cached(target, lambda folder: complete(found, plain, search).save(folder / "detection"))
