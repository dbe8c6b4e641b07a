"""Tells whether `LEVEL` and `level`, in a log with a row for each reading, are one tag or two."""

from collections.abc import Iterable, Sequence

import polars as pl

from dkdc.data.clock import is_regular
from dkdc.logs.scans import TIME

_READINGS_AT_EACH_END = 500


def ends_of_series(blocks: Iterable[pl.DataFrame], tags: Sequence[int]) -> dict[int, pl.DataFrame]:
    """The first and the last readings of each of the tags, in the order of time."""
    place = pl.int_range(pl.len()).over("tag")
    at_an_end = (place < _READINGS_AT_EACH_END) | (place >= pl.len().over("tag") - _READINGS_AT_EACH_END)
    kept: list[pl.DataFrame] = []
    for block in blocks:
        own = block.select(TIME, "tag", "value").filter(pl.col("tag").is_in(tags))
        kept = [pl.concat([*kept, own]).sort(TIME, maintain_order=True).filter(at_an_end)]
    return {int(tag): rows for (tag,), rows in kept[0].partition_by("tag", as_dict=True).items()}


def are_one_tag(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    """They are if they never disagree, and one takes over from the other or fills the holes in it."""
    shared = first.join(second, TIME, suffix=" too")
    if (shared["value"] != shared["value too"]).any():
        return False
    early, late = sorted((first, second), key=lambda rows: rows[TIME][0])
    # Two exports may overlap, and then repeat each other's readings.
    overlap = late.filter(pl.col(TIME) <= early[TIME][-1])
    if len(overlap) < len(late) and (len(shared) > 1 or len(overlap) == len(shared)):
        return True
    apart = [rows[TIME].to_numpy() for rows in (first, second)]
    together = pl.concat([first[TIME], second[TIME]]).sort().to_numpy()
    return shared.is_empty() and is_regular(together) and not all(map(is_regular, apart))
