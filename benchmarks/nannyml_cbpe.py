"""NannyML's estimate of accuracy, for benchmarks/deployment.py. It runs in a Python of its own.

    python benchmarks/nannyml_cbpe.py FOLDER

Each .npz there has `labels`, `source` and `deployment`: classes [n], and probabilities [n, K] and [m, K].
"""

import json
import sys
import warnings
from pathlib import Path

import nannyml
import numpy as np
import pandas as pd


def estimate(labels: np.ndarray, source: np.ndarray, deployment: np.ndarray) -> float:
    classes = range(source.shape[1])

    def frame(chances: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(chances, columns=[f"p{each}" for each in classes]).assign(said=chances.argmax(1))

    estimator = nannyml.CBPE(
        metrics=["accuracy"],
        y_pred="said",
        y_pred_proba="p1" if len(classes) == 2 else {each: f"p{each}" for each in classes},
        y_true="label",
        problem_type="classification_binary" if len(classes) == 2 else "classification_multiclass",
        chunk_number=1,
    )
    found = estimator.fit(frame(source).assign(label=labels)).estimate(frame(deployment))
    return float(found.filter(period="analysis").to_df()["accuracy", "value"].iloc[0])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps({file.stem: estimate(**np.load(file)) for file in sorted(Path(sys.argv[1]).glob("*.npz"))}))
