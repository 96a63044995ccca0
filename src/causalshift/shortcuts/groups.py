"""What each seed's reference model adds to a detection: EIIL's splits, clusters, and a diagnosis of the columns."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from causalshift.data.store.prepared import META
from causalshift.detect.result import has_enough
from causalshift.inputs.source import Source
from causalshift.objectives.irm import scale_gradients
from causalshift.shortcuts import diagnosis, eiil, probes
from causalshift.shortcuts.options import Detecting
from causalshift.shortcuts.stored import AGREES, CONTRADICTS, SplitDetection
from causalshift.training.fit import Fit
from causalshift.training.state import seed_torch
from causalshift.training.trainer import train

MOST_DIAGNOSED_VALUES = 100


def complete(detection: SplitDetection, plain: Fit, search: Detecting) -> SplitDetection:
    """With too few examples for a reference model, each of `search.other_groups` is one environment."""
    table, source, diagnosed = detection.table, plain.source, []
    if (search.enabled or search.other_groups) and has_enough(source.groups, source.train.numpy()):
        logits, first_fold = probes.reference(plain)
        table = table.assign(**{way: _groups(way, plain, logits, first_fold) for way in search.other_groups})
        diagnosed = _diagnose(source, logits, table, bool(detection.repaired))
    else:
        logits = torch.zeros(len(table), len(source.split.classes))
        table = table.assign(**dict.fromkeys(search.other_groups, AGREES))
    confidence = logits.softmax(1).amax(1).numpy()
    ways = ("inferred", *search.other_groups)
    warnings = {way: diagnosis.split_warning(table[way].to_numpy(), confidence) for way in ways}
    return detection.model_copy(update={"table": table, "diagnosis": diagnosed, "warnings": warnings})


def between_seeds(detections: Sequence[SplitDetection]) -> dict[str, Any]:
    """For each way of inferring environments: how far the seeds agree, and why it may mean nothing."""
    tables, agreement, warnings = [detection.table for detection in detections], {}, {}
    for name in detections[0].warnings:
        seeded = [] if name == "inferred" else tables
        pairs = [adjusted_rand_score(one[name], other[name]) for one, other in combinations(seeded, 2)]
        agreement[name] = float(np.mean(pairs)) if pairs else None
        if found := next(filter(None, (detection.warnings[name] for detection in detections)), None):
            warnings[name] = found
        elif pairs and np.mean(pairs) < diagnosis.RANDOM_AGREEMENT:
            warnings[name] = f"it is close to random, with an adjusted Rand index of {np.mean(pairs):.2f} between seeds"
    if not any(detection.columns or detection.findings for detection in detections):
        cause = "the bias gives nothing away" if detections[0].bias else "no shortcut was found"
        warnings.setdefault("inferred", f"{cause}, so it only sets the hard examples apart")
    return {"agreement": agreement, "warnings": warnings}


def _groups(way: str, plain: Fit, logits: torch.Tensor, first_fold: Fit) -> np.ndarray:
    source, seed = plain.source, plain.seed
    gradients = scale_gradients(logits, source.labels)
    if way == "eiil":
        return np.where(eiil.split_in_two(gradients).numpy(), CONTRADICTS, AGREES)
    latents = source.inputs.map(train(first_fold).model(plain.device).latents, device=plain.device)
    if way == "eiil_mlp":
        seed_torch(torch.device("cpu"), seed, 3)
        codes = eiil.split_by_mlp(latents, source.labels, gradients, plain.plan.train.learning_rate / 10).numpy()
    else:
        count = min(eiil.ENVIRONMENTS, len(latents.unique(dim=0)))
        codes = KMeans(count, n_init=1, random_state=seed).fit_predict(latents.numpy())
    return (codes + 1).astype(str)


def _candidate_columns(source: Source) -> dict[str, np.ndarray]:
    stored = [name for name in source.rows if name == "domain" or name.startswith(META)]
    usable = [name for name in stored if 1 < source.rows[name].nunique() <= MOST_DIAGNOSED_VALUES]
    return {name.removeprefix(META): pd.factorize(source.rows[name])[0] for name in usable}


def _diagnose(source: Source, logits: torch.Tensor, table: pd.DataFrame, shortcut: bool) -> list[dict[str, Any]]:
    losses = torch.nn.functional.cross_entropy(logits, source.labels, reduction="none").double().numpy()
    labels, found = source.labels.numpy(), []
    finest = diagnosis.explained_risk(losses, labels, table["environment"].to_numpy())[0] if shortcut else None
    for name, values in _candidate_columns(source).items():
        share, p = diagnosis.explained_risk(losses, labels, values)
        grain = diagnosis.grain(share, p, finest)
        found.append({"column": name, "environments": int(values.max()) + 1, "share": share, "grain": grain})
    return found
