"""A training run of causalshift against a plain transformers loop padded to 128 tokens.

    python benchmarks/text_speed.py train.jsonl.gz

The data is FEVER's: JSON Lines with evidence, claim and label. Each side has its own process and one thread, and the
same encoder, dropout, examples, batch size and steps. Imports are not timed. Tokenising, loading the encoder,
training, one pass over the validation rows and saving are.
"""

import argparse
import contextlib
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch
from runs import machine, markdown
from transformers import AutoTokenizer, BertForSequenceClassification

from causalshift.config.params import load_params
from causalshift.data.store.prepared import read_splits, source_rows
from causalshift.data.store.texts import TextStore
from causalshift.methods.candidates import candidates
from causalshift.pipeline import run_stage
from causalshift.project import init as project
from causalshift.stages import layout
from causalshift.stages.artifacts.examples import load_studies
from causalshift.stages.options import method_of
from causalshift.stages.runtime import project_runtime
from causalshift.training.trainer import train

TOKENS = 128


def ours(precision: str) -> None:
    run_stage("embed")
    params = load_params()
    params = params.model_copy(update={"train": params.train.model_copy(update={"precision": precision})})
    train(candidates(method_of(params, "erm"), load_studies()[0], 0, project_runtime(params))[0].fit())


def plain(precision: str) -> None:
    params, split = load_params(), read_splits(layout.PREPARED)[0]
    rows, size = source_rows(layout.PREPARED, split).sample(frac=1, random_state=0), params.train.batch_size
    tokenizer, store = AutoTokenizer.from_pretrained(params.backbone.name), TextStore(layout.PREPARED)
    rates = dict.fromkeys(("hidden_dropout_prob", "attention_probs_dropout_prob"), params.backbone.text_dropout)
    model = BertForSequenceClassification.from_pretrained(params.backbone.name, num_labels=len(split.classes), **rates)
    model.train()
    optimizer = torch.optim.AdamW(model.parameters(), params.train.learning_rate, fused=True)

    def loss(batch: Any) -> torch.Tensor:
        fields = map(list, zip(*store.take(batch["key"]), strict=True))
        coded = tokenizer(*fields, padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            return model(**coded, labels=torch.tensor([split.classes.index(each) for each in batch["label"]])).loss

    training, validation = rows[rows["part"] == "train"], rows[rows["part"] == "val"]
    for step in range(params.train.steps):
        optimizer.zero_grad()
        loss(training.take([(step * size + place) % len(training) for place in range(size)])).backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        for start in range(0, len(validation), size):
            loss(validation[start : start + size])
    model.save_pretrained("plain")


def timed(side: str, precision: str, folder: Path) -> tuple[float, float]:
    """CPU seconds, and the process's peak memory in GB."""
    torch.set_num_threads(1)
    with contextlib.chdir(folder):
        start = time.process_time()
        {"causalshift": ours, "plain": plain}[side](precision)
        return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--precisions", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--dropout", type=float, default=0.0)
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    os.environ.pop("CAUSALSHIFT_WORK", None)
    # One pass over the training rows, as in the presets.
    settings = [f"train.steps={options.steps}", f"data.sample={32 * options.steps}", "train.batch_size=32"]
    settings += ["data.val_fraction=0.005", "data.test_fraction=0.001", "train.checks=1", "run.device=cpu"]
    settings.append(f"backbone.text_dropout={options.dropout}")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        project.init(Path(folder), "fever", options.data, [*settings, "compare.erm.train.select=last"])
        with contextlib.chdir(folder):
            run_stage("prepare")
        for precision in options.precisions:
            found = {}
            for side in ("plain", "causalshift"):
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    seconds, memory = found[side] = pool.submit(timed, side, precision, Path(folder)).result()
                rows.append([side, precision, f"{seconds:.1f}", f"{found['plain'][0] / seconds:.2f}", f"{memory:.2f}"])
    print(markdown(["loop", "precision", "CPU seconds", "speed", "peak GB"], rows))
    print(f"\n{options.steps} steps of 32 pairs, dropout {options.dropout}; {machine()}.")


if __name__ == "__main__":
    main()
