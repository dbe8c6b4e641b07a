"""One clock and one grid, the same in training and in `predict`."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from node_rig import plant

import dkdc
from dkdc.base.errors import DkdcError
from dkdc.cli import main
from dkdc.logs import long_stream, recording, text_blocks
from dkdc.logs.read import read_later_logs
from dkdc.logs.stream import stream_log

RUNNING = Path(__file__).parents[1] / "guard" / "running"
START = np.datetime64("2024-10-26T22:00:00", "us")
SECOND = np.timedelta64(1, "s")
TAGS = ["level", "valve", "flow", "setpoint"]


def scans(rows=3000):
    """A tank, every 10 s. The flow rests at 0 while the valve is shut."""
    rng = np.random.default_rng(0)
    valve = np.cumsum(rng.random(rows) < 0.02) % 2
    return pl.DataFrame(
        {
            "time": START + 10 * SECOND * np.arange(rows),
            "level": (50 + np.cumsum(rng.normal(0, 0.3, rows))).round(),
            "valve": valve * 1.0,
            "flow": valve * rng.normal(2, 0.2, rows).round(3),
            "setpoint": np.full(rows, 7.0),
        }
    )


def blanked(rows):
    return rows.with_columns(pl.when(pl.col(tag).ne_missing(pl.col(tag).shift())).then(tag) for tag in TAGS)


def changes(rows):
    """The last scan is whole, as a historian's export ends."""
    rows = pl.concat([blanked(rows).head(-1), rows.tail(1)])
    return rows.unpivot(index="time", variable_name="tag").drop_nulls().sort("time", maintain_order=True)


def assert_scans(data, rows):
    np.testing.assert_array_equal(data.times, rows["time"].to_numpy())
    np.testing.assert_array_equal(data.readings, rows.drop("time").to_numpy().astype(np.float32))


@pytest.fixture(params=["at once", "in pieces"])
def pieces(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(text_blocks, "_BLOCK_BYTES", 3001)
        monkeypatch.setattr(recording, "_MOST_ROWS", 700)
        monkeypatch.setattr(long_stream, "_READINGS_AT_A_TIME", 700)


def test_blanks_that_mean_unchanged_give_the_filled_log(read):
    blanks, filled = read(RUNNING / "on_change_blanks.csv.gz"), read(RUNNING / "on_change_filled.csv.gz")
    np.testing.assert_array_equal(blanks.readings, filled.readings)
    assert np.isnan(read(RUNNING / "on_change_blanks.csv.gz", blanks="missing").readings).mean() > 0.25


def test_a_log_of_changes_gives_every_scan(pieces, read, notes):
    rows = scans()
    sparse = changes(rows).pivot("tag", index="time")
    for log in (changes(rows), blanked(rows), sparse):
        assert_scans(read(log.write_csv()), rows)
    assert any("grid of one scan every 10 s" in note for note in notes)
    assert any("'level', 'valve', 'flow', 'setpoint' are logged only when" in note for note in notes)


def test_a_short_log_in_which_no_switch_moves_is_held_too(read):
    rows = scans(50).with_columns(level=np.sin(np.arange(50)), valve=1.0, flow=2.0)
    assert_scans(read(blanked(rows).write_csv()), rows)


def test_changes_at_any_moment_are_seen_by_the_next_scan(read):
    rows = scans()
    log = changes(rows)
    early = np.random.default_rng(1).integers(0, 9_999, len(log)) * (np.arange(len(log)) > 3)
    log = log.with_columns(pl.col("time") - pl.Series(early).cast(pl.Duration("ms"))).sort("time")
    assert_scans(read(log.write_csv(), period=10), rows)


def test_nothing_is_held_across_an_outage(pieces, read, notes):
    rows = scans()
    kept = ~pl.col("time").is_between(rows["time"][1000], rows["time"][1499])
    data = read(changes(rows).filter(kept).write_csv())
    (after,) = np.flatnonzero(data.gaps)
    assert data.times[after] - data.times[after - 1] > 5000 * SECOND
    assert not np.isnan(data.readings[:after]).any()
    assert np.isnan(data.readings[after:-1, 3]).all()
    assert any("outage" in note and "--max-hold" in note for note in notes)
    assert len(read(changes(rows).filter(kept).write_csv(), max_hold=6000)) == 3000

    silent = blanked(rows).with_columns(pl.when(kept).then(pl.col(TAGS)))
    assert np.isnan(read(silent.write_csv()).readings[1000:1500]).all()


def test_a_bad_reading_stays_missing_until_the_next_good_one(read):
    log = blanked(scans()).cast({"setpoint": pl.String})
    log[100, "setpoint"], log[200, "setpoint"] = "Bad Input", "8"
    np.testing.assert_array_equal(
        read(log.write_csv()).readings[[99, 100, 199, 250], 3], [7, np.nan, np.nan, 8]
    )


@pytest.mark.parametrize("beside", [lambda rows: rows, blanked], ids=["full rows", "changes"])
def test_a_sensors_outages_stay_missing(beside, read):
    lost = np.arange(3000) % 600 > 300
    heat = pl.Series(
        "heat", np.where(lost, np.nan, np.random.default_rng(2).normal(size=3000)), nan_to_null=True
    )
    data = read(beside(scans()).with_columns(heat).write_csv())
    np.testing.assert_array_equal(np.isnan(data.readings[:, 4]), lost)


def test_scattered_lost_readings_stay_missing(read):
    rows = scans().with_columns(
        pl.when(pl.Series(np.random.default_rng(3).random(3000) > 0.6)).then(pl.col(TAGS))
    )
    assert np.isnan(read(rows.drop("flow").write_csv()).readings).mean() > 0.5


def test_a_slow_tag_is_held_until_it_is_well_overdue(pieces, read):
    row = np.arange(3000)
    slow = pl.Series("slow", np.sin(row // 6)).set(pl.Series((row % 6 > 0) | (row // 600 == 3)), None)
    data = read(scans().with_columns(slow).write_csv())
    missing = np.isnan(data.readings[:, 4])
    assert np.flatnonzero(missing).tolist() == list(range(1794 + 15, 2400))
    np.testing.assert_array_equal(data.readings[:1800, 4], np.sin(row[:1800] // 6).astype(np.float32))


def test_period_thins_a_fast_log_and_fills_a_slow_one(pieces, read):
    rows = scans(2995)
    assert_scans(read(rows.write_csv(), period=60), rows.gather_every(6))
    np.testing.assert_array_equal(
        read(rows.write_csv(), period=5).readings[1::2], read(rows.write_csv()).readings[:-1]
    )
    with pytest.raises(DkdcError, match="no times for --period"):
        read(rows.drop("time").write_csv(), period=5)
    with pytest.raises(DkdcError, match="longer --period"):
        read(changes(rows).write_csv(), period=1e-5)
    with pytest.raises(DkdcError, match="above 0"):
        dkdc.ReadOptions(period=0)


def test_attacks_label_the_scans_and_not_the_changes(read):
    data = read(changes(scans()).write_csv(), attacks="2024-10-26T23:00/2024-10-26T23:10")
    assert np.flatnonzero(data.labels).tolist() == list(range(360, 421))


def test_exclude_leaves_a_gap_and_keeps_held_readings(pieces, read, notes):
    rows, stop = scans(), "2024-10-26T23:00/2024-10-27T03:00"
    for log in (rows, changes(rows)):
        data = read(log.write_csv(), exclude=(stop, "2001-01-01/2001-01-02"))
        assert_scans(data, pl.concat([rows.head(360), rows.slice(1801)]))
        assert np.flatnonzero(data.gaps).tolist() == [360]
    assert f"--exclude {stop} leaves out 1,441 rows." in notes
    assert "--exclude 2001-01-01/2001-01-02 matches no row." in notes
    for text, message in [("2024-10-26/2024-10-27", "leaves no row"), ("Monday", "--exclude Monday: write")]:
        with pytest.raises(DkdcError, match=message):
            read(rows.write_csv(), exclude=text)


def late(rows):
    order = np.arange(len(rows))
    order[[100, 101, 200, 203]] = [101, 100, 203, 200]
    return rows[order]


MIXED_UP = {
    "shuffled": (lambda rows: rows.sample(fraction=1, shuffle=True, seed=0), "was sorted"),
    "late rows": (late, "was sorted"),
    "halves swapped": (lambda rows: pl.concat([rows.slice(300), rows.head(300)]), "was sorted"),
    "newest first": (lambda rows: rows.reverse(), "turned round"),
    "doubled": (lambda rows: rows[np.arange(len(rows)).repeat(2)], "count once (600"),
    "overlapping exports": (lambda rows: pl.concat([rows.head(400), rows.slice(300)]), "count once (100"),
}


@pytest.mark.parametrize("kind", MIXED_UP)
def test_rows_are_put_in_order_each_once(kind, read, notes):
    mix, note = MIXED_UP[kind]
    data = read(mix(scans(600)).write_csv())
    assert_scans(data, scans(600))
    assert (data.period_seconds, data.ordered) == (10, True)
    assert any(note in said for said in notes)


def in_local_time(rows, zone="Europe/Berlin"):
    local = pl.col("time").dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return rows.with_columns(local.dt.replace_time_zone(None))


def starting(start, rows=1500):
    return scans(rows).with_columns(pl.col("time") + (np.datetime64(start, "us") - START))


CLOCK_CHANGES = [
    ("2024-10-26T23:00", "Europe/Berlin", "2024-10-27 02:00:00 comes twice"),
    ("2024-03-30T23:00", "Europe/Berlin", "2024-03-31 02:00:00 is skipped"),
    ("2023-11-05T05:00", "America/Chicago", "2023-11-05 01:00:00 comes twice"),
    ("2024-04-07T01:00", "America/Santiago", "2024-04-06 23:00:00 comes twice"),
]


@pytest.mark.parametrize(("start", "zone", "note"), CLOCK_CHANGES)
def test_a_change_of_clocks_loses_no_scan_and_no_held_reading(start, zone, note, pieces, read, notes):
    rows = starting(start)
    sparse = changes(rows).pivot("tag", index="time")
    for log in (rows, rows.reverse(), changes(rows), changes(rows).reverse(), blanked(rows), sparse):
        notes.clear()
        data = read(in_local_time(log, zone).write_csv())
        assert_scans(data, in_local_time(rows, zone).select("time", *names(data)))
        assert any(note in said for said in notes)
    thinned = read(in_local_time(rows.head(-5), zone).write_csv(), period=60)
    assert_scans(thinned, in_local_time(rows.gather_every(6), zone))


def names(data):
    return [tag.name for tag in data.tags]


def test_areas_are_joined_through_the_hour_that_comes_twice(pieces, read, write):
    rows = starting("2024-10-26T23:00")
    for areas in (
        [rows.select("time", "level"), changes(rows).filter(pl.col("tag") != "level")],
        [changes(rows).filter((pl.col("tag") == "level") == side) for side in (True, False)],
    ):
        assert_scans(read([write(in_local_time(area).write_csv()) for area in areas]), in_local_time(rows))


def test_a_reading_that_could_be_of_either_hour_is_missing_until_both_are_over(read):
    rows = starting("2024-10-26T23:00").with_columns(setpoint=7.0 + (pl.int_range(1500) >= 800))
    data = read(in_local_time(changes(rows).sort("tag", maintain_order=True)).write_csv())
    np.testing.assert_array_equal(data.readings[:, names(data).index("level")], rows["level"])
    np.testing.assert_array_equal(
        data.readings[:, names(data).index("setpoint")], np.repeat([7, np.nan, 8], [440, 640, 420])
    )


@pytest.mark.parametrize("layout", [lambda rows: rows, lambda rows: rows.unpivot(index="time")])
def test_two_hours_that_were_sorted_into_one_are_refused(layout, read):
    rows = in_local_time(starting("2024-10-26T23:00", 3000))
    log, hour = layout(rows).sort("time").write_csv(), "2024-10-27T02:00:00/2024-10-27T02:59:59"
    with pytest.raises(DkdcError, match=f"came twice.*--exclude {hour}"):
        read(log)
    data = read(log, exclude=hour)
    assert_scans(data, rows.filter(pl.col("time").dt.hour() != 2).select("time", *names(data)))


def test_a_clock_that_repeats_a_time_or_two_on_that_night_is_not_refused(read):
    rows = starting("2024-10-26T23:00").with_columns(level=np.sin(np.arange(1500)).round(3))
    early = pl.int_range(len(rows)).is_in([1100, 1200])
    rows = rows.with_columns(pl.when(early).then(pl.col("time").shift()).otherwise("time"))
    assert rows["time"][1100].hour == rows["time"][1200].hour == 2
    assert len(read(rows.write_csv())) == len(rows)


def test_the_night_of_a_change_is_like_any_other_in_utc(read, notes):
    rows = starting("2024-10-26T23:00")
    overlapping = pl.concat(
        [changes(rows.head(1400)), changes(rows).filter(pl.col("time") > rows["time"][600])]
    )
    for log in (overlapping, changes(rows).sample(fraction=1, shuffle=True, seed=0)):
        data = read(log.write_csv())
        assert_scans(data, rows.select("time", *names(data)))
    assert not any("the hour from" in note for note in notes)


def smoothly_running():
    return scans().with_columns(
        level=(20 * np.sin(np.arange(3000) / 97)).round(), flow=(30 * np.cos(np.arange(3000) / 53)).round()
    )


def test_blank_rows_that_end_a_log_of_changes_are_no_standstill(read, notes):
    rows = smoothly_running()
    dead = pl.concat([blanked(rows).head(2500), rows.select("time").tail(500)], how="diagonal")
    assert np.isnan(read(dead.write_csv()).readings[2500:]).all()
    assert not any("stood still" in note for note in notes)


def test_a_plant_that_stands_still_is_scanned(pieces, read, notes):
    running = smoothly_running()
    rows = running[np.r_[:2000, [2000] * 500, 2001:3000]].with_columns(time=scans(3499)["time"])
    for log in (changes(rows), blanked(rows)):
        assert_scans(read(log.write_csv()), rows)
    assert any("stood still" in note for note in notes)
    # The same silence, but the plant ran on through it.
    lost = changes(running).filter(~pl.col("time").is_between(rows["time"][2000], rows["time"][2399]))
    data = read(lost.write_csv())
    assert len(data) <= 2600
    assert np.count_nonzero(data.gaps) == 1


@pytest.mark.parametrize("beside", [lambda rows: rows, blanked], ids=["full rows", "changes"])
@pytest.mark.parametrize(("share", "decimals"), [(0.4, 4), (0.7, 4), (0.5, 1)])
def test_a_noisy_tag_that_loses_readings_is_not_held(share, decimals, beside, read):
    rng = np.random.default_rng(4)
    heat = pl.Series("heat", rng.normal(60, 0.5, 3000).round(decimals))
    lost = rng.random(3000) < share + 0.02
    data = read(beside(scans()).with_columns(heat.set(pl.Series(lost), None)).write_csv())
    np.testing.assert_array_equal(np.isnan(data.readings[:, 4]), lost)


@pytest.mark.parametrize("dead_band", [0.5, 1.5])
def test_a_noisy_tag_behind_a_dead_band_is_held(dead_band, read):
    logged = [60.0]
    for reading in np.random.default_rng(5).normal(60, 0.5, 2999):
        logged.append(reading if abs(reading - logged[-1]) > dead_band else logged[-1])
    rows = scans().with_columns(level=np.array(logged))
    assert_scans(read(rows.with_columns(blanked(rows)["level"]).write_csv()), rows)


def test_a_stream_sorts_a_row_into_the_stretch_before_or_refuses_it(read, write, monkeypatch):
    monkeypatch.setattr(text_blocks, "_BLOCK_BYTES", 3001)
    monkeypatch.setattr(recording, "_MOST_ROWS", 700)
    rows = scans()
    for row in (1000, 1400, 2000):
        assert_scans(read(rows[np.r_[:row, row + 1 : row + 600, row, row + 600 : 3000]].write_csv()), rows)
    very_late = write(rows[np.r_[:100, 101:2900, 100, 2900:3000]].write_csv())
    with pytest.raises(DkdcError, match=r"line 2901: the row of 2024-10-26 22:16:40 .* Sort the file"):
        list(stream_log(very_late, list(map(dkdc.Tag, TAGS))))


@pytest.mark.parametrize("row", [2300, 2500, 2700])
def test_a_stream_runs_on_from_a_clock_that_is_set_far_back(row, pieces, read):
    runs = pl.concat([scans(row), scans(1000).with_columns(pl.col("level") + 1)])
    assert_scans(read(runs.write_csv()), runs)


def test_inspect_shows_each_decision(write):
    log = changes(scans()).filter(~pl.col("time").dt.hour().is_in([1])).with_columns(quality=192)
    words = ["inspect", str(write(log.write_csv())), "--exclude", "2024-10-26T23:00/2024-10-26T23:10"]
    text = " ".join(CliRunner().invoke(main, words).output.split())
    for decision in (
        "a row every 10 s, with gaps in time (2 in all)",
        "valve number, logged on change",
        "tag in 'tag', value in 'value', quality in 'quality'",
        "grid of one scan every 10 s",
        "taken for an outage",
        "leaves out 61 rows",
    ):
        assert decision in text


def test_a_coarse_clock_has_no_doubles(read):
    data = read(scans().with_columns(pl.col("time").dt.truncate("1m")).write_csv())
    assert (len(data), data.period_seconds, data.ordered) == (3000, 10, True)


def test_the_period_is_that_of_the_whole_log_and_a_change_is_named(read, notes):
    steps = np.repeat([60, 10], [11_000, 14_000])
    data = read(scans(25_000).with_columns(time=START + np.cumsum(steps) * SECOND))
    assert (data.period_seconds, data.gaps.any()) == (10, False)
    assert any("most rows come every 10 s" in note and "--period 60" in note for note in notes)


@pytest.mark.parametrize(
    ("steps", "message"), [([14] * 3000, "every 14 s, but"), ([10] * 2800 + [20] * 200, "every 20 s")]
)
def test_a_stream_names_another_period_once(steps, message, pieces, write):
    log, said = write(scans().with_columns(time=START + np.cumsum(steps) * SECOND).write_csv()), []
    list(stream_log(log, [dkdc.Tag("level")], period_seconds=10, notify=said.append))
    assert len(said) == 1
    assert message in said[0]


def as_long(rows):
    return rows.unpivot(index="time", variable_name="tag").sort("time", maintain_order=True)


def later(log, seconds, **settings):
    """The readings that a detector for that period is given, which `score` and `predict` must agree on."""
    like, options = dkdc.read_logs(scans(), require_labels=False), dkdc.ReadOptions(**settings)
    batches = list(stream_log(log, like.tags, options, period_seconds=seconds))
    data = read_later_logs(log, options, like, seconds, lambda _: None)
    np.testing.assert_array_equal(np.concatenate([batch.readings for batch in batches]), data.readings)
    return data


@pytest.mark.parametrize("layout", [pl.DataFrame, as_long])
def test_a_later_log_is_thinned_to_the_detectors_period_or_refused(layout, pieces, write):
    rows = scans(2995)
    log = write(layout(rows).write_csv())
    assert_scans(later(log, 60), rows.gather_every(6))
    with pytest.raises(
        DkdcError, match=r"every 10 s, but the detector is for one every 2 s.*--period 10 here"
    ):
        later(log, 2)
    assert_scans(later(log, 2, period=10), rows)


def test_a_slow_part_that_is_left_out_does_not_refuse_a_later_log(write):
    rows = scans(1000).with_columns(time=START + np.cumsum(np.repeat([60, 10], [900, 100])) * SECOND)
    slow = f"{rows['time'][0]}/{rows['time'][899]}"
    assert_scans(later(write(rows.write_csv()), 10, exclude=slow), rows.tail(100))


def respelt(log, where):
    tag = pl.col("tag")
    return log.with_columns(pl.when(where).then(tag.str.to_uppercase()).otherwise(tag).alias("tag"))


@pytest.mark.parametrize("layout", [as_long, changes])
def test_a_tag_that_is_respelt_stays_one_tag(layout, pieces, read, notes, write):
    rows = scans()
    log, middle = layout(rows), rows["time"][1500]
    data = read(respelt(log, pl.col("time") > middle).write_csv())
    assert [tag.name for tag in data.tags] == TAGS
    assert_scans(data, rows)
    assert any("'LEVEL'" in note and "are read as" in note for note in notes)
    exports = (
        log.filter(pl.col("time") <= middle),
        respelt(log.filter(pl.col("time") >= rows["time"][1400]), True),
    )
    assert_scans(read([write(export.write_csv()) for export in exports]), rows)


def test_a_tag_that_is_typed_either_way_stays_one_tag(read):
    log = as_long(scans(300))
    assert_scans(
        read(respelt(log, pl.Series(np.random.default_rng(0).random(len(log)) < 0.3)).write_csv()), scans(300)
    )


@pytest.mark.parametrize("seconds_apart", [0, 5])
def test_two_sensors_may_differ_only_in_letter_case(seconds_apart, read, notes):
    rows = scans(300).rename({"level": "T", "flow": "t"})
    late = pl.when(pl.col("tag") == "t").then(pl.duration(seconds=seconds_apart)).otherwise(pl.duration())
    data = read(as_long(rows).with_columns(pl.col("time") + late).write_csv())
    assert {tag.name for tag in data.tags} == {"T", "valve", "t", "setpoint"}
    assert any("They are different tags" in note for note in notes)


def test_what_counts_as_ordered(read):
    rng = np.random.default_rng(0)
    noise = pl.DataFrame({"time": scans(30_000)["time"], "a": rng.normal(size=30_000), "b": 1.0})
    assert read(noise).ordered
    assert not read(noise.drop("time")).ordered
    idle_first = np.append(rng.normal(size=25_000), np.cumsum(rng.normal(size=5000)))
    assert read(noise.drop("time").with_columns(a=idle_first)).ordered
    for per_second in (0.2, 1, 50):
        arrivals = np.cumsum(rng.exponential(1 / per_second, 30_000)).astype(int)
        assert not read(noise.with_columns(time=START + arrivals * SECOND)).ordered
    assert not read(noise.with_columns(service=rng.choice(["http", "dns", "ftp"], 30_000))).ordered
    assert not read(noise.with_columns(label=rng.integers(0, 2, 30_000))).ordered


def test_a_stream_of_readings_in_order_comes_in_pieces(write, monkeypatch):
    monkeypatch.setattr(text_blocks, "_BLOCK_BYTES", 3001)
    monkeypatch.setattr(long_stream, "_READINGS_AT_A_TIME", 300)
    log = changes(scans()).with_columns(
        pl.col("time").dt.strftime("%m/%d/%Y %H:%M:%S").str.replace("10/2", "10/0")
    )
    areas = [write(log.filter((pl.col("tag") == "flow") == side).write_csv()) for side in (True, False)]
    for logs in (write(log.write_csv()), areas):
        batches = list(stream_log(logs, list(map(dkdc.Tag, TAGS))))
        assert max(map(len, batches)) < 800
        assert np.concatenate([batch.times for batch in batches])[0] == np.datetime64("2024-10-06T22:00")
        assert sum(map(len, batches)) == 3000


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    run, _ = plant.make_run(tmp_path_factory.mktemp("run"))
    log = plant.log()
    rows = pl.DataFrame(log.readings, [tag.name for tag in log.tags])
    rows = rows.with_columns(time=START + np.arange(len(log)) * SECOND)
    verdicts = dkdc.predict(run, rows)
    assert verdicts["alarm"].sum()
    return run, rows, verdicts


@pytest.mark.filterwarnings("ignore")
def test_predict_gives_each_row_its_own_verdict_whatever_their_order(judged):
    run, rows, verdicts = judged
    order = np.random.default_rng(0).permutation(np.arange(len(rows)).repeat(2))
    found = dkdc.predict(run, rows[order])
    assert found["row"].to_list() == list(range(1, len(order) + 1))
    assert found.drop("row").equals(verdicts[order].drop("row"))


@pytest.mark.filterwarnings("ignore")
def test_predict_gives_the_times_of_scans_that_it_made(judged):
    run, rows, verdicts = judged
    found = dkdc.predict(run, rows.unpivot(index="time"))
    assert found.equals(verdicts.with_columns(rows["time"]))


def test_blank_and_excluded_rows_keep_their_numbers(judged, write):
    run, rows, _ = judged
    lines = rows.head(30).write_csv().splitlines()
    blank = "," * (rows.width - 1)
    log = write("\n".join([*lines[:6], blank, "", *lines[7:], blank, blank]))
    found = dkdc.predict(run, log)
    assert found["row"].to_list() == list(range(1, 31))
    assert "missing" in found["status"][5]
    found = dkdc.predict(run, log, dkdc.ReadOptions(exclude="2024-10-26T22:00:10/2024-10-26T22:00:19"))
    assert found["row"].to_list() == [*range(1, 11), *range(21, 31)]
    assert dkdc.predict(run, log, dkdc.ReadOptions(exclude="2024-10-26/2024-10-27")).is_empty()
