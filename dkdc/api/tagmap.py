"""Writes and checks the tag map: where each of a detector's tags is in the PLC."""

from collections.abc import Callable
from pathlib import Path

from dkdc.base.progress import unheard
from dkdc.firmware.plan import Bus, Request
from dkdc.firmware.tagmap import MapSource, read_tag_map, write_template
from dkdc.run.folder import DEFAULT_RUN, Run


def write_tag_map(
    run: Run | Path | str = DEFAULT_RUN, out: Path | str = "tags.csv", *, start: str | None = None
) -> Path:
    """A template, never written over a file. From a `start` such as "40001", it lays the tags out."""
    run, out = Run.open(run), Path(out)
    write_template(out, run.detector.tags, run.ranges, start)
    return out


def check_tag_map(
    run: Run | Path | str,
    tag_map: MapSource,
    *,
    bus: Bus | None = None,
    notify: Callable[[str], object] = unheard,
) -> tuple[Request, ...]:
    """The requests of one scan. Raises DkdcError with the map's faults, row by row.

    `notify` is told what was assumed.
    """
    return (bus or Bus()).plan(read_tag_map(tag_map, Run.open(run).detector.tags, notify))
