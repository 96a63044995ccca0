"""What a search works out before it looks at a model. Two models of one data set share it."""

from collections.abc import Sequence
from functools import cached_property

from causalshift.config.shortcuts import EnvironmentOptions
from causalshift.core.dataset import Dataset
from causalshift.detect.candidate import Candidate
from causalshift.detect.domains import Domains
from causalshift.detect.giveaway import giveaways
from causalshift.detect.latent import Latents
from causalshift.detect.probe import LinearProbe, Probe
from causalshift.detect.rest import RestOfTable
from causalshift.detect.trials import Trials


class Groundwork:
    """A giveaway stands among the `named` candidates as it was cut."""

    def __init__(self, data: Dataset, probe: Probe, options: EnvironmentOptions, named: Sequence[Candidate]) -> None:
        self.data, self.probe, self.options = data, probe, options
        self.trials, self.domains = Trials(data, probe), Domains(data, options.seed)
        settling = giveaways(data, named)
        self.giveaways = list(settling.values())
        self.named = [settling[each].candidate if each in settling else each for each in named]
        self.factors = self.latents.factors() if data.has_latents else []
        self.rest = RestOfTable(probe, self.trials.plain) if data.is_table and isinstance(probe, LinearProbe) else None

    @cached_property
    def latents(self) -> Latents:
        return Latents(self.data, self.options.seed)

    @cached_property
    def guess(self) -> Candidate:
        """The likeliest cue behind a briefly trained model's mistakes, whether or not there is one."""
        return self.latents.inferred(self.probe.references(self.options.references))
