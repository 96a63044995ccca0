"""M_CR: counterfactuals that change the label, counterfactuals that keep it, and their contrast."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from causalshift.causal.graph import LatentGraph
from causalshift.networks.decoder import Decoder


def other_labels(labels: Tensor, classes: int) -> Tensor:
    """For each label, one of the other classes at random."""
    return (labels + torch.randint_like(labels, 1, classes)) % classes


def kept_latents(graph: LatentGraph) -> Tensor:
    """What a non-causal counterfactual leaves alone, [m]: the label's descendants and its whole Markov blanket."""
    return graph.descendants | graph.blanket


@torch.no_grad()
def edit(inputs: Tensor, latents: Tensor, changed: Tensor, decoder: Decoder) -> Tensor:
    """x + dec(z') - dec(z), which keeps the detail that the decoder misses. `changed` may stack several batches."""
    detail = inputs - decoder(latents)
    edited = decoder(changed) + torch.cat([detail] * (len(changed) // len(latents)))
    return edited.clamp(0, 1) if decoder.draws_pixels else edited


class Contrast(nn.Module):
    """L_CR = CE(head(r+), y') + CE(head(r-), y) + the drift of the latents that must stay + L_C.

    r+ and r- are the causal and non-causal counterfactuals, decoded and encoded again. L_C trains `judge`, the
    paper's classifier C, to tell them apart. A label with no descendants has no causal counterfactual, and
    then only the terms of r- remain.
    """

    def __init__(self, latents: int, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.judge = nn.Sequential(nn.Linear(2 * latents, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(
        self,
        inputs: Tensor,
        latents: Tensor,
        labels: Tensor,
        graph: LatentGraph,
        decoder: Decoder,
        encode: Callable[[Tensor], Tensor],
        classify: Callable[[Tensor], Tensor],
    ) -> Tensor:
        latents, kept = latents.detach(), kept_latents(graph)
        changed = [torch.where(kept, latents, latents.roll(1, 0))]
        targets, fixed = [labels], [kept]
        if graph.descendants.any():
            new_labels = other_labels(labels, self.classes)
            changed.append(graph.intervene(latents, labels, new_labels))
            targets.append(new_labels)
            fixed.append(~graph.descendants)

        loss = latents.new_zeros(())
        again = encode(edit(inputs, latents, torch.cat(changed), decoder)).chunk(len(changed))
        for causal, (seen, target, stays) in enumerate(zip(again, targets, fixed, strict=True)):
            drift = ((seen - latents).square().mean(0) * stays).sum() / stays.sum().clamp_min(1)
            loss = loss + nn.functional.cross_entropy(classify(seen), target) + drift
            if len(changed) == 2:
                call = self.judge(torch.cat([latents, seen - latents], 1))
                loss = loss + 0.5 * nn.functional.binary_cross_entropy_with_logits(call, torch.full_like(call, causal))
        return loss
