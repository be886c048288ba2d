"""The optimisation that GMP and its teachers share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers import get_linear_schedule_with_warmup

from labeler.backends.runtime import mixed_precision
from labeler.core.errors import LabelerError

_WARM_UP_SHARE = 0.1
_NEW_LAYER_SPEED_UP = 10


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The caller's random state is left as it was."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def fit[T](
    network: nn.Module,
    loss_of: Callable[[T], Tensor],
    batches: Sequence[T],
    learning_rate: float,
    *,
    new_layers: Iterable[nn.Parameter] = (),
    clip_by_value: float | None = None,
    weight_decay: float = 0.01,
) -> Iterator[int]:
    """Take an AdamW step per batch, at a rate that rises and then falls, and yield its number.

    `new_layers` have no pretraining to lose, so they learn faster.
    """
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    new = set(new_layers)
    groups: list[dict[str, Any]] = [
        {"params": [x for x in weights if x not in new]},
        {"params": [x for x in weights if x in new], "lr": learning_rate * _NEW_LAYER_SPEED_UP},
    ]
    optimiser = torch.optim.AdamW(groups, learning_rate, weight_decay=weight_decay, fused=True)
    steps = len(batches)
    schedule = get_linear_schedule_with_warmup(optimiser, round(_WARM_UP_SHARE * steps), steps)
    for step, batch in enumerate(batches, 1):
        with mixed_precision(weights[0].device):
            loss = loss_of(batch)
        if not loss.isfinite():
            raise LabelerError("Training diverged. Lower the setting training.learning_rate.")
        loss.backward()
        if clip_by_value is None:
            nn.utils.clip_grad_norm_(weights, 1.0)
        else:
            nn.utils.clip_grad_value_(weights, clip_by_value)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        yield step


def minimise(
    loss_of: Callable[[], Tensor], weights: Sequence[Tensor], tolerance: float = 1e-9
) -> None:
    """Solve a small convex problem in place, until a step gains less than `tolerance`."""
    optimiser = torch.optim.LBFGS(
        weights, max_iter=100, tolerance_change=tolerance, line_search_fn="strong_wolfe"
    )

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        loss = loss_of()
        loss.backward()
        return loss

    optimiser.step(evaluate)
