"""The evaluate stage: score every chosen model, and write the tables and the verdict."""

import itertools
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from causalshift.config.names import CHAIN, FOR_DEPLOYMENT, INVARIANT
from causalshift.config.params import Params
from causalshift.data.store.arrays import Store
from causalshift.data.store.csv_files import write_csv
from causalshift.data.store.features import read_description
from causalshift.data.store.prepared import FORMAT, deployment_rows, source_rows
from causalshift.data.unlabelled import COPIES
from causalshift.evaluation.checked import Checked, recorded
from causalshift.evaluation.results import Results, SplitResults, headline_rows
from causalshift.evaluation.scoring import Scorer, score_methods
from causalshift.evaluation.verdict import decide
from causalshift.execution.runtime import Runtime
from causalshift.files import atomic_folder, read_json
from causalshift.inputs.kinds.registry import prepared_kind
from causalshift.methods.study import Study
from causalshift.reports import deployment_verdict, wording
from causalshift.reports.answer import Case
from causalshift.stages import layout
from causalshift.stages.artifacts.deployment import read_adjusted, read_check
from causalshift.stages.artifacts.evaluated import predictions_file, write_results
from causalshift.stages.artifacts.examples import load_held_out, load_studies
from causalshift.stages.artifacts.models import read_method
from causalshift.stages.options import debiased, method_of
from causalshift.words import short_name


def run(params: Params, runtime: Runtime) -> None:
    methods, studies = list(map(read_method, params.methods)), load_studies()
    repaired = [read_method(FOR_DEPLOYMENT)] if params.deploys else []
    scores = [
        score_methods([*methods, *repaired], study, partial(_scorer, params, study), runtime) for study in studies
    ]
    with atomic_folder(layout.REPORTS / "predictions") as out:
        for study, found in zip(studies, scores, strict=True):
            for fit in itertools.chain(*found.values()):
                write_csv(fit.predictions, out / predictions_file(study.split, fit.method, fit.seed), bom=True)

    fits = [fit for method in methods for found in scores for fit in found.get(method.name, ())]
    results = Results.of(fits)
    if for_deployment := [fit for found in scores for fit in found.pop(FOR_DEPLOYMENT, ())]:
        results.saw_deployment = Results.of(for_deployment).table
    notes = [f"{name} is off, so `causal` lacks that module." for name in CHAIN if name not in params.chain]
    notes += [*read_description(layout.FEATURES).get("notes", ()), *(note for each in methods for note in each.notes)]
    notes += wording.rule_notes(params.search.rules, params.data.val_fraction, results.table)
    notes += dict.fromkeys(f"{fit.method}: {warning}" for fit in fits for warning in fit.warnings)
    details = [detail for fit in fits for detail in fit.details if fit.seed == params.seeds[0]]
    results.about = {"notes": notes, **_about(params), "details": details}

    detections = [study.detection(params.seeds[0]) for study in studies]
    compared = [method_of(params, name) for name in params.methods]
    sources = [source_rows(layout.PREPARED, study.split) for study in studies]
    dataset = read_json(layout.PREPARED / "dataset.json", FORMAT)
    leaks, copies = dataset.get("leaks", {}), [note for note in dataset.get("notes", ()) if note.startswith(COPIES)]

    def verdict(places: slice) -> dict[str, Any]:
        own, held = detections[places], [study.split.name for study in studies[places]]
        rows, groups = (each[each["holdout"].isin(held)] for each in (results.headline, results.groups))
        repairs = INVARIANT in params.methods and any(each.cut(params.invariant).strength for each in own)
        choice = decide(scores[places], own, compared)
        case = Case(choice, own, rows, params.enable.environments, repairs)
        warnings = [leak for name in held for leak in leaks.get(name, ())] + wording.one_class(scores[places])
        said = wording.verdict(case, groups, results.about, list(dict.fromkeys(warnings))) | recorded(None)
        if not params.deploys:
            return said
        adjusted = [read_adjusted(study.split, params.seeds[0]) for study in studies[places]]
        case = replace(case, detections=adjusted)
        split = next(
            study.split for study, each in zip(studies[places], adjusted, strict=True) if each is case.detection
        )
        repair = results.saw_deployment[results.saw_deployment["holdout"].isin(held)]
        return deployment_verdict.added(said, case, read_check(split, choice.ship), headline_rows(repair), copies)

    each = [{"holdout": study.split.name} | verdict(slice(at, at + 1)) for at, study in enumerate(studies)]
    results.verdict = verdict(slice(None)) | {"splits": each}
    results.splits = list(map(SplitResults, (study.split for study in studies), sources, detections))
    for one, own in zip(results.splits, each, strict=True) if params.deploys else ():
        rows, kind = deployment_rows(layout.PREPARED), prepared_kind(layout.PREPARED)
        one.checked = Checked(read_check(one.split, own["ship"]), one.split.classes, rows, kind, Store())
    write_results(results)


def _scorer(params: Params, study: Study, oracle: bool, device: str) -> Scorer:
    return Scorer(study, load_held_out(study.split), params.data, params.evaluate.groups, oracle, device)


def _about(params: Params) -> dict[str, Any]:
    """How the run was set up, without this machine's folders."""
    data, backbone = params.data.generator_name or Path(params.data.source).name, short_name(params.backbone.name)
    places = {model: place for place, model in enumerate(params.bias.models)}
    return {
        "seeds": params.seeds,
        "groups": params.evaluate.groups,
        "chain": params.chain,
        "searched": params.enable.environments,
        "inferred": params.inferred,
        "biases": params.biases,
        "debiased": {name: each | {"model": places.get(each["model"])} for name, each in debiased(params).items()},
        "deploys": params.deploys,
        "on_factors": params.disentangle.prior == "independent",
        "named_tests": list(params.data.tests),
        "setup": {"tuned": bool(params.backbone.tune), "data": data, "backbone": backbone, "steps": params.train.steps},
    }
