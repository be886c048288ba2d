"""Dropping the neurons of a trained GMP's feed-forward layers that its task needs least.

Those layers are two thirds of BART's work. Each dropped neuron is replaced by its best linear
estimate from those that stay, as in Optimal Brain Surgeon (Hassibi and Stork, 1992), so no more
training is needed.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import BartModel

from labeler.backends.gmp.backbone import feed_forward_layers, set_neurons

_BLOCKS_PER_LAYER = 24
# These keep a few hundred posts from being fitted exactly. Each is a share of a mean variance.
_NEURON_DAMPING = 0.01
_GRADIENT_DAMPING = 0.05


class _Evidence:
    """How one layer's neurons fire together, and which changes to its output the loss feels.

    A token counts as much as the size of its gradient, so padding counts for nothing.
    """

    def __init__(self, output: nn.Linear) -> None:
        zeros, (width, neurons) = output.weight.new_zeros, output.weight.shape
        self.weight, self.importance = zeros(()), zeros(())
        self.total, self.products = zeros(neurons), zeros(neurons, neurons)
        self.gradient_products = zeros(width, width)

    def add(self, neurons: Tensor, gradients: Tensor) -> None:
        sizes = gradients.float().norm(dim=-1)
        counts = sizes > 0
        neurons, gradients, sizes = (x[counts].float() for x in (neurons, gradients, sizes))
        self.weight += sizes.sum()
        self.importance += sizes.square().sum()
        self.total += sizes @ neurons
        self.products.addmm_(neurons.T * sizes, neurons)
        self.gradient_products.addmm_(gradients.T / sizes, gradients)


class _Surgery:
    """One layer, as its neurons go. It is done on the processor, in a few seconds."""

    def __init__(self, layer: Any, seen: _Evidence) -> None:
        self._layer, self._mean = layer, (seen.total / seen.weight).cpu()
        covariance = (seen.products / seen.weight).cpu() - self._mean.outer(self._mean)
        factor = torch.linalg.cholesky(_damped(covariance, _NEURON_DAMPING))
        self._precision = torch.cholesky_inverse(factor)
        sensitivity = seen.gradient_products * seen.importance / seen.weight
        self._sensitivity = _damped(sensitivity.cpu(), _GRADIENT_DAMPING)
        self._weights: Tensor = layer.fc2.weight.cpu()
        self.kept = torch.arange(len(self._mean))
        self._block = max(1, len(self.kept) // _BLOCKS_PER_LAYER)
        self._rank()

    def _rank(self) -> None:
        """Set `cost` to the rise in the loss if the next block goes. The last block stays."""
        felt = (self._weights * (self._sensitivity @ self._weights)).sum(0)
        costs, self._order = (felt / self._precision.diagonal()).sort(stable=True)
        can_drop = len(costs) >= 2 * self._block
        self.cost = float(costs[: self._block].mean()) if can_drop else torch.inf

    def drop_block(self) -> None:
        gone, left = self._order[: self._block], self._order[self._block :].sort().values
        rows, weights = self._precision[gone], self._weights
        shares = torch.linalg.solve(rows[:, gone], rows[:, left])
        self._weights = weights.index_select(1, left).addmm_(weights[:, gone], shares, alpha=-1)
        self._precision = self._precision.index_select(0, left).index_select(1, left)
        self._precision.addmm_(rows[:, left].T, shares, alpha=-1)
        self.kept = self.kept[left]
        self._rank()

    def weights(self) -> dict[str, Tensor]:
        first, second = self._layer.fc1, self._layer.fc2
        shift = second.weight.cpu() @ self._mean - self._weights @ self._mean[self.kept]
        return {
            "fc1.weight": first.weight[self.kept],
            "fc1.bias": first.bias[self.kept],
            "fc2.weight": self._weights,
            "fc2.bias": second.bias.cpu() + shift,
        }


def narrow[T](
    bart: BartModel, share: float, loss_of: Callable[[T], Tensor], batches: Iterable[T]
) -> None:
    """Keep `share` of the neurons. The layers compete for them, and the lowest keep most."""
    layers = feed_forward_layers(bart)
    evidence = _gathered(layers, loss_of, batches)
    with torch.no_grad():
        surgeries = [*map(_Surgery, layers, evidence, strict=True)]
        wanted = share * sum(len(each.kept) for each in surgeries)
        while sum(len(each.kept) for each in surgeries) > wanted:
            cheapest = min(surgeries, key=lambda each: each.cost)
            if cheapest.cost == torch.inf:
                break
            cheapest.drop_block()
        weights = [each.weights() for each in surgeries]
    set_neurons(bart, [len(each.kept) for each in surgeries])
    for layer, own in zip(layers, weights, strict=True):
        layer.load_state_dict(own, strict=False)


def _gathered[T](
    layers: list[Any], loss_of: Callable[[T], Tensor], batches: Iterable[T]
) -> list[_Evidence]:
    evidence = {layer.fc2: _Evidence(layer.fc2) for layer in layers}
    calls: list[tuple[_Evidence, Tensor, Tensor]] = []

    def note(module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        # A frozen layer's output would have no gradient.
        calls.append((evidence[module], inputs[0].detach(), output.requires_grad_()))

    hooks = [module.register_forward_hook(note) for module in evidence]
    for batch in batches:
        loss = loss_of(batch)
        gradients = torch.autograd.grad(loss, [output for *_, output in calls])
        for (seen, neurons, _), gradient in zip(calls, gradients, strict=True):
            seen.add(neurons, gradient)
        calls.clear()
    for hook in hooks:
        hook.remove()
    return [*evidence.values()]


def _damped(covariance: Tensor, share: float) -> Tensor:
    covariance.diagonal().add_(share * covariance.diagonal().mean())
    return covariance
