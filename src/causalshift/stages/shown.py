"""Which models the cam and tsne stages draw."""

from causalshift.config.names import BASELINE, CAUSAL, INVARIANT
from causalshift.config.params import Params
from causalshift.data.store.prepared import Split
from causalshift.methods.trained import Chosen
from causalshift.reports.blocks import Gallery
from causalshift.stages.artifacts.models import read_method


def shown_fits(params: Params, split: Split, gallery: Gallery) -> list[Chosen]:
    """The first seed's ERM, causal and invariant models, as far as they exist."""
    baseline = _baseline(params)
    if baseline is None:
        gallery.note("No entry under compare is plain ERM, so the pictures have no baseline.")
    fits = []
    for name in (baseline, CAUSAL, INVARIANT):
        if name is not None and name in params.methods:
            if fit := read_method(name).find(split.name, params.seeds[0]):
                fits.append(fit)
            else:
                gallery.note(f"{name} has no model with {split.name} held out, so it is not drawn.")
    return fits


def _baseline(params: Params) -> str | None:
    plain = [
        name
        for name, method in params.compared.items()
        if method.objective == "erm" and not (method.modules or method.then or method.oracle) and method.cut == "off"
    ]
    return BASELINE if BASELINE in params.compared else next(iter(plain), None)
