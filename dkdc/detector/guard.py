"""What holds in normal running, as integers: relations between tags, and how each tag moves.

Every check gives a score that is 0 inside its normal band and MARGIN at its alarm limit.
The `scan` package holds the arithmetic.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from dkdc.base.archive import ADDED
from dkdc.base.arrays import Int64
from dkdc.base.errors import DkdcError

MARGIN = 128
"""The score of a check at its alarm limit."""
TOP_SCORE = 32 * MARGIN - 1
"""Scores saturate here."""
GROSS_SCORE = 8 * MARGIN
"""A score this high needs no second scan to confirm it."""
STRAINED = MARGIN // 2
"""A check at this score is half way from its band to its limit."""
FAINT = MARGIN // 4
"""Most excursions score less than this. A guard that keeps conditions saves the cycles of scoring them."""
PEAK_SHIFT = 4
"""Takes a score to a byte."""
GAIN_SHIFT = 8
"""A gain has this many fraction bits."""
DRIFT_SHIFT = 2
"""A baseline moves by a quarter of how far a block's mean residual has strayed, at most."""
DRIFT_HOLDOFF = 8
"""After a block at its limit, all baselines miss this many moves, so that they do not follow an attack."""
SETTLING_BLOCKS = 4
"""After a restart, a baseline takes up offsets at once, until it has held still for this many blocks."""
AVERAGE_SHIFT = 2
"""At each block's end, a tag's average moves a quarter of the way to its level."""
JUMP_HOLD = 8
"""After a jump, the average waits this many blocks for the tag to come back. Then it starts afresh."""
MOST_TICKS = 48
"""The time that a check takes to stand is counted in up to this many ticks: the half hours of a day."""
ANY_READING = -1
"""A dropout with this size is told by its level alone."""
CURVE_LIMIT = 8191
"""The greatest height of a curve. Its slope times any level then fits 32 bits."""
ENDLESS = 65535
"""A dropout with this many scans is passed over however long it lasts."""
WILD = 2 * MARGIN
"""A block's sum takes a residual only this far outside its band, so that one scan cannot fill it."""
FULL_SHARE = 255
FROZEN_EVIDENCE = TOP_SCORE * FULL_SHARE
"""Counts against a frozen tag: there is no doubt which tag that is."""
NEVER = 255
"""A `Stillness` limit that is not watched."""
MODE_ON, MODE_OFF, MODE_CHANGING, PHASE_BITS = 1, 2, 4, 3
"""A mode's phases. All hold while it changes. The bits of each mode lie above those of the one before."""
MOST_MODES = 10
LONGEST_CHANGE = 10_000
"""Scans. The device counts up to three changes of mode in 16 bits."""
LONGEST_BLOCK = 32
INT16_MIN, INT16_MAX = -32768, 32767

_REVIEW_WORK, _SUM_WORK, _WATCH_WORK = 1, 4, 2
"""The most that a turn can cost, roughly: for every check, and on top for a block's sum and for a watch."""
_LEAST_TURN_WORK = 80
"""Checks that fail together clear sooner if their blocks end together, so a small guard is not split up."""


def _distance_at_limit(gain: int) -> int:
    return -(-(MARGIN << GAIN_SHIFT) // gain) if gain else 2 * INT16_MAX


@dataclass(frozen=True)
class Term:
    tag: int
    previous: bool
    """Whether the level is the one from the scan before."""
    weight: int
    share: int
    """How much of the relation's score counts against this tag, out of FULL_SHARE."""


@dataclass(frozen=True)
class Gate:
    """Limits a relation to the scans on which a tag is in one of two modes, such as running.

    The relation's last term names that tag, with no weight.
    """

    tag: int
    level: int
    above: bool
    """Whether the relation applies above `level`, or else at and below it."""


@dataclass(frozen=True)
class Memory:
    """Sums a relation's residuals over each block of scans, to find small errors that persist.

    The sum's score is its distance outside `low` to `high`, times `gain`. Now and then, the
    relation's baseline moves against what lies outside `wander_low` to `wander_high`, to follow slow drift.
    """

    low: int
    high: int
    gain: int
    wander_low: int
    wander_high: int
    slew: int
    """The most that the baseline moves at a time."""
    reach: int
    """The most that it moves in all."""

    @property
    def width(self) -> int:
        """From `low` to `high`."""
        return self.high - self.low

    @property
    def margin(self) -> int:
        """How far outside its band a sum is at its limit."""
        return _distance_at_limit(self.gain)


@dataclass(frozen=True)
class Curve:
    """Straight pieces between evenly spaced knots, on one of a relation's tags. The end pieces run on."""

    tag: int
    start: int
    """The level at the first knot."""
    shift: int
    """Knots are 2^shift levels apart."""
    heights: tuple[int, ...]


@dataclass(frozen=True)
class Relation:
    """`residual = (sum(weight * level) >> shift) + curve + baseline`, normally from `low` to `high`.

    The first term is the tag that the others explain. The residual counts as 0 while the gate is shut
    or a term's reading is missing.
    """

    terms: tuple[Term, ...]
    shift: int
    baseline: int
    low: int
    high: int
    gate: Gate | None = None
    memory: Memory | None = None
    curve: Curve | None = field(default=None, metadata=ADDED)
    paused_in: int = field(default=0, metadata=ADDED)
    """The phases of accepted modes in which it is not judged."""

    def as_range(self, faint: int) -> "Range | None":
        """If it is the fixed range of one tag. Scores up to `faint` count for nothing."""
        term = self.terms[0]
        if self.memory or self.curve or len(self.terms) > 1 or term.previous or term.weight <= 0:
            return None
        lowest_sum = (self.low - faint - self.baseline) << self.shift
        highest_sum = ((self.high + faint - self.baseline + 1) << self.shift) - 1
        lowest = max(-(-lowest_sum // term.weight), INT16_MIN)
        highest = min(highest_sum // term.weight, INT16_MAX)
        if lowest > highest:
            return None
        numbers = term.weight, self.shift, self.baseline, self.low, self.high
        return Range(term.tag, *numbers, self.paused_in, lowest, highest)

    def label(self, names: Sequence[str]) -> str:
        """For comments in generated code. A prime marks a tag's level on the scan before."""
        terms = self.terms[:-1] if self.gate else self.terms
        target, *others = (names[term.tag] + "'" * term.previous for term in terms)
        text = f"{target} from {', '.join(others)}" if others else f"{target} in its range"
        if self.gate:
            text += f", while {names[self.gate.tag]} is {'high' if self.gate.above else 'low'}"
        return text


@dataclass(frozen=True)
class OwnWeight:
    """How the tag that a relation explains counts in its residual: `weight * level >> shift`."""

    weight: int
    shift: int


@dataclass(frozen=True)
class Range:
    """`residual = (weight * level >> shift) + baseline`, normally from `low` to `high`."""

    tag: int
    weight: int
    shift: int
    baseline: int
    low: int
    high: int
    paused_in: int
    lowest: int
    highest: int
    """Levels between which the check can find nothing."""


@dataclass(frozen=True)
class Stillness:
    """A tag is frozen once its level has been the same at the end of this many blocks running."""

    tag: int
    limit: int
    rest: int
    """The level at which the tag often rests, such as a stopped pump's flow."""
    rest_limit: int
    paused_in: int = field(default=0, metadata=ADDED)
    """The phases of accepted modes in which it is not judged."""

    def label(self, names: Sequence[str]) -> str:
        return names[self.tag]


@dataclass(frozen=True)
class Jump:
    """A tag's level normally lies within `band` of its own recent average."""

    tag: int
    band: int
    gain: int
    """Takes the distance outside the band to a score."""
    paused_in: int = field(default=0, metadata=ADDED)
    """The phases of accepted modes in which it is not judged."""

    @property
    def limit(self) -> int:
        """How far from its average the tag is at its limit."""
        return self.band + _distance_at_limit(self.gain)

    def label(self, names: Sequence[str]) -> str:
        return names[self.tag]


@dataclass(frozen=True)
class Dropout:
    """Levels from `low` to `high` are how a sensor fails. For their first `scans`, they count as missing."""

    tag: int
    low: int
    high: int
    scans: int
    status: int
    """The status bits that they set meanwhile."""
    size: int = ANY_READING
    """The bits of the very reading, less its sign. A code can share the end of the levels with any fault."""

    def label(self, names: Sequence[str]) -> str:
        return names[self.tag]


@dataclass(frozen=True)
class Mode:
    """A way of running that training never saw, and that was accepted since. One tag tells it."""

    tag: int
    level: int
    above: bool
    """Whether the mode is on above `level`, or else at and below it."""
    entering: int = 0
    """Scans that the plant takes to settle in it."""
    leaving: int = 0
    """Scans that the plant takes to settle after it."""
    is_upset: bool = False
    """Whether it must pass soon. Checks are then paused only while it changes."""

    def label(self, names: Sequence[str]) -> str:
        return f"{names[self.tag]} is {'high' if self.above else 'low'}"


@dataclass(frozen=True)
class Watch:
    """A check on one tag alone."""

    tag: int


@dataclass(frozen=True)
class Use:
    check: int
    share: int
    """How much of the check's score counts against the tag, out of FULL_SHARE."""


@dataclass(frozen=True)
class Suspect:
    """A tag, and the checks that can blame it."""

    tag: int
    uses: tuple[Use, ...]


@dataclass(frozen=True)
class Turn:
    """The checks whose block ends on one scan: from `first` to just below `end`."""

    first: int
    end: int


@dataclass(frozen=True)
class Guard:
    tags: int
    relations: tuple[Relation, ...]
    """Those with a memory come first."""
    stillness: tuple[Stillness, ...] = ()
    block: int = 1
    """Scans to a block: a power of two."""
    drift_blocks: int = 1
    """Blocks between two moves of the baselines."""
    jumps: tuple[Jump, ...] = field(default=(), metadata=ADDED)
    dropouts: tuple[Dropout, ...] = field(default=(), metadata=ADDED)
    confirms: bool = field(default=False, metadata=ADDED)
    """Whether one scan at a limit needs the next to confirm it."""
    settles: bool = field(default=False, metadata=ADDED)
    """Whether baselines take up offsets after a restart, and give way when an offset goes."""
    tick_blocks: int = field(default=0, metadata=ADDED)
    """Blocks to a tick of the clock for standing conditions. With 0, no conditions are kept."""
    standing_ticks: int = field(default=MOST_TICKS, metadata=ADDED)
    """A check stands once it has held up the alarm in this many ticks."""
    modes: tuple[Mode, ...] = field(default=(), metadata=ADDED)
    ids: tuple[int, ...] = field(default=(), metadata=ADDED)
    """Each check's id, by its number, once a check has been added or removed. See `check_ids`."""
    spreads: bool = field(default=False, metadata=ADDED)
    """Whether each check's block ends on a scan of its own, so that no one scan has all their work."""

    def __post_init__(self) -> None:
        named = [term.tag for relation in self.relations for term in relation.terms]
        named += [own.tag for own in self.watches] + [own.tag for own in self.dropouts]
        named += [mode.tag for mode in self.modes]
        if not named or not all(0 <= tag < self.tags < 2**15 for tag in named):
            raise DkdcError("A guard needs at least one relation, and can only name the detector's tags.")
        if self.block not in [2**n for n in range(LONGEST_BLOCK.bit_length())]:
            raise DkdcError(f"A guard's block must be a power of two, up to {LONGEST_BLOCK} scans.")
        if self.block == 1 and (self.remembering or self.watches or self.spreads):
            raise DkdcError("A guard that judges each scan alone can have no check that looks back.")
        if any(relation.memory is None for relation in self.relations[: self.remembering]):
            raise DkdcError("A guard's relations with a memory must come first.")
        if len(self.ids) not in (0, self.student_condition):
            raise DkdcError("A guard that lists its checks' ids needs one for each.")
        changes = [scans for mode in self.modes for scans in (mode.entering, mode.leaving)]
        limits = [limit for watch in self.stillness for limit in (watch.limit, watch.rest_limit)]
        if not (
            0 < self.drift_blocks < 2**16
            and 0 <= self.tick_blocks < 2**16
            and 0 < self.standing_ticks <= MOST_TICKS
            and len(named) < 2**16
            and len(self.modes) <= MOST_MODES
            and all(0 <= scans <= LONGEST_CHANGE for scans in changes)
            and all(0 <= own.band <= INT16_MAX and 0 < own.gain <= INT16_MAX for own in self.jumps)
            and all(-INT16_MAX - 1 <= own.low <= own.high <= INT16_MAX for own in self.dropouts)
            and all(0 < own.scans <= ENDLESS and 0 <= own.status < 2**8 for own in self.dropouts)
            and all(0 < limit <= NEVER for limit in limits)
            and all(abs(watch.rest) <= INT16_MAX for watch in self.stillness)
            and all(self._fits(relation) for relation in self.relations)
        ):
            raise DkdcError("A guard's constants do not fit the integers that the device keeps them in.")

    @cached_property
    def remembered(self) -> tuple[Relation, ...]:
        """The relations that have a memory."""
        return tuple(relation for relation in self.relations if relation.memory)

    @property
    def remembering(self) -> int:
        """How many relations have a memory. They come first."""
        return len(self.remembered)

    @cached_property
    def memories(self) -> tuple[Memory, ...]:
        return tuple(relation.memory for relation in self.relations if relation.memory)

    @cached_property
    def ranges(self) -> tuple[Range, ...]:
        """The fixed ranges with which the relations end."""
        found: list[Range] = []
        for relation in reversed(self.relations):
            if (own := relation.as_range(self.faint)) is None:
                break
            found.append(own)
        return tuple(reversed(found))

    @cached_property
    def weighed(self) -> tuple[Relation, ...]:
        """The relations before those."""
        return self.relations[: len(self.relations) - len(self.ranges)]

    @cached_property
    def own_weights(self) -> tuple[OwnWeight, ...]:
        """One for each weighed relation."""
        return tuple(OwnWeight(own.terms[0].weight, own.shift) for own in self.weighed)

    @cached_property
    def lone_checks(self) -> tuple[Watch, ...]:
        """The checks after the weighed relations. Each is on one tag."""
        return (*(Watch(own.tag) for own in self.ranges), *self.watches)

    @cached_property
    def suspects(self) -> tuple[Suspect, ...]:
        uses: list[list[Use]] = [[] for _ in range(self.tags)]
        for check, relation in enumerate(self.relations):
            for term in relation.terms:
                if term.share:
                    uses[term.tag].append(Use(check, term.share))
        for check, watch in enumerate(self.watches, len(self.relations)):
            uses[watch.tag].append(Use(check, FULL_SHARE))
        return tuple(Suspect(tag, tuple(own)) for tag, own in enumerate(uses))

    @property
    def most_uses(self) -> int:
        """Of any one tag."""
        return max(len(suspect.uses) for suspect in self.suspects)

    @property
    def most_terms(self) -> int:
        """Of any one relation."""
        return max((len(relation.terms) for relation in self.relations), default=0)

    @property
    def faint(self) -> int:
        """Scores up to this count for nothing."""
        return FAINT - 1 if self.tick_blocks else 0

    @cached_property
    def turns(self) -> tuple[Turn, ...]:
        """One for each scan of a block. The first checks have the last scan, and the others follow on."""
        work = np.full(self.conditions, _REVIEW_WORK)
        work[: self.remembering] += _SUM_WORK
        work[len(self.relations) : self.student_condition] += _WATCH_WORK
        done = np.cumsum(work)
        share = max(done[-1] / self.block, _LEAST_TURN_WORK) if self.spreads else done[-1]
        ends = np.searchsorted(done, share * np.arange(self.block + 1), "right").tolist()
        first, *others = (Turn(*own) for own in pairwise(ends))
        return (*others, first)

    @property
    def distinct_turns(self) -> list[int]:
        """The scans of a block, less those that do just what another does."""
        return [*{own: turn for turn, own in enumerate(self.turns[:-1])}.values(), self.block - 1]

    @cached_property
    def watches(self) -> tuple[Watch, ...]:
        """The checks on single tags, in the order of their numbers."""
        return tuple(Watch(own.tag) for kind in (self.stillness, self.jumps) for own in kind)

    @property
    def standing_scans(self) -> int:
        return self.standing_ticks * self.tick_blocks * self.block

    @property
    def block_shift(self) -> int:
        """Takes a block's sum to its mean."""
        return self.block.bit_length() - 1

    @property
    def drift_shift(self) -> int:
        """Takes a block's sum to the step by which a baseline moves."""
        return DRIFT_SHIFT + self.block_shift

    @property
    def first_block_check(self) -> int:
        """The checks are numbered: the relations, then their memories, then the watches."""
        return len(self.relations)

    @property
    def first_stillness_check(self) -> int:
        return self.first_block_check + self.remembering

    @property
    def first_jump_check(self) -> int:
        return self.first_stillness_check + len(self.stillness)

    @property
    def checks(self) -> int:
        return self.first_stillness_check + len(self.watches)

    @property
    def student_condition(self) -> int:
        """What can stand is numbered: each relation with its memory, then the watches, then the student."""
        return len(self.relations) + len(self.watches)

    @property
    def first_jump_condition(self) -> int:
        return len(self.relations) + len(self.stillness)

    @property
    def conditions(self) -> int:
        return self.student_condition + 1

    @property
    def previous_tags(self) -> list[int]:
        """The tags whose level must be kept for the next scan."""
        return sorted({term.tag for relation in self.relations for term in relation.terms if term.previous})

    def check_sums(self, level_bounds: Int64) -> None:
        """Refuses relations that levels of up to these sizes could overflow."""
        evidence = [FULL_SHARE] * self.tags
        for watch in self.watches:
            evidence[watch.tag] += FROZEN_EVIDENCE
        largest = 0
        for relation in self.relations:
            weighed = sum(abs(term.weight) * int(level_bounds[term.tag]) for term in relation.terms)
            largest = max(largest, weighed + (2**30 if relation.curve else 0))
            for term in relation.terms:
                evidence[term.tag] += 2 * TOP_SCORE * term.share
        if max(largest + 4 * INT16_MAX, *evidence) >= 2**31:
            raise DkdcError("A guard's sums could overflow 32 bits: its weights are too large.")

    def _fits(self, relation: Relation) -> bool:
        memory, gate = relation.memory, relation.gate
        widest = (max(-relation.low, relation.high) + WILD) * self.block
        gate_terms = [(term.tag, term.previous, term.weight) for term in relation.terms[1:][-1:]]
        if gate is not None and (gate_terms != [(gate.tag, False, 0)] or abs(gate.level) > INT16_MAX):
            return False
        if (curve := relation.curve) and not (
            any(term.tag == curve.tag and not term.previous for term in relation.terms)
            and abs(curve.start) <= INT16_MAX
            and len(curve.heights) >= 2
            and curve.shift >= 0
            and (len(curve.heights) - 2) << curve.shift <= INT16_MAX - curve.start
            and max(map(abs, curve.heights)) <= CURVE_LIMIT
        ):
            return False
        if memory is not None and not (
            -INT16_MAX
            <= memory.low
            <= memory.wander_low
            <= 0
            <= memory.wander_high
            <= memory.high
            <= INT16_MAX
            and all(0 <= value <= INT16_MAX for value in (memory.gain, memory.slew, memory.reach))
        ):
            return False
        return (
            0 < len(relation.terms) < 256
            and all(0 <= term.share <= FULL_SHARE for term in relation.terms)
            and 0 <= relation.shift < 31
            and relation.low <= 0 <= relation.high
            and widest <= INT16_MAX
            and abs(relation.baseline) + (memory.reach if memory else 0) <= INT16_MAX
        )
