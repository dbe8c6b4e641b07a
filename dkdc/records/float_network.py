"""A dense network in floating point: a student before it is rounded, or a model that a user brought."""

from dataclasses import dataclass

import numpy as np

from dkdc.base.arrays import Floats, Int8
from dkdc.detector.encoder import CODE_QUANTISATION
from dkdc.detector.network import Activation

_BLOCK_ROWS = 8192
"""Rows that are run at once, so that a long log's hidden values need not fit in memory."""


@dataclass(frozen=True)
class FloatLayer:
    weights: Floats
    """Outputs by inputs."""
    bias: Floats

    def sums(self, values: Floats) -> Floats:
        sums: Floats = np.matmul(
            values, self.weights.T, dtype=np.result_type(values, self.weights, self.bias)
        )
        sums += self.bias
        return sums

    def after_scaling(self, scale: Floats, shift: Floats) -> "FloatLayer":
        """The layer that takes x and gives what this one gives for `scale * x + shift`."""
        return FloatLayer(self.weights * scale, self.bias + (self.weights * shift).sum(axis=1))

    def before_scaling(self, scale: Floats, shift: Floats) -> "FloatLayer":
        """The layer whose sums are `scale * sums + shift`."""
        return FloatLayer(self.weights * scale[:, None], self.bias * scale + shift)


@dataclass(frozen=True)
class FloatNetwork:
    layers: tuple[FloatLayer, ...]
    activations: tuple[Activation, ...] = ()
    """One after each layer. If none are given, as in a student: ReLU between layers, and none at the end."""

    @property
    def inputs(self) -> int:
        return int(self.layers[0].weights.shape[1])

    @property
    def outputs(self) -> int:
        return len(self.layers[-1].weights)

    def activation(self, index: int) -> Activation:
        """Of the layer with that index."""
        if self.activations:
            return self.activations[index]
        return "none" if index == len(self.layers) - 1 else "relu"

    def invoke(self, inputs: Floats) -> Floats:
        return self.outputs_from(self.layers[0].sums(inputs))[-1]

    def outputs_from(self, first_sums: Floats) -> list[Floats]:
        """Each layer's outputs, given the sums of the first."""
        outputs = [activated(first_sums, self.activation(0))]
        for index, layer in enumerate(self.layers[1:], 1):
            outputs.append(activated(layer.sums(outputs[-1]), self.activation(index)))
        return outputs

    def values(self, codes: Int8) -> list[Floats]:
        """For a network on the encoder's codes: its inputs, then each layer's outputs."""
        inputs = codes * np.float32(CODE_QUANTISATION.scale)
        return [inputs, *self.outputs_from(self.layers[0].sums(inputs))]

    def logits(self, codes: Int8) -> Floats:
        blocks = np.array_split(codes, len(codes) // _BLOCK_ROWS + 1)
        return np.concatenate([self.values(block)[-1] for block in blocks])


def activated(sums: Floats, activation: Activation) -> Floats:
    if activation == "none":
        return sums
    return np.clip(sums, 0, 6 if activation == "relu6" else None)
