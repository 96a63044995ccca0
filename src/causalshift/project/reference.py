"""The reference that an export of a project's model carries."""

from functools import partial

import numpy as np
import torch

from causalshift.config.shortcuts import EnvironmentOptions
from causalshift.data.unlabelled import MIN_ROWS
from causalshift.deployment.reference import Reference, summarise
from causalshift.detect.finding import Detection
from causalshift.execution.runtime import one_thread
from causalshift.inputs.dataset import LazyRows, dataset_of
from causalshift.inputs.source import Source
from causalshift.shipping.classifier import Classifier
from causalshift.training.fitted import Fitted

# A trained network reads at most so many validation examples again.
MAX_EMBEDDED = 4000


def reference_of(
    source: Source, fit: Fitted, detection: Detection, options: EnvironmentOptions, classifier: Classifier
) -> Reference | None:
    """In the features that the export's head reads. Where those were trained, they flatter the training rows, and only
    the validation rows are summed up.
    """
    inputs, val, said = source.inputs, source.val.numpy(), fit.validation()["predictions"].astype(int)
    dataset = partial(
        dataset_of, classes=source.split.classes, kind=inputs.kind, originals=inputs.originals, array_kind=options.kind
    )
    if inputs.trunk == "features" and not inputs.tuned:
        features = LazyRows(lambda rows: inputs[torch.from_numpy(rows)].numpy(), (len(inputs), *inputs.shape))
        data = dataset(source.rows, features=features)
    else:
        rows, said = val[:: 1 + len(val) // MAX_EMBEDDED], said[:: 1 + len(val) // MAX_EMBEDDED]
        own = source.rows.iloc[rows].assign(part="train").reset_index(drop=True)
        data, val = (
            dataset(own, features=classifier.seen(inputs.originals, own["key"].tolist())[0]),
            np.arange(len(rows)),
        )
        table = detection.table.iloc[rows].reset_index(drop=True) if len(detection.table) else detection.table
        detection = detection.model_copy(update={"table": table})
    if len(np.unique(data.groups[data.trains])) < MIN_ROWS or not len(val):
        return None
    with one_thread():
        return summarise(data, detection, options).for_model(
            said, val, classifier.model.first_layer.weight.any(0).cpu().numpy()
        )
