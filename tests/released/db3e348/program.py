"""A user's script, written from the manual of release db3e348. It runs in the folder that files.zip unpacks to."""

import json

import numpy as np
import pandas as pd

import causalshift

X, table = np.load("x.npy"), pd.read_csv("labels.csv")
y, predictions = table["label"], np.where(X[:, 2] > 3.5, "yes", "no")

result = causalshift.audit(X, y, predictions, metadata={"scanner": table["scanner"]})
result.save("audit")
first = result.findings[0]
audited = {key: first[key] for key in ("name", "outcome", "origin", "contradicting")}
audited |= {"words": sorted(first["words"]), "class": first["class"] in ("no", "yes"), "gap": round(first["gap"], 2)}
audited |= {"ends": [first["usual"]["right"] == first["usual"]["examples"], first["rare"]["right"], first["error"] > 0]}

model = causalshift.RobustClassifier(keep=[], force=[], max_cost=None, steps=200, random_state=0)
model.fit(X, y, environments=table["scanner"])
model.save("again")
keys = ("name", "origin", "outcome", "ruling", "rows", "before", "after", "others", "gain", "error", "grew", "words", "collect")

printed = {
    "outcome": result.outcome,
    "audited": audited,
    "columns": list(result.examples),
    "contradicting": int((result.examples["scanner.contradicts"] > 0.5).sum()),
    "repaired": {key: model.findings_[0][key] for key in ("name", "outcome", "rows")},
    "keys": [key for key in keys if key in model.findings_[0]],
    "saved": causalshift.load("again").predict(X)["prediction"].tolist() == model.predict(X).tolist(),
    "export": causalshift.load("export").predict(X[:12]).round(4).to_dict("list"),
    "table": causalshift.load("table-export").predict(pd.read_csv("rows.csv")).round(4).to_dict("list"),
}
print(json.dumps(printed))
