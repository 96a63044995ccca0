"""The fits among which a method chooses, and training many side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from causalshift.bias.debiasing import with_bias
from causalshift.data.names import in_order
from causalshift.execution.jobs import run_jobs
from causalshift.execution.runtime import Runtime
from causalshift.inputs.source import Source
from causalshift.methods.method import Method
from causalshift.methods.random_search import candidate_plans
from causalshift.methods.study import Study
from causalshift.mitigate.cut import NO_CUT, Cut
from causalshift.objectives.registry import objective_type
from causalshift.shortcuts.intervention import shortcuts_of
from causalshift.shortcuts.stored import SplitDetection
from causalshift.shortcuts.treatments import treatment
from causalshift.training.fit import Fit
from causalshift.training.fitted import AVERAGED, Fitted
from causalshift.training.plan import Plan
from causalshift.training.trainer import train


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fit by name, small enough to send to a worker. With `left_out`, that source domain only validates.

    One that is `on_inferred` environments would have compared domains, had there been several. Its `cut` holds from
    the first step, or from when M_CR joins if it is `cut_by_contrast`.
    """

    method: str
    plan: Plan
    study: Study
    seed: int
    runtime: Runtime
    draw: int = 0
    tried: dict[str, Any] = field(default_factory=dict)
    cut: Cut = NO_CUT
    left_out: str | None = None
    on_inferred: bool = False
    cut_by_contrast: bool = False

    def __str__(self) -> str:
        more = f", draw {self.draw}" * bool(self.draw) + f", validated on {self.left_out}" * bool(self.left_out)
        return f"{self.method} (held out: {self.study.split.name}, seed {self.seed}{more})"

    def plain_fit(self) -> Fit:
        """The fit without what it takes from a detection or a bias."""
        source = self.study.source()
        source = _without(source, self.left_out) if self.left_out else source
        return Fit(self.plan, source, self.seed, self.runtime, straight=bool(self.draw and source.inputs.tuned))

    def fit(self) -> Fit:
        fit = self.plain_fit()
        if self.plan.train.needs_environments or self.cut.strength:
            fit = replace(fit, environments=self.study.detection(self.seed).table)
        if self.plan.marks_shortcuts:
            fit = replace(fit, shortcuts=shortcuts_of(fit.source, self.study.detection(self.seed), self.cut))
        if self.cut.strength and not self.cut_by_contrast:
            fit = replace(fit, treatment=treatment(fit.source, self.study.detection(self.seed).attributes(), self.cut))
        bias = self.plan.bias
        return with_bias(fit, self.study.bias(bias[0]).opinion(bias[1])) if bias else fit

    @cached_property
    def fitted(self) -> Fitted:
        """Where it lies in the work folder, once it is trained."""
        return Fitted(self.fit().folder)

    @cached_property
    def inner(self) -> list["Candidate"]:
        """For each source domain, if there are several, the fit that tells how these settings do without seeing it."""
        source = self.study.source()
        domains = in_order(source.rows["domain"].iloc[source.train.numpy()].unique())
        return [replace(self, plan=self.plan.for_scores(), left_out=name) for name in domains if len(domains) > 1]


@lru_cache(maxsize=8)
def _without(source: Source, domain: str) -> Source:
    trains = source.rows["part"] == "train"
    return source.parted(np.where(trains, np.where(source.rows["domain"] == domain, "val", "train"), "unused"))


def uncut_candidates(
    method: Method, study: Study, seed: int, runtime: Runtime, phases: int | None = None
) -> list[Candidate]:
    plans = candidate_plans(method, seed)
    found = [
        Candidate(method.name, plan.first(phases), study, seed, runtime, draw, tried) for draw, tried, plan in plans
    ]
    return list(map(_with_groups, found))


def candidates(method: Method, study: Study, seed: int, runtime: Runtime, phases: int | None = None) -> list[Candidate]:
    """Where there is nothing to cut, they are those of the same method with no cut."""
    found = uncut_candidates(method, study, seed, runtime, phases)
    if method.entry.cut == "off" and not method.modules.intervenes:
        return found
    detection = study.detection(seed)
    if not (cut := method.cut(detection)).strength:
        return found
    # A named bias brings a treatment of its own, to which only a cut that was asked for is added.
    by_contrast = method.modules.intervenes and (method.entry.cut == "off" or not found[0].plan.bias)
    return [
        replace(each, cut=cut, cut_by_contrast=by_contrast, plan=_under_cut(method, each, detection)) for each in found
    ]


def _with_groups(candidate: Candidate) -> Candidate:
    plan, train = candidate.plan, candidate.plan.train
    if not plan.compares_groups or "domain" not in train.groups or set(train.groups) - {"domain", "label"}:
        return candidate
    source = candidate.study.source()
    if source.rows["domain"].iloc[source.train.numpy()].nunique() > 1:
        return candidate
    weighs = any(objective_type(phase.objective.name).weighs_groups for phase in plan.phases)
    changes: dict[str, Any] = {"groups": ("inferred", "label") if weighs else ("inferred",)}
    if not weighs and train.batches == "plain":  # a penalty needs the rare environment in every batch
        changes["batches"] = "balanced"
    return replace(
        candidate, plan=plan.model_copy(update={"train": train.model_copy(update=changes)}), on_inferred=True
    )


def _under_cut(method: Method, uncut: Candidate, detection: SplitDetection) -> Plan:
    """Plain accuracy would choose the checkpoint that leans most on the cue, and the cut draws its own batches."""
    train, changes = uncut.plan.train, dict[str, Any](batches="plain")
    if "select" not in method.entry.train and "train.select" not in uncut.tried:
        changes["select"] = "score" if detection.scores_cut else "last"
    if train.batches == "per_group":
        changes["batch_size"] = train.batch_size * uncut.fit().groups.nunique()
    train = train.model_copy(update=changes)
    return uncut.plan.model_copy(update={"train": train, "swad": method.swad_under(train)})


def train_all(
    several: Iterable[Candidate], runtime: Runtime, title: str, thinned: Iterable[Sequence[Candidate]] = ()
) -> None:
    """Train those that the work folder lacks, one split after another. `thinned` searches keep only their leaders."""
    rivals = {each: [rival.fitted for rival in search] for search in thinned for each in search}
    distinct = {each.fitted: each for each in sorted(several, key=lambda each: each.study.split.name)}
    missing = [each for fitted, each in distinct.items() if not fitted.folder.is_dir()]
    run_jobs(_train_among, [(each, rivals.get(each, ())) for each in missing], runtime, title, missing)


def _train_among(candidate: Candidate, search: Sequence[Fitted]) -> None:
    """What loses among the fits so far loses among all. The first stays whole, since the causal stages store it."""
    train(candidate.fit())
    for place in ("", AVERAGED):
        finished = [Fitted(each.folder / place) for each in search if (each.folder / place).is_dir()]
        kept = [max(finished, key=Fitted.rank), Fitted(search[0].folder / place)] if finished else []
        for each in finished:
            if each not in kept:
                each.thin()
