"""A log that is cut into files gives the scans of the whole."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from dkdc.data.dataset import Dataset, Tag
from dkdc.logs.options import ReadOptions
from dkdc.logs.read import read_later_logs, read_logs
from dkdc.logs.stream import stream_log

KNOWN = Dataset((Tag("a"), Tag("b")), np.zeros((0, 2), np.float32), np.zeros(0, np.int16), ("normal",))
HOUR = 3600


def lines(hours, form="%Y-%m-%d %H:%M:%S", b=str):
    start = datetime(2024, 3, 4)
    return [f"{start + timedelta(hours=hour):{form}},{hour % 7},{b(hour)}\n" for hour in hours]


def files(folder, *parts):
    paths = [folder / f"{len(parts)}-{number}.csv" for number in range(len(parts))]
    for path, part in zip(paths, parts, strict=True):
        path.write_text("time,a,b\n" + "".join(part))
    return paths


def streamed(paths, options=None, notify=lambda _: None):
    batches = [
        batch
        for batch in stream_log(paths, KNOWN.tags, options, period_seconds=HOUR, notify=notify)
        if len(batch)
    ]
    firsts = np.cumsum([0, *map(len, batches)])
    return {
        **{
            name: np.concatenate([getattr(own, name) for own in batches])
            for name in ("readings", "times", "gaps")
        },
        "starts": tuple(first for first, batch in zip(firsts, batches, strict=False) if batch.restarts),
    }


def loaded(paths, options=None):
    data = read_later_logs(paths, options, KNOWN, HOUR, lambda _: None)
    return {"readings": data.readings, "times": data.times, "gaps": data.gaps, "starts": data.starts}


def on_change(hour):
    return str(hour) if hour % 5 == 0 else ""


@pytest.mark.parametrize("read", [streamed, loaded])
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (lines(range(96)), None),
        (lines([*range(48), *range(60, 108)]), None),
        (lines(range(96), b=on_change), None),
        (lines(range(96)), ReadOptions(period=5 * HOUR)),
        ([f"{line[:-1]}.{row}\n" for row, line in enumerate(lines(row // 5 * 5 for row in range(96)))], None),
    ],
    ids=["plain", "gap between files", "held readings", "grid", "coarse clock"],
)
def test_daily_files_read_as_the_whole(tmp_path, read, rows, options):
    days = [rows[first : first + 24] for first in range(0, len(rows), 24)]
    whole = read(files(tmp_path, rows), options)
    assert whole["starts"] == (0,)
    np.testing.assert_equal(read(files(tmp_path, *days), options), whole)


@pytest.mark.parametrize("read", [streamed, loaded])
@pytest.mark.parametrize(
    "second", [range(24), range(40, 64), range(47, 71)], ids=["back", "overlap", "one row"]
)
def test_a_file_that_does_not_follow_restarts(tmp_path, read, second):
    found = read(files(tmp_path, lines(range(24, 48)), lines(second)))
    assert found["starts"] == (0, 24)
    assert not found["gaps"].any()


@pytest.mark.parametrize("time", [None, "none"])
def test_rows_of_blank_cells_are_scans_with_no_reading_but_for_those_at_the_end(tmp_path, time):
    paths = files(tmp_path, [*lines(range(20)), ",,\n", *lines(range(21, 40)), ",,\n"])
    readings = loaded(paths, ReadOptions(time=time))["readings"]
    assert len(readings) == 40 and np.isnan(readings[20]).all()
    batches = stream_log(paths, KNOWN.tags, ReadOptions(time=time))
    np.testing.assert_equal(np.concatenate([batch.readings for batch in batches]), readings)


def test_a_line_of_spaces_is_no_row(tmp_path):
    rows = lines(range(20))
    np.testing.assert_equal(
        streamed(files(tmp_path, [*rows[:9], "  \n", *rows[9:]])), streamed(files(tmp_path, rows))
    )


@pytest.mark.parametrize("read", [streamed, loaded])
def test_the_midnight_between_two_files_settles_the_order_of_day_and_month(tmp_path, read):
    rows = lines(range(48), "%m/%d/%Y %H:%M")
    np.testing.assert_equal(
        read(files(tmp_path, rows[:24], rows[24:])), read(files(tmp_path, lines(range(48))))
    )


def test_a_guess_at_the_order_of_day_and_month_is_told(tmp_path):
    notes = []
    streamed(files(tmp_path, lines(range(24), "%m/%d/%Y %H:%M")), notify=notes.append)
    assert ["--date-order" in note for note in notes] == [True]


def test_training_still_takes_each_file_for_a_recording(tmp_path):
    paths = files(tmp_path, lines(range(24)), lines(range(24, 48)))
    assert read_logs(paths, require_labels=False).starts == (0, 24)
