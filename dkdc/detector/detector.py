"""The whole detector, as it is stored. The `scan` package says what it does with each scan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter

import numpy as np

from dkdc.base.archive import fingerprint
from dkdc.base.arrays import Int64
from dkdc.base.errors import DkdcError
from dkdc.data.dataset import Dataset, Tag
from dkdc.detector.alarm import Alarm
from dkdc.detector.encoder import LEVEL_LIMIT, Encoder, Slope
from dkdc.detector.guard import Guard
from dkdc.detector.network import Network
from dkdc.detector.quiet_counts import QuietCounts, quiet_counts
from dkdc.detector.scan.verdict import NO_TAG
from dkdc.detector.scanner import Scanner
from dkdc.detector.traces import Traces
from dkdc.detector.verdicts import Verdicts

__all__ = ["NO_TAG", "Detector", "Scanner", "Verdicts", "level_bounds"]


@dataclass(frozen=True)
class UsedInput:
    """An input that the network uses."""

    input: int
    tag: int
    typical: int
    """Its code at the tag's typical reading."""
    influence: int
    """How strongly the network's paths lead from it to the logits, from 1 to 255."""
    needed: bool
    """Whether the student abstains while its tag has no reading."""


@dataclass(frozen=True)
class InputSuspect:
    """A tag, and those of its inputs that the network uses."""

    tag: int
    inputs: tuple[UsedInput, ...]


@dataclass(frozen=True)
class Detector:
    encoder: Encoder
    network: Network | None
    guard: Guard | None
    alarm: Alarm
    classes: tuple[str, ...]
    """The normal class first."""

    def __post_init__(self) -> None:
        if self.network is None and self.guard is None:
            raise DkdcError("A detector needs a network, a guard or both.")
        if max(len(self.tags), len(self.classes)) >= NO_TAG:
            raise DkdcError(f"A detector has fewer than {NO_TAG:,} tags and classes.")
        if self.guard is not None:
            if self.guard.tags != len(self.tags):
                raise DkdcError("The guard was made for another list of tags than the encoder.")
            if self.alarm.new.clear_below < 1:
                raise DkdcError("The guard's alarm could never clear: its scores do not fall below 0.")
            self.guard.check_sums(level_bounds(self.encoder))
        elif not self.alarm.student_alone:
            raise DkdcError("With no guard, the student must be able to raise an alarm by itself.")
        if self.network is not None:
            if self.network.inputs != self.encoder.inputs:
                raise DkdcError(
                    f"The network takes {self.network.inputs} inputs; the tags give {self.encoder.inputs}."
                )
            if self.network.reconstructions and not np.array_equal(
                self.encoder.input_tags, range(len(self.tags))
            ):
                raise DkdcError("An autoencoder needs each tag as one input.")
            if self.network.class_count != len(self.classes):
                raise DkdcError(
                    f"The network has {self.network.outputs} outputs for {len(self.classes)} classes."
                )

    @property
    def tags(self) -> tuple[Tag, ...]:
        return self.encoder.tags

    @property
    def logit_count(self) -> int:
        """An autoencoder's outputs take the place of logits until they are scored."""
        return max(len(self.classes), self.network.outputs if self.network else 0)

    @property
    def student_check(self) -> int:
        """The student's number among the checks: the last."""
        return self.guard.student_condition if self.guard else 0

    @property
    def student_abstains(self) -> bool:
        """Whether any missing reading can make it."""
        return bool(self.alarm.needed_tags or (self.guard and self.guard.dropouts))

    @property
    def student_holds(self) -> bool:
        """Whether the student keeps its alarm up while it lacks a reading. Rows in no order share none."""
        return self.alarm.student_alone and (self.guard is None or self.guard.block > 1)

    @property
    def tag_flag_bytes(self) -> int:
        """Enough for a bit for each tag."""
        return (len(self.tags) + 7) // 8

    @property
    def has_ranges(self) -> bool:
        return self.guard is not None and len(self.guard.ranges) > 0

    @property
    def has_signed_tags(self) -> bool:
        return any(scale.signed for scale in self.encoder.tag_scales)

    @cached_property
    def quiet_counts(self) -> tuple[QuietCounts, ...]:
        """One for each tag."""
        ranges = self.guard.ranges if self.guard else ()
        return tuple(
            quiet_counts(scale, [own for own in ranges if own.tag == scale.tag])
            for scale in self.encoder.tag_scales
        )

    @property
    def guard_alone(self) -> "Detector":
        return replace(self, network=None, alarm=Alarm(new=self.alarm.new))

    @cached_property
    def hash(self) -> str:
        """Sixteen hexadecimal digits that change with anything that could change a verdict."""
        return fingerprint(self)[:16]

    @cached_property
    def used_inputs(self) -> tuple[UsedInput, ...]:
        if self.network is None:
            return ()
        reach = np.ones(self.network.outputs)
        for layer in reversed(self.network.layers):
            reach = (np.abs(layer.weights.astype(np.float64).T) * (reach * layer.weight_scales)).sum(axis=1)
        influence = np.ceil(reach / (reach.max() or 1) * 255)
        if self.network.reconstructions:  # each input has an error of its own
            influence = np.maximum(influence, 1)
        typical = self.encoder.codes(np.zeros((1, len(self.tags)), np.int16))[0]
        return tuple(
            UsedInput(index, tag, int(typical[index]), int(influence[index]), tag in self.alarm.needed_tags)
            for index, tag in enumerate(self.encoder.input_tags.tolist())
            if influence[index]
        )

    @cached_property
    def used_slopes(self) -> tuple[Slope, ...]:
        used = {own.input for own in self.used_inputs}
        return tuple(slope for slope in self.encoder.slopes if slope.input in used)

    @cached_property
    def unused_slopes(self) -> tuple[Slope, ...]:
        """Those of the numbers whose codes cannot change a logit."""
        used = set(self.used_slopes)
        return tuple(slope for slope in self.encoder.slopes if slope not in used) if self.network else ()

    @cached_property
    def vital_inputs(self) -> tuple[UsedInput, ...]:
        """Those that can make the student abstain: the needed ones, and any whose tag has a dropout."""
        dropouts = {own.tag for own in self.guard.dropouts} if self.guard else set()
        return tuple(used for used in self.used_inputs if used.needed or used.tag in dropouts)

    @cached_property
    def input_suspects(self) -> tuple[InputSuspect, ...]:
        by_tag = groupby(sorted(self.used_inputs, key=attrgetter("tag")), attrgetter("tag"))
        return tuple(InputSuspect(tag, tuple(inputs)) for tag, inputs in by_tag)

    def scanner(self) -> Scanner:
        return Scanner(self)

    def scan(self, data: Dataset) -> Verdicts:
        """Every row of a log, starting afresh at each recording and skipping at each gap in time."""
        scanner, parts = self.scanner(), []
        for rows in data.recordings:
            scanner.restart()
            parts.append(scanner.scan(data.readings[rows], data.gaps[rows]))
        return Verdicts.join(parts)

    def trace(self, data: Dataset, checks: Sequence[int]) -> Traces:
        """What these checks, given by number, expect on every row of a log that is scanned as by `scan`."""
        scanner, parts = self.scanner(), []
        for rows in data.recordings:
            scanner.restart()
            parts.append(scanner.trace(data.readings[rows], checks, data.gaps[rows]))
        return Traces.join(parts)


def level_bounds(encoder: Encoder) -> Int64:
    """The greatest size of each tag's level."""
    return np.where(encoder.category_counts > 0, encoder.category_counts, LEVEL_LIMIT + 1)
