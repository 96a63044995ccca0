"""A program on the public API. It prints what the text export in the current folder says."""

import json

import causalshift

model = causalshift.load("text-export", device="cpu")
pairs = [("the cat left the barn today .", "a cat is not in the barn"), ("the dog entered the town", "a dog is indeed")]
table = model.predict(pairs, probabilities=True)
scores = model.evaluate("symmetric.jsonl", by="cue")
try:
    model.predict(["one text"])
except causalshift.CausalShiftError:
    print(json.dumps({"classes": model.classes, "table": table.to_dict("list"), "accuracy": scores["accuracy"]}))
