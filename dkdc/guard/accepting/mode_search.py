"""Finds a way of running that training never saw, and the tag that tells it.

A mode lies wholly outside the known range of one tag, so no row like those of training is judged otherwise.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dkdc.base.arrays import Bool
from dkdc.detector.guard import MARGIN, Mode, Relation
from dkdc.encoding.no_reading import FEW_STATES
from dkdc.guard.accepting.excuses import LONGEST_UPSET
from dkdc.guard.accepting.lesson import Evidence
from dkdc.guard.accepting.phases import rows_in_mode
from dkdc.guard.by_id import tags_of
from dkdc.guard.forms import FEWEST_ROWS
from dkdc.scores.episodes import episodes

_CLEAR_OF_RANGE = 1 / 4
"""A mode's readings lie this share of the tag's known range beyond it."""
_LEAST_LEVELS = 2
"""A reading may be rounded by this many levels without leaving its range."""
_IN_ALARM = 0.8
"""The guard alarms on this share of a mode's rows. A tag that has left its range quietly is a season."""
_SWITCH_COVERS = 0.5
"""A switch is chosen if it tells this share of the rows that the best measurement tells."""
_NEARLY_ALL = 0.9
"""Of the tags that tell this share of those rows, the clearest is the likeliest to tell the next run."""
_MOST_ON_THE_WAY = 0.1
"""A tag with more rows between its known range and the mode, for each row in it, wanders in and out."""


@dataclass(frozen=True)
class _Candidate:
    mode: Mode
    is_switch: bool
    rows_told: int
    clearance: float
    """How far the mode lies from the tag's known range, in widths of that."""


def find_mode(evidence: Evidence) -> tuple[Mode, Bool] | None:
    """The mode that tells most of the rows at fault, and the rows of any lesser ones that switches tell."""
    if not evidence.suspects:
        return None
    levels, (low, high) = evidence.all_levels[evidence.at_fault], evidence.known_levels
    unknown = np.count_nonzero((levels < low) | (levels > high), axis=0) >= FEWEST_ROWS
    watched = sorted({tag for check in evidence.checks.values() for tag in tags_of(check)})
    candidates = [own for tag in watched if unknown[tag] for own in _candidates(evidence, tag)]
    most = max((own.rows_told for own in candidates), default=0)
    # Switches come first. An attack on a measurement could move that measurement's own mode.
    candidates.sort(
        key=lambda own: (
            own.is_switch and own.rows_told >= _SWITCH_COVERS * most,
            min(own.rows_told, _NEARLY_ALL * most),
            own.clearance,
        )
    )
    for best in reversed(candidates):
        broken = evidence.far_out(evidence.at_fault & rows_in_mode(evidence, best.mode))
        # A measurement that only passes its own limits has gone further, not into another mode.
        if any(best.is_switch or tags_of(check) != {best.mode.tag} for check in broken):
            others = np.zeros(len(evidence.at_fault), bool)
            for own in candidates:
                if own.is_switch and own.rows_told < _SWITCH_COVERS * best.rows_told:
                    others |= rows_in_mode(evidence, own.mode)
            return best.mode, others
    return None


def is_switch(evidence: Evidence, tag: int, rows: Bool) -> bool:
    """Whether the tag's readings on these rows, and the ends of its known range, are a few whole numbers."""
    known = evidence.detector.encoder.scales.reading(tag, evidence.known_levels[:, tag].astype(np.float64))
    readings = np.append(evidence.lesson.log.readings[rows & np.isfinite(evidence.levels(tag)), tag], known)
    return bool((readings % 1 == 0).all() and np.ptp(readings) <= FEW_STATES)


def _candidates(evidence: Evidence, tag: int) -> Iterator[_Candidate]:
    lesson, levels = evidence.lesson, evidence.levels(tag)
    low, high = evidence.known_levels[:, tag].tolist()
    for edge, above in ((low, False), (high, True)):
        beyond = levels - edge if above else edge - levels
        clear = evidence.at_fault & (beyond > _CLEAR_OF_RANGE * (high - low))
        if np.count_nonzero(clear) < FEWEST_ROWS:
            continue
        switches, distance = is_switch(evidence, tag, clear), float(np.median(beyond[clear])) / 2
        if not switches:  # the sooner it tells the mode, the less a start costs the checks outside it
            near = min((high - low) / 2, _to_range_limit(evidence, tag, edge, above))
            distance = min(distance, max(near, _LEAST_LEVELS))
        mode = Mode(tag, edge + int(distance) if above else edge - int(distance) - 1, above)
        on = rows_in_mode(evidence, mode)
        starts, ends = episodes(on & lesson.harmless, lesson.breaks)
        is_brief = evidence.guard.block > 1 and (ends - starts).max(initial=0) <= LONGEST_UPSET
        # A brief excursion of a measurement, or of any tag to zero, is an upset.
        if is_brief and not (lesson.log.readings[clear, tag].all() and (switches or low == high)):
            continue
        told = int(np.count_nonzero(on & evidence.at_fault))
        on_the_way = np.count_nonzero(evidence.at_fault & ~on & (beyond > 0))
        if (
            told < FEWEST_ROWS
            or on_the_way > _MOST_ON_THE_WAY * told
            or evidence.alarm[on].mean() < _IN_ALARM
        ):
            continue
        if mode not in (replace(own, entering=0, leaving=0) for own in evidence.guard.modes):
            yield _Candidate(mode, switches, told, float(np.median(beyond[clear])) / max(high - low, 1))


def _to_range_limit(evidence: Evidence, tag: int, edge: int, above: bool) -> float:
    """The levels from an edge of the known range to where the tag's own fixed range alarms."""
    for check in evidence.checks.values():
        if not isinstance(check, Relation) or check.memory or check.paused_in:
            continue
        if [term.tag for term in check.terms] == [tag]:
            residual = check.high + MARGIN if above else check.low - MARGIN
            limit = (residual - check.baseline) * 2**check.shift / check.terms[0].weight
            return float(limit - edge if above else edge - limit)
    return np.inf
