"""Takes weights and units out of a float network."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dkdc.base.arrays import Floats, Int8
from dkdc.detector.encoder import CODE_QUANTISATION
from dkdc.records.float_network import FloatLayer, FloatNetwork

_LEAST_EFFECT = 0.02
"""On the next layer's sums: under half of a logit's finest int8 step."""


class Sample:
    """Rows like those that the network will meet."""

    def __init__(self, codes: Int8) -> None:
        self._codes = codes
        self.inputs: Floats = codes * np.float32(CODE_QUANTISATION.scale)

    @cached_property
    def means(self) -> Floats:
        means: Floats = self._codes.mean(axis=0, dtype=np.float32) * CODE_QUANTISATION.scale
        return means

    @cached_property
    def deviations(self) -> Floats:
        deviations: Floats = self.inputs.std(axis=0)
        return deviations

    def outputs(self, layers: Sequence[FloatLayer]) -> Floats:
        """Of the last of these hidden layers."""
        values = self.inputs
        for layer in layers:
            values = layer.sums(values)
            values.clip(0, None, out=values)
        return values


def weight_effects(network: FloatNetwork, sample: Sample) -> Floats:
    """How far each weight of the first layer moves the next layer."""
    first, second = network.layers[:2]
    hidden = sample.outputs([first])
    reach = np.linalg.norm(second.weights, axis=0) * np.sqrt((hidden > 0).mean(axis=0))
    effects: Floats = np.abs(first.weights) * (reach[:, None] + 1e-9) * (sample.deviations + 1e-2)
    return effects


def pruned(network: FloatNetwork, sparsity: float, sample: Sample) -> FloatNetwork:
    """Zeroes the share `sparsity` of the first layer: the weights that move the next layer least."""
    first, effects = network.layers[0], weight_effects(network, sample)
    weights = first.weights.copy()
    weights.flat[effects.argsort(axis=None, stable=True)[: math.ceil(sparsity * weights.size)]] = 0
    bias = first.bias + (first.weights - weights) @ sample.means
    return FloatNetwork((FloatLayer(weights, bias), *network.layers[1:]))


def without_idle_units(network: FloatNetwork, sample: Sample) -> FloatNetwork:
    """Drops the hidden units that move no later sum on any of the rows."""
    layers = list(network.layers)
    for index in range(len(layers) - 1):
        outputs = sample.outputs(layers[: index + 1])
        layer, following = layers[index : index + 2]
        effects = np.ptp(outputs, axis=0) * np.abs(following.weights).max(axis=0)
        live = effects >= min(_LEAST_EFFECT, effects.max())
        constant = following.weights[:, ~live] @ outputs[:, ~live].mean(axis=0)
        layers[index] = FloatLayer(layer.weights[live], layer.bias[live])
        layers[index + 1] = FloatLayer(following.weights.compress(live, axis=1), following.bias + constant)
    return FloatNetwork(tuple(layers))
