"""The frame that rows travel in from their file to the array of readings.

It has a float32 column for each tag, named by the tag's index, in which null is a blank and NaN is a reading
known to be bad. It may also have TIME, and LABEL with the label's cells as the file has them.
"""

import numpy as np
import polars as pl

from dkdc.base.arrays import Int64

TIME = "time"
LABEL = "label"
MICROSECONDS = 1_000_000


def tag_columns(rows: pl.DataFrame) -> list[str]:
    return [name for name in rows.columns if name not in (TIME, LABEL)]


def microseconds(times: pl.Series) -> Int64:
    return np.asarray(times.to_physical().to_numpy(), np.int64)


def as_times(counts: Int64) -> pl.Series:
    return pl.Series(TIME, counts).cast(pl.Datetime("us"))


def with_times(rows: pl.DataFrame, counts: Int64) -> pl.DataFrame:
    """The new times are cut into the same chunks as the rows, or polars would copy every other column."""
    ends = np.cumsum(rows.to_series().chunk_lengths())
    return rows.with_columns(pl.concat(map(as_times, np.split(counts, ends[:-1])), rechunk=False))


def moment(count: int) -> str:
    """A time in microseconds, for a message."""
    return str(np.datetime64(int(count) // MICROSECONDS, "s")).replace("T", " ")
