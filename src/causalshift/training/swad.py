"""SWAD (Cha et al. 2021, arXiv 2102.08604): the mean of the weights after every step in a valley of validation loss."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from causalshift.config.search import SwadOptions


@dataclass(frozen=True)
class Window:
    """The checks from `start` up to but not including `end`. Each stands for the steps since the one before.

    `started` and `closed` say that no later loss can move that side. The checks before `sure` stay in whatever follows.
    """

    start: int
    end: int
    sure: int
    started: bool
    closed: bool


def swad_window(losses: Sequence[float], options: SwadOptions) -> Window:
    """It starts at the first loss that is the lowest of N_s in a row, or of all that are left, and ends before the
    first N_e in a row that are above r times the mean of those N_s.
    """
    ahead = options.start_patience
    start = next(check for check, loss in enumerate(losses) if loss <= min(losses[check : check + ahead]))
    first = losses[start : start + ahead]
    if len(first) < ahead:
        return Window(start, len(losses), start, started=False, closed=False)
    limit, sure = options.tolerance * sum(first) / ahead, start + 1
    for check in range(start + 1, len(losses)):
        if losses[check] <= limit:
            sure = check + 1
        elif check + 1 - sure == options.stop_patience:
            return Window(start, sure, sure, started=True, closed=True)
    return Window(start, len(losses), sure, started=True, closed=False)


class Swad(nn.Module):
    """Means [slots, P] of the weights over runs of checks, joined as soon as the window's rule allows.

    `first` holds the first check of each run, or -1 for a free slot. `since` counts the checks before a restart.
    """

    means: Tensor
    steps: Tensor
    first: Tensor
    losses: Tensor
    checks: Tensor
    since: Tensor

    def __init__(self, size: int, most_checks: int, options: SwadOptions) -> None:
        super().__init__()
        self.options, slots = options, max(options.start_patience, 3)
        self.register_buffer("means", torch.zeros(slots, size))
        self.register_buffer("steps", torch.zeros(slots, dtype=torch.long))
        self.register_buffer("first", torch.full((slots,), -1))
        self.register_buffer("losses", torch.zeros(most_checks, dtype=torch.float64))
        self.register_buffer("checks", torch.tensor(0))
        self.register_buffer("since", torch.tensor(0))

    @property
    def window(self) -> Window | None:
        return swad_window(self.losses[: int(self.checks)].tolist(), self.options) if self.checks else None

    @property
    def closed(self) -> bool:
        window = self.window
        return bool(window and window.closed)

    @property
    def last_check(self) -> int:
        """The place, among all the fit's checks, of the last one in the window."""
        window = self.window
        return int(self.since) + (window.end if window else 0) - 1

    def restart(self, checks_so_far: int) -> None:
        self.since.fill_(checks_so_far)
        self.steps.zero_()
        self.first.fill_(-1)
        self.checks.zero_()

    @torch.no_grad()
    def add_step(self, weights: Sequence[Tensor]) -> None:
        if self.closed:
            return
        runs, now = self.first.tolist(), int(self.checks)
        slot = runs.index(now if now in runs else -1)
        self.first[slot] = now
        self.steps[slot] += 1
        share = 1 / int(self.steps[slot])
        for mean, weight in zip(_shaped(self.means[slot], weights), weights, strict=True):
            mean.lerp_(weight, share)

    def add_check(self, loss: float) -> None:
        """End the current run with its validation loss."""
        if self.closed:
            return
        self.losses[int(self.checks)] = loss
        self.checks += 1
        window = self.window
        assert window is not None
        self._free(
            [slot for slot in self._slots(0, int(self.checks)) if slot not in self._slots(window.start, window.end)]
        )
        if window.started:
            self._join(self._slots(window.start, window.sure))
            self._join(self._slots(window.sure, window.end))

    @torch.no_grad()
    def copy_into(self, weights: Sequence[Tensor]) -> int:
        """Set the weights to the window's mean, and return the number of steps in it. Averaging cannot go on.

        A window that has only just restarted leaves the weights as they are.
        """
        slots = self._slots(0, int(self.checks))
        if not slots:
            return 1
        self._join(slots)
        for mean, weight in zip(_shaped(self.means[slots[0]], weights), weights, strict=True):
            weight.copy_(mean)
        return int(self.steps[slots[0]])

    def _slots(self, start: int, end: int) -> list[int]:
        runs = self.first.tolist()
        return [runs.index(first) for first in sorted(runs) if start <= first < end]

    def _join(self, slots: list[int]) -> None:
        for slot in slots[1:]:
            self.steps[slots[0]] += self.steps[slot]
            self.means[slots[0]].lerp_(self.means[slot], int(self.steps[slot]) / int(self.steps[slots[0]]))
        self._free(slots[1:])

    def _free(self, slots: list[int]) -> None:
        self.first[slots], self.steps[slots] = -1, 0


def _shaped(flat: Tensor, weights: Sequence[Tensor]) -> list[Tensor]:
    """Views of a flat vector, laid out in memory as the weights are."""
    parts = flat.split([weight.numel() for weight in weights])
    return [part.as_strided(weight.shape, weight.stride()) for part, weight in zip(parts, weights, strict=True)]
