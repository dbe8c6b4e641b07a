"""`dkdc build`."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import click

from dkdc.base.garbage import seldom_collecting
from dkdc.base.worker import has_second_core, started_early
from dkdc.cli import training_options as shared
from dkdc.cli.bench import print_result
from dkdc.cli.common import (
    f1_budget_option,
    measured_code_options,
    out_run_option,
    print_history_hint,
    print_notes,
    print_warnings,
    progress_bars,
    stderr,
    typed,
)
from dkdc.cli.log_options import log_options


@click.command("build")
@shared.logs_argument
@shared.test_option
@shared.recipe_option
@shared.seed_option
@shared.device_option
@shared.false_alarms_option
@shared.standing_hours_option
@shared.allow_noisy_option
@f1_budget_option
@measured_code_options
@out_run_option
@log_options
def command(**options: Any) -> None:
    """Make a detector from logs, with its report and its C.

    It trains, distils, measures and exports. With no LOG it uses the built-in simulated water plant.
    """
    with seldom_collecting(), _worker_importing_too():
        from dkdc.api.build import build

        with progress_bars() as progress:
            run = build(**options, progress=progress)

    from dkdc.report.blind_spots import blind_spot_findings
    from dkdc.report.findings import alarm_findings, training_findings
    from dkdc.report.noise import budget_findings, noise_warnings
    from dkdc.report.page import REPORT

    result = run.bench
    assert result is not None
    print_warnings(noise_warnings(run))
    print_result(result)
    print_notes(
        [
            *run.manifest.notes,
            *training_findings(run),
            *blind_spot_findings(run),
            *alarm_findings(run, result),
            *budget_findings(run),
        ]
    )
    print_history_hint(run.path)
    folder = typed(run.path)
    stderr.print(
        "\nNext:"
        f"\n  Read the report       {run.path / REPORT}"
        f"\n  Add C to your project {run.path / 'export' / 'c'}, or {run.path / 'export' / 'tflite-micro'}"
        f"\n  Judge another log     dkdc score {folder} LOG   (or predict, or explain)"
        f"\n  Make firmware         dkdc firmware {folder} --board BOARD   (dkdc boards lists them)"
    )


def _worker_importing_too() -> AbstractContextManager[None]:
    """The imports take most of a second, in which the second core would stand idle."""
    if "dkdc.api.build" in sys.modules or not has_second_core():
        return nullcontext()
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # a build uses no more, and idle ones spin as they start
    return started_early("dkdc.api.build")
