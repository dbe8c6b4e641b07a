"""Carries a run's accepted periods and mutes on to a detector that has been built again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dkdc.base.errors import DkdcError
from dkdc.detector.detector import Detector
from dkdc.guard.changes import changed_checks
from dkdc.guard.muting import muted_ids, with_mutes
from dkdc.pipeline.amend.outcome import AMENDMENT_NOTE_START, with_amendments
from dkdc.pipeline.amend.rows import with_tags
from dkdc.records.amendments import Acceptance, Amendments, Mute
from dkdc.report.words import counted
from dkdc.run.folder import Run
from dkdc.run.layout import MANIFEST


def with_earlier_amendments(draft: Run, source: Path | None = None) -> Run:
    """Those of the run that the draft will replace or, where its folder has none, those of `source`."""
    folders = [folder for folder in (draft.path, source) if folder and (folder / MANIFEST).exists()]
    earlier = next((run for run in map(Run.open, folders) if "amendments" in run.manifest.records), None)
    if earlier is None:
        return draft
    if earlier.manifest.simulated != draft.manifest.simulated:
        return _without(draft, "only one of the two is of the simulated plant")
    try:
        old = earlier.amendments
    except DkdcError:  # a damaged run must not block the build that mends it
        return _without(draft, "their record is damaged")
    amendments, notes = learnt_again(draft, draft.detector, old.accepted, old.mutes)
    return with_amendments(draft, amendments, [AMENDMENT_NOTE_START + note for note in notes])


def learnt_again(
    run: Run, built: Detector, accepted: Sequence[Acceptance], mutes: Sequence[Mute]
) -> tuple[Amendments, list[str]]:
    """With a sentence on each. One that no longer applies is kept, since it may apply to a later build."""
    amendments, notes = Amendments(built, built, (), tuple(mutes)), []
    if not _leaves_checks(built, mutes):
        amendments = replace(amendments, mutes=())
        notes.append("no mute, since together they would leave this detector no range or relation.")
    for acceptance in accepted:
        amendments, outcome = _with_acceptance(run, amendments, acceptance)
        notes.append(f"{acceptance}. {outcome}")
    for mute in amendments.mutes:
        count = len(muted_ids(amendments.unmuted, [mute]))
        outcome = (
            f"It silences {counted(count, 'check')}." if count else "It no longer applies: no check matches."
        )
        notes.append(f"the mute of {mute}. {outcome}")
    return amendments, notes


def _with_acceptance(run: Run, amendments: Amendments, acceptance: Acceptance) -> tuple[Amendments, str]:
    from dkdc.pipeline.amend.learning import applies_to, having_learnt  # slow, and few builds need it

    before = after = amendments.unmuted
    outcome = "It no longer applies: the detector has other tags, or scans at another period."
    if applies_to(run, acceptance.rows):
        try:
            as_it_was = replace(amendments, mutes=acceptance.mutes)
            after = having_learnt(run, as_it_was, with_tags(acceptance.rows, before.tags))
            outcome = "This detector is quiet there without it."
        except DkdcError as error:
            outcome = f"It no longer applies. {error}"
        if after.hash != before.hash:
            outcome = (
                f"It was learnt again, and changes {counted(len(changed_checks(before, after)), 'check')}."
            )
    return replace(amendments, unmuted=after, accepted=(*amendments.accepted, acceptance)), outcome


def _leaves_checks(detector: Detector, mutes: Sequence[Mute]) -> bool:
    try:
        with_mutes(detector, mutes)
    except DkdcError:
        return False
    return True


def _without(draft: Run, why: str) -> Run:
    note = (
        f"The last version's accepted periods and mutes no longer apply, as {why}. They stay in the history."
    )
    return replace(draft, manifest=replace(draft.manifest, notes=(*draft.manifest.notes, note)))
