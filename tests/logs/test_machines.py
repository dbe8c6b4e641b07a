"""Tables of several machines, and names that could be taken for something else."""

import numpy as np
import polars as pl
import pytest

from dkdc.base.errors import DkdcError

START = np.datetime64("2024-05-06T07:00", "us")
SECOND = np.timedelta64(1, "s")
ROWS = 60


def machine(number):
    rng = np.random.default_rng(number)
    return pl.DataFrame(
        {
            "time": START + 10 * SECOND * np.arange(ROWS),
            "heat": rng.normal(50 * number, 1, ROWS).round(2),
            "speed": rng.normal(900, 9, ROWS).round(1),
            "mode": np.repeat(["auto", "hand"], ROWS // 2),
            "label": np.where((np.arange(ROWS) > 49) & (number == 2), "attack", "normal"),
        }
    )


def fleet(column, names, stagger=0):
    machines = (
        machine(number).with_columns(pl.col("time") + number * stagger * SECOND, pl.lit(name).alias(column))
        for number, name in enumerate(names, 1)
    )
    return pl.concat(machines).sort("time", maintain_order=True)


@pytest.mark.parametrize(
    ("column", "names", "stagger"),
    [
        ("machine", ["A", "B", "C"], 0),
        ("Pumpe", ["Nord", "Süd"], 0),
        ("device_id", [7, 8], 1),
        ("pump", [1, 2, 3], 0),
    ],
)
def test_each_machine_has_its_own_tags(column, names, stagger, read, notes):
    data = read(fleet(column, names, stagger).write_csv())
    found = dict(zip((tag.name for tag in data.tags), data.readings.T, strict=True))
    assert set(found) == {f"{name}.{tag}" for name in names for tag in ("heat", "speed", "mode")}
    for number, name in enumerate(names, 1):
        np.testing.assert_array_equal(found[f"{name}.heat"], machine(number)["heat"].cast(pl.Float32))
        np.testing.assert_array_equal(found[f"{name}.mode"], np.arange(ROWS) >= ROWS // 2)
    assert (data.period_seconds, np.flatnonzero(data.labels).tolist()) == (10, list(range(50, ROWS)))
    assert any(f"a row for each machine in {column!r}" in note for note in notes)


@pytest.mark.parametrize("rows", [ROWS, 400])
def test_a_table_that_is_sorted_by_machine_reads_the_same(rows, read, monkeypatch):
    monkeypatch.setitem(globals(), "ROWS", rows)
    in_turn = fleet("machine", "ABC")
    expected, data = read(in_turn.write_csv()), read(in_turn.sort("machine", "time").write_csv())
    assert data.tags == expected.tags
    np.testing.assert_array_equal(data.readings, expected.readings)


@pytest.mark.parametrize(("column", "order"), [("pump", "time"), ("machine", "machine")])
def test_blank_rows_and_wild_readings_hide_no_machine(column, order, read):
    rows = fleet(column, [1, 2]).sort(order, maintain_order=True)
    rows[0, "heat"] = np.inf
    lines = rows.write_csv().splitlines()
    lines[20:20] = [",,,,,", "  "]
    assert "2.heat" in [tag.name for tag in read("\n".join(lines) + "\n\n").tags]
    with pytest.raises(DkdcError, match="no rows"):
        read(lines[0] + "\n")


def test_a_machine_that_takes_over_from_another_is_the_same_plant(read):
    second = machine(2).with_columns(pl.col("time") + 10 * ROWS * SECOND, machine=pl.lit("B"))
    data = read(pl.concat([machine(1).with_columns(machine=pl.lit("A")), second]).write_csv())
    assert [tag.name for tag in data.tags] == ["heat", "speed", "mode", "machine"]


def test_no_tag_is_lost_where_only_one_of_a_machine_moves(read):
    data = read(fleet("machine", "AB").with_columns(speed=900).write_csv())
    assert {tag.name for tag in data.tags} >= {"A.heat", "A.speed", "B.mode"}


def test_the_rows_of_machines_can_be_taken_as_they_stand(read):
    assert len(read(fleet("machine", "AB").write_csv(), tag_column="none")) == 2 * ROWS


@pytest.mark.parametrize(
    ("column", "cycle", "rows_a_second"),
    [("heartbeat", ["tick", "tock"], 2), ("station", [1, 2, 3, 4], 1), ("step", [1, 2, 3], 3)],
)
def test_a_column_that_cycles_in_one_plants_log_names_no_machines(column, cycle, rows_a_second, read):
    rows = np.arange(5 * ROWS)
    flow, level = np.random.default_rng(0).normal(size=(2, len(rows))).cumsum(axis=1).round(2)
    times = START + rows // rows_a_second * SECOND
    log = pl.DataFrame({"time": times, "flow": flow, "level": level, column: np.resize(cycle, len(rows))})
    assert [tag.name for tag in read(log.write_csv()).tags] == ["flow", "level", column]


def in_step(column):
    """Two machines that read almost the same."""
    drift = np.random.default_rng(0).normal(size=ROWS).cumsum().round(2)
    both = np.column_stack([drift, drift + 0.01]).ravel()
    return fleet(column, "AB").with_columns(heat=50 + both, speed=900 - both).write_csv()


def test_machines_that_run_in_step_are_known_by_the_columns_name_or_by_the_detector(read):
    assert "B.heat" in [tag.name for tag in read(in_step("machine")).tags]
    assert len(read(in_step("Pumpe"), like=read(fleet("Pumpe", "AB").write_csv()))) == ROWS


def test_a_detector_for_one_machine_refuses_the_rows_of_several(read):
    with pytest.raises(DkdcError, match="several machines, named in 'machine'"):
        read(fleet("machine", "AB").write_csv(), like=read(machine(1).write_csv()))


@pytest.mark.parametrize("per_second", [0.2, 3])
def test_records_that_name_a_host_are_no_machines(per_second, read):
    rng = np.random.default_rng(0)
    arrivals = np.cumsum(rng.exponential(1 / per_second, ROWS)).astype(int)
    records = machine(1).with_columns(time=START + arrivals * SECOND, host=rng.choice(list("abcd"), ROWS))
    assert [tag.name for tag in read(records.write_csv()).tags] == ["heat", "speed", "mode", "host"]


@pytest.mark.parametrize("name", ["value", "Quality", "tag"])
def test_a_tag_may_have_the_name_of_a_column(name, read):
    rows = machine(1).select("time", "heat", pl.col("speed").alias(name))
    log = rows.unpivot(index="time", variable_name="a", value_name="b").with_columns(quality=192)
    log = log.rename({"a": "tag", "b": "value"}).write_csv()
    data = read(log, like=read(log))
    assert [tag.name for tag in data.tags] == ["heat", name]
    np.testing.assert_array_equal(data.readings, rows.drop("time").cast(pl.Float32))
