"""Draw reports/figures: the charts of the results, and the evidence on a shortcut for each split."""

from pathlib import Path

import pandas as pd

from causalshift.config.names import ABLATION
from causalshift.config.training import INFERRED
from causalshift.data.store.pixels import PixelStore
from causalshift.data.store.prepared import Split, source_rows
from causalshift.data.store.texts import TextStore
from causalshift.files import read_json
from causalshift.keys import slug
from causalshift.reports import bias_pictures, charts, cut_pictures
from causalshift.reports.gallery import Gallery, open_gallery
from causalshift.reports.wording import by_seed, with_cost
from causalshift.shortcuts.cut import Trial
from causalshift.stages import layout
from causalshift.stages.artifacts.environments import read_agreement, read_environments, read_finding
from causalshift.stages.artifacts.evaluated import Evaluated
from causalshift.stages.artifacts.models import FORMAT, read_method

# Charts of all splits together are filed under this one.
OVERALL = Split("", ".", (), ())
CHARTED = {"score": "Balanced score (source)", "accuracy": "Test accuracy", "worst_group": "Test worst group"}
WAYS = {
    "inferred": "Examples that agree with the inferred cue, and those that contradict it.",
    "eiil": "EIIL's closed form: the split by the sign of the reference model's IRM gradient.",
    "eiil_mlp": "EIIL's MLP form: soft assignments that raise the reference model's IRM penalty.",
    "clusters": "k-means on the reference model's latents, the naive baseline.",
}


def draw_figures(run: Evaluated, out: Path) -> None:
    with open_gallery(out / "results") as results, open_gallery(out / "shortcut") as shortcut:
        _overall(run, results)
        for split in run.splits:
            _training(run, split, results)
            _environments(run, split, shortcut)
            _cut(run, split, shortcut)
    with open_gallery(out / "bias") as bias:
        for split in run.splits if run.biases else ():
            bias_pictures.add_pictures(run, split, bias)


def _overall(run: Evaluated, gallery: Gallery) -> None:
    seeds = by_seed(run.results)
    rows = seeds["method"].isin(ABLATION)
    chart = charts.methods_chart(seeds[~rows], with_cost(seeds, CHARTED), run.verdict["ship"])
    caption = "Bars are means and dots are seeds. The method to ship is orange; only the left panel had a say in it."
    gallery.add(OVERALL, "comparison", chart, "Comparison", caption)
    if rows.any():
        chart = charts.methods_chart(pd.concat([seeds[rows], seeds[seeds["method"] == "causal"]]), CHARTED, None)
        gallery.add(OVERALL, "ablation", chart, "Ablation", "Bars are means and dots are seeds.")


def _training(run: Evaluated, split: Split, gallery: Gallery) -> None:
    ship = run.verdict_of(split)["ship"]
    details = [each for each in run.about["details"] if (each["method"], each["holdout"]) == (ship, split.name)]
    caption = f"Test examples, seed {run.seeds[0]}. A dot's area follows the number of examples at that confidence."
    for name in run.test_sets(split):
        chart = charts.errors_chart([each for each in details if name in (None, each["test_set"])])
        stem, where = (f"errors-{slug(name)}", f" on {name}") if name else ("errors", "")
        gallery.add(split, stem, chart, f"Where {ship} goes wrong{where}", caption)
    curves = run.curves[(run.curves["holdout"] == split.name) & ~run.curves["method"].isin(ABLATION)]
    steps = run.results[run.results["holdout"] == split.name].groupby("method")["step"].agg(list).to_dict()
    caption = (
        "Source validation data; bands run from the lowest seed to the highest. A worst group that falls while the "
        "mean holds is a small group being overfitted."
    )
    gallery.add(split, "curves", charts.curves_chart(curves, steps), "Validation curves", caption)


def _environments(run: Evaluated, split: Split, gallery: Gallery) -> None:
    seed, rows = run.seeds[0], source_rows(layout.PREPARED, split)
    store = TextStore(layout.PREPARED) if run.reads_text else PixelStore(layout.PREPARED)
    table, agreement, finding = read_environments(split, seed), read_agreement(split), read_finding(split, seed)
    if finding["columns"]:
        picture = cut_pictures.environments_picture(rows, table["environment"], store)
        gallery.add(split, "given", picture, "Given environments", f"The values of {', '.join(finding['columns'])}.")
    if bias := finding.get("bias"):
        caption = f"Source examples whose label is the one that {bias['name']} points to, and those with another."
        picture = cut_pictures.environments_picture(rows, table["environment"], store)
        gallery.add(split, "bias", picture, "Environments from the bias", caption)
    shown = {*run.about["inferred"], *["inferred"] * run.about["searched"]} - ({"inferred"} if bias else set())
    for way in (name for name in INFERRED if name in shown):
        caption = WAYS[way] + ("" if way == "inferred" else f" Seed {seed}.")
        if (alike := agreement["agreement"][way]) is not None:
            caption += f" Between seeds its adjusted Rand index is {alike:.2f}, where 1 is the same split and 0 chance."
        if warning := agreement["warnings"].get(way):
            caption += f" Warning: this split may mean nothing, as {warning}."
        picture = cut_pictures.environments_picture(rows, table[way], store)
        gallery.add(
            split, way, picture, f"Inferred environments: {way}" if way != "inferred" else "Inferred cue", caption
        )


def _cut(run: Evaluated, split: Split, gallery: Gallery) -> None:
    invariant = read_method("invariant")
    fit = None if invariant.passes_on else invariant.find(split.name, run.seeds[0])
    cut = read_json(fit.folder / "cut.json", FORMAT) if fit else {"name": None}
    if trials := [Trial(**each) for each in read_finding(split, run.seeds[0])["trials"]]:
        caption = "Short trials on source data, each example scored by a model that did not see it."
        caption += f" invariant's choice: {cut['name']}." if fit else ""
        gallery.add(split, "trade-off", cut_pictures.trade_off_chart(trials, cut["name"]), "The trade-off", caption)
    if fit and cut["cut"] and run.reads_text:
        gallery.note("The pictures of what was cut are made of pixels, so texts have none.")
    elif fit and cut["cut"]:
        pixels = PixelStore(layout.PREPARED)
        if "before" in cut:
            caption = "Training examples under another cue, with their labels kept."
            if "nearest" in cut:
                caption += " The swap is made on features, so the real image nearest to each result stands in for it."
            gallery.add(split, "swap", cut_pictures.swap_picture(cut, fit.folder, pixels), "The swap", caption)
        if cut["directions"]:
            caption = "The examples at the two ends of each direction in which the cue moves an input, with its share."
            picture = cut_pictures.directions_picture(cut["directions"], pixels)
            gallery.add(split, "directions", picture, "What was cut", caption)
