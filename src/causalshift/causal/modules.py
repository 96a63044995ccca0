"""The causal modules around a `Model`. They add terms to its loss and play no part in prediction."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from causalshift.causal import variational
from causalshift.causal.causes import CauseNode
from causalshift.causal.counterfactual import Contrast
from causalshift.causal.graph import LatentGraph
from causalshift.causal.structure import Structure, staying
from causalshift.config.causal import ModuleOptions
from causalshift.errors import CausalShiftError
from causalshift.files import read_json, write_json
from causalshift.networks.decoder import Decoder
from causalshift.networks.model import Model, save_tensors

FORMAT = 3
# What format 2 lacks. Its factors are linear, as they are with these left as they start.
SINCE_FORMAT_3 = ("structure.basis", "structure.slopes", "structure.encoder.", "structure.read_out.")


class CausalModules(nn.Module):
    """M1, and whichever of M2, M_DAG and M_CR the options name: as a `structure`, or else in the paper's form."""

    def __init__(self, model: Model, options: ModuleOptions) -> None:
        super().__init__()
        if options.encoder is None:
            raise ValueError("the causal modules build on the encoder")
        latents, classes = model.spec.latents, len(model.spec.classes)
        if latents == 0:
            raise CausalShiftError("network.latents is 0, and the causal modules need at least one latent.")
        self.options, self.embedding = options, options.encoder
        self.log_variance = nn.Linear(model.trunk.width, latents)
        nn.init.zeros_(self.log_variance.weight)
        nn.init.constant_(self.log_variance.bias, -3.0)
        self.decoder = Decoder(latents, model.spec.shape, options.encoder.decoder_width)
        paper = not options.on_factors
        self.structure = None if paper else Structure(model.spec, options)
        self.prior = variational.ClassPrior(classes, latents) if paper and options.disentangle else None
        self.graph = LatentGraph(latents, classes, options.dag) if paper and options.dag else None
        self.contrast = Contrast(latents, classes) if paper and options.counterfactual else None

    def forward(
        self,
        model: Model,
        inputs: Tensor,
        features: Tensor,
        raw: Tensor,
        labels: Tensor,
        changed: tuple[Tensor, Tensor] | None = None,
    ) -> dict[str, Tensor]:
        """The weighted loss terms by name. `features` [B, width] come before dropout; `raw` [B, m] before BatchNorm.

        `changed` has some places in the batch, and the features of their counterfactuals.
        """
        centre, spread = raw.mean(0), (raw.var(0, correction=0) + 1e-5).sqrt()
        latents, target = (raw - centre) / spread, model.trunk.scale(inputs).detach()
        clean = features
        shift: Tensor | float = 0.0
        size: Tensor | float = 1.0
        if model.backbone is not None:
            # The latents' BatchNorm leaves a tuned backbone's output free to drift and grow. Rebuilding it as it is
            # would soon outweigh the class, so it is standardised by the batch.
            shift, size = target.mean(0), (target.var(0, correction=0).mean() + 1e-6).sqrt()
            target, features = (target - shift) / size, (features.detach() - shift) / size
        posterior = (latents, self.log_variance(features).clamp(-8, 4))
        standard = (torch.zeros_like(latents), torch.zeros_like(latents))
        elbo = variational.negative_elbo(self.decoder, target, posterior, standard, self.embedding.kl)
        terms = {"elbo": self.embedding.weight * elbo}

        if self.prior is not None and (options := self.options.disentangle):
            # The label enters the posterior inside this ELBO and nowhere else: a head that saw it would echo it.
            prior = self.prior(labels)
            elbo = variational.negative_elbo(
                self.decoder, target, variational.product(posterior, prior), prior, options.kl
            )
            means = variational.class_means(latents, labels)
            terms["class_elbo"] = options.weight * elbo
            dependence = variational.total_correlation(latents - means, len(labels.unique()))
            terms["independence"] = options.independence * dependence
            terms["sparsity"] = options.sparsity * variational.label_sparsity(means)

        if self.graph is not None:
            terms["dag"] = self.graph.options.weight * self.graph(latents, labels)

        if self.structure is not None:
            terms["factors"] = self.structure.options.weight * self.structure.carrying(inputs, latents)

        if not (contrast := self.options.counterfactual):
            return terms

        # Both sides of a contrast go without dropout, or they would differ with no intervention. They are normalised
        # by the real batch, so they never enter BatchNorm's running statistics.
        def project(values: Tensor) -> Tensor:
            return (model.project(values) - centre) / spread

        def encode(scaled: Tensor) -> Tensor:
            return project(model.trunk(scaled if model.backbone is None else scaled * size + shift))

        if self.contrast is not None and self.graph is not None and self.graph.blanket.any():
            some = self.contrasted(len(labels))
            terms["counterfactual"] = contrast.weight * self.contrast(
                target[some], project(clean[some]), labels[some], self.graph, self.decoder, encode, model.classify
            )
        if changed is not None:
            some, other = changed
            before, after = (model.classify(project(each)) for each in (clean[some], other))
            terms["counterfactual"] = contrast.weight * staying(before, after, labels[some], labels)
        return terms

    def contrasted(self, size: int) -> Tensor:
        """The places in a batch that get a counterfactual: at random, since it may be ordered by group and class."""
        assert self.options.counterfactual is not None
        return torch.randperm(size)[: max(2, round(self.options.counterfactual.fraction * size))]


def save_modules(modules: CausalModules, folder: Path) -> None:
    """Write causal.json and causal.safetensors beside a stored model."""
    causes = [each.model_dump() for each in modules.structure.causes] if modules.structure else []
    write_json(folder / "causal.json", {"format": FORMAT, "modules": modules.options.model_dump(), "causes": causes})
    save_tensors(modules.state_dict(), folder / "causal.safetensors")


def load_modules(folder: Path, model: Model) -> CausalModules | None:
    """The modules that were trained with the model in `folder`, or None if there were none."""
    if not (folder / "causal.json").exists():
        return None
    stored = read_json(folder / "causal.json", FORMAT)
    try:
        options = stored["modules"]
        if stored["format"] == 1 and options["disentangle"]:  # it knew only the paper's form
            options["disentangle"]["prior"] = "gaussian"
        modules = CausalModules(model, ModuleOptions.model_validate(options))
        weights = load_file(folder / "causal.safetensors")
        if stored["format"] < FORMAT:
            weights |= {name: value for name, value in modules.state_dict().items() if name.startswith(SINCE_FORMAT_3)}
        elif modules.structure:
            modules.structure.causes = list(map(CauseNode.model_validate, stored["causes"]))
        modules.load_state_dict(weights)
    except (KeyError, OSError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        raise CausalShiftError(f"The causal modules in {folder} are damaged or incomplete: {error}") from error
    return modules.eval()
