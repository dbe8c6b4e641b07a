"""The student in floating point, as torch trains it."""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from dkdc.base.arrays import Int64
from dkdc.data.dataset import NORMAL
from dkdc.distill.recipe import StudentRecipe
from dkdc.records.float_network import FloatLayer, FloatNetwork

_LEAST_WIDTH = 8
_MOST_WIDTH = 64
_ATTACK_ROWS_PER_UNIT = 16
_LATER_PENALTY = 0.3
"""Later layers pay part of the L1 penalty, or they would grow to let the first one shrink."""
_Layers = list[tuple[Tensor, Tensor]]
"""Each layer's weights, and its bias as a column."""


def student_shape(inputs: int, classes: int, labels: Int64, recipe: StudentRecipe) -> tuple[int, ...]:
    """Unless the recipe fixes it, as wide as its weights allow and the training rows' `labels` can teach."""
    teachable = max(int(np.count_nonzero(labels != NORMAL)) // _ATTACK_ROWS_PER_UNIT, 2 * classes)
    width = max(min(recipe.max_weights // (inputs + classes), teachable, _MOST_WIDTH), _LEAST_WIDTH)
    return (inputs, *(recipe.hidden or (width,)), classes)


def untrained(shape: tuple[int, ...], rng: np.random.Generator) -> FloatNetwork:
    layers = []
    for before, after in pairwise(shape):
        values = (rng.uniform(-1, 1, (after, before + 1)) / np.sqrt(before)).astype(np.float32)
        layers.append(FloatLayer(values[:, 1:].copy(), values[:, 0].copy()))
    return FloatNetwork(tuple(layers))


class Mlp(nn.Module):
    """Weights of the first layer that start at zero stay there.

    All weights lie in one vector, and values are units by rows. Both save time on so small a network.
    """

    kept: Tensor
    penalised: Tensor

    def __init__(self, network: FloatNetwork) -> None:
        super().__init__()
        parts = [part for layer in network.layers for part in (layer.weights, layer.bias[:, None])]
        self._shapes = [part.shape for part in parts]
        self.values = nn.Parameter(torch.cat([torch.tensor(part).flatten() for part in parts]))
        self.register_buffer("kept", torch.ones(len(self.values)), persistent=False)
        self.register_buffer("penalised", torch.zeros(len(self.values)), persistent=False)
        self._layers_of(self.kept)[0][0].copy_(torch.tensor(network.layers[0].weights != 0))
        for index, (shares, _) in enumerate(self._layers_of(self.penalised)):
            shares.fill_(_LATER_PENALTY if index else 1)

    def forward(self, inputs: Tensor) -> Tensor:
        return _activations(self._layers_of(self.values), inputs)[-1].T

    def set_gradients(self, inputs: Tensor, slope: Callable[[Tensor], Tensor], penalty: float) -> None:
        """Back-propagates a loss with an L1 penalty. `slope` takes logits to the loss's slope at them."""
        layers, slopes, gradient = self._views
        *sources, logits = _activations(layers, inputs)
        upstream = slope(logits)
        for index in reversed(range(len(layers))):
            torch.mm(upstream, sources[index].T, out=slopes[index][0])
            torch.sum(upstream, 1, keepdim=True, out=slopes[index][1])
            if index > 0:
                upstream = (layers[index][0].T @ upstream).mul_(sources[index].sign_())
        gradient.addcmul_(self.values.sign(), self.penalised, value=penalty).mul_(self.kept)

    def record(self) -> FloatNetwork:
        layers = self._layers_of(self.values.detach().cpu().clone())
        return FloatNetwork(
            tuple(FloatLayer(weights.numpy(), bias.numpy()[:, 0]) for weights, bias in layers)
        )

    @cached_property
    def _views(self) -> tuple[_Layers, _Layers, Tensor]:
        """Made at the first step, when the network is on its device."""
        self.values.grad = gradient = torch.zeros_like(self.values)
        return self._layers_of(self.values.detach()), self._layers_of(gradient), gradient

    def _layers_of(self, vector: Tensor) -> _Layers:
        pieces = torch.split(vector, [math.prod(shape) for shape in self._shapes])
        parts = [piece.view(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]
        return list(zip(parts[::2], parts[1::2], strict=True))


def _activations(layers: _Layers, inputs: Tensor) -> list[Tensor]:
    """The inputs, each hidden layer's values, and the logits."""
    values = [inputs.T]
    for index, (weights, bias) in enumerate(layers, 1):
        sums = (weights @ values[-1]).add_(bias)
        values.append(sums.relu_() if index < len(layers) else sums)
    return values
