"""The int8 dense network, with TensorFlow Lite Micro's arithmetic to the bit."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from dkdc.base.archive import ADDED
from dkdc.base.arrays import Float32, Int8, Int32, Int64
from dkdc.base.errors import DkdcError

Activation = Literal["none", "relu", "relu6"]

ERROR_SHIFT = 8
"""The gains of a `Reconstruction` have this many fraction bits."""
MOST_GAIN = 2**22
"""Leaves an error's three terms room in 32 bits."""
ERROR_BITS = 15
"""An error saturates in this many bits, far beyond the limit."""
MOST_TOTAL = 2**30
"""The sum of squared errors saturates here."""
TOTAL_SHIFT = 14
"""Takes that sum to steps of a logit."""
LIMIT_STEPS = 64
"""An autoencoder's limit, in those steps."""

SMOOTHING_BITS = 8
"""The bits of fraction in a smoothed logit."""
_BLOCK_CELLS = 1 << 16  # keeps a layer's 64-bit temporaries in cache
_FEWEST_BLOCK_ROWS = 1024
_MOST_TABLE_SUMS = 1 << 18


@dataclass(frozen=True)
class Quantisation:
    """A code q stands for `scale * (q - zero_point)`. The scale counts as a float32."""

    scale: float
    zero_point: int


@dataclass(frozen=True)
class Dense:
    """One FULLY_CONNECTED operator. Scales only name the integers `multipliers` and `shifts`."""

    weights: Int8
    """Outputs by inputs."""
    bias: Int32
    weight_scales: Float32
    """One for the layer, or one for each output."""
    input: Quantisation
    output: Quantisation
    activation: Activation

    def __post_init__(self) -> None:
        if self.bias.shape != (self.outputs,) or self.weight_scales.shape not in {(1,), (self.outputs,)}:
            raise DkdcError("A layer's bias or scales do not match its weights.")
        scales = np.array([*self.weight_scales, self.input.scale, self.output.scale], np.float32)
        if not (np.isfinite(scales) & (scales > 0)).all():
            raise DkdcError("A layer has a scale that is not a positive number.")
        if not all(-128 <= side.zero_point <= 127 for side in (self.input, self.output)):
            raise DkdcError("A layer has a zero point outside the int8 range.")
        lowest, highest = self.accumulator_range
        if (np.maximum(-lowest, highest) * 2.0 ** np.maximum(self.shifts, 0) >= 2**31).any():
            raise DkdcError("A layer's sums could overflow 32 bits: its bias or its scales are too large.")

    @property
    def inputs(self) -> int:
        return int(self.weights.shape[1])

    @property
    def outputs(self) -> int:
        return int(self.weights.shape[0])

    @property
    def per_channel(self) -> bool:
        return len(self.weight_scales) > 1

    @cached_property
    def folded_bias(self) -> Int64:
        """The bias less the input zero point's share, so that `sum = folded_bias + weights @ codes`."""
        share: Int64 = self.input.zero_point * self.weights.sum(axis=1, dtype=np.int64)
        return self.bias.astype(np.int64) - share

    @cached_property
    def accumulator_range(self) -> tuple[Int64, Int64]:
        """The least and the greatest sum that any codes can give each output."""
        ends = self.weights.astype(np.int64)[..., None] * [-128, 127]
        return self.folded_bias + ends.min(2).sum(1), self.folded_bias + ends.max(2).sum(1)

    @property
    def multipliers(self) -> Int64:
        """For each output, M in [2^30, 2^31), or 0: sums are scaled by `M * 2^(shift - 31)`."""
        return self._rescaling[0]

    @property
    def shifts(self) -> Int64:
        return self._rescaling[1]

    @property
    def output_range(self) -> tuple[int, int]:
        """The codes that the activation clamps to."""
        zero = self.output.zero_point
        if self.activation == "relu6":
            six = float(np.float32(6) / np.float32(self.output.scale))
            return zero, min(127, zero + math.floor(min(six, 256) + 0.5))
        return (zero if self.activation == "relu" else -128), 127

    def requantise(self, sums: Int64) -> Int8:
        """Sums to output codes, rounding twice: ties up, then ties away from zero."""
        # A whole layer's constants as scalars, and steps in place, for speed.
        own = slice(None) if self.per_channel else 0
        shifts = self.shifts[own]
        right = np.maximum(-shifts, 0)
        high: Int64 = sums * (self.multipliers[own] << np.maximum(shifts, 0))
        high += 1 << 30
        high >>= 31
        if self.activation == "none":  # a ReLU clamps negative values however they round
            high -= (high < 0) & (right > 0)
        high += (1 << right >> 1) + (self.output.zero_point << right)
        high >>= right
        return high.clip(*self.output_range, out=high).astype(np.int8)

    def invoke(self, codes: Int8) -> Int8:
        # Outputs by rows, since NumPy is slow along a short last axis.
        sums = (self._float_weights @ codes.T.astype(self._float_weights.dtype)).astype(np.int64)
        if len(codes) < _FEWEST_BLOCK_ROWS or self._code_table is None:
            return self.requantise(sums.T + self.folded_bias)
        first, table = self._code_table
        sums += (self.folded_bias - first)[:, None]
        outputs: Int8 = table.take(sums, mode="clip")
        return outputs.T

    @cached_property
    def _code_table(self) -> tuple[int, Int8] | None:
        """The code of each sum, from the one given on. Sums beyond either end have that end's code."""
        if self.per_channel or self.multipliers[0] == 0:
            return None
        sums_a_code = 2.0 ** (31 - int(self.shifts[0])) / int(self.multipliers[0])
        low, high = (code - self.output.zero_point for code in self.output_range)
        first, last = math.floor((low - 2) * sums_a_code), math.ceil((high + 2) * sums_a_code)
        if last - first > _MOST_TABLE_SUMS or sums_a_code < 1:
            return None
        return first, self.requantise(np.arange(first, last + 1))

    @cached_property
    def _float_weights(self) -> np.ndarray:
        # BLAS has no integer product, but floats are exact while every partial sum fits the mantissa.
        largest = 128 * np.abs(self.weights.astype(np.int64)).sum(axis=1).max()
        return self.weights.astype(np.float32 if largest <= 2**24 else np.float64)

    @cached_property
    def _rescaling(self) -> tuple[Int64, Int64]:
        products = float(np.float32(self.input.scale)) * self.weight_scales.astype(np.float64)
        fractions, exponents = np.frexp(products / float(np.float32(self.output.scale)))
        multipliers = np.floor(fractions * 2**31 + 0.5).astype(np.int64)
        carried = multipliers >> 31
        pairs = np.where(exponents + carried < -31, 0, [multipliers >> carried, exponents + carried])
        return np.resize(pairs[0], self.outputs), np.resize(pairs[1], self.outputs)


@dataclass(frozen=True)
class Reconstruction:
    """One tag's error: `(code * input_gain - output * output_gain - bias) >> ERROR_SHIFT`."""

    input_gain: int
    output_gain: int
    bias: int

    @property
    def fits(self) -> bool:
        return max(abs(self.input_gain), abs(self.output_gain), abs(self.bias) // 128) <= MOST_GAIN


@dataclass(frozen=True)
class Network:
    layers: tuple[Dense, ...]
    reconstructions: tuple[Reconstruction, ...] = field(default=(), metadata=ADDED)
    """For an autoencoder, one for each input. A classifier has none."""
    output_curve: tuple[int, ...] = field(default=(), metadata=ADDED)
    """For an autoencoder that ends in a sigmoid, its int8 value at each output from -128 up."""
    smoothing: int = field(default=0, metadata=ADDED)
    """A scan averages the logits over about 2^smoothing scans. `invoke` does not."""

    def __post_init__(self) -> None:
        if not 0 <= self.smoothing < SMOOTHING_BITS:
            raise DkdcError(f"A network's smoothing must be from 0 to {SMOOTHING_BITS - 1}.")
        if not self.layers:
            raise DkdcError("A network needs at least one layer.")
        if any(a.outputs != b.inputs or a.output != b.input for a, b in pairwise(self.layers)):
            raise DkdcError("A layer's input does not match the output of the layer before it.")
        if self.reconstructions and not (
            len(self.reconstructions) == self.inputs == self.outputs > 1
            and all(own.fits for own in self.reconstructions)
            and len(self.output_curve) in {0, 256}
            and all(-128 <= value <= 127 for value in self.output_curve)
        ):
            raise DkdcError("An autoencoder needs an output and an error for each input, within 32 bits.")

    @property
    def inputs(self) -> int:
        return self.layers[0].inputs

    @property
    def outputs(self) -> int:
        return self.layers[-1].outputs

    @property
    def class_count(self) -> int:
        """A lone logit tells two classes apart, and so does an autoencoder."""
        return 2 if self.reconstructions else max(self.outputs, 2)

    @property
    def logit_zero(self) -> int:
        """The logit that stands for 0."""
        return self.layers[-1].output.zero_point

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.inputs, *(layer.outputs for layer in self.layers))

    def invoke(self, codes: Int8) -> Int8:
        """Rows of codes to rows of logits."""
        logits = np.empty((len(codes), self.outputs), np.int8)
        step = max(_BLOCK_CELLS // max(self.shape), _FEWEST_BLOCK_ROWS)
        for start in range(0, len(codes), step):
            block = codes[start : start + step]
            for layer in self.layers:
                block = layer.invoke(block)
            logits[start : start + step] = block
        return logits
