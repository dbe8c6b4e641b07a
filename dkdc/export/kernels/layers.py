"""A network's layers as plain integers, less the units that cannot change an answer."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dkdc.base.arrays import Bool, Int64
from dkdc.detector.network import Dense, Network


@dataclass(frozen=True)
class Layer:
    """Gives `round((bias + weights @ inputs) * multipliers * 2^(shifts - 31)) + zero`, clamped."""

    weights: Int64
    bias: Int64
    multipliers: Int64
    shifts: Int64
    zero: int
    low: int
    high: int
    least_input: int = -128

    @property
    def inputs(self) -> int:
        return int(self.weights.shape[1])

    @property
    def outputs(self) -> int:
        return int(self.weights.shape[0])

    @cached_property
    def nonzero(self) -> int:
        return int(np.count_nonzero(self.weights))

    @property
    def rectified(self) -> bool:
        """Whether every negative sum gives `low`, so that it does not matter how they round."""
        return self.low >= self.zero

    @property
    def per_channel(self) -> bool:
        return bool(np.ptp(self.multipliers) or np.ptp(self.shifts))

    @property
    def ordinary(self) -> bool:
        """Scales from 2^-22 to 1/2 and sums under 2^30 leave room for the assembly's shortcuts."""
        return bool(
            self.shifts.min() >= -21 and self.shifts.max() <= -1 and np.abs(self.sum_range).max() < 1 << 30
        )

    @cached_property
    def sum_range(self) -> tuple[Int64, Int64]:
        least, greatest = self.product_range(self.weights)
        return self.bias + least, self.bias + greatest

    def reach(self, start: Int64) -> Int64:
        """For each output, the greatest magnitude of a sum that starts from `start` in place of the bias."""
        ends: Int64 = np.abs(np.add(self.product_range(self.weights), start)).max(axis=0)
        return ends

    def product_range(self, weights: Int64) -> tuple[Int64, Int64]:
        """The least and greatest value of `weights @ inputs`, over all inputs."""
        base = self.least_input * weights.sum(axis=1)
        return base + 255 * weights.clip(max=0).sum(axis=1), base + 255 * weights.clip(min=0).sum(axis=1)

    def lifted(self, inputs: int, outputs: int) -> Self:
        """The same layer, for codes that are stored with these amounts added."""
        return replace(
            self,
            bias=self.bias - inputs * self.weights.sum(axis=1),
            zero=self.zero + outputs,
            low=self.low + outputs,
            high=self.high + outputs,
            least_input=self.least_input + inputs,
        )


def rounding_addend(right: Int64) -> Int64:
    """Added to `sum * multiplier`, it rounds both the shift by 31 and then that by `right`."""
    half_of_first, half_of_second = 1 << 30, 1 << (30 + right)
    return half_of_first + half_of_second


def live_layers(network: Network) -> list[Layer]:
    """Drops hidden units that nothing reads, and folds those that never change into the next bias."""
    layers: list[Layer] = []
    fixed, values = np.zeros(network.inputs, np.bool_), np.zeros(network.inputs, np.int64)
    for dense in network.layers:
        layer = _with_fixed_inputs(dense, fixed, values)
        values, greatest = (dense.requantise(sums).astype(np.int64) for sums in layer.sum_range)
        fixed = values == greatest
        layers.append(_with_fixed_outputs(layer, fixed, values))

    for index in reversed(range(1, len(layers))):
        writer, reader = layers[index - 1 : index + 1]
        kept = np.flatnonzero(reader.weights.any(axis=0)).tolist() or [0]
        layers[index] = replace(reader, weights=reader.weights[:, kept])
        layers[index - 1] = replace(
            writer,
            weights=writer.weights[kept],
            bias=writer.bias[kept],
            multipliers=writer.multipliers[kept],
            shifts=writer.shifts[kept],
        )
    return layers


def _with_fixed_inputs(dense: Dense, fixed: Bool, values: Int64) -> Layer:
    weights = dense.weights.astype(np.int64)
    bias = dense.folded_bias + weights[:, fixed] @ values[fixed]
    return Layer(
        weights * ~fixed, bias, dense.multipliers, dense.shifts, dense.output.zero_point, *dense.output_range
    )


def _with_fixed_outputs(layer: Layer, fixed: Bool, values: Int64) -> Layer:
    """Converters give a dead unit an extreme scale and bias. It gets a live unit's scale, or one quarter."""
    live = np.flatnonzero(~fixed)
    multiplier, shift = (layer.multipliers[live[0]], layer.shifts[live[0]]) if len(live) else (1 << 30, -1)
    if not -22 <= shift <= -2:  # the bias must fit 32 bits, and land well inside its code
        multiplier, shift = 1 << 30, -1
    bias = np.rint((values - layer.zero) * 2.0 ** (31 - int(shift)) / multiplier).astype(np.int64)
    return replace(
        layer,
        weights=layer.weights * ~fixed[:, None],
        bias=np.where(fixed, bias, layer.bias),
        multipliers=np.where(fixed, multiplier, layer.multipliers),
        shifts=np.where(fixed, shift, layer.shifts),
    )
