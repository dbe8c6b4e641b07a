"""`dkdc tune`."""

import math
from pathlib import Path
from typing import Any

import click

from dkdc.base.errors import DkdcError
from dkdc.cli import training_options as shared
from dkdc.cli.bench_options import print_as
from dkdc.cli.common import measured_code_options, print_notes, progress_bars, stderr, typed
from dkdc.cli.log_options import log_options


@click.command("tune")
@shared.logs_argument
@click.option(
    "--trials",
    type=click.IntRange(0),
    default=30,
    show_default=True,
    help="Students to try, earlier ones included.",
)
@click.option("--minutes", type=float, default=math.inf, help="Start no new trial after this long.")
@measured_code_options
@click.option("--max-cycles", type=click.IntRange(0), metavar="N", help="The limit on the worst scan seen.")
@click.option("--max-flash", type=click.IntRange(0), metavar="BYTES", help="The limit on a scan's code.")
@click.option("--max-ram", type=click.IntRange(0), metavar="BYTES", help="The limit on state and stack.")
@click.option("--storage", metavar="URL", help="An Optuna database that several machines share.")
@shared.test_option
@shared.recipe_option
@shared.seed_option
@shared.device_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="dkdc-tune",
    show_default=True,
    help="The folder for the study, the teacher and the winning recipe.",
)
@click.option("--json", "form", flag_value="json", help="Print JSON.")
@click.option("--markdown", "form", flag_value="markdown", help="Print Markdown.")
@log_options
def command(form: str | None, **options: Any) -> None:
    """Find the best recipe within limits on cycles, flash and RAM.

    The same command again resumes. Test rows are never scored. With no LOG it uses the simulated plant.
    """
    from dkdc.api.tune import tune
    from dkdc.bench.limits import Limits

    limits = Limits(**{name: options.pop(name) for name in ("max_cycles", "max_flash", "max_ram")})
    with progress_bars() as progress:
        result = tune(**options, limits=limits, progress=progress)
    print_notes(result.log_notes)
    print_as(form, [result.table()], result, winner=result.winner, trade_off=result.trade_off)
    if result.recipe_file is None:
        raise DkdcError(
            "No trial keeps within the limits, so no recipe was written. Ask for more --trials, or loosen a "
            "limit; for flash, try --optimize size. The encoder and the guard cost the same in every trial."
        )
    chosen = f"--seed {options['seed']} --core {result.core} --optimize {options['optimize']}"
    chosen += f" --memory {options['memory']}" if options["memory"] else ""
    stderr.print(
        f"Next, with the same logs: dkdc build --recipe {typed(Path(result.recipe_file))} {chosen} LOG..."
    )
