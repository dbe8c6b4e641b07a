"""What `bench` and `compare` share: their options and their three forms of output."""

import functools
import sys
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import click

from dkdc.bench.options import ALL_CORES, BenchOptions, default_core
from dkdc.cli.common import measured_memory_option, optimize_option
from dkdc.cli.terminal import PlainConsole, echo
from dkdc.cores import CORES

if TYPE_CHECKING:
    from dkdc.bench.tables import Table


def _row_count(_: click.Context, option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if text != "all" and not (text.isdecimal() and int(text)):
        raise click.BadParameter("give a number of rows from 1 up, or `all`.", param=option)
    return sys.maxsize if text == "all" else int(text)


_OPTIONS = (
    click.option(
        "--core",
        "cores",
        type=click.Choice([*CORES, ALL_CORES]),
        multiple=True,
        help="A core to emulate. Repeat it for more.  [default: that of the --memory, or cortex-m4]",
    ),
    optimize_option,
    measured_memory_option,
    click.option(
        "--flash-limit",
        type=click.IntRange(1),
        metavar="BYTES",
        help="Measure what `export` gives with this.",
    ),
    click.option(
        "--clock",
        "clock_mhz",
        type=float,
        metavar="MHZ",
        help="The clock that turns cycles into microseconds.  [default: that of the --memory, or 64]",
    ),
    click.option(
        "--rows",
        metavar="N|all",
        callback=_row_count,
        help="How many test rows the slow targets run.  [default: about a second's worth]",
    ),
    click.option(
        "--compiler",
        type=click.Choice(["gcc", "zig"]),
        help="The C compiler.  [default: gcc where installed, else zig]",
    ),
    click.option("--json", "form", flag_value="json", help="Print JSON."),
    click.option("--markdown", "form", flag_value="markdown", help="Print Markdown."),
)


def bench_options(command: Callable[..., None]) -> Callable[..., None]:
    """Passes the command `options`, a BenchOptions, and `form`."""

    @functools.wraps(command)
    def with_options(**values: Any) -> None:
        chosen = {
            field.name: values.pop(field.name) for field in fields(BenchOptions) if field.name in values
        }
        options = BenchOptions(**chosen)
        if not options.cores:
            options = replace(options, cores=(default_core(options.memory),))
        command(options=options, **values)

    return functools.reduce(lambda wrapped, option: option(wrapped), reversed(_OPTIONS), with_options)


def print_as(form: str | None, found: Iterable["Table"], record: object, **extra: object) -> None:
    """The tables, or with --json the record and the extra keys."""
    import msgspec

    from dkdc.bench.tables import markdown

    if form == "json":
        echo(msgspec.json.format(msgspec.json.encode(msgspec.to_builtins(record) | extra)))
    elif form == "markdown":
        echo(markdown(found), nl=False)
    else:
        print_tables(found)


def print_tables(found: Iterable["Table"]) -> None:
    """On standard output. A narrow terminal wraps the lines, but no figure is cut short."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    console = PlainConsole(width=1000)
    for table in found:
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for column, name in enumerate(table.header):
            grid.add_column(name, justify="left" if column < table.text_columns else "right")
        for row in table.rows:
            grid.add_row(*row)
        console.print(table.title, style="bold")
        for segments in console.render_lines(grid, pad=False):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()  # padding would wrap into blank lines
            console.print(line)
        for note in table.notes:
            console.print(note, style="dim")
        console.print()
