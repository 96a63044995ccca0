"""The report stage: the charts, and the page."""

from safetensors.numpy import load_file

from causalshift.config.bias import PRIOR
from causalshift.config.names import BASELINE, INVARIANT
from causalshift.config.params import Params
from causalshift.data.store.csv_files import read_csv
from causalshift.data.store.prepared import FORMAT, Split, deployment_rows, read_splits, source_rows, test_rows
from causalshift.evaluation.checked import Checked
from causalshift.evaluation.results import Results, SplitResults
from causalshift.execution.runtime import Runtime
from causalshift.files import atomic_folder, read_json, write_text
from causalshift.inputs.kinds.registry import prepared_kind
from causalshift.reports.blocks import Gallery, Picture
from causalshift.reports.page import draw_panels, page
from causalshift.stages import layout
from causalshift.stages.artifacts.biases import read_summary
from causalshift.stages.artifacts.deployment import read_adjusted, read_check
from causalshift.stages.artifacts.environments import read_between_seeds, read_detection
from causalshift.stages.artifacts.evaluated import predictions_file, read_results
from causalshift.stages.artifacts.galleries import read_gallery, write_gallery
from causalshift.stages.artifacts.models import read_cut, read_method

GALLERIES = {"cam": "cam", "graph": "graphs", "tsne": "tsne"}


def run(params: Params, runtime: Runtime) -> None:
    results, kind = read_results(), prepared_kind(layout.PREPARED)
    results.kind, results.originals = kind, kind.store(layout.PREPARED)
    results.dataset = read_json(layout.PREPARED / "dataset.json", FORMAT)
    results.splits = [_read_split(split, results) for split in read_splits(layout.PREPARED)]
    results.galleries = {name: read_gallery(layout.REPORTS / folder) for name, folder in GALLERIES.items()}
    panels = draw_panels(results)

    figures = {name: Gallery() for name in ("results", "shortcut", "bias")}
    for panel in (panel for panel in panels if panel.id not in GALLERIES):
        figures.get(panel.id, figures["results"]).pictures += [
            each for each in panel.blocks if isinstance(each, Picture)
        ]
    with atomic_folder(layout.REPORTS / "figures") as out:
        for name, gallery in figures.items():
            write_gallery(gallery, out / name)
    write_text(layout.REPORTS / "index.html", page(results, panels))


def _read_split(split: Split, results: Results) -> SplitResults:
    seed, about = results.seeds[0], results.about
    found = SplitResults(
        split, source_rows(layout.PREPARED, split), read_detection(split, seed), read_between_seeds(split)
    )
    found.biases = [read_summary(split, name) for name in about["biases"] if name != PRIOR]
    found.cut = read_cut(fit := read_method(INVARIANT).find(split.name, seed))
    if fit and (fit.folder / "swap.safetensors").is_file():
        found.swapped = load_file(fit.folder / "swap.safetensors")["after"]
    if about.get("deploys") and results.kind:
        check, rows = read_check(split, results.verdict_of(split)["ship"]), deployment_rows(layout.PREPARED)
        found.checked = Checked(check, split.classes, rows, results.kind, results.originals)
        found.adjusted = read_adjusted(split, seed)
    for method in (BASELINE, *about["debiased"]) if about["debiased"] else ():
        if (file := layout.REPORTS / "predictions" / predictions_file(split, method, seed)).is_file():
            keys = test_rows(layout.PREPARED, split)[["test_set", "id", "key"]]
            found.predictions[method] = read_csv(file).merge(keys, how="left")
    return found
