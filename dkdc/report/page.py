"""Puts the report together as one HTML file that needs no network."""

from pathlib import Path

import msgspec

from dkdc.base.progress import Progress
from dkdc.bench.tables import alarms_table, cost_table, peers_table, targets_table
from dkdc.data.dataset import Dataset
from dkdc.detector.check_ids import check_ids
from dkdc.guard.describe import describe_guard, describe_modes
from dkdc.logs.options import ReadOptions
from dkdc.records.assessment import Assessment
from dkdc.records.bench_result import BenchResult
from dkdc.report import findings, models
from dkdc.report.alarm_cards import alarm_cards
from dkdc.report.blind_spots import blind_spot_findings, blind_spots_table
from dkdc.report.commands import Commands, source_words
from dkdc.report.glitches import dropout_rules, glitches_table
from dkdc.report.noise import budget_findings, learnt_test_rows, noise_warnings
from dkdc.report.templates import render_page
from dkdc.report.timeline import attacks_table, timeline
from dkdc.run.folder import Run
from dkdc.run.generated import TOP, Output
from dkdc.trial.alarms import Alarms
from dkdc.trial.catches import fewest_catches

Sections = dict[str, object]

REPORT = "report.html"
_GROUP = "report"
_MOST_FALSE_ALARMS = 20
_RUN = "RUN"
"""The report names no folder, so that it holds wherever the run is moved."""


def render_report(
    run: Run, result: BenchResult, progress: Progress, training: Sections | None = None
) -> bytes:
    """`training` is the run's `training_sections`, where the caller has them already."""
    progress("Writing the report", 0, 1)
    page = render_page(
        "report.html.j2",
        manifest=run.manifest,
        detector=run.detector,
        warnings=noise_warnings(run),
        budget_findings=budget_findings(run),
        blind_spot_findings=blind_spot_findings(run),
        blind_spots=blind_spots_table(run),
        unwatched=run.blind_spots.unwatched if run.blind_spots else (),
        learnt_test_rows=learnt_test_rows(run),
        amendments=run.amendments,
        modes=describe_modes(run.detector),
        alarm_findings=findings.alarm_findings(run, result),
        cost_findings=findings.cost_findings(result),
        training_findings=findings.training_findings(run),
        alarms=result.alarms and alarms_table(result.alarms),
        parity=targets_table(result),
        costs=[cost_table(result), *(peers_table(core) for core in result.cores if core.peers)],
        statements=describe_guard(run.detector),
        glitches=glitches_table(run.glitches),
        dropout_rules=dropout_rules(run.detector),
        **_test_row_sections(run),
        **(training_sections(run.assessment, run.test_rows) if training is None else training),
    )
    progress("Writing the report", 1, 1)
    return page


def save_report(run: Run, page: bytes) -> Path:
    return run.write_generated(run.path, {REPORT: page}, _GROUP)[0]


def report_output(page: bytes) -> Output:
    return Output(TOP, _GROUP, {REPORT: page})


def _test_row_sections(run: Run) -> Sections:
    if not (rows := run.test_rows):
        return {}
    alarms = Alarms.of(run.trial, rows)
    verdicts, false_alarms = alarms.verdicts, alarms.only(alarms.false)
    built = run.amendments.built
    return {
        "rows": rows,
        "timeline": timeline(rows, verdicts),
        "attacks": attacks_table(run.trial, rows, fewest_catches(run.trial, built, rows, verdicts)),
        "false_alarms": alarm_cards(false_alarms, _commands(run, rows), _MOST_FALSE_ALARMS),
        "false_alarm_count": len(false_alarms),
    }


def _commands(run: Run, rows: Dataset) -> Commands:
    """Only a log that was given with --test is left to accept, and only times can name its rows."""
    logs = source_words(run.manifest.test_logs) if rows.times is not None else []
    options = msgspec.convert(run.manifest.reading, ReadOptions)
    return Commands(_RUN, logs, options, frozenset(check_ids(run.detector)))


def training_sections(assessment: Assessment | None, rows: Dataset | None) -> Sections:
    if not assessment:
        return {}
    sections: Sections = {"tag_curves": models.tag_curves(assessment)}
    curves = models.training_curves(assessment)
    if rows:
        sections |= {
            "matrices": models.matrices(assessment, rows),
            "embeddings": models.embeddings(assessment, rows),
        }
        curves = models.precision_recall(assessment, rows) + curves
    return sections | {"curves": curves}
