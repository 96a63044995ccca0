"""One fit on several processes, under Lightning's DDP.

Each rank runs the heavy part of the network on its share of a batch, and the features are gathered. The loss is then
the whole batch's on every rank. Group weights, penalties, BatchNorm and multipliers are not sums over examples, so
averaging each rank's own would train something else; this way they agree without being sent.
"""

from collections.abc import Callable

import torch
from torch import Tensor, distributed

from causalshift.training.state import seed_torch


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def shared(function: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """`function(inputs)` [B, ...], of which this rank computes a part. After DDP's mean its gradient is the whole's."""
    if not distributed.is_initialized():
        return function(inputs)
    ranks = distributed.get_world_size()
    each = -(-len(inputs) // ranks)
    # Dropout inside draws as many numbers as this rank's share has tokens. What follows must draw alike on all.
    with torch.random.fork_rng([inputs.device] if inputs.is_cuda else []):
        seed_torch(inputs.device, torch.initial_seed(), rank())
        own = function(inputs[torch.arange(rank() * each, (rank() + 1) * each) % len(inputs)]).float().contiguous()
    parts = [torch.empty_like(own) for _ in range(ranks)]
    distributed.all_gather(parts, own.detach())
    parts[rank()] = own.detach() + ranks * (own - own.detach())
    return torch.cat(parts)[: len(inputs)]
