"""One scan: encoder, guard, network, alarm."""

from collections.abc import MutableSequence
from dataclasses import dataclass

import numpy as np

from dkdc.detector.alarm import Reason
from dkdc.detector.detector import Detector
from dkdc.detector.encoder import Status
from dkdc.detector.guard import Guard
from dkdc.detector.network import LIMIT_STEPS, Network
from dkdc.detector.scan.abstaining import abstain, lacks_a_needed_reading
from dkdc.detector.scan.aftermath import follow_recovery
from dkdc.detector.scan.alarm import Recovery, choose_reason, release
from dkdc.detector.scan.averages import Recollection, remember
from dkdc.detector.scan.blind import Blindness, show_blindness
from dkdc.detector.scan.cause import Cause, name_student
from dkdc.detector.scan.guard import GuardState, run_guard, skip_guard, start_guard
from dkdc.detector.scan.history import levels_now
from dkdc.detector.scan.language import (
    Codes,
    CodesOut,
    Levels,
    Readings,
    Struct,
    array,
    batched,
    forget,
    new_array,
    part,
    scalar,
    unlikely,
)
from dkdc.detector.scan.levels import STRAYED
from dkdc.detector.scan.maintenance import Maintenance, follow_input
from dkdc.detector.scan.quick_levels import read, read_and_screen, screens
from dkdc.detector.scan.ranking import copy_names, name_nobody
from dkdc.detector.scan.reconstruction import blame_errors, error_steps, give_logits
from dkdc.detector.scan.smoothing import Smoothed, smooth
from dkdc.detector.scan.standing import (
    ends_tick,
    mark_student_held,
    show_student_standing,
    stands,
    student_counts,
)
from dkdc.detector.scan.student import (
    StudentState,
    advance_student,
    blame_inputs,
    invoke,
    likeliest_attack,
    margin_of,
)
from dkdc.detector.scan.unjudged import Spared, student_lost_a_reading
from dkdc.detector.scan.used_codes import make_all_codes, make_used_codes, skips_codes
from dkdc.detector.scan.verdict import BLAMED, NO_CHECK, Verdict


@dataclass
class State(Struct):
    """All that a detector keeps from one scan to the next."""

    blame: MutableSequence[int] = array(np.uint16, BLAMED)
    """The tags last named."""
    in_maintenance: bool = scalar(np.bool_)
    """Whether alarms are held off on the next scan."""
    maintenance: Maintenance = part(Maintenance)
    cause: Cause = part(Cause)
    student: StudentState = part(StudentState)
    recovery: Recovery = part(Recovery)
    blindness: Blindness = part(Blindness)
    spared: Spared = part(Spared)
    recollection: Recollection = part(Recollection, "encoder")
    smoothed: Smoothed = part(Smoothed, "network")
    guard: GuardState = part(GuardState, "guard")
    identity: int = scalar(np.uint32)
    """Says whose state this is. It and the CRC are set only for saving."""
    crc: int = scalar(np.uint32)


def init(detector: Detector, state: State) -> None:
    forget(state)
    if detector.guard:
        start_guard(detector.guard, state.guard)


def skip(detector: Detector, state: State) -> None:
    """Only a guard looks at the scan before."""
    if detector.guard:
        skip_guard(detector.guard, state.guard)


def maintain(detector: Detector, state: State, is_on: bool, most_scans: int) -> None:
    """Takes the maintenance input for the next scan alone, so a caller that stops telling holds nothing."""
    state.in_maintenance = follow_input(state.maintenance, is_on, most_scans)


def step(detector: Detector, state: State, readings: Readings, verdict: Verdict) -> None:
    codes = new_array(np.int8, detector.encoder.inputs)
    logits = new_array(np.int8, detector.logit_count)
    judge(detector, state, readings, codes, logits, verdict)


def judge(
    detector: Detector, state: State, readings: Readings, codes: CodesOut, logits: CodesOut, verdict: Verdict
) -> None:
    """Judges one scan. The network works in `codes` and `logits`."""
    guard = detector.guard
    network = detector.network
    alarm = detector.alarm

    if guard:
        state.guard.history.odd_turn = not state.guard.history.odd_turn
    levels = levels_now(state.guard.history) if guard else new_array(np.int16, len(detector.tags))
    if screens(detector):
        status = read_and_screen(detector, readings, levels)
        verdict.status = status & (STRAYED - 1)
    else:
        status = read(detector, readings, levels)
        verdict.status = status
    if unlikely(state.in_maintenance):
        verdict.status |= Status.MAINTENANCE
        state.in_maintenance = False
    name_nobody(verdict.standing)
    surprised = guard is not None and run_guard(
        guard, alarm.new, state.guard, readings, status >= STRAYED, state.blame, state.cause, verdict
    )
    name_nobody(verdict.missing)
    if unlikely((verdict.status & Status.MISSING) != 0 or state.blindness.count > 0):
        show_blindness(detector, state.guard.history, readings, state.blindness, verdict)

    if network:
        run_network(detector, state, readings, levels, codes, logits)
        if network.reconstructions:
            steps = error_steps(network, codes, logits)
            if alarm.student_alone and not surprised and steps - LIMIT_STEPS >= alarm.known.raise_at:
                blame_errors(network, codes, logits, state.blame)
                name_student(detector, readings, state.blame[0], state.cause)
            give_logits(steps, logits)
        weigh_evidence(detector, network, state, readings, logits, verdict)
        recognised = run_student(detector, network, state, readings, logits, verdict)
        # The guard's evidence is the more direct, so the network names tags only without it.
        if alarm.student_alone and not network.reconstructions and recognised and not surprised:
            blame_inputs(detector, codes, state.blame)
            name_student(detector, readings, state.blame[0], state.cause)
    else:
        verdict.class_index = 0

    known = network is not None and state.student.latch.active
    if (
        guard
        and network
        and alarm.student_alone
        and stands(guard, state.guard.found, guard.student_condition)
    ):
        show_student_standing(state.blame[0], verdict.standing)
    if guard and alarm.student_alone and known:
        known = student_counts(guard, state.guard.found)
    reason = choose_reason(alarm, state.recovery, known, surprised)
    if guard and guard.tick_blocks and guard.block > 1 and alarm.recovery and state.recovery.scans_left > 0:
        follow_recovery(guard, state.guard, state.recovery)
    verdict.reason = reason
    verdict.alarm = reason != Reason.NONE
    verdict.attack = state.student.attack if network and reason == Reason.KNOWN else 0
    if reason == Reason.NONE:
        name_nobody(verdict.blame)
        verdict.check = NO_CHECK
    else:
        copy_names(verdict.blame, state.blame)
        verdict.check = state.cause.check


def weigh_evidence(
    detector: Detector, network: Network, state: State, readings: Readings, logits: CodesOut, verdict: Verdict
) -> None:
    """Turns this scan's logits into those that the student goes by."""
    history = state.guard.history
    gaps = history.gaps if detector.guard else (verdict.status & Status.MISSING) != 0
    if history.phases & detector.alarm.paused_in or (
        detector.student_abstains and unlikely(gaps) and lacks_a_needed_reading(detector, history, readings)
    ):
        abstain(detector, network, logits)
    elif network.smoothing:
        smooth(network, state.smoothed, logits)


def run_student(
    detector: Detector, network: Network, state: State, readings: Readings, logits: Codes, verdict: Verdict
) -> bool:
    """Sets the verdict's class, and says whether this scan is at the threshold of an alarm that stands."""
    attack = likeliest_attack(network, logits)
    margin = margin_of(network, logits, attack)
    verdict.margin = margin
    verdict.class_index = attack if margin > 0 else 0
    if unlikely((verdict.status & Status.MAINTENANCE) != 0):
        release(state.student.latch)
        return False
    guard = detector.guard
    trigger = detector.alarm.known
    gaps = state.guard.history.gaps if guard else (verdict.status & Status.MISSING) != 0
    if detector.student_holds and unlikely(gaps or state.spared.any_tag):
        sees_attack = margin >= (trigger.clear_below if state.student.latch.active else trigger.raise_at)
        if student_lost_a_reading(detector, state.guard.history, readings, state.spared, sees_attack):
            if guard and keeps_standing(guard, state.guard):
                mark_student_held(guard, state.guard.found)
            if state.student.latch.active:
                return False  # it cannot tell whether the attack is over, so its alarm stays as it is
    return advance_student(trigger, state.student, attack, margin)


def keeps_standing(guard: Guard, state: GuardState) -> bool:
    """Only a reading that is missing as a tick ends keeps the student standing: rare dropouts must not."""
    return stands(guard, state.found, guard.student_condition) and ends_tick(guard, state.standing)


@batched
def run_network(
    detector: Detector, state: State, readings: Readings, levels: Levels, codes: CodesOut, logits: CodesOut
) -> None:
    if detector.network:
        if skips_codes(detector):
            make_used_codes(detector, levels, codes)
        else:
            make_all_codes(detector, levels, codes)
        if detector.encoder.averages:
            remember(detector.encoder, state.recollection, readings, levels, codes)
        invoke(detector.network, codes, logits)
