"""`dkdc report`."""

from pathlib import Path

import click

from dkdc.bench.options import ALL_CORES
from dkdc.cli.common import measured_memory_option, progress_bars, run_argument, stderr
from dkdc.cores import CORES


@click.command("report")
@run_argument
@click.option(
    "--core",
    "cores",
    type=click.Choice([*CORES, ALL_CORES]),
    multiple=True,
    help="Measure these cores, in place of those that the build measured. Repeats.",
)
@measured_memory_option
def command(run: Path, cores: tuple[str, ...], memory: str | None) -> None:
    """Write report.html in the run: one file that needs no network."""
    from dkdc.api.report import write_report
    from dkdc.bench.runs import options_like_build
    from dkdc.run.folder import Run

    opened = Run.open(run)
    options = options_like_build(opened, cores, memory) if cores or memory else None
    with progress_bars() as progress:
        path = write_report(opened, options, progress=progress)
    stderr.print(f"Wrote {path}")
