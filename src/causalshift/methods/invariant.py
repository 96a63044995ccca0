"""A cut of a method that is trained already, with the evidence of what it did. `invariant` is the causal model's."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from causalshift.execution.cache import cached
from causalshift.execution.jobs import run_jobs
from causalshift.execution.runtime import Runtime
from causalshift.files import write_json
from causalshift.keys import cache_key
from causalshift.methods.candidates import Candidate, candidates
from causalshift.methods.choosing import uncut_notes
from causalshift.methods.method import Method, selection_name
from causalshift.methods.study import Study
from causalshift.methods.trained import Chosen, Trained
from causalshift.shortcuts.evidence import describe_cut, environment_edges
from causalshift.training.trainer import train

FORMAT = 1


def cut_after(method: Method, uncut: Trained, studies: Sequence[Study], runtime: Runtime) -> Trained:
    """Each winning draw of `uncut` is trained again under the cut. Where that changes nothing, its fit stands."""
    fits, missing, notes = [], {}, []
    for study in studies:
        for start in (fit for fit in uncut.fits if fit.holdout == study.split.name):
            candidate = next(each for each in candidates(method, study, start.seed, runtime) if each.draw == start.draw)
            given = study.detection(start.seed), start.record()["key"], candidate.fit().key
            target = runtime.path("cuts", cache_key([__name__], *given))
            fits.append(Chosen(target, method.name, start.holdout, start.seed, start.draw))
            notes += uncut_notes(method, study, start.seed)
            if candidate.cut.strength and given[1] == given[2]:
                notes.append(f"{method.name} is the same fit as {start.method}, which cuts what was found.")
            if not target.is_dir():
                missing[candidate] = target, partial(_make, candidate, start, target.name)
    for note in (notes := list(dict.fromkeys(notes))):
        runtime.notify(note)
    run_jobs(cached, list(missing.values()), runtime, method.name, missing)
    return Trained(method.name, selection_name("score"), fits, notes)


def _make(candidate: Candidate, start: Chosen, key: str, folder: Path) -> None:
    source, detection, cut = candidate.study.source(), candidate.study.detection(candidate.seed), candidate.cut
    fit, cues = candidate.fit(), detection.attributes()[0]
    fitted = train(fit) if cut.strength and fit.key != start.record()["key"] else start
    fitted.copy(folder)
    known = (cut.strength or detection.repaired or detection.columns) and not candidate.plan.phases[
        -1
    ].modules.on_factors
    models = {start.method: start, candidate.method: fitted} if known else {}
    edges = {name: environment_edges(source, cues, each, candidate.runtime.device) for name, each in models.items()}
    record = {"format": FORMAT, "key": key, "cut": bool(cut.strength), "name": cut.name, **asdict(cut)}
    record |= {"environment_edges": edges} | (describe_cut(source, cues, cut, folder) if cut.strength else {})
    write_json(folder / "cut.json", record)
