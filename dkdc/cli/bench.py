"""`dkdc bench`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dkdc.base.errors import DkdcError
from dkdc.bench.options import BenchOptions
from dkdc.cli.bench_options import bench_options, print_as, print_tables
from dkdc.cli.common import progress_bars, run_argument, stderr

if TYPE_CHECKING:
    from dkdc.records.bench_result import BenchResult

_BOARD_ROWS = 1000


@click.command("bench")
@run_argument
@click.option("--peers", is_flag=True, help="Also measure the same network through CMSIS-NN.")
@bench_options
@click.option("--min-f1", type=click.FloatRange(0, 100), metavar="PERCENT", help="Fail under this F1.")
@click.option("--max-cycles", type=click.IntRange(0), metavar="N", help="Fail if a measured scan takes more.")
@click.option("--max-bound", type=click.IntRange(0), metavar="N", help="Fail if any input could take more.")
@click.option("--max-flash", type=click.IntRange(0), metavar="BYTES", help="Fail if a scan's code is larger.")
@click.option("--max-ram", type=click.IntRange(0), metavar="BYTES", help="Fail if state and stack take more.")
@click.option("--port", help="Replay rows on the board at this serial port instead of emulating.")
@click.option(
    "--log", type=click.Path(path_type=Path), help="With --port, replay this log, not the test rows."
)
def command(
    run: Path, options: BenchOptions, form: str | None, port: str | None, log: Path | None, **limits: Any
) -> None:
    """Check F1 on every target, and measure time and memory on a core.

    The exit status is 1 if a bit-exact target differs from the reference or a limit is broken.
    """
    if port is not None:
        found = _on_board(run, port, log, options, form, limits)
    elif log is not None:
        raise click.UsageError("--log goes with --port. To score another log, use `dkdc score`.")
    else:
        found = _emulated(run, options, form, limits)
    if found:
        raise DkdcError("\n".join(found))


def print_result(result: "BenchResult") -> None:
    from dkdc.bench.tables import tables

    print_tables(tables(result))


def _emulated(run: Path, options: BenchOptions, form: str | None, limits: dict[str, Any]) -> list[str]:
    from dkdc.api.bench import benchmark
    from dkdc.bench.limits import Limits, failures
    from dkdc.bench.tables import tables

    if limits["max_bound"] is not None:
        options = replace(options, close_bound=True)
    with progress_bars() as progress:
        result = benchmark(run, options, progress=progress)
    found = failures(result, Limits(**limits))
    print_as(form, tables(result), result, f1=result.f1, failures=found)
    budget = limits["max_cycles"]
    if budget is not None and not found and failures(result, Limits(max_bound=budget)):
        stderr.print(
            f"Every measured scan keeps within {budget:,}, but that is not shown for every input. "
            "For a hard deadline, give --max-bound."
        )
    return found


def _on_board(
    run: Path, port: str, log: Path | None, options: BenchOptions, form: str | None, limits: dict[str, Any]
) -> list[str]:
    max_cycles = limits.pop("max_cycles")
    if options != BenchOptions(rows=options.rows) or any(limit is not None for limit in limits.values()):
        raise click.UsageError("With --port, only --log, --rows, --max-cycles, --json and --markdown apply.")

    from dkdc.api.replay import replay
    from dkdc.bench.tables import Table, figure

    with progress_bars() as progress:
        board = replay(run, port, log=log, rows=options.rows or _BOARD_ROWS, progress=progress)
    found = []
    if board.differing:
        found.append(
            f"The board differs from the int8 reference on {board.differing:,} of {board.rows:,} rows."
        )
    if max_cycles is not None and board.worst_cycles > max_cycles:
        found.append(f"A scan takes {board.worst_cycles:,} cycles, over the limit of {max_cycles:,}.")
    header = ("Board", "Rows", "In alarm", "Standing", "Rows that differ", "Cycles", "Worst", "us")
    counts = (
        board.rows,
        board.alarms,
        board.standing,
        board.differing,
        board.mean_cycles,
        board.worst_cycles,
    )
    row = (board.board, *map(figure, counts), figure(1e6 * board.mean_cycles / board.clock_hz, 1))
    note = "Cycles are the board's own count around detector_step. An emulated board's count means nothing."
    print_as(form, [Table("Replayed over the serial port", header, [row], (note,))], board, failures=found)
    return found
