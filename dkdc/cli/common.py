"""What the commands share: the RUN argument, the console and progress bars."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from dkdc.base.progress import Progress
from dkdc.base.shell import quoted_path
from dkdc.cli.terminal import PlainConsole
from dkdc.cores import CORES
from dkdc.export.memories import MEMORIES

DEFAULT_RUN = "dkdc-run"
_SECONDS_BETWEEN_LINES = 15

stderr = PlainConsole(stderr=True, soft_wrap=True)

run_argument = click.argument("run", type=click.Path(path_type=Path), default=DEFAULT_RUN)
out_run_option = click.option(
    "--out", type=click.Path(path_type=Path), default=DEFAULT_RUN, show_default=True, help="The run folder."
)
core_choice = click.Choice(list(CORES))
f1_budget_option = click.option(
    "--f1-budget",
    type=click.FloatRange(0),
    metavar="POINTS",
    help="How much F1 the 8-bit network may lose against its float form.  [default: the recipe's]",
)
optimize_option = click.option(
    "--optimize",
    type=click.Choice(["speed", "size"]),
    default="speed",
    show_default=True,
    help="What the generated C is tuned for.",
)


def memory_option(help_text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--memory", type=click.Choice(list(MEMORIES)), help=help_text)


measured_memory_option = memory_option("Tune the code for this flash, and count its wait states.")


def measured_code_options(command: Callable[..., None]) -> Callable[..., None]:
    """--core, --optimize and --memory, for a command that makes code and measures it."""
    core = click.option(
        "--core",
        type=core_choice,
        help="The core to tune for.  [default: the --memory's, or cortex-m4]",
    )
    return core(optimize_option(measured_memory_option(command)))


def typed(path: Path) -> str:
    """A path as it must be typed in a command."""
    return quoted_path(path.as_posix())


def print_history_hint(run: Path) -> None:
    from dkdc.run.versions import other_labels

    if other_labels(run):
        stderr.print(f"Earlier versions are kept, with their exports and firmware: dkdc history {typed(run)}")


def print_warnings(lines: Sequence[str]) -> None:
    """A headline, and then what bears on it."""
    if lines:
        stderr.print(lines[0], style="bold yellow")
        print_notes(lines[1:])


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        stderr.print(f"- {note}")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage on a terminal; elsewhere a line as each stage starts, and more in a long one."""
    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    tasks: dict[str, bars.TaskID] = {}
    last_line = time.monotonic()

    def say(line: str) -> None:
        nonlocal last_line
        if not stderr.is_terminal:
            stderr.print(line)
            last_line = time.monotonic()

    with bars.Progress(*columns, console=stderr, disable=not stderr.is_terminal) as display:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = display.add_task(stage)
                say(f"{stage} ...")
            elif done < total and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                say(f"{stage} ... {done / total:.0%}")
            display.update(tasks[stage], completed=done, total=total)

        yield report
